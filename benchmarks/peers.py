"""speechread beside sound-only recognisers. Each runs alone in a new process, on one core, from the file to the words."""

import os
import re
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
import psutil
from rapidfuzz.distance import Levenshtein

import speechread
from benchmarks.clips import decode_only
from benchmarks.common import GRAMMAR, dev_clips, scratch_folder
from speechread.folders import cache_folder
from speechread.media.noise import excerpt_of, mix
from speechread.media.sound import load_sound
from tests.support.media import ffmpeg, wav

WHISPER_CLIPS = 12
PROMPT = "bin blue at f two now. lay green by x nine please. place red in b zero again. set white with j five soon."
NUMBERS = dict(
    zip("0123456789", ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"], strict=True)
)


def ours(model, **options):
    recognizer = speechread.load(model)
    return lambda path: " ".join(each.text for each in recognizer.transcribe(path, **options).utterances)


def sphinx(**beams):
    import pocketsphinx

    decoder = pocketsphinx.Decoder(jsgf=str(GRAMMAR), loglevel="FATAL", **beams)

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


def floor():
    return lambda path: decode_only(path) or ""


def measured(make, clean, noisy, said):
    process = psutil.Process()
    process.cpu_affinity(process.cpu_affinity()[:1])
    transcribe = make()
    transcribe(clean[0])
    started = time.process_time()
    heard = [transcribe(path) for path in clean]
    milliseconds = 1000 * (time.process_time() - started) / len(clean)
    errors = [sum(map(Levenshtein.distance, said, map(str.split, each))) for each in (heard, map(transcribe, noisy))]
    return (
        *(100 * count / sum(map(len, said)) for count in errors),
        milliseconds,
        process.memory_full_info().pss / 2**20,
    )


def peers(grid):
    """Word error rate clean and in babble at 0 dB, CPU and memory. Only grid-demo has heard this speaker."""
    os.environ |= {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    if not (converted := cache_folder() / "whisper-small").exists():
        options = (
            "--model openai/whisper-small --quantization int8 --copy_files tokenizer.json preprocessor_config.json"
        )
        subprocess.run(
            [sys.executable, "-m", "ctranslate2.converters.transformers", *options.split(), "--output_dir", converted],
            check=True,
        )
    systems = {
        "grid-demo, sound and lips": partial(ours, "grid-demo"),
        "grid-demo, sound": partial(ours, "grid-demo", modality="audio"),
        "english": partial(ours, "english", grammar=GRAMMAR),
        "pocketsphinx": sphinx,
        "pocketsphinx, wide beams": partial(sphinx, beam=1e-200, wbeam=1e-200, pbeam=1e-200, bestpath=False),
        "faster-whisper small": partial(whisper, converted),
        "decoding both tracks": floor,
    }
    clips, babble, random = (
        dev_clips(grid),
        load_sound(grid.parent / "noise" / "eval" / "babble.flac"),
        np.random.default_rng(0),
    )
    with scratch_folder() as folder:
        noisy, first = [], None
        for clip in clips:
            mixed = mix(speech := load_sound(clip.path), excerpt_of(babble, len(speech), random), 0)
            (folder / "mixed.wav").write_bytes(wav(mixed / max(1, np.abs(mixed).max())))
            noisy.append(
                ffmpeg(
                    "-i",
                    clip.path,
                    "-i",
                    folder / "mixed.wav",
                    "-map",
                    "0:v",
                    "-map",
                    "1:a",
                    "-c",
                    "copy",
                    folder / f"{clip.path.stem}.mov",
                )
            )
        for name, make in systems.items():
            count = WHISPER_CLIPS if "whisper" in name else len(clips)
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                arguments = [clip.path for clip in clips[:count]], noisy[:count], [clip.words for clip in clips[:count]]
                clean, in_noise, milliseconds, megabytes = pool.submit(measured, make, *arguments).result()
            first = first or milliseconds
            print(
                f"{name:28}{clean:6.1f}{in_noise:6.1f}{milliseconds:8.1f} ms ({milliseconds / first:.2f} times){megabytes:6.0f} MB, {count} clips",
                flush=True,
            )
