"""The network that turns a few neighbouring mouth crops into one short vector."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from speechread.arrays import Floats, Ints
from speechread.networks.layers import Layer, Wiring, run

# Frames go through in runs whose intermediate results stay in the processor's cache.
RUN_FRAMES = 16
# Changes between frames are far smaller than the picture's own contrast.
CHANGE_GAIN = 4.0


def as_places(stacks: Floats) -> Floats:
    """(frames, stack, side, side) -> (frames, places, channels): each 2×2 block of the last crop and of the changes."""
    frames, stack, side, _ = stacks.shape
    # Seen as complex numbers, the two pixels of a block's row move as one, which is several times faster.
    pairs = np.array(stacks, np.float32, order="C")
    pairs[:, :-1] = CHANGE_GAIN * (pairs[:, 1:] - pairs[:, :-1])
    blocks = pairs.reshape(frames, -1).view(np.complex64).take(_block_order(stack, side), axis=1, mode="clip")
    return blocks.view(np.float32).reshape(frames, side**2 // 4, 4 * stack)


@cache
def _block_order(stack: int, side: int) -> Ints:
    return np.arange(stack * side**2 // 2).reshape(stack, side // 2, 2, side // 2).transpose(1, 3, 0, 2).ravel()


@cache
def picture_wirings(side: int, depth: int) -> list[Wiring]:
    """4×4 pixels at every second pixel, then 3×3 places at every second place, and at last all that is left."""
    side //= 2
    wirings = [Wiring(_square_taps(side, 2, 1))]
    for _ in range(depth - 2):
        wirings.append(Wiring(_square_taps(side, 3, 2)))
        side = math.isqrt(len(wirings[-1].taps))
    return [*wirings, Wiring(np.arange(side**2)[np.newaxis])]


def _square_taps(side: int, width: int, stride: int) -> Ints:
    line = (np.arange(0, side, stride)[:, np.newaxis] + np.arange(width) - 1).clip(0, side - 1)
    taps: Ints = side * line[:, np.newaxis, :, np.newaxis] + line[np.newaxis, :, np.newaxis, :]
    return taps.reshape(len(line) ** 2, width**2)


def embed(layers: Sequence[Layer], vectors: Floats) -> Floats:
    """(frames, stack · side²) -> (frames, dims)."""
    stack = len(layers[0].weights) // 16
    side = math.isqrt(vectors.shape[1] // stack)
    stacks, wirings = vectors.reshape(len(vectors), stack, side, side), picture_wirings(side, len(layers))
    embedded = np.empty((len(stacks), len(layers[-1].bias)), np.float32)
    for first in range(0, len(stacks), RUN_FRAMES):
        frames = slice(first, first + RUN_FRAMES)
        embedded[frames] = run(layers, wirings, as_places(stacks[frames]))[:, 0]
    return embedded
