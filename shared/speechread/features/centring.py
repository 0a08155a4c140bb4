"""Steadying a picture of a mouth alone, which has no eyes or nose to be tracked by."""

import cv2
import numpy as np

from speechread.arrays import Pixels
from speechread.media.pictures import Picture

SEARCH_PIXELS = 48
# Shares of the picture. The crop leaves room to move in.
WIDTH, HEIGHT = 0.8, 0.9
DARK_LINE = np.ones((17, 1), np.uint8)
# The upper lip lies this many spreads above the dark line's middle, and this share of the picture above the centre.
UPPER_LIP_SPREADS, DROP = 1.2, 1 / 16
# The share of each new estimate that is taken up.
FOLLOWING = 0.5
_PLACES = (np.arange(SEARCH_PIXELS) + 0.5) / SEARCH_PIXELS - 0.5
# The frame's edge, a collar or the nostrils may be dark too.
_NEAR_MIDDLE = np.outer(np.exp(-0.5 * (_PLACES / 0.29) ** 2), np.exp(-0.5 * (_PLACES / 0.33) ** 2))


class MouthCentring:
    """Follows the top of the dark line between the lips, which moves with the head and hardly with the jaw."""

    def __init__(self, side: int) -> None:
        self._side = side
        self._centre: complex | None = None

    def crop(self, picture: Picture) -> Pixels:
        size = picture.size
        whole = picture.patch(0, size.real / SEARCH_PIXELS, SEARCH_PIXELS, SEARCH_PIXELS, size.imag / size.real)
        found = _below_upper_lip(whole)
        self._centre = centre = found if self._centre is None else self._centre + FOLLOWING * (found - self._centre)
        width, height = WIDTH * size.real, HEIGHT * size.imag
        place = complex(centre.real * size.real, centre.imag * size.imag)
        return picture.patch(place, width / self._side, self._side, self._side, height / width)


def _below_upper_lip(pixels: Pixels) -> complex:
    """In shares of the picture, from its centre."""
    darkness = cv2.morphologyEx(np.log(pixels + np.float32(10)), cv2.MORPH_BLACKHAT, DARK_LINE)
    weights = (np.square(darkness) + 1e-9) * _NEAR_MIDDLE
    rows, columns = weights.sum(axis=1) / weights.sum(), weights.sum(axis=0) / weights.sum()
    middle = rows @ _PLACES
    return complex(columns @ _PLACES, middle - UPPER_LIP_SPREADS * np.sqrt(rows @ (_PLACES - middle) ** 2) + DROP)
