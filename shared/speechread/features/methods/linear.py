"""The papers' lip front ends. Each learns one matrix, (dims, recipe.dimensions)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from speechread.arrays import Arrays, Floats, Ints
from speechread.features.methods.scatter import LipData
from speechread.hmm.topology import PAUSE, Topology
from speechread.recipe import LipRecipe


@dataclass(frozen=True)
class Projection:
    """`speechread inspect` draws the columns of an array of this name."""

    matrix_for: Callable[[LipData, LipRecipe], Floats]

    def learn(self, data: LipData, recipe: LipRecipe) -> Arrays:
        return {"projection": self.matrix_for(data, recipe)}

    def apply(self, vectors: Floats, arrays: Arrays) -> Floats:
        projected: Floats = vectors @ arrays["projection"]
        return projected


def lda(data: LipData, recipe: LipRecipe) -> Floats:
    """Linear discriminant analysis, with HMM states as classes."""
    classes = state_classes(data.topology, recipe.classes_per_word)
    weights = np.ones(classes.max() + 1)
    weights[classes[PAUSE]] = recipe.pause_prior
    scatter = data.scatter(classes, weights)
    if not recipe.pca_first:
        return scatter.discriminants(recipe.dimensions, recipe.shrinkage)
    reduction = principal_components(scatter.covariance(), recipe.pca_first, recipe.standardise)
    return reduction @ scatter.projected(reduction).discriminants(recipe.dimensions, recipe.shrinkage)


def pca(data: LipData, recipe: LipRecipe) -> Floats:
    """Principal component analysis, of the correlation matrix or of the covariance."""
    return principal_components(covariance_of(data), recipe.dimensions, recipe.standardise)


def dct(data: LipData, recipe: LipRecipe) -> Floats:
    """The lowest frequencies of the two-dimensional discrete cosine transform."""
    return cosine_projection(recipe)


def dwt(data: LipData, recipe: LipRecipe) -> Floats:
    """The coefficients of a two-dimensional discrete wavelet transform that vary most in training."""
    import pywt

    # The transform is linear, so transforming each single pixel gives its matrix.
    pixels = np.eye(recipe.side**2).reshape(-1, recipe.side, recipe.side)
    coefficients, _ = pywt.coeffs_to_array(pywt.wavedec2(pixels, "db2", "periodization"), axes=(1, 2))
    transform = np.kron(np.eye(recipe.stack), coefficients.reshape(len(pixels), -1))
    variances = np.sum(transform * (covariance_of(data) @ transform), axis=0)
    return transform[:, np.argsort(-variances, kind="stable")[: recipe.dimensions]]


def identity(data: LipData, recipe: LipRecipe) -> Floats:
    """The vector's first values as they are, for a tracker that gives an appearance model's parameters."""
    return np.eye(data.dims, recipe.dimensions)


def state_classes(topology: Topology, classes_per_unit: int) -> Ints:
    """Each state's class. Neighbouring states of a word share one if it has fewer classes than states; 0 means all."""
    classes = [0]
    for states in topology.state_counts:
        count = min(classes_per_unit or states, states)
        classes.extend(classes[-1] + 1 + np.arange(states) * count // states)
    return np.array(classes)


def covariance_of(data: LipData) -> Floats:
    return data.scatter(np.zeros(data.topology.state_count, np.int64), np.ones(1)).covariance()


def principal_components(covariance: Floats, count: int, standardise: bool) -> Floats:
    """(dims, count), largest first. With `standardise`, it includes the division of each value by its deviation."""
    deviations = np.sqrt(np.diag(covariance) + 1e-9) if standardise else np.ones(len(covariance))
    _, vectors = np.linalg.eigh(covariance / np.outer(deviations, deviations))
    components: Floats = vectors[:, ::-1][:, :count] / deviations[:, np.newaxis]
    return components


def cosine_projection(recipe: LipRecipe, symmetric: bool = False) -> Floats:
    """Of the current crop. `symmetric` keeps only the patterns that are the same left and right."""
    side = recipe.side
    waves = np.cos(np.pi / side * np.outer(np.arange(side), np.arange(side) + 0.5))
    waves /= np.linalg.norm(waves, axis=1, keepdims=True)
    orders = sorted(((down, across) for down in range(side) for across in range(0, side, 1 + symmetric)), key=sum)
    projection = np.zeros((recipe.stack, side * side, recipe.dimensions))
    # The constant pattern is skipped: crops have been freed of their brightness.
    for column, (down, across) in enumerate(orders[1 : recipe.dimensions + 1]):
        projection[recipe.stack - 1 - recipe.ahead, :, column] = np.outer(waves[down], waves[across]).ravel()
    return projection.reshape(-1, recipe.dimensions)
