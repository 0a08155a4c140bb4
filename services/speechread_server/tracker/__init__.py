"""The tracker service: media in, mouth crops out."""

from speechread.model.model import Model
from speechread.tracks import mouth_track
from speechread_server.queue.channel import Channel


def serve(channel: Channel, model: Model) -> None:
    channel.relay_track("tracker-input", lambda clip: mouth_track(clip, model.mouth_source), "mouths")
