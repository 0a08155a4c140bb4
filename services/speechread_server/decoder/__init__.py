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
    meter = Meter(channel.transport, job, model)
    if "visual" in tracks:
        tracks["visual"] = meter.watched(tracks["visual"])
    options = job.options
    decoder = Decoder(model, options.grammar, job.live, options.push_to_talk, require_lips=options.require_lips)
    for event in decoder.decode(tracks, note_progress):
        meter.note(event)
        channel.send("results", event)
    channel.transport.end(job, None)
