"""The tracker service: media in, mouth crops out."""

from speechread.model.store import ModelStore
from speechread.tracks import mouth_track
from speechread_server.queue.channel import Channel


def serve(channel: Channel, models: ModelStore) -> None:
    model = channel.job.model_from(models)
    channel.relay_track(
        "tracker-input", lambda clip: mouth_track(clip, model.mouth_source, channel.job.options.outlines), "mouths"
    )
