"""Exports, scores that come back from outside, and how well `align` tells a text that was not said."""

import time

import numpy as np

import speechread
from benchmarks.common import dev_clips, scratch_folder
from docs.examples import lip_network
from speechread.corpus.grid import SLOTS
from speechread.corpus.manifest import read_manifest
from speechread.decoding.forced import DEFAULT_MIN_SCORE
from speechread_server.cli.align import DOUBTFUL_WORD_SCORE
from speechread_server.cli.tables import joint_table


def exports(grid):
    """CPU for an export, and whether its scores give the same transcripts when they are fed back."""
    data = grid.parent
    for model, manifest, step in (
        ("grid-demo", grid / "dev.csv", 1),
        ("grid-demo", data / "grid-others" / "all.csv", 1),
        ("english", data / "librispeech" / "all.csv", 5),
    ):
        recognizer, paths = speechread.load(model), [clip.path for clip in read_manifest(manifest)[::step]]
        owns, same, cpu = [recognizer.transcribe(path) for path in paths], 0, {False: 0, True: 0}
        with scratch_folder() as folder:
            for path, own in zip(paths, owns, strict=True):
                for landmarks in cpu:
                    started = time.process_time()
                    (result,) = speechread.export(path, recognizer, folder, landmarks=landmarks)
                    cpu[landmarks] += time.process_time() - started
                with np.load(result.file) as arrays:
                    again = recognizer.transcribe(path, **{key: arrays[key] for key in ("lip_scores", "sound_scores")})
                same += [(u.text, u.accepted) for u in again.utterances] == [
                    (u.text, u.accepted) for u in own.utterances
                ]
        seconds = sum(own.duration for own in owns)
        print(
            f"{model}, {manifest.parent.name}: {seconds / cpu[True]:.0f} times real time, {seconds / cpu[False]:.0f} without"
            f" landmarks; the same words and verdicts for {same} of {len(paths)}"
        )


def own_network(grid):
    """The example network, trained on the exports of train.csv, in place of grid-demo's lips. It needs torch."""
    demo = speechread.load("grid-demo")
    with scratch_folder() as folder:
        speechread.export(grid / "train.csv", demo, folder, landmarks=False)
        lip_network.train(folder, folder / "lips.onnx", passes=10)
        plugged = demo.with_lip_network(lip_network.OnnxLips(str(folder / "lips.onnx")))
        babble = {"noise": grid.parent / "noise" / "eval" / "babble.flac", "snr": [-5]}
        print(joint_table([speechread.evaluate(grid / "dev.csv", plugged, **noise) for noise in ({}, babble)]))


def aligning(grid):
    """The share of texts that is refused, and that is refused or has a doubtful word."""
    data, random = grid.parent, np.random.default_rng(0)
    for model, name, clips in (
        ("grid-demo", "its own speaker", dev_clips(grid)),
        ("grid-demo", "strangers", read_manifest(data / "grid-others" / "all.csv")),
        ("english", "Lombard GRID", read_manifest(data / "lombard" / "all.csv")[::4]),
    ):
        recognizer, results = speechread.load(model), {"true": [], "another sentence": [], "one word wrong": []}
        for clip, other in zip(clips, [*clips[len(clips) // 2 :], *clips], strict=False):
            near, slot = list(clip.words), random.integers(len(SLOTS))
            near[slot] = random.choice([word for word in list(SLOTS.values())[slot].values() if word != near[slot]])
            for own, words in zip(results.values(), (clip.words, other.words, near), strict=True):
                aligned = recognizer.align(clip.path, " ".join(words), min_score=0)
                refused = aligned.score < DEFAULT_MIN_SCORE
                own.append((refused, refused or min(aligned.word_scores) < DOUBTFUL_WORD_SCORE))
        shares = ("{} {:.0f}% and {:.0f}%".format(kind, *100 * np.mean(own, axis=0)) for kind, own in results.items())
        print(f"{model}, {name}, {len(clips)} clips: {'; '.join(shares)}")
