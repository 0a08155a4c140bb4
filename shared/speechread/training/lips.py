"""Training the lip front end, and the labelled frames that it gives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from speechread.arrays import Arrays, Floats, Ints
from speechread.blocks import FRAME_RATE_HZ, Features, Mouths
from speechread.errors import SpeechreadError
from speechread.features.dynamics import mean_normalised
from speechread.features.lips import LipFrontEnd, ViewStacker
from speechread.features.methods import lip_method
from speechread.features.methods.scatter import Scatter
from speechread.features.mfcc import SoundFrontEnd
from speechread.hmm.topology import PAUSE, Topology
from speechread.model.model import Model
from speechread.parallel import map_in_threads
from speechread.recipe import Recipe
from speechread.training.augmentation import augment_mouths
from speechread.training.dataset import Dataset, Example
from speechread.training.frames import LabelledFrames
from speechread.training.segmentation import Segmentation, realigned
from speechread.transcript import Modality

# Sums are gathered in a fixed number of parts, so that their rounding does not depend on the number of cores.
SCATTER_PARTS = 8
CLIPS_PER_PRODUCT = 32
REALIGNMENTS = 2


def lip_features(mouths: Mouths, frames: int, recipe: Recipe, arrays: Arrays) -> Features:
    """Exactly `frames` frames: a picture track that is shorter than the sound is padded with absent ones."""
    return LipFrontEnd(recipe, arrays).feed(mouths, last=True).fitted(frames)


def example_tracks(model: Model, dataset: Dataset, example: Example) -> dict[Modality, Features]:
    """As the model's own front ends give them."""
    tracks: dict[Modality, Features] = {}
    if "audio" in dataset.modalities and example.samples is not None:
        tracks["audio"] = SoundFrontEnd(model.recipe.sound).feed(example.samples.astype(np.float32), last=True)
    if "visual" in dataset.modalities and example.mouths:
        tracks["visual"] = lip_features(example.mouths, dataset.frame_count(example), model.recipe, model.lip_arrays)
    return tracks


@dataclass(frozen=True)
class LipDataset:
    """The `LipData` that a front end learns from."""

    mouths: Sequence[Mouths]
    """Every clip, then every clip's first jittered copy, and so on."""
    segmentation: Segmentation
    recipe: Recipe

    @classmethod
    def augmented(cls, dataset: Dataset, segmentation: Segmentation) -> LipDataset:
        mouths = dataset.mouths
        numbers = range(len(mouths), (1 + dataset.recipe.lips.jittered_copies) * len(mouths))
        copies = [augment_mouths(mouths[n % len(mouths)], np.random.default_rng([dataset.seed, 1, n])) for n in numbers]
        return cls(mouths + copies, segmentation, dataset.recipe)

    def subset(self, clips: Sequence[int]) -> LipDataset:
        mouths = [self.mouths[number] for number in self.segmentation.copies_of(clips, len(self.mouths))]
        return LipDataset(mouths, self.segmentation.subset(clips), self.recipe)

    def fit_front_end(self) -> Arrays:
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

    def frames(self, front_end: Arrays, realignments: int = REALIGNMENTS) -> LabelledFrames:
        """The features of every copy, labelled after the lips have realigned the clips for themselves."""

        def features(number: int) -> Features:
            states = self._states(number)
            return mean_normalised(
                lip_features(self.mouths[number], len(states), self.recipe, front_end), states != PAUSE
            )

        segmentation, copies = self.segmentation, 1 + self.recipe.lips.jittered_copies
        every_copy = map_in_threads(features, self._numbers)
        frames = LabelledFrames(
            segmentation, every_copy, segmentation.labels * copies, segmentation.lip_tying, front_end
        )
        for _ in range(realignments):
            originals = every_copy[: len(segmentation.sentences)]
            segmentation = realigned(segmentation, originals, frames.estimate(self.recipe.hmm))
            frames = replace(frames, labels=segmentation.labels * copies)
        return frames

    @property
    def dims(self) -> int:
        return self.recipe.vector_dims

    @property
    def topology(self) -> Topology:
        return self.segmentation.topology

    def clips(self) -> Iterator[tuple[Floats, Ints]]:
        return map(self._labelled_vectors, self._numbers)

    def crops(self) -> Iterator[Floats]:
        for mouths in self.mouths:
            vectors, found = ViewStacker(self.recipe).stack(mouths, last=True)
            yield vectors[found]

    def scatter(self, classes: Ints, class_weights: Floats) -> Scatter:
        def gather(part: int) -> Scatter:
            scatter, numbers = Scatter(class_weights, self.dims), self._numbers[part::SCATTER_PARTS]
            for first in range(0, len(numbers), CLIPS_PER_PRODUCT):
                vectors, states = zip(
                    *map(self._labelled_vectors, numbers[first : first + CLIPS_PER_PRODUCT]), strict=True
                )
                scatter.add(np.concatenate(vectors), classes[np.concatenate(states)])
            return scatter

        return Scatter.sum(map_in_threads(gather, range(SCATTER_PARTS)))

    @property
    def _numbers(self) -> range:
        return range(len(self.mouths))

    def _states(self, number: int) -> Ints:
        return self.segmentation.alignments[number % len(self.segmentation.alignments)].states

    def _labelled_vectors(self, number: int) -> tuple[Floats, Ints]:
        states = self._states(number)[:: FRAME_RATE_HZ // self.recipe.mouth.frame_rate]
        vectors, found = ViewStacker(self.recipe).stack(self.mouths[number], last=True)
        usable = np.flatnonzero(found[: len(states)])
        vectors, states = vectors[usable].astype(np.float32), states[usable]
        # The decoder will subtract each utterance's mean, so differences between clips are no concern of a front end's.
        if (speech := states != PAUSE).any():
            vectors -= vectors[speech].mean(axis=0)
        tying = self.segmentation.lip_tying
        return vectors, states if tying is None else tying[states]
