"""Following a face from picture to picture by Lucas–Kanade registration of its nose and cheeks."""

import cmath
import math

import numpy as np

from speechread.arrays import Floats
from speechread.face.pose import Pose
from speechread.media.pictures import Picture

WIDTH_PIXELS, HEIGHT_PIXELS = 40, 18
# Below the eyes and above the lips, so that neither blinks nor speech look like movement.
CENTRE = -0.37j
STEP = 1.1 / WIDTH_PIXELS
MOST_ITERATIONS = 6
SETTLED_PIXELS = 0.3
# The share of the patch's variance that may stay unexplained before the match counts as lost.
LARGEST_MISMATCH = 0.15

# Keeps a blank patch from being singular.
RIDGE = 1e-3 * np.eye(5)
_ROWS, _COLUMNS = np.mgrid[:HEIGHT_PIXELS, :WIDTH_PIXELS].reshape(2, -1)
_GRID = (_COLUMNS - (WIDTH_PIXELS - 1) / 2) + 1j * (_ROWS - (HEIGHT_PIXELS - 1) / 2)


class Template:
    """How the rigid middle of a face looked at a known pose."""

    def __init__(self, picture: Picture, pose: Pose) -> None:
        pixels = _sample(picture, pose)
        down, across = np.gradient(pixels.reshape(HEIGHT_PIXELS, WIDTH_PIXELS))
        gradient = (across + 1j * down).ravel()
        swirl = (gradient * _GRID.conj()).imag
        # Shift and turn, then gain and offset, so that a change of light is not taken for movement. Size is left to
        # the mesh: it changes slowly, and so small a patch mistakes expressions for it.
        basis = np.stack([gradient.real, gradient.imag, swirl, pixels, np.ones_like(pixels)])
        self._solver = np.concatenate([np.linalg.inv(basis @ basis.T + RIDGE) @ basis, basis])
        """Its product with a patch gives the five unknowns, and then the patch's five moments."""

    def follow(self, picture: Picture, pose: Pose) -> Pose | None:
        """The pose near `pose` at which the picture matches, or None if there is none."""
        for _ in range(MOST_ITERATIONS):
            pixels = _sample(picture, pose)
            products = self._solver.dot(pixels).tolist()
            right, down, turn, gain = products[:4]
            if gain < 0.2:
                return None
            shift, turn = complex(right, down) / gain, turn / gain
            if abs(turn) > 0.3:
                return None
            axis = pose.axis * cmath.rect(1, -turn)
            pose = Pose(pose.place(CENTRE - shift * STEP) - axis * CENTRE, axis)
            if abs(shift) + abs(turn) * WIDTH_PIXELS / 4 < SETTLED_PIXELS:
                energy, explained = float(pixels.dot(pixels)), math.sumprod(products[:5], products[5:])
                unexplained, variance = energy - explained, energy - products[-1] ** 2 / len(pixels)
                return pose if unexplained < LARGEST_MISMATCH * variance else None
        return None


def _sample(picture: Picture, pose: Pose) -> Floats:
    patch = picture.patch(pose.place(CENTRE), pose.axis * STEP, WIDTH_PIXELS, HEIGHT_PIXELS)
    return patch.ravel().astype(np.float64)
