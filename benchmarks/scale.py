"""Small and large inputs, through each interface."""

import time
from contextlib import ExitStack
from functools import partial

import numpy as np

import speechread
from benchmarks.common import (
    GRAMMAR,
    cpu_seconds,
    deployment,
    dev_clips,
    joined,
    manifest_of,
    milliseconds,
    run_measured,
    scratch_folder,
)
from speechread.corpus.manifest import read_manifest
from speechread.decoding.graphs import decoding_graph
from tests.support.media import ffmpeg, remuxed


def lengths(grid):
    """Seconds on the clock for one clip; for a server, also its CPU. The command's include starting it."""
    paths, recognizer = [clip.path for clip in dev_clips(grid)], speechread.load("grid-demo")
    with scratch_folder() as folder, ExitStack() as stack:
        three = joined(paths[:60], folder / "3 minutes.mkv", "-preset", "veryfast", "-crf", 20, "-c:a", "aac")
        clips = [
            ffmpeg("-ss", 1, "-i", paths[0], "-t", 1, folder / "1 s.mkv"),
            ffmpeg("-i", paths[0], "-c", "copy", folder / "3 s.mkv"),
            three,
            ffmpeg("-stream_loop", 9, "-i", three, "-c", "copy", folder / "30 minutes.mkv"),
        ]
        servers = [stack.enter_context(deployment(with_redis)) for with_redis in (False, True)]
        local, over_redis = (stack.enter_context(speechread.Client(server.url)) for server in servers)
        ways = {
            "Python": (recognizer.transcribe, None),
            "command": (partial(run_measured, "transcribe"), None),
            "REST": (local.transcribe, servers[0]),
            "WebSocket": (lambda path: list(local.stream([remuxed(path, "matroska")])), servers[0]),
            "Redis": (over_redis.transcribe, servers[1]),
        }
        for name, (action, server) in ways.items():
            action(clips[1])
            cells = []
            for clip in clips:
                before = server and cpu_seconds(server)
                cells.append(
                    f"{clip.stem} {milliseconds(partial(action, clip)) / 1000:.2f}"
                    + (f" ({cpu_seconds(server) - before:.2f})" if server else "")
                )
            print(f"{name}: {'; '.join(cells)}", flush=True)


def graph_of(model, grammar):
    return decoding_graph(model.compiled_grammar(grammar), model.lexicon, model.recipe.hmm.word_penalty)


def grammars(grid):
    """Lists of phrases: the first 10 dev sentences, and those among others drawn at random from the same words."""
    clips, random = dev_clips(grid)[:10], np.random.default_rng(0)
    choices = [sorted({clip.words[place] for clip in read_manifest(grid / "train.csv")}) for place in range(6)]
    for model in ("grid-demo", "english"):
        recognizer = speechread.load(model)
        recognizer.transcribe(clips[0].path, grammar=GRAMMAR)
        for count in (10, 5000):
            phrases = dict.fromkeys(" ".join(clip.words) for clip in clips)
            while len(phrases) < count:
                phrases[" ".join(random.choice(words) for words in choices)] = None
            grammar = "\n".join(phrases)
            compiling, started = milliseconds(partial(graph_of, recognizer.model, grammar)), time.process_time()
            right = sum(
                recognizer.transcribe(clip.path, grammar=grammar).text == " ".join(clip.words) for clip in clips
            )
            print(
                f"{model}, {count} phrases: compiled in {compiling:.0f} ms; {1000 * (time.process_time() - started) / len(clips):.0f} ms CPU a clip, {right} of 10 right"
            )


def training(grid, counts=(20, 700, 7000)):
    """The default recipe with nothing cached. Past 700, the clips repeat."""
    clips = read_manifest(grid / "train.csv")
    for count in counts:
        with scratch_folder() as folder:
            seconds, cores, peak, _ = run_measured(
                "train",
                manifest_of(folder / "train.csv", (clips * 10)[:count]),
                "--out",
                folder / "model",
                "--no-cache",
            )
        print(f"{count} clips: {seconds:.0f} s, {cores * seconds:.0f} s of CPU, {peak:.0f} MB at most", flush=True)


def recipes(grid):
    """Each recipe on train100.csv: the time to train it, and what a dev clip then costs."""
    paths = [clip.path for clip in dev_clips(grid)[:20]]
    for recipe in ("few", "lda", "lda-mmi", "pca", "pca32", "dct", "dwt", "aam", "aam-viseme", "neural"):
        with scratch_folder() as folder:
            seconds = (
                milliseconds(
                    partial(speechread.train, grid / "train100.csv", folder / "model", grammar=GRAMMAR, recipe=recipe)
                )
                / 1000
            )
            recognizer = speechread.load(folder / "model")
            cost = np.median([milliseconds(partial(recognizer.transcribe, path), time.process_time) for path in paths])
            print(f"{recipe}: {seconds:.0f} s to train, {cost:.0f} ms CPU a clip", flush=True)
