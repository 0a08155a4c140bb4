"""The decoder service: both tracks' features in, each utterance's scored candidates out."""

from speechread.decoding.decoder import Decoder
from speechread.store.models import ModelStore
from speechread_server.decoder.metering import Meter
from speechread_server.queue.channel import Channel
from speechread_server.queue.messages import RecognitionJob


def serve(channel: Channel[RecognitionJob], models: ModelStore) -> None:
    model = channel.job.model_from(models)
    job = channel.job

    def note_progress(step: str, done: float, total: float) -> None:
        if job.kind == "detached":
            channel.transport.note_progress(job, "seconds_done", done)

    tracks = {name: channel.receive("sound" if name == "audio" else "lips") for name in job.modalities}
    meter = Meter(channel.transport, job)
    if "visual" in tracks:
        tracks["visual"] = meter.watched(tracks["visual"])
    decoder = Decoder(model, job.options.grammar, partials=job.live, push_to_talk=job.options.push_to_talk)
    for event in decoder.decode(tracks, note_progress):
        meter.note(event)
        channel.send("results", event)
    channel.transport.end(job, None)
