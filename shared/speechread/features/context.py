"""Giving each row its neighbours when rows arrive in blocks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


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
