"""Training on the lips: the front end, then the states."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from speechread.arrays import Arrays, Floats, Ints
from speechread.blocks import FRAME_RATE_HZ, Features, Mouths
from speechread.errors import SpeechreadError
from speechread.features.dynamics import without_mean
from speechread.features.lips import LipFrontEnd, ViewStacker
from speechread.features.methods import lip_method
from speechread.features.methods.scatter import Scatter
from speechread.hmm.topology import PAUSE, Topology
from speechread.model.recipe import Recipe
from speechread.parallel import map_in_threads
from speechread.training.scorers import Aligned
from speechread.training.segmentation import Segmentation, realigned
from speechread.training.varied_mouths import varied_mouths

# Sums are gathered in a fixed number of parts, so that their rounding does not depend on the number of cores.
SCATTER_PARTS = 8
CLIPS_PER_PRODUCT = 32
REALIGNMENTS = 2


def lip_features(mouths: Mouths, frames: int, recipe: Recipe, arrays: Arrays) -> Features:
    """Exactly `frames` frames: a picture track that is shorter than the sound is padded with absent ones."""
    return LipFrontEnd(recipe, arrays).feed(mouths, last=True).fitted(frames)


@dataclass(frozen=True)
class LipTrainer:
    """Works on every clip and its jittered copies. It is a front end's LipData."""

    mouths: Sequence[Mouths]
    segmentation: Segmentation
    recipe: Recipe
    seed: int
    tying: Ints | None = None
    copies: Sequence[Mouths] | None = None
    """Every clip's first jittered copy, then every clip's second, and so on, if they are made already."""

    def of_clips(self, clips: Sequence[int]) -> "LipTrainer":
        copies = [
            self._copies[first + clip] for first in range(0, len(self._copies), len(self.mouths)) for clip in clips
        ]
        return replace(
            self, mouths=[self.mouths[n] for n in clips], segmentation=self.segmentation.of_clips(clips), copies=copies
        )

    def learn_front_end(self) -> Arrays:
        lips = self.recipe.lips
        method = lip_method(lips.front_end)
        learnt = {name: np.asarray(array) for name, array in method.learn(self, lips).items()}
        arrays = {
            name: array.astype(np.float32) if array.dtype == np.float64 else array for name, array in learnt.items()
        }
        if (shape := method.apply(np.zeros((2, self.dims)), arrays).shape) != (2, lips.dimensions):
            message = (
                f'The front end "{lips.front_end}" gives {shape[-1]} values; lips.dimensions is {lips.dimensions}.'
            )
            raise SpeechreadError("invalid_recipe", message, "recipe")
        return arrays

    def as_aligned(self, arrays: Arrays) -> Aligned:
        """The features of every copy."""

        def features(number: int) -> Features:
            states = self._states(number)
            return without_mean(lip_features(self._copy(number), len(states), self.recipe, arrays), states != PAUSE)

        labels = list(map(self._states, self._numbers))
        return Aligned(self.segmentation, map_in_threads(features, self._numbers), labels, self.tying)

    def aligned(self, arrays: Arrays) -> Aligned:
        """The same, after the lips have realigned the clips for themselves."""
        segmentation, aligned = self.segmentation, self.as_aligned(arrays)
        for _ in range(REALIGNMENTS):
            segmentation = realigned(
                segmentation, aligned.features[: len(self.mouths)], aligned.mixtures(self.recipe.hmm)
            )
            aligned = replace(aligned, labels=segmentation.labels * (1 + self.recipe.lips.jittered_copies))
        return aligned

    @property
    def dims(self) -> int:
        return self.recipe.vector_dims

    @property
    def topology(self) -> Topology:
        return self.segmentation.topology

    def clips(self) -> Iterator[tuple[Floats, Ints]]:
        return map(self._labelled_vectors, self._numbers)

    def scatter(self, classes: Ints, class_weights: Floats) -> Scatter:
        def gather(part: int) -> Scatter:
            scatter, numbers = Scatter(class_weights, self.dims), self._numbers[part::SCATTER_PARTS]
            for first in range(0, len(numbers), CLIPS_PER_PRODUCT):
                vectors, states = zip(
                    *map(self._labelled_vectors, numbers[first : first + CLIPS_PER_PRODUCT]), strict=True
                )
                scatter.add(np.concatenate(vectors), classes[np.concatenate(states)])
            return scatter

        total, *others = map_in_threads(gather, range(SCATTER_PARTS))
        for other in others:
            total.merge(other)
        return total

    @property
    def _numbers(self) -> range:
        return range((1 + self.recipe.lips.jittered_copies) * len(self.mouths))

    def _states(self, number: int) -> Ints:
        return self.segmentation.alignments[number % len(self.mouths)].states

    def _labelled_vectors(self, number: int) -> tuple[Floats, Ints]:
        states = self._states(number)[:: FRAME_RATE_HZ // self.recipe.mouth.frame_rate]
        vectors, found = ViewStacker(self.recipe).stack(self._copy(number), last=True)
        usable = np.flatnonzero(found[: len(states)])
        vectors, states = vectors[usable].astype(np.float32), states[usable]
        # The decoder will subtract each utterance's mean, so differences between clips are no concern of a front end's.
        if (speech := states != PAUSE).any():
            vectors -= vectors[speech].mean(axis=0)
        return vectors, states if self.tying is None else self.tying[states]

    def _copy(self, number: int) -> Mouths:
        return self.mouths[number] if number < len(self.mouths) else self._copies[number - len(self.mouths)]

    @cached_property
    def _copies(self) -> Sequence[Mouths]:
        if self.copies is not None:
            return self.copies
        numbers = self._numbers[len(self.mouths) :]
        return [
            varied_mouths(self.mouths[n % len(self.mouths)], np.random.default_rng([self.seed, 1, n])) for n in numbers
        ]
