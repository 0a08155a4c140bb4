"""The lowest frequencies of the two-dimensional discrete cosine transform."""

import numpy as np

from speechread.arrays import Arrays, Floats
from speechread.features.methods.interface import LipData, project
from speechread.model.recipe import LipRecipe

apply = project


def learn(data: LipData, recipe: LipRecipe) -> Arrays:
    return {"projection": cosine_projection(recipe)}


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
