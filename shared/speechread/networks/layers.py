"""Running a stack of convolutions. Each gathers neighbouring rows and multiplies them by one matrix."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from speechread.arrays import Arrays, Floats, Ints


class Layer(NamedTuple):
    weights: Floats
    """(taps · input channels, output channels)"""
    bias: Floats


class Wiring(NamedTuple):
    taps: Ints
    """(output places, taps): the input places that each output reads."""
    residual: bool = False


class Trace(NamedTuple):
    """What a layer saw, kept for training."""

    rectified: Floats
    gathered: Floats


def run(
    layers: Sequence[Layer],
    wirings: Sequence[Wiring],
    values: Floats,
    traces: list[Trace] | None = None,
    drop: Callable[[Floats], None] | None = None,
) -> Floats:
    """(items, places, channels) -> the same for the last layer. Every layer but the first rectifies its input."""
    for depth, (layer, wiring) in enumerate(zip(layers, wirings, strict=True)):
        rectified = np.maximum(values, 0) if depth else values
        if drop and depth:
            drop(rectified)
        gathered = rectified.take(wiring.taps, axis=1, mode="clip").reshape(len(values), -1, len(layer.weights))
        # One product for each item, so that its rounding does not depend on which others it came with.
        output = gathered @ layer.weights
        output += layer.bias
        values = np.add(output, values, out=output) if wiring.residual else output
        if traces is not None:
            traces.append(Trace(rectified, gathered.reshape(-1, len(layer.weights))))
    return values


def rounded(layers: Sequence[Layer]) -> list[Layer]:
    """To half precision, in which they are stored."""
    return [Layer(*(array.astype(np.float16).astype(np.float32) for array in layer)) for layer in layers]


def to_arrays(layers: Sequence[Layer]) -> Arrays:
    return {
        f"layer{depth}.{name}": array for depth, layer in enumerate(layers) for name, array in layer._asdict().items()
    }


def from_arrays(arrays: Arrays) -> list[Layer]:
    depth = sum(name.startswith("layer") and name.endswith(".weights") for name in arrays)
    return [Layer(arrays[f"layer{number}.weights"], arrays[f"layer{number}.bias"]) for number in range(depth)]
