"""The synthetic talker's face."""

from collections.abc import Iterator
from functools import cache

import cv2
import numpy as np

from speechread.arrays import Pixels
from speechread.synthetic.speech import STEPS_PER_SECOND, Performance

SIDE_PIXELS = 224
FRAME_RATE = 25
# Colours are red, green, blue. Positions are in pixels.
WALL, SKIN, SHADE, HAIR = (96, 125, 150), (226, 180, 150), (188, 138, 112), (62, 44, 34)
LIPS, INSIDE, WHITE = (176, 88, 88), (48, 18, 22), (244, 242, 236)
MOUTH_X, MOUTH_Y = 112, 152
_SUBPIXEL_BITS = 4


def _ellipse(image: Pixels, x: float, y: float, across: float, down: float, colour: tuple[int, int, int]) -> None:
    centre, axes = ((round(a * 2**_SUBPIXEL_BITS), round(b * 2**_SUBPIXEL_BITS)) for a, b in ((x, y), (across, down)))
    cv2.ellipse(image, centre, axes, 0, 0, 360, colour, cv2.FILLED, cv2.LINE_AA, _SUBPIXEL_BITS)


@cache
def _mouthless_face() -> Pixels:
    image = np.full((SIDE_PIXELS, SIDE_PIXELS, 3), WALL, np.uint8)
    _ellipse(image, 112, 240, 90, 40, HAIR)
    _ellipse(image, 112, 185, 28, 34, SHADE)
    _ellipse(image, 112, 84, 62, 62, HAIR)
    _ellipse(image, 112, 114, 55, 72, SKIN)
    for side in (-1, 1):
        _ellipse(image, 112 + 23 * side, 97, 15, 9, SHADE)
        _ellipse(image, 112 + 23 * side, 84, 14, 2.5, HAIR)
        _ellipse(image, 112 + 23 * side, 98, 11, 5, WHITE)
        _ellipse(image, 112 + 23 * side, 98, 4.5, 4.5, HAIR)
        _ellipse(image, 112 + 7 * side, 118, 2, 14, SHADE)
    _ellipse(image, 112, 130, 12, 5, SHADE)
    for side in (-1, 1):
        _ellipse(image, 112 + 6 * side, 131, 3, 2, HAIR)
    return cv2.GaussianBlur(image, (0, 0), 1)  # type: ignore[return-value]


def film(performance: Performance, random: np.random.Generator) -> Iterator[Pixels]:
    """RGB pictures at FRAME_RATE, of a head that sways a little."""
    phases, rest = random.uniform(0, 2 * np.pi, 3), random.normal(0, 3, 3)
    light = random.uniform(0.85, 1.05)
    for number, (opening, width, teeth) in enumerate(performance.controls[:: STEPS_PER_SECOND // FRAME_RATE, :3]):
        image = _mouthless_face().copy()
        across, gap = 14 + 11 * width, 0.4 + 9 * opening
        middle = MOUTH_Y + 0.6 * gap
        _ellipse(image, MOUTH_X, middle, across, gap + 6.5 - 2 * width, LIPS)
        _ellipse(image, MOUTH_X, middle, across - 4, gap, INSIDE)
        if teeth > 0.1:
            _ellipse(image, MOUTH_X, middle - 0.45 * gap, 0.65 * across * teeth, min(0.5 * gap, 2.5), WHITE)
        x, y, tilt = rest + 2 * np.sin(phases + number / FRAME_RATE * np.array([2.1, 1.5, 1.2]))
        warp = cv2.getRotationMatrix2D((SIDE_PIXELS / 2, SIDE_PIXELS), tilt / 2, 1)
        warp[:, 2] += x, y
        moved = cv2.warpAffine(image, warp, (SIDE_PIXELS, SIDE_PIXELS), borderMode=cv2.BORDER_REPLICATE)
        yield cv2.convertScaleAbs(moved, alpha=light)  # type: ignore[misc]
