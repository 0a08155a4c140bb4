"""The systems that are timed against each other. This module imports little, so that their memory is their own."""

import re
import time

import av
import psutil

import speechread
from speechread.media.sound import load_sound

PROMPT = "bin blue at f two now. lay green by x nine please. place red in b zero again. set white with j five soon."
NUMBERS = dict(
    zip("0123456789", ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"], strict=True)
)


def ours(model, **options):
    recognizer = speechread.load(model)
    return lambda path: " ".join(each.text for each in recognizer.transcribe(path, **options).utterances)


def sphinx(grammar, **beams):
    import pocketsphinx

    decoder = pocketsphinx.Decoder(jsgf=str(grammar), loglevel="FATAL", **beams)

    def transcribe(path):
        decoder.start_utt()
        decoder.process_raw((load_sound(path).clip(-1, 1) * 32767).astype("<i2").tobytes(), full_utt=True)
        decoder.end_utt()
        return decoder.hyp().hypstr if decoder.hyp() else ""

    return transcribe


def whisper(folder):
    from faster_whisper import WhisperModel

    model = WhisperModel(str(folder), compute_type="int8", cpu_threads=1)

    def transcribe(path):
        segments, _ = model.transcribe(
            load_sound(path),
            "en",
            beam_size=1,
            initial_prompt=PROMPT,
            temperature=0,
            without_timestamps=True,
            max_new_tokens=20,
        )
        return " ".join(
            NUMBERS.get(word, word) for segment in segments for word in re.findall(r"[a-z]+|\d", segment.text.lower())
        )

    return transcribe


def decode_only(path):
    with av.open(str(path)) as container:
        for stream in container.streams.video:
            stream.thread_count = 1
        for _ in container.decode():
            pass


def floor():
    return lambda path: decode_only(path) or ""


def start(make, first_clip):
    """Makes this process one system's, on one core."""
    global _transcribe
    process = psutil.Process()
    process.cpu_affinity(process.cpu_affinity()[:1])
    _transcribe = make()
    _transcribe(first_clip)


def timed(paths):
    """The mean CPU in ms, and the texts."""
    started = time.process_time()
    texts = list(map(_transcribe, paths))
    return 1000 * (time.process_time() - started) / len(paths), texts


def megabytes():
    return psutil.Process().memory_full_info().pss / 2**20
