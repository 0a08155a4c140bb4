"""Gradient descent: back-propagation through `networks.layers.run`, and the optimiser that follows it."""

from collections.abc import Callable, Sequence

import numpy as np
from numba import njit

from speechread.arrays import Floats, Ints
from speechread.networks.layers import Layer, Trace, Wiring

MOMENTUM = 0.9
WEIGHT_DECAY = 0.08
BIAS_RATE = 0.1
AVERAGING = 0.98
# Each pass of a·X + b·(XXᵀ)X + c·(XXᵀ)²X draws the singular values towards 1.
POLYNOMIAL, PASSES = (3.4445, -4.775, 2.0315), 3


def new_layer(inputs: int, outputs: int, random: np.random.Generator, gain: float = 1.0) -> Layer:
    weights = random.standard_normal((inputs, outputs), np.float32) * np.float32(gain * np.sqrt(2 / inputs))
    return Layer(weights, np.zeros(outputs, np.float32))


def dropout(share: float, random: np.random.Generator) -> Callable[[Floats], None]:
    def drop(values: Floats) -> None:
        values *= np.frombuffer(random.bytes(values.size), np.uint8).reshape(values.shape) >= 256 * share
        values *= 1 / (1 - share)

    return drop


def backward(
    layers: Sequence[Layer], wirings: Sequence[Wiring], traces: Sequence[Trace], gradient: Floats, dropped: float = 0.0
) -> tuple[list[Layer], Floats]:
    """From the gradient at the output to those at each layer's parameters, and at the first layer's output."""
    gradients = []
    for depth in reversed(range(len(layers))):
        rows = gradient.reshape(-1, gradient.shape[2])
        gradients.append(Layer(traces[depth].gathered.T @ rows, np.ones(len(rows), rows.dtype) @ rows))
        if depth:
            earlier = input_gradient(layers[depth], wirings[depth], traces[depth], gradient)
            earlier *= traces[depth].rectified > 0
            if dropped:
                earlier *= 1 / (1 - dropped)
            gradient = np.add(earlier, gradient, out=earlier) if wirings[depth].residual else earlier
    return gradients[::-1], gradient


def input_gradient(layer: Layer, wiring: Wiring, trace: Trace, gradient: Floats) -> Floats:
    gathered = gradient.reshape(-1, gradient.shape[2]) @ layer.weights.T
    earlier = np.zeros_like(trace.rectified)
    _scatter(gathered.reshape(len(earlier), wiring.taps.size, -1), wiring.taps.ravel(), earlier)
    return earlier


@njit(cache=True, nogil=True)
def _scatter(gathered: Floats, taps: Ints, totals: Floats) -> None:
    for item in range(len(totals)):
        for tap in range(len(taps)):
            source, target = gathered[item, tap], totals[item, taps[tap]]
            for channel in range(len(source)):
                target[channel] += source[channel]


class Optimiser:
    """Momentum whose matrices are orthogonalised (Muon), with weight decay and a running average. Works in place."""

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
        flat = (gradient for layer in gradients for gradient in layer)
        for array, velocity, average, gradient in zip(
            self._arrays, self._velocities, self._averages, flat, strict=False
        ):
            velocity *= MOMENTUM
            velocity += gradient
            gradient += MOMENTUM * velocity
            if array.ndim == 2:
                array *= 1 - rate * WEIGHT_DECAY
                array -= rate * max(1, array.shape[1] / array.shape[0]) ** 0.5 * _orthogonalised(gradient)
            else:
                array -= BIAS_RATE * rate * gradient / (np.sqrt(np.mean(gradient**2)) + 1e-12)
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
