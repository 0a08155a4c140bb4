"""The audio service: media in, sound features out."""

from speechread.model.model import Model
from speechread.tracks import sound_track
from speechread_server.queue.channel import Channel


def serve(channel: Channel, model: Model) -> None:
    channel.relay_track("audio-input", sound_track, "sound")
