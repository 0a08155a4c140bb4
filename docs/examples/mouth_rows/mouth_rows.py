"""A lip front end from outside speechread: the brightness of horizontal bands, scaled to equal variance."""

import numpy as np


def learn(data, recipe):
    vectors = np.concatenate([vectors for vectors, states in data.clips()])
    bands = np.eye(recipe.dimensions).repeat(data.dims // recipe.dimensions, axis=0)
    return {"bands": bands, "scale": (vectors @ bands).std(axis=0)}


def apply(vectors, arrays):
    return vectors @ arrays["bands"] / arrays["scale"]
