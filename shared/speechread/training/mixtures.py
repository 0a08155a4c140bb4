"""Estimating each state's Gaussian mixture from the frames that are aligned to it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from speechread.arrays import Floats, Ints
from speechread.blocks import Features
from speechread.hmm.gaussians import Mixtures, density_coefficients, quadratic_terms
from speechread.hmm.topology import PAUSE
from speechread.parallel import map_in_threads
from speechread.recipe import HmmRecipe

EM_STEPS_PER_SPLIT = 4
SPLIT_DEVIATIONS = 0.2
# Silence can outnumber every word together; this many of its frames describe it as well as all.
MOST_FRAMES_PER_STATE = 40_000


class Components(NamedTuple):
    """One state's Gaussians: (components,), (components, dims) and (components, dims)."""

    weights: Floats
    means: Floats
    variances: Floats

    @classmethod
    def of_state(cls, mixtures: Mixtures, state: int) -> "Components":
        own = slice(*mixtures.offsets[state : state + 2])
        return cls(mixtures.weights[own], mixtures.means[own], mixtures.variances[own])


def estimate_mixtures(
    features: Sequence[Features], labels: Sequence[Ints], state_count: int, recipe: HmmRecipe
) -> Mixtures:
    """`labels` gives each clip's state for each frame, (frames,)."""
    values, states = np.concatenate([clip.values for clip in features]), np.concatenate(labels)
    present = np.flatnonzero(np.concatenate([clip.present for clip in features]))
    order = present[np.argsort(states[present], kind="stable")]
    groups = np.split(order, np.searchsorted(states[order], np.arange(1, state_count)))
    groups = [group[:: -(-len(group) // MOST_FRAMES_PER_STATE) or 1] for group in groups]
    overall_variance = values[present[:: len(present) // MOST_FRAMES_PER_STATE + 1]].var(axis=0, dtype=np.float64)
    scatter = sum(len(group) * values[group].var(axis=0, dtype=np.float64) for group in groups[1:] if len(group))
    # With one frame a state the scatter is 0, so a little of the overall variance is always there.
    pooled = scatter / max(sum(map(len, groups[1:])), 1) + 0.01 * overall_variance + 1e-6

    def estimate(state: int) -> Components:
        # A state that no frame reached is centred on 0: the mean of the statics, and no movement.
        frames = values[groups[state]] if len(groups[state]) else np.zeros_like(values[:1])
        most = recipe.pause_mixtures if state == PAUSE else recipe.mixtures
        size = min(most, max(1, len(frames) // recipe.frames_per_mixture))
        return fit_components(frames, size, pooled, recipe.variance_prior_frames)

    return joined(map_in_threads(estimate, range(state_count)))


def joined(states: Sequence[Components]) -> Mixtures:
    sizes = np.array([len(components.weights) for components in states], np.int64)
    return Mixtures(sizes, *(np.concatenate(part).astype(np.float32) for part in zip(*states, strict=True)))


def fit_components(frames: Floats, size: int, prior_variance: Floats, prior_frames: float) -> Components:
    """Grows a mixture by splitting its heaviest components, with EM steps between. Nothing is random."""
    terms = quadratic_terms(frames.astype(np.float64))
    components = maximise(terms.sum(axis=0, keepdims=True), prior_variance, prior_frames)
    for _ in range((size - 1).bit_length()):
        components = _split(components, min(size - len(components.weights), len(components.weights)))
        for _ in range(EM_STEPS_PER_SPLIT):
            components = maximise(component_posteriors(components, terms) @ terms, prior_variance, prior_frames)
    return components


def component_posteriors(components: Components, terms: Floats) -> Floats:
    """(components, frames): each component's posterior at each frame, given as `quadratic_terms`."""
    log_densities = density_coefficients(*components) @ terms.T
    posteriors: Floats = np.exp(np.maximum(log_densities - log_densities.max(axis=0), -50))
    posteriors /= posteriors.sum(axis=0)
    return posteriors


def maximise(moments: Floats, prior_variance: Floats, prior_frames: float) -> Components:
    """`moments` holds each component's summed `quadratic_terms`. Components that have starved are dropped."""
    moments = moments[moments[:, -1] >= min(2.0, moments[:, -1].max())]
    counts = moments[:, -1:]
    sums, squares = np.split(moments[:, :-1], 2, axis=1)
    means = sums / counts
    variances = (np.maximum(squares - sums * means, 0) + prior_frames * prior_variance) / (counts + prior_frames)
    return Components(counts[:, 0] / counts.sum(), means, variances)


def _split(components: Components, count: int) -> Components:
    chosen = np.argsort(-components.weights, kind="stable")[:count]
    weights, means = components.weights.copy(), components.means.copy()
    offsets = SPLIT_DEVIATIONS * np.sqrt(components.variances[chosen])
    weights[chosen] /= 2
    means[chosen] -= offsets
    return Components(
        np.concatenate([weights, weights[chosen]]),
        np.concatenate([means, means[chosen] + 2 * offsets]),
        np.concatenate([components.variances, components.variances[chosen]]),
    )
