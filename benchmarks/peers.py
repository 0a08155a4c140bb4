"""speechread beside sound-only recognisers. Each has its own process, and they take turns on one core."""

import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from multiprocessing import get_context

import numpy as np
from rapidfuzz.distance import Levenshtein

from benchmarks.common import GRAMMAR, dev_clips, scratch_folder, spread
from benchmarks.contenders import floor, megabytes, ours, sphinx, start, timed, whisper
from benchmarks.devices import saved_as
from speechread.folders import cache_folder
from speechread.media.noise import excerpt_of, mix
from speechread.media.sound import load_sound
from tests.support.media import ffmpeg, wav

ROUNDS = 10
SYSTEMS = {
    "pocketsphinx": partial(sphinx, GRAMMAR),
    "pocketsphinx, wide beams": partial(sphinx, GRAMMAR, beam=1e-200, wbeam=1e-200, pbeam=1e-200, bestpath=False),
    "grid-demo, sound and lips": partial(ours, "grid-demo"),
    "grid-demo, sound": partial(ours, "grid-demo", modality="audio"),
}


def contender(make, first_clip):
    """A process that is ready for `timed`."""
    pool = ProcessPoolExecutor(1, get_context("spawn"))
    pool.submit(start, make, first_clip).result()
    return pool


def peers(grid):
    """CPU in ms for a clip, and how many times faster than pocketsphinx that is in the same round."""
    paths = [clip.path for clip in dev_clips(grid)]
    with scratch_folder() as folder, ExitStack() as stack:
        sets = {
            "dev.csv": [paths[number::ROUNDS] for number in range(ROUNDS)],
            "as distributed": [sorted((grid / "as-distributed").rglob("*.mpg"))] * ROUNDS,
            "WebM 480p": [[saved_as("WebM 480p", path, folder) for path in paths[:5]]] * ROUNDS,
        }
        systems = SYSTEMS | {"decoding both tracks": floor}
        pools = {name: stack.enter_context(contender(make, paths[0])) for name, make in systems.items()}
        for title, rounds in sets.items():
            costs = np.array([[pool.submit(timed, clips).result()[0] for pool in pools.values()] for clips in rounds])
            for name, own in zip(pools, costs.T, strict=True):
                print(f"{title}, {name}: {spread(own, 1)} ms; {spread(costs[:, 0] / own, 2)} times", flush=True)
        print("MB:", {name: round(pool.submit(megabytes).result()) for name, pool in pools.items()})


def peers_accuracy(grid):
    """Word error rate and wrong clips, in quiet and in babble at 0 dB. Only grid-demo has heard this speaker."""
    clips = dev_clips(grid)
    with scratch_folder() as folder:
        noisy = _in_babble(clips, load_sound(grid.parent / "noise" / "eval" / "babble.flac"), folder)
        for name, make in (SYSTEMS | {"faster-whisper small": partial(whisper, whisper_small())}).items():
            with contender(make, clips[0].path) as pool:
                for noise, paths in (("quiet", [clip.path for clip in clips]), ("babble", noisy)):
                    cost, texts = pool.submit(timed, paths).result()
                    errors = np.array(
                        [Levenshtein.distance(c.words, t.split()) for c, t in zip(clips, texts, strict=True)]
                    )
                    rate = 100 * errors.sum() / sum(len(clip.words) for clip in clips)
                    answered = sum(bool(text and count) for text, count in zip(texts, errors, strict=True))
                    print(f"{name}, {noise}: {rate:.1f}; {answered} of {len(clips)} answered wrongly; {cost:.0f} ms")
                print(f"{name}: {pool.submit(megabytes).result():.0f} MB", flush=True)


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
