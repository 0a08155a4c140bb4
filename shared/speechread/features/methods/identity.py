"""The vector's first values as they are, for a tracker that gives an appearance model's parameters."""

import numpy as np

from speechread.arrays import Arrays
from speechread.features.methods.interface import LipData, project
from speechread.model.recipe import LipRecipe

apply = project


def learn(data: LipData, recipe: LipRecipe) -> Arrays:
    return {"projection": np.eye(data.dims, recipe.dimensions)}
