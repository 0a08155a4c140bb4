"""The lip front end for few takes: oriented gradients and optical flow, each reduced by PCA.

The two alternate in its output, so that they can be scored apart, and so that the first features hold some of each.
"""

import math

import numpy as np

from speechread.arrays import Arrays, Floats
from speechread.errors import SpeechreadError
from speechread.features.methods.linear import principal_components
from speechread.features.methods.scatter import LipData
from speechread.recipe import LipRecipe

STREAMS = ("gradients", "flow")
MOST_FRAMES = 12_000
MOST_DIMENSIONS = 140


def learn(data: LipData, recipe: LipRecipe) -> Arrays:
    if recipe.stack != 2 or data.dims != 2 * recipe.side**2 or recipe.dimensions not in range(2, MOST_DIMENSIONS, 2):
        message = 'The front end "motion" needs crops, lips.stack = 2 and an even lips.dimensions under'
        raise SpeechreadError("invalid_recipe", f"{message} {MOST_DIMENSIONS}.", "recipe")
    described, frames = [], 0
    for vectors in data.crops():
        if len(vectors):
            described.append([each - each.mean(axis=0) for each in _described(vectors)])
        if (frames := frames + len(vectors)) > MOST_FRAMES:
            break
    arrays = {}
    for name, clips in zip(STREAMS, zip(*described, strict=True), strict=True):
        values = np.concatenate(clips)
        covariance = (values.T @ values).astype(np.float64) / len(values)
        components = principal_components(covariance, recipe.dimensions // 2, standardise=False)
        arrays[name] = components / math.sqrt(np.trace(covariance) / components.shape[1] + 1e-9)
    return arrays


def apply(vectors: Floats, arrays: Arrays) -> Floats:
    # In double precision, so that rounding does not depend on how many frames come together.
    streams = [each.astype(np.float64) @ arrays[name] for name, each in zip(STREAMS, _described(vectors), strict=True)]
    return np.stack(streams, axis=2).reshape(len(vectors), 2 * streams[0].shape[1])


def _described(vectors: Floats) -> tuple[Floats, Floats]:
    # Numba is slow to import, and the gateway loads models without running them.
    from speechread.features.descriptors import optical_flow, oriented_gradients

    side = math.isqrt(vectors.shape[1] // 2)
    before, after = np.ascontiguousarray(vectors.reshape(-1, 2, side, side).swapaxes(0, 1), np.float32)
    return oriented_gradients(after), optical_flow(before, after)
