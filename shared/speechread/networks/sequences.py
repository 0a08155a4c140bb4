"""The network that scores every state from a stretch of feature frames: convolutions over time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from speechread.arrays import Arrays, Floats
from speechread.blocks import Features
from speechread.networks.layers import Layer, Wiring, from_arrays, run, to_arrays
from speechread.recipe import NetworkRecipe

# No state scores further than this below certainty, so that one confident mistake cannot outvote the other track.
LOWEST_LOG_POSTERIOR = -14.0


def sequence_wirings(lengths: Sequence[int], stride: int, first_taps: int, depth: int) -> list[Wiring]:
    """For sequences laid end to end, each of which repeats its own edges. Outputs come every `stride` frames."""
    frames = np.array(lengths)
    steps = -(-frames // stride)
    owner = np.repeat(np.arange(len(steps)), steps)[:, np.newaxis]
    first_step, first_frame = (np.cumsum(steps) - steps)[owner], (np.cumsum(frames) - frames)[owner]
    step = np.arange(len(owner))[:, np.newaxis] - first_step
    # The taps are centred on the step's own frames, and reach over three steps.
    reach = ((np.arange(first_taps) + 0.5) * 3 * stride / first_taps).astype(np.int64) - stride
    wirings = [Wiring(first_frame + (step * stride + reach).clip(0, frames[owner] - 1))]
    for gap in range(1, depth - 1):
        wirings.append(Wiring(first_step + (step + np.array([-gap, 0, gap])).clip(0, steps[owner] - 1), residual=True))
    return [*wirings, Wiring(first_step + step)]


def log_softmax(logits: Floats) -> Floats:
    shifted: Floats = logits - logits.max(axis=1, keepdims=True)
    shifted -= np.log(np.exp(np.maximum(shifted, -40)).sum(axis=1, keepdims=True))
    return shifted


@dataclass(frozen=True, eq=False)
class StateNetwork:
    """It reads the last of the statics. Its last output stands for speech that is none of the model's words."""

    layers: Sequence[Layer]
    log_priors: Floats
    recipe: NetworkRecipe

    def arrays(self) -> Arrays:
        return {**to_arrays(self.layers), "log_priors": self.log_priors}

    @classmethod
    def from_arrays(cls, arrays: Arrays, recipe: NetworkRecipe) -> StateNetwork:
        return cls(from_arrays(arrays), arrays["log_priors"], recipe)

    def log_scores(self, features: Features) -> Floats:
        """Log posteriors over priors, (frames, states + 1). Absent frames score 0 in every state."""
        stride, taps = self.recipe.stride, self.recipe.taps
        statics = features.statics[:, -(len(self.layers[0].weights) // taps) :] * features.present[:, np.newaxis]
        wirings = sequence_wirings([len(statics)], stride, taps, len(self.layers))
        steps = np.maximum(log_softmax(run(self.layers, wirings, statics[np.newaxis])[0]), LOWEST_LOG_POSTERIOR)
        steps -= self.log_priors
        scores = steps.repeat(stride, axis=0)[: len(statics)]
        scores[~features.present] = 0
        return scores
