"""What a mouth crop shows whatever the light and the skin: the directions of its edges, and its optical flow."""

import math
from functools import cache

import numpy as np
from numba import njit

from speechread.arrays import Floats

DIRECTIONS = 8
# Cells down and across. Lips vary more from top to bottom than from side to side.
GRADIENT_GRID, FLOW_GRID = (8, 4), (7, 5)
# Each cell's Gaussian window, in cells. They overlap, so that a small shift changes little.
GRADIENT_SOFTNESS, FLOW_SOFTNESS = 0.6, 0.5
# A cell with this little of the crop's mean texture is taken to be still.
FLOW_RIDGE = 0.02
# Flow is linear up to about this share of the crop a frame, and logarithmic beyond.
FLOW_KNEE = 1 / 288
_ANGLES = np.arange(DIRECTIONS // 2) * 2 * np.pi / DIRECTIONS
_COSINES, _SINES = np.cos(_ANGLES).astype(np.float32), np.sin(_ANGLES).astype(np.float32)


def oriented_gradients(crops: Floats) -> Floats:
    """(frames, side, side) -> (frames, DIRECTIONS · cells): the root of each direction's share of all edges."""
    pooled = _pooled_gradients(crops, *_windows(crops.shape[1], GRADIENT_GRID, GRADIENT_SOFTNESS))
    pooled = pooled.reshape(len(crops), math.prod(pooled.shape[1:]))
    shares: Floats = np.sqrt(pooled / (pooled.mean(axis=1, keepdims=True) + 1e-6))
    return shares


def optical_flow(before: Floats, after: Floats) -> Floats:
    """Two (frames, side, side) -> (frames, 2 · cells): each cell's movement across, then down, by Lucas and Kanade."""
    side = after.shape[1]
    moments = _pooled_moments(before, after, *_windows(side, FLOW_GRID, FLOW_SOFTNESS))
    xx, xy, yy, xt, yt = moments.reshape(len(after), 5, np.prod(FLOW_GRID)).transpose(1, 0, 2)
    ridge = FLOW_RIDGE * (xx + yy).mean(axis=1, keepdims=True) + 1e-6
    xx, yy = xx + ridge, yy + ridge
    flow = np.hstack([xy * yt - yy * xt, xy * xt - xx * yt]) / np.tile(xx * yy - xy * xy, 2)
    compressed: Floats = np.arcsinh(flow / np.float32(FLOW_KNEE * side))
    return compressed


@cache
def _windows(side: int, grid: tuple[int, int], softness: float) -> tuple[Floats, Floats]:
    """(cells down, side) and (cells across, side)."""

    def along(cells: int) -> Floats:
        distances = (np.arange(side) + 0.5) * cells / side - (np.arange(cells)[:, np.newaxis] + 0.5)
        weights = np.exp(-0.5 * (distances / softness) ** 2)
        window: Floats = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
        return window

    return along(grid[0]), along(grid[1])


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _slopes(crop: Floats, across: Floats, down: Floats) -> None:
    last = len(crop) - 1
    for y in range(last + 1):
        above, below = max(y - 1, 0), min(y + 1, last)
        share = np.float32(1 / (below - above))
        for x in range(last + 1):
            down[y, x] = (crop[below, x] - crop[above, x]) * share
        for x in range(1, last):
            across[y, x] = (crop[y, x + 1] - crop[y, x - 1]) * np.float32(0.5)
        across[y, 0], across[y, last] = crop[y, 1] - crop[y, 0], crop[y, last] - crop[y, last - 1]


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _pool(maps: Floats, rows: Floats, columns: Floats, pooled: Floats) -> None:
    """(side, channels, side) -> (channels, cells down, cells across)."""
    side, channels, _ = maps.shape
    # Loops, because a matrix product here would make every recognition import SciPy's BLAS.
    lines, band = maps.reshape(side, channels * side), np.empty(channels * side, np.float32)
    for row in range(len(rows)):
        band[:] = 0
        for y in range(side):
            weight = rows[row, y]
            if weight > 1e-3:
                for at in range(len(band)):
                    band[at] += weight * lines[y, at]
        for channel in range(channels):
            line = band[channel * side : (channel + 1) * side]
            for column in range(len(columns)):
                total = np.float32(0)
                for x in range(side):
                    total += columns[column, x] * line[x]
                pooled[channel, row, column] = total


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _pooled_gradients(crops: Floats, rows: Floats, columns: Floats) -> Floats:
    frames, side, _ = crops.shape
    pooled = np.empty((frames, DIRECTIONS, len(rows), len(columns)), np.float32)
    shape = side, side
    across, down, scale = np.empty(shape, np.float32), np.empty(shape, np.float32), np.empty(shape, np.float32)
    maps, zero = np.empty((side, DIRECTIONS, side), np.float32), np.float32(0)
    for frame in range(frames):
        _slopes(crops[frame], across, down)
        for y in range(side):
            for x in range(side):
                scale[y, x] = np.float32(1) / (across[y, x] ** 2 + down[y, x] ** 2 + np.float32(1e-9))
            for turn in range(DIRECTIONS // 2):
                for x in range(side):
                    # An edge counts for its strength times the cube of its cosine with the direction.
                    along = _COSINES[turn] * across[y, x] + _SINES[turn] * down[y, x]
                    vote = along * along * along * scale[y, x]
                    maps[y, turn, x], maps[y, turn + DIRECTIONS // 2, x] = max(vote, zero), max(-vote, zero)
        _pool(maps, rows, columns, pooled[frame])
    return pooled


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _pooled_moments(before: Floats, after: Floats, rows: Floats, columns: Floats) -> Floats:
    frames, side, _ = after.shape
    pooled = np.empty((frames, 5, len(rows), len(columns)), np.float32)
    shape = side, side
    across, down = np.empty(shape, np.float32), np.empty(shape, np.float32)
    maps = np.empty((side, 5, side), np.float32)
    for frame in range(frames):
        _slopes((before[frame] + after[frame]) * np.float32(0.5), across, down)
        for y in range(side):
            for x in range(side):
                dx, dy, dt = across[y, x], down[y, x], after[frame, y, x] - before[frame, y, x]
                maps[y, 0, x], maps[y, 1, x], maps[y, 2, x] = dx * dx, dx * dy, dy * dy
                maps[y, 3, x], maps[y, 4, x] = dx * dt, dy * dt
        _pool(maps, rows, columns, pooled[frame])
    return pooled
