"""The audio service: media in, sound features out."""

from speechread.store.models import ModelStore
from speechread.tracks import sound_track
from speechread_server.queue.channel import Channel
from speechread_server.queue.messages import RecognitionJob


def serve(channel: Channel[RecognitionJob], models: ModelStore) -> None:
    model = channel.job.model_from(models)
    channel.relay_track(
        "audio-input", lambda clip: sound_track(clip, model, channel.job.options.added_noise_db), "sound"
    )
