"""Every kind of model on the files that people send, through each interface."""

import subprocess
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

import numpy as np

import speechread
from benchmarks.common import GRAMMAR, deployment, dev_clips, manifest_of, milliseconds, scratch_folder, spread
from benchmarks.contenders import floor, ours, timed
from benchmarks.devices import FORMATS, saved_as
from benchmarks.peers import contender
from benchmarks.phrases import first, near_miss_set
from speechread.media.clip import WHOLE_CLIP
from tests.support.media import ffmpeg, remuxed
from tests.support.servers import SPEECHREAD

ROUNDS = 5


def _cases(grid, folder):
    """Teaches the model "taught". Returns each case's model, options and clips by format, a clip for each round."""

    def take(clip):
        end = clip.excerpt.end
        video, sound = f"trim=end={end},tpad=stop_mode=clone:stop_duration=0.6", f"atrim=end={end},apad=pad_dur=0.6"
        path = ffmpeg("-i", clip.path, "-vf", video, "-af", sound, "-crf", 18, folder / f"take {clip.path.name}")
        return replace(clip, path=path, excerpt=WHOLE_CLIP)

    phrases = near_miss_set(grid)[0]
    taught = folder / "taught.speechread"
    speechread.train(manifest_of(folder / "takes.csv", map(take, first(phrases, 3))), taught, recipe="phrases")
    sentences, takes = (
        {format: [saved_as(format, clip.path, folder) for clip in clips] for format in FORMATS}
        for clips in (dev_clips(grid)[:ROUNDS], list(map(take, first(phrases, 3, False)[:ROUNDS])))
    )
    return {
        "grid-demo": ("grid-demo", {}, sentences),
        "taught": (taught, {}, takes),
        "english": ("english", {"grammar": GRAMMAR}, sentences),
        "english, sound": ("english", {"grammar": GRAMMAR, "modality": "audio"}, sentences),
    }


def formats(grid):
    """CPU in ms for a clip through Python on one core, in turns with merely decoding both of its tracks."""
    with scratch_folder() as folder:
        for name, (model, options, clips) in _cases(grid, folder).items():
            warm = clips["WebM 480p"][0]
            with contender(partial(ours, model, **options), warm) as own, contender(floor, warm) as decoding:
                for format, paths in clips.items():
                    rounds = [
                        [pool.submit(timed, [path]).result()[0] for pool in (own, decoding)] for path in 2 * paths
                    ]
                    costs, floors = np.array(rounds).T
                    print(
                        f"{name}, {format}: {spread(costs)}; decoding {spread(floors)}; {spread(costs / floors, 2)} times",
                        flush=True,
                    )


def _command(model, options, *paths):
    flags = [part for name, value in options.items() for part in (f"--{name}", value)]
    subprocess.run([SPEECHREAD, "transcribe", "--model", model, *flags, *paths], capture_output=True, check=True)


def _streamed(client, content, **options):
    return list(client.stream([content], **options))


def interfaces(grid):
    """Milliseconds on the clock for a clip. The command's include starting it, and streams are sent at full speed."""
    with scratch_folder() as folder, ExitStack() as stack:
        cases = _cases(grid, folder)
        local, over_redis = (
            stack.enter_context(speechread.Client(stack.enter_context(deployment(with_redis, models=folder)).url))
            for with_redis in (False, True)
        )
        for name, (model, options, clips) in cases.items():
            recognizer = speechread.load(model)
            remote = options | {"model": recognizer.model.name}
            remote |= {"grammar": GRAMMAR.read_text()} if "grammar" in options else {}
            for format, paths in clips.items():
                times = {}
                for path in [paths[-1], *paths]:
                    stream = remuxed(path, "mp4") if path.suffix == ".mp4" else path.read_bytes()
                    ways = {
                        "Python": partial(recognizer.transcribe, path, **options),
                        "command": partial(_command, model, options, path),
                        "REST": partial(local.transcribe, path, **remote),
                        "WebSocket": partial(_streamed, local, stream, **remote),
                        "Redis": partial(over_redis.transcribe, path, **remote),
                    }
                    for way, action in ways.items():
                        times.setdefault(way, []).append(milliseconds(action))
                # The first round loaded the model.
                print(
                    f"{name}, {format}:",
                    "; ".join(f"{way} {spread(each[1:])}" for way, each in times.items()),
                    flush=True,
                )


def batches(grid):
    """Seconds on the clock for one command with many clips."""
    paths = [clip.path for clip in dev_clips(grid)]
    with scratch_folder() as folder:
        webm, wav = ([saved_as(format, path, folder) for path in paths[:20]] for format in ("WebM 720p", "WAV"))
        runs = {
            "--help": partial(subprocess.run, [SPEECHREAD, "--help"], capture_output=True, check=True),
            **{f"grid-demo, {n} of dev.csv": partial(_command, "grid-demo", {}, *paths[:n]) for n in (1, 10, 100)},
            "grid-demo, 20 WebM 720p": partial(_command, "grid-demo", {}, *webm),
            "grid-demo, 100 WAV": partial(_command, "grid-demo", {}, *5 * wav),
            "english, 20 WAV": partial(_command, "english", {"grammar": GRAMMAR}, *wav),
        }
        rounds = [[milliseconds(run) / 1000 for run in runs.values()] for _ in range(ROUNDS)]
    for name, seconds in zip(runs, np.array(rounds).T, strict=True):
        print(f"{name}: {spread(seconds, 2)}")
