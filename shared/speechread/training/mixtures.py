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
    def of_state(cls, mixtures: Mixtures, state: int) -> Components:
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
    moments = _moments(values, groups)
    counts, (sums, squares) = moments[:, -1:], np.split(moments[:, :-1], 2, axis=1)
    overall_variance = values[present[:: len(present) // MOST_FRAMES_PER_STATE + 1]].var(axis=0, dtype=np.float64)
    scatter = np.maximum(squares - sums**2 / counts, 0)[1:].sum(axis=0)
    # With one frame a state the scatter is 0, so a little of the overall variance is always there.
    pooled = scatter / max(sum(map(len, groups[1:])), 1) + 0.01 * overall_variance + 1e-6
    means, variances = _means_and_variances(moments, pooled, recipe.variance_prior_frames)
    each = [
        Components(np.ones(1), means[state : state + 1], variances[state : state + 1]) for state in range(state_count)
    ]

    def size(state: int) -> int:
        most = recipe.pause_mixtures if state == PAUSE else recipe.mixtures
        return min(most, len(groups[state]) // recipe.frames_per_mixture)

    def grow(state: int) -> None:
        each[state] = fit_components(values[groups[state]], size(state), pooled, recipe.variance_prior_frames)

    map_in_threads(grow, [state for state in range(state_count) if size(state) > 1])
    return joined(each)


def _moments(values: Floats, groups: Sequence[Ints]) -> Floats:
    """Each group's summed `quadratic_terms`. An empty one is centred on 0: the statics' mean, and no movement."""
    moments = np.ones((len(groups), 2 * values.shape[1] + 1))
    moments[:, -1] = np.maximum(list(map(len, groups)), 1)
    for row, group in zip(moments, groups, strict=True):
        frames = values[group].astype(np.float64)
        row[: frames.shape[1]], row[frames.shape[1] : -1] = frames.sum(axis=0), np.einsum("ij,ij->j", frames, frames)
    return moments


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
    moments = moments[moments[:, -1] >= min(2.0, float(moments[:, -1].max()))]
    return Components(
        moments[:, -1] / moments[:, -1].sum(), *_means_and_variances(moments, prior_variance, prior_frames)
    )


def _means_and_variances(moments: Floats, prior_variance: Floats, prior_frames: float) -> tuple[Floats, Floats]:
    counts = moments[:, -1:]
    sums, squares = np.split(moments[:, :-1], 2, axis=1)
    means = sums / counts
    return means, (np.maximum(squares - sums * means, 0) + prior_frames * prior_variance) / (counts + prior_frames)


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
