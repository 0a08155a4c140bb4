"""Noticing when the picture changes away from the known faces, as it must if someone has come in."""

from collections.abc import Iterable

import numpy as np

from speechread.face.pose import Pose
from speechread.media.pictures import Picture

CELLS = 48
# In grey levels, and in cells: less than the smallest face that can be found would change.
LEAST_CHANGE, FEWEST_CHANGED = 12, 4
# In face units.
HEAD_CENTRE, HEAD_RADIUS = -0.5j, 1.8

_ROWS, _COLUMNS = np.mgrid[:CELLS, :CELLS] - (CELLS - 1) / 2
_PLACES = _COLUMNS + 1j * _ROWS


class Surroundings:
    def __init__(self) -> None:
        self._cells = np.full((CELLS, CELLS), np.inf)

    def have_changed(self, picture: Picture, poses: Iterable[Pose]) -> bool:
        """Since they last did."""
        step = max(picture.size.real, picture.size.imag) / CELLS
        cells = picture.patch(0, step, CELLS, CELLS).astype(np.float64)
        changed = np.abs(cells - self._cells) > LEAST_CHANGE
        for pose in poses:
            changed &= np.abs(step * _PLACES - pose.place(HEAD_CENTRE)) > HEAD_RADIUS * abs(pose.axis)
        if has_changed := changed.sum() >= FEWEST_CHANGED:
            self._cells = cells
        return bool(has_changed)
