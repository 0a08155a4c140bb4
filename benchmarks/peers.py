"""speechread beside sound-only recognisers. Each runs alone in a new process, on one core, from the file to the words."""

import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np

from benchmarks.common import GRAMMAR, dev_clips, scratch_folder
from benchmarks.contenders import floor, measured, ours, sphinx, whisper
from speechread.folders import cache_folder
from speechread.media.noise import excerpt_of, mix
from speechread.media.sound import load_sound
from tests.support.media import ffmpeg, wav

# Whisper takes seconds a clip, and so do wide beams in noise.
FEW_CLIPS = 10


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
        "pocketsphinx": partial(sphinx, GRAMMAR),
        "pocketsphinx, wide beams": partial(sphinx, GRAMMAR, beam=1e-200, wbeam=1e-200, pbeam=1e-200, bestpath=False),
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
            count = FEW_CLIPS if "whisper" in name else len(clips)
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                arguments = (
                    [clip.path for clip in clips[:count]],
                    noisy[: FEW_CLIPS if "wide" in name else count],
                    [clip.words for clip in clips[:count]],
                )
                clean, in_noise, milliseconds, megabytes = pool.submit(measured, make, *arguments).result()
            first = first or milliseconds
            print(
                f"{name:28}{clean:6.1f}{in_noise:6.1f}{milliseconds:8.1f} ms ({milliseconds / first:.2f} times){megabytes:6.0f} MB, {count} clips",
                flush=True,
            )
