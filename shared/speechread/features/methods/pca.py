"""Principal component analysis, of the correlation matrix or of the covariance."""

import numpy as np

from speechread.arrays import Arrays, Floats
from speechread.features.methods.interface import LipData, project
from speechread.model.recipe import LipRecipe

apply = project


def learn(data: LipData, recipe: LipRecipe) -> Arrays:
    return {"projection": principal_components(covariance_of(data), recipe.dimensions, recipe.standardise)}


def covariance_of(data: LipData) -> Floats:
    return data.scatter(np.zeros(data.topology.state_count, np.int64), np.ones(1)).covariance()


def principal_components(covariance: Floats, count: int, standardise: bool) -> Floats:
    """(dims, count), largest first. With `standardise`, it includes the division of each value by its deviation."""
    deviations = np.sqrt(np.diag(covariance) + 1e-9) if standardise else np.ones(len(covariance))
    _, vectors = np.linalg.eigh(covariance / np.outer(deviations, deviations))
    components: Floats = vectors[:, ::-1][:, :count] / deviations[:, np.newaxis]
    return components
