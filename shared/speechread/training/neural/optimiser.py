"""Moving the weights: momentum whose matrices are orthogonalised (Muon), with weight decay and a running average."""

from collections.abc import Sequence

import numpy as np

from speechread.arrays import Floats
from speechread.networks.layers import Layer

MOMENTUM = 0.9
WEIGHT_DECAY = 0.08
BIAS_RATE = 0.1
AVERAGING = 0.98
# Each pass of a·X + b·(XXᵀ)X + c·(XXᵀ)²X draws the singular values towards 1.
POLYNOMIAL, PASSES = (3.4445, -4.775, 2.0315), 3


def new_layer(inputs: int, outputs: int, random: np.random.Generator, gain: float = 1.0) -> Layer:
    weights = random.standard_normal((inputs, outputs), np.float32) * np.float32(gain * np.sqrt(2 / inputs))
    return Layer(weights, np.zeros(outputs, np.float32))


class Optimiser:
    """Changes the layers in place."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        self._arrays = [array for layer in layers for array in layer]
        self._velocities = [np.zeros_like(array) for array in self._arrays]
        self._averages = [array.copy() for array in self._arrays]

    @property
    def averaged(self) -> list[Layer]:
        return [
            Layer(weights.copy(), bias.copy())
            for weights, bias in zip(self._averages[::2], self._averages[1::2], strict=True)
        ]

    def step(self, gradients: Sequence[Layer], rate: float) -> None:
        """Gradients past the last of its layers are ignored."""
        slopes = (slope for layer in gradients for slope in layer)
        for array, velocity, average, slope in zip(
            self._arrays, self._velocities, self._averages, slopes, strict=False
        ):
            velocity *= MOMENTUM
            velocity += slope
            slope += MOMENTUM * velocity
            if array.ndim == 2:
                array *= 1 - rate * WEIGHT_DECAY
                array -= rate * max(1, array.shape[1] / array.shape[0]) ** 0.5 * _orthogonalised(slope)
            else:
                array -= BIAS_RATE * rate * slope / (np.sqrt(np.mean(slope**2)) + 1e-12)
            average += (1 - AVERAGING) * (array - average)


def _orthogonalised(matrix: Floats) -> Floats:
    wide = matrix.T if matrix.shape[0] > matrix.shape[1] else matrix
    # All passes are made on the small square product, and applied to the matrix once.
    product = wide @ wide.T
    scale = np.linalg.norm(product) + 1e-20
    product /= scale
    identity = np.eye(len(product), dtype=product.dtype)
    total = identity / np.sqrt(scale)
    for remaining in reversed(range(PASSES)):
        factor = POLYNOMIAL[0] * identity + POLYNOMIAL[1] * product + POLYNOMIAL[2] * (product @ product.T)
        total = factor @ total
        if remaining:
            product = factor @ product @ factor
    result: Floats = total @ wide if wide is matrix else matrix @ total.T
    return result
