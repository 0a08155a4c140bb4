"""Diagonal Gaussian mixtures, one for each state."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from speechread.arrays import Floats, Ints, ranges
from speechread.blocks import Features

# Frames are scored in runs whose intermediate results stay in the processor's cache.
RUN_FRAMES = 64


def quadratic_terms(values: Floats) -> Floats:
    """(frames, dims) -> (frames, 2·dims + 1), in which a diagonal Gaussian's log density is linear."""
    return np.column_stack([values, np.square(values), np.ones(len(values), values.dtype)])


def density_coefficients(weights: Floats, means: Floats, variances: Floats) -> Floats:
    """(components, 2·dims + 1): their product with `quadratic_terms` is each component's weighted log density."""
    constant = np.log(weights) - 0.5 * np.sum(np.log(2 * np.pi * variances) + means**2 / variances, axis=1)
    return np.column_stack([means / variances, -0.5 / variances, constant])


@dataclass(frozen=True, eq=False)
class Mixtures:
    """State s owns `sizes[s]` consecutive components."""

    sizes: Ints
    weights: Floats
    means: Floats
    variances: Floats

    @property
    def input_dims(self) -> int:
        return int(self.means.shape[1])

    @cached_property
    def offsets(self) -> Ints:
        return np.concatenate([[0], np.cumsum(self.sizes)]).astype(np.int64)

    @cached_property
    def _coefficients(self) -> Floats:
        means, variances = self.means.astype(np.float64), self.variances.astype(np.float64)
        return density_coefficients(self.weights, means, variances).astype(np.float32)

    def components_of(self, states: Ints) -> Ints:
        return ranges(self.offsets[states], self.sizes[states])

    def take(self, states: Ints) -> Mixtures:
        """A new list of states, each a copy of one of these. That is how states are tied."""
        chosen = self.components_of(states)
        return Mixtures(self.sizes[states], self.weights[chosen], self.means[chosen], self.variances[chosen])

    def rough_log_scores(self, features: Features) -> Floats:
        """Of each state's best component alone, which is near the whole and costs half as much."""
        from speechread.hmm.mixture_loops import state_peaks

        terms = quadratic_terms(features.values)
        scores = np.empty((len(terms), len(self.sizes)), np.float32)
        for first in range(0, len(terms), RUN_FRAMES):
            scores[first : first + RUN_FRAMES] = state_peaks(
                self._coefficients @ terms[first : first + RUN_FRAMES].T, self.offsets
            ).T
        scores[~features.present] = 0
        return scores

    def log_scores(self, features: Features, states: Ints | None = None) -> Floats:
        """Log likelihoods, (frames, states). Absent frames score 0 in every state.

        Given `states`, only those columns are computed and the others are 0.
        """
        from speechread.hmm.mixture_loops import state_sums, subtract_peaks

        coefficients, offsets = self._coefficients, self.offsets
        if states is not None:
            offsets = np.concatenate([[0], np.cumsum(self.sizes[states])])
            coefficients = coefficients[self.components_of(states)]
        scores = np.zeros((len(features), len(self.sizes)), np.float32)
        terms = quadratic_terms(features.values)
        for first in range(0, len(terms), RUN_FRAMES):
            run = slice(first, first + RUN_FRAMES)
            densities = coefficients @ terms[run].T
            peaks = subtract_peaks(densities, offsets)
            totals = state_sums(np.exp(densities, out=densities), offsets)
            scores[run, slice(None) if states is None else states] = (np.log(totals, out=totals) + peaks).T
        scores[~features.present] = 0
        return scores
