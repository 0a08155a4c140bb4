"""The coefficients of a two-dimensional discrete wavelet transform that vary most in training."""

import numpy as np

from speechread.arrays import Arrays
from speechread.features.methods.interface import LipData, project
from speechread.features.methods.pca import covariance_of
from speechread.model.recipe import LipRecipe

WAVELET = "db2"

apply = project


def learn(data: LipData, recipe: LipRecipe) -> Arrays:
    import pywt

    # The transform is linear, so transforming each single pixel gives its matrix.
    pixels = np.eye(recipe.side**2).reshape(-1, recipe.side, recipe.side)
    coefficients, _ = pywt.coeffs_to_array(pywt.wavedec2(pixels, WAVELET, "periodization"), axes=(1, 2))
    transform = np.kron(np.eye(recipe.stack), coefficients.reshape(len(pixels), -1))
    variances = np.sum(transform * (covariance_of(data) @ transform), axis=0)
    return {"projection": transform[:, np.argsort(-variances, kind="stable")[: recipe.dimensions]]}
