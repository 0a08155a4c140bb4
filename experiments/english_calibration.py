"""Learns the calibration of `english`. Run as: python -m experiments.english_calibration MANIFEST GRAMMAR."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from speechread.corpus.manifest import read_manifest
from speechread.face.viewers import MouthSource
from speechread.model.recipe import load_recipe
from speechread.parallel import one_native_thread
from speechread.pretrained.english import english
from speechread.training.aligning import align_dataset
from speechread.training.calibrating import calibrate
from speechread.training.dataset import ReadOptions, read_dataset
from speechread.training.noises import Noises
from speechread.training.trials import trials_of
from speechread.training.vocabulary import Units

CLIPS = 80


def main(manifest: Path, grammar: Path) -> None:
    one_native_thread()
    recipe, model = load_recipe("lda"), english()
    dataset = read_dataset(
        manifest.name, read_manifest(manifest)[:CLIPS], ReadOptions("audio", MouthSource(recipe), None)
    )
    # The trials need to know where the speech lies.
    labels = align_dataset(dataset, Units(recipe.hmm.units)).labels
    noises = Noises(dataset.recordings, (), np.random.default_rng(0))
    learnt = calibrate(
        trials_of(replace(model, grammar=grammar.read_text()), list(zip(dataset.examples, labels, strict=True)), noises)
    )
    print("trust", learnt.trust["audio"], {check: rows["audio"] for check, rows in learnt.checks.items()}, learnt.words)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
