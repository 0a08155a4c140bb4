"""Training a network over time to name each frame's state. Subclasses supply its augmented input."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from speechread.arrays import Floats, Ints
from speechread.hmm.topology import PAUSE
from speechread.networks.layers import Layer, Trace, run
from speechread.networks.sequences import StateNetwork, log_softmax, sequence_wirings
from speechread.recipe import NetworkRecipe
from speechread.training.neural.descent import Optimiser, backward, dropout, input_gradient, new_layer
from speechread.training.segmentation import Segmentation

CLIPS_PER_STEP = 12
LEARNING_RATE = 0.025
WARMING_STEPS = 30
# This share of the clips is played backwards, as an example of speech that is none of the words.
BACKWARDS_SHARE = 0.05
MARGIN_FRAMES = (0, 45)
# Longer clips are shown a piece at a time.
MOST_FRAMES = 600
MASKS_PER_SECOND = 1.0


class BatchItem(NamedTuple):
    """One clip, augmented."""

    statics: Floats
    """(frames, dims), without their mean."""
    states: Ints
    backward: Callable[[Floats], list[Layer]] | None = None
    """Turns the loss's gradient at the statics into gradients for the layers that made them."""


class NetworkTrainer(ABC):
    longest_mask_frames: int
    input_scale = 1.0
    """Brings the statics to about the size that new weights expect."""

    def __init__(
        self,
        segmentation: Segmentation,
        dims: int,
        recipe: NetworkRecipe,
        random: np.random.Generator,
        front: Sequence[Layer] = (),
    ) -> None:
        """`front` holds any layers that come before the network over time, and are trained with it."""
        self.labels, self.recipe, self.random, self.front = segmentation.labels, recipe, random, front
        self._other = state_count = segmentation.topology.state_count
        width = recipe.width
        self._layers = [
            new_layer(recipe.taps * dims, width, random),
            *(new_layer(3 * width, width, random, 0.3) for _ in range(recipe.blocks)),
            new_layer(width, state_count + 1, random, 0.3),
        ]
        self._optimiser = Optimiser([*front, *self._layers])
        self._seen = np.ones(state_count + 1)
        self._steps = 0

    @abstractmethod
    def augmented(self, clip: int, frames: slice, backwards: bool) -> BatchItem: ...

    def resume(self, front: Sequence[Layer], layers: Sequence[Layer]) -> None:
        """From trained weights. Only those up to the first convolution over time train on, so no word is forgotten."""
        self.front = [Layer(layer.weights.copy(), layer.bias.copy()) for layer in front]
        self._layers = [Layer(layers[0].weights / self.input_scale, layers[0].bias.copy()), *layers[1:]]
        self._optimiser = Optimiser([*self.front, self._layers[0]])

    def train(self, clips: Sequence[int], steps: int, rates: tuple[float, float]) -> Iterator[float]:
        """Yields each step's loss. The learning rate goes evenly from the first share of its peak to the second."""
        rounds = -(-steps * CLIPS_PER_STEP // len(clips))
        order = np.concatenate([np.zeros(0, np.int64), *(self.random.permutation(clips) for _ in range(rounds))])
        for share, chosen in zip(
            np.linspace(*rates, steps).tolist(),
            order[: steps * CLIPS_PER_STEP].reshape(steps, CLIPS_PER_STEP),
            strict=True,
        ):
            self._steps += 1
            loss, gradients = self._gradients([self._draw(clip) for clip in chosen])
            self._optimiser.step(gradients, LEARNING_RATE * min(share, self._steps / WARMING_STEPS))
            yield loss

    def averaged(self) -> tuple[list[Layer], StateNetwork]:
        """The front layers and the network, with their weights averaged over the latest steps."""
        averaged, depth = self._optimiser.averaged, len(self.front)
        first, *others = averaged[depth:] + self._layers[len(averaged) - depth :]
        log_priors = np.log(self._seen / self._seen.sum()).astype(np.float32)
        # Other speech competes as one more state would, however much of it was shown.
        log_priors[self._other] = np.median(log_priors)
        return averaged[:depth], StateNetwork(
            [Layer(self.input_scale * first.weights, first.bias), *others], log_priors, self.recipe
        )

    def mean_weights(self, states: Ints) -> Floats:
        """Each frame's share in the mean. Often it is that of only some of the speech, as in a shorter utterance."""
        speech = np.flatnonzero(states != PAUSE) if (states != PAUSE).any() else np.arange(len(states))
        length = max(1, round(len(speech) * min(1, self.random.uniform(0.3, 1.7))))
        first = self.random.integers(len(speech) - length + 1)
        return (np.bincount(speech[first : first + length], minlength=len(states)) / length).astype(np.float32)

    def unmasked(self, frames: int) -> Floats:
        """(frames, 1): 0 in a few short spans, which the network must bridge."""
        kept = np.ones((frames, 1), np.float32)
        for start in self.random.integers(frames, size=self.random.poisson(MASKS_PER_SECOND * frames / 100)):
            kept[start : start + self.random.integers(self.longest_mask_frames)] = 0
        return kept

    def _draw(self, clip: int) -> BatchItem:
        speech = np.flatnonzero(self.labels[clip] != PAUSE)
        before, after = self.random.integers(*MARGIN_FRAMES, size=2)
        start, end = max(speech[0] - before, 0), min(speech[-1] + 1 + after, len(self.labels[clip]))
        start += self.random.integers(max(end - start - MOST_FRAMES, 0) + 1)
        backwards = self.random.random() < BACKWARDS_SHARE
        item = self.augmented(clip, slice(start, min(end, start + MOST_FRAMES)), backwards)
        return item._replace(states=np.where(item.states == PAUSE, PAUSE, self._other)) if backwards else item

    def _gradients(self, batch: Sequence[BatchItem]) -> tuple[float, list[Layer]]:
        stride, layers, lengths = self.recipe.stride, self._layers, [len(item.states) for item in batch]
        wirings = sequence_wirings(lengths, stride, self.recipe.taps, len(layers))
        traces: list[Trace] = []
        statics = self.input_scale * np.concatenate([item.statics for item in batch])[np.newaxis]
        log_posteriors = log_softmax(
            run(layers, wirings, statics, traces, dropout(self.recipe.dropout, self.random))[0]
        )
        targets = np.concatenate([np.pad(each.states, (0, -len(each.states) % stride), "edge") for each in batch])
        self._seen += np.bincount(targets, minlength=len(self._seen))
        steps = np.arange(len(targets)) // stride
        gradient = np.exp(np.maximum(log_posteriors, -25))
        np.subtract.at(gradient, (steps, targets), 1 / stride)
        gradients, gradient = backward(layers, wirings, traces, gradient[np.newaxis], self.recipe.dropout)
        if self.front:
            at_input = np.split(input_gradient(layers[0], wirings[0], traces[0], gradient)[0], np.cumsum(lengths)[:-1])
            each = [item.backward(part) for item, part in zip(batch, at_input, strict=True) if item.backward]
            gradients[:0] = [
                Layer(*(np.sum(parts, axis=0) for parts in zip(*layer, strict=True)))
                for layer in zip(*each, strict=True)
            ]
        return float(-log_posteriors[steps, targets].mean()), gradients
