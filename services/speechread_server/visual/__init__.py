"""The visual service: mouth crops in, lip features out."""

from speechread.store.models import ModelStore
from speechread.tracks import lip_track
from speechread_server.queue.channel import Channel
from speechread_server.queue.messages import RecognitionJob


def serve(channel: Channel[RecognitionJob], models: ModelStore) -> None:
    model = channel.job.model_from(models)
    for item in lip_track(channel.receive("mouths"), model.lip_front_end()):
        channel.send("lips", item)
