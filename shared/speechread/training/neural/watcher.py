"""What the lips' networks are shown. The one over pictures and the one over time learn together."""

from collections.abc import Sequence

import numpy as np

from speechread.arrays import Floats, Ints
from speechread.blocks import FRAME_RATE_HZ, Mouths
from speechread.features.lips import ViewStacker
from speechread.hmm.topology import Topology
from speechread.model.recipe import Recipe
from speechread.networks.layers import Layer, Trace, run
from speechread.networks.pictures import as_places, picture_wirings
from speechread.training.neural.gradients import backward
from speechread.training.neural.learner import Learner, Lesson
from speechread.training.neural.optimiser import new_layer
from speechread.training.varied_mouths import varied_mouths

PACE = 0.08
STRENGTH = 1.3


class Watcher(Learner):
    longest_mask_frames = 16

    def __init__(
        self, mouths: Sequence[Mouths], labels: Sequence[Ints], topology: Topology, recipe: Recipe, seed: int
    ) -> None:
        own, random = recipe.lip_network, np.random.default_rng([seed, 3])
        self._mouths, self._whole_recipe = mouths, recipe
        self._wirings = picture_wirings(recipe.mouth.side, len(own.channels) + 1)
        sizes = [4 * recipe.lips.stack, *own.channels, own.dimensions]
        front = [
            new_layer(wiring.taps.shape[1] * inputs, outputs, random, 0.7)
            for wiring, inputs, outputs in zip(self._wirings, sizes, sizes[1:], strict=False)
        ]
        super().__init__(labels, topology, own.dimensions, own, random, front)

    def lesson(self, clip: int, frames: slice, backwards: bool) -> Lesson:
        recipe, way = self._whole_recipe, -1 if backwards else 1
        hop = FRAME_RATE_HZ // recipe.mouth.frame_rate
        start = min(frames.start // hop, len(self._mouths[clip].found) - 1)
        shown = slice(start, frames.stop // hop + 1)
        mouths = Mouths(self._mouths[clip].views[shown][::way], self._mouths[clip].found[shown][::way])
        vectors, found = ViewStacker(recipe, recipe.mouth.side).stack(
            varied_mouths(mouths, self.random, STRENGTH), last=True
        )
        traces: list[Trace] = []
        places = as_places(vectors.reshape(len(vectors), recipe.lips.stack, recipe.mouth.side, -1))
        embedded = run(self.front, self._wirings, places, traces)[:, 0]

        # One matrix changes the pace, interpolates to 100 Hz, subtracts the mean and masks.
        states = self.labels[clip][start * hop : (start + len(found)) * hop][::way]
        times = np.arange(
            self.random.uniform(0, min(hop, len(states) - 0.5)), len(states), np.exp(self.random.normal(0, PACE))
        )
        states = states[times.astype(np.int64)]
        places_in_time = np.minimum(times / hop, len(found) - 1)[:, np.newaxis]
        matrix = np.maximum(1 - np.abs(places_in_time - np.arange(len(found))), 0).astype(np.float32)
        present = (matrix @ found > 0.999)[:, np.newaxis]
        weights = self.mean_weights(states) * present[:, 0]
        matrix = (matrix - weights @ matrix / max(weights.sum(), 1e-6)) * present * self.unmasked(len(states))

        def learn(slope: Floats) -> list[Layer]:
            return backward(self.front, self._wirings, traces, (matrix.T @ slope)[:, np.newaxis])[0]

        return Lesson(matrix @ embedded, states, learn)
