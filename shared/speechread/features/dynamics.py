"""Features over time: each frame's neighbours, Δ and ΔΔ, and mean normalisation."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from speechread.arrays import Flags, Floats
from speechread.blocks import Features


class Context:
    """Holds rows back until their neighbours are known. The first and last rows are repeated past the ends."""

    def __init__(self, before: int, after: int) -> None:
        self._before, self._after = before, after
        self._held: NDArray[Any] | None = None

    def windows(self, rows: NDArray[Any], last: bool = False) -> NDArray[Any]:
        """(rows, dims) -> (rows now complete, before + 1 + after, dims)."""
        width = self._before + 1 + self._after
        if self._held is None and len(rows):
            self._held = rows[:1].repeat(self._before, axis=0)
        if self._held is not None:
            rows = np.concatenate([self._held, rows])
            if last:
                rows = np.concatenate([rows, rows[-1:].repeat(self._after, axis=0)])
            self._held = rows[max(len(rows) - width + 1, 0) :]
        if len(rows) < width:
            return np.zeros((0, width, rows.shape[1]), rows.dtype)
        rows = np.ascontiguousarray(rows)
        # What sliding_window_view gives, without its checks, which cost more than a live block's arithmetic.
        return np.ndarray(
            (len(rows) - width + 1, width, rows.shape[1]), rows.dtype, rows, strides=(rows.strides[0], *rows.strides)
        )


class Dynamics:
    """Appends each feature's least-squares slope over time, and the slope of that."""

    def __init__(self, half_width: int) -> None:
        lags = np.arange(-half_width, half_width + 1)
        slope = lags / (lags @ lags)
        identity = np.pad([1.0], 2 * half_width)
        self._kernels = np.stack([identity, np.pad(slope, half_width), np.convolve(slope, slope)])
        self._context = Context(2 * half_width, 2 * half_width)

    def append(self, statics: Floats, present: Flags, last: bool) -> Features:
        """(frames, dims) -> (frames now complete, 3·dims). A frame is present if all that it drew on was."""
        windows = self._context.windows(np.column_stack([statics, present]), last)
        values = (self._kernels @ windows[:, :, :-1]).reshape(len(windows), 3 * statics.shape[1])
        # Front ends work in double precision, so that rounding here hides how the input was cut.
        return Features(values.astype(np.float32), windows[:, :, -1].all(axis=1))


def mean_normalised(features: Features, speech: Flags) -> Features:
    """Subtracts the statics' mean over the frames of speech.

    Counting the pauses in would make the result depend on how long someone waited before speaking.
    """
    static_dims = features.values.shape[1] // 3
    statics = features.values[speech & features.present, :static_dims]
    values = features.values.copy()
    if len(statics):
        values[:, :static_dims] -= statics.mean(axis=0)
    return Features(values, features.present)


def leading(features: Features, count: int) -> Features:
    """The first statics, with their Δ and ΔΔ."""
    values = features.values.reshape(len(features), 3, features.values.shape[1] // 3)[:, :, :count]
    return Features(values.reshape(len(values), 3 * values.shape[2]), features.present)


def dynamics_only(features: Features, count: int) -> Features:
    """Δ and ΔΔ of the leading statics: they need no mean, so they can be scored before an utterance ends."""
    return Features(leading(features, count).values[:, count:], features.present)


def movement(features: Features) -> Floats:
    slopes = np.split(features.values, 3, axis=1)[1]
    speeds: Floats = np.linalg.norm(slopes, axis=1) * features.present
    return speeds
