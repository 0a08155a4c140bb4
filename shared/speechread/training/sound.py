"""Training on the sound."""

from collections.abc import Sequence

import numpy as np

from speechread.arrays import Floats, Ints
from speechread.blocks import Features
from speechread.features.dynamics import without_mean
from speechread.features.mfcc import HOP_SAMPLES, SoundFrontEnd
from speechread.hmm.topology import PAUSE
from speechread.model.model import Scorers
from speechread.model.recipe import Recipe
from speechread.parallel import map_in_threads
from speechread.training.augmentation import noisy
from speechread.training.scorers import train_scorers
from speechread.training.segmentation import Segmentation

# Noisy copies get this much noise alone at each end, so that tightly trimmed clips still teach what a pause is.
PADDING_FRAMES = 20


def loudness(features: Features) -> Floats:
    log_power = features.values[:, 0]
    floored: Floats = np.maximum(log_power, log_power[features.present].min())
    return floored


def train_sound(
    segmentation: Segmentation,
    features: Sequence[Features],
    recordings: Sequence[Floats],
    noises: Sequence[Floats],
    recipe: Recipe,
    seed: int,
) -> Scorers:
    """Noisy copies borrow the alignment of the clean clip, which is better than any of their own."""

    def noisy_copy(number: int) -> tuple[Features, Ints]:
        index = number % len(recordings)
        states = np.pad(segmentation.alignments[index].states, PADDING_FRAMES, constant_values=PAUSE)
        padded = np.pad(recordings[index], PADDING_FRAMES * HOP_SAMPLES)
        samples = noisy(padded, recordings, noises, np.random.default_rng([seed, 0, number]))
        return without_mean(SoundFrontEnd().feed(samples, last=True), states != PAUSE), states

    copies = map_in_threads(noisy_copy, range(recipe.sound.noisy_copies * len(recordings)))
    centred = segmentation.centred(features) + [copy for copy, _ in copies]
    labels = segmentation.labels + [label for _, label in copies]
    return train_scorers(centred, labels, segmentation.topology.state_count, recipe.hmm)
