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


def peers(grid):
    """Word error rate clean and in babble at 0 dB, CPU and memory. Only grid-demo has heard this speaker."""
    os.environ |= {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    systems = {
        "grid-demo, sound and lips": partial(ours, "grid-demo"),
        "grid-demo, sound": partial(ours, "grid-demo", modality="audio"),
        "pocketsphinx": partial(sphinx, GRAMMAR),
        "pocketsphinx, wide beams": partial(sphinx, GRAMMAR, beam=1e-200, wbeam=1e-200, pbeam=1e-200, bestpath=False),
        "faster-whisper small": partial(whisper, whisper_small()),
        "decoding both tracks": floor,
    }
    clips = dev_clips(grid)
    with scratch_folder() as folder:
        noisy = _in_babble(clips, load_sound(grid.parent / "noise" / "eval" / "babble.flac"), folder)
        arguments, first = ([clip.path for clip in clips], noisy, [clip.words for clip in clips]), None
        print(f"{'':28}{'clean':>7}{'babble':>7}{'CPU, ms':>9}{'ratio':>7}{'MB':>6}")
        for name, make in systems.items():
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                clean, in_noise, milliseconds, megabytes = pool.submit(measured, make, *arguments).result()
            first, rates = first or milliseconds, "" if make is floor else f"{clean:7.1f}{in_noise:7.1f}"
            print(f"{name:28}{rates:14}{milliseconds:9.1f}{milliseconds / first:7.2f}{megabytes:6.0f}", flush=True)


def whisper_small():
    if not (converted := cache_folder() / "whisper-small").exists():
        options = (
            "--model openai/whisper-small --quantization int8 --copy_files tokenizer.json preprocessor_config.json"
        )
        subprocess.run(
            [sys.executable, "-m", "ctranslate2.converters.transformers", *options.split(), "--output_dir", converted],
            check=True,
        )
    return converted


def _in_babble(clips, babble, folder):
    random, sound, paths = np.random.default_rng(0), folder / "mixed.wav", []
    for clip in clips:
        mixed = mix(speech := load_sound(clip.path), excerpt_of(babble, len(speech), random), 0)
        sound.write_bytes(wav(mixed / max(1, np.abs(mixed).max())))
        tracks = "-map", "0:v", "-map", "1:a", "-c", "copy"
        paths.append(ffmpeg("-i", clip.path, "-i", sound, *tracks, folder / f"{clip.path.stem}.mov"))
    return paths
