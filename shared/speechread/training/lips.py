"""Training on the lips: the LDA projection, then the states."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from speechread.arrays import Floats
from speechread.blocks import FRAME_RATE_HZ, Features, Mouths
from speechread.features.lips import CropStacker, LipFrontEnd
from speechread.hmm.topology import PAUSE
from speechread.model.model import Scorers
from speechread.model.recipe import Recipe
from speechread.parallel import map_in_threads
from speechread.training.augmentation import jittered
from speechread.training.lda import Scatter
from speechread.training.mixtures import estimate_mixtures
from speechread.training.scorers import train_scorers
from speechread.training.segmentation import Segmentation, realigned

# Sums are gathered in a fixed number of parts, so that their rounding does not depend on the number of cores.
SCATTER_PARTS = 8
CLIPS_PER_PRODUCT = 32
REALIGNMENTS = 2


def lip_features(mouths: Mouths, frames: int, recipe: Recipe, projection: Floats) -> Features:
    """Exactly `frames` frames: a picture track that is shorter than the sound is padded with absent ones."""
    features = LipFrontEnd(recipe, projection).feed(mouths, last=True)[:frames]
    return Features.join([features, Features.absent(frames - len(features), features.values.shape[1])])


def movement(features: Features) -> Floats:
    slopes = np.split(features.values, 3, axis=1)[1]
    speeds: Floats = np.linalg.norm(slopes, axis=1) * features.present
    return speeds


def cosine_projection(recipe: Recipe) -> Floats:
    """The current crop's slowest cosine patterns that are the same left and right. It needs no labels."""
    side, stack = recipe.lips.side, recipe.lips.stack
    waves = np.cos(np.pi / side * np.outer(np.arange(side), np.arange(side) + 0.5))
    orders = sorted(((down, across) for down in range(side) for across in range(0, side, 2)), key=sum)[1:13]
    projection = np.zeros((stack, side * side, len(orders)), np.float32)
    projection[stack - 1 - recipe.lips.ahead] = np.column_stack(
        [np.outer(waves[down], waves[across]).ravel() for down, across in orders]
    )
    return projection.reshape(-1, len(orders)) / side


class LipTrainer:
    """Works on every clip and its jittered copies. Copies are made again when needed, not held."""

    def __init__(self, mouths: Sequence[Mouths], recipe: Recipe, seed: int) -> None:
        self._mouths, self._recipe, self._seed = mouths, recipe, seed
        self._copies = 1 + recipe.lips.jittered_copies

    def projection(self, segmentation: Segmentation) -> Floats:
        """LDA with the HMM states as classes."""
        lips = self._recipe.lips
        class_weights = np.ones(segmentation.topology.state_count)
        class_weights[PAUSE] = lips.pause_prior
        step = FRAME_RATE_HZ // self._recipe.mouth.frame_rate

        def labelled_vectors(number: int) -> tuple[Floats, Floats]:
            classes = segmentation.alignments[number % len(self._mouths)].states[::step]
            vectors, found = CropStacker(self._recipe).stack(self._copy(number), last=True)
            usable = np.flatnonzero(found[: len(classes)])
            vectors, classes = vectors[usable].astype(np.float32), classes[usable]
            # The decoder will subtract each utterance's mean, so differences between clips are no concern of LDA's.
            if (speech := classes != PAUSE).any():
                vectors -= vectors[speech].mean(axis=0)
            return vectors, classes  # type: ignore[return-value]

        def gather(part: int) -> Scatter:
            scatter = Scatter(class_weights, lips.stack * lips.side**2)
            numbers = range(part, self._copies * len(self._mouths), SCATTER_PARTS)
            for first in range(0, len(numbers), CLIPS_PER_PRODUCT):
                vectors, classes = zip(*map(labelled_vectors, numbers[first : first + CLIPS_PER_PRODUCT]), strict=True)
                scatter.add(np.concatenate(vectors), np.concatenate(classes))
            return scatter

        total, *others = map_in_threads(gather, range(SCATTER_PARTS))
        for other in others:
            total.merge(other)
        return total.discriminants(lips.dimensions, lips.shrinkage).astype(np.float32)

    def scorers(self, segmentation: Segmentation, projection: Floats) -> Scorers:
        def features(number: int) -> Features:
            frames = len(segmentation.alignments[number % len(self._mouths)].states)
            return lip_features(self._copy(number), frames, self._recipe, projection)

        clips, state_count = len(self._mouths), segmentation.topology.state_count
        every_copy = replace(segmentation, alignments=list(segmentation.alignments) * self._copies)
        centred = every_copy.centred(map_in_threads(features, range(self._copies * clips)))
        for _ in range(REALIGNMENTS):
            scorer = estimate_mixtures(centred, segmentation.labels * self._copies, state_count, self._recipe.hmm)
            segmentation = realigned(segmentation, centred[:clips], scorer)
        return train_scorers(centred, segmentation.labels * self._copies, state_count, self._recipe.hmm)

    def _copy(self, number: int) -> Mouths:
        mouths = self._mouths[number % len(self._mouths)]
        if number < len(self._mouths):
            return mouths
        return jittered(mouths, np.random.default_rng([self._seed, 1, number]))
