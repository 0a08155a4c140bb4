"""Back-propagation through `networks.layers.run`."""

from collections.abc import Callable, Sequence

import numpy as np

from speechread.arrays import Floats, Ints
from speechread.hmm.compiled import compiled
from speechread.networks.layers import Layer, Trace, Wiring


def dropout(share: float, random: np.random.Generator) -> Callable[[Floats], None]:
    def drop(values: Floats) -> None:
        values *= np.frombuffer(random.bytes(values.size), np.uint8).reshape(values.shape) >= 256 * share
        values *= 1 / (1 - share)

    return drop


def backward(
    layers: Sequence[Layer], wirings: Sequence[Wiring], traces: Sequence[Trace], slope: Floats, dropped: float = 0.0
) -> tuple[list[Layer], Floats]:
    """From the loss's slope at the output to its slope at each layer's parameters, and at the first layer's output."""
    gradients = []
    for depth in reversed(range(len(layers))):
        rows = slope.reshape(-1, slope.shape[2])
        gradients.append(Layer(traces[depth].gathered.T @ rows, np.ones(len(rows), rows.dtype) @ rows))
        if depth:
            earlier = input_slope(layers[depth], wirings[depth], traces[depth], slope)
            earlier *= traces[depth].rectified > 0
            if dropped:
                earlier *= 1 / (1 - dropped)
            slope = np.add(earlier, slope, out=earlier) if wirings[depth].residual else earlier
    return gradients[::-1], slope


def input_slope(layer: Layer, wiring: Wiring, trace: Trace, slope: Floats) -> Floats:
    gathered = slope.reshape(-1, slope.shape[2]) @ layer.weights.T
    earlier = np.zeros_like(trace.rectified)
    _scatter(gathered.reshape(len(earlier), wiring.taps.size, -1), wiring.taps.ravel(), earlier)
    return earlier


@compiled
def _scatter(gathered: Floats, taps: Ints, totals: Floats) -> None:
    for item in range(len(totals)):
        for tap in range(len(taps)):
            source, target = gathered[item, tap], totals[item, taps[tap]]
            for channel in range(len(source)):
                target[channel] += source[channel]
