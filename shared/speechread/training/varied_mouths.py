"""The same mouth as another camera, light and tracker would have given it."""

import cv2
import numpy as np

from speechread.arrays import Floats
from speechread.blocks import Mouths

SHIFT_SHARE = 0.025
ZOOM = 0.04
TURN_DEGREES = 2.0
MIRRORED_SHARE, BLURRED_SHARE, SLOW_CAMERA_SHARE, INTRUDED_SHARE = 0.4, 0.2, 0.15, 0.15


def varied_mouths(mouths: Mouths, random: np.random.Generator, strength: float = 1.0) -> Mouths:
    side = mouths.views.shape[1]
    middle = (side - 1) / 2
    turn, zoom = random.normal(0, strength * TURN_DEGREES), np.exp(random.normal(0, strength * ZOOM))
    warp = cv2.getRotationMatrix2D((middle, middle), turn, zoom)
    warp[:, 2] = warp[:, 2] + random.normal(0, strength * SHIFT_SHARE * side, 2)
    crops: Floats = (mouths.views[:, :, ::-1] if random.random() < MIRRORED_SHARE else mouths.views).astype(np.float32)
    # The tracker also wanders a little during a clip.
    drift = np.linspace(-1, 1, len(crops))[:, np.newaxis] * random.normal(0, 0.2 * strength * SHIFT_SHARE * side, 2)
    blur = random.uniform(0.3, 0.8) * side / 32 if random.random() < BLURRED_SHARE else 0
    for crop, offset in zip(crops, drift, strict=True):
        moved = cv2.warpAffine(crop, warp + np.outer(offset, [0, 0, 1]), (side, side), borderMode=cv2.BORDER_REPLICATE)
        crop[:] = cv2.GaussianBlur(moved, (3, 3), blur) if blur else moved
    if random.random() < SLOW_CAMERA_SHARE and mouths.found.all():
        crops = _from_slower_camera(crops, random)
    if random.random() < INTRUDED_SHARE:
        # The background, a collar or a hand reaches into the edge of the crop.
        edge, radius = middle * (1 + 1j + 1.35 * np.exp(2j * np.pi * random.random())), random.uniform(0.1, 0.35) * side
        crops[:, np.abs(np.arange(side) + 1j * np.arange(side)[:, np.newaxis] - edge) < radius] = random.uniform(0, 220)
    across = np.linspace(-1, 1, side, dtype=np.float32)
    light = 1 + strength * (random.normal(0, 0.06) * across + random.normal(0, 0.04) * across[:, np.newaxis])
    crops = 255 * (crops / 255) ** float(np.exp(random.normal(0, 0.15 * strength))) * light * random.uniform(0.5, 1)
    crops += random.uniform(0, 4) * (random.random(crops.shape, np.float32) - 0.5)
    return Mouths(crops.round().clip(0, 255).astype(np.uint8), mouths.found)


def _from_slower_camera(crops: Floats, random: np.random.Generator) -> Floats:
    """Keeps some of the pictures, at slightly wrong times, and fills in between them as the tracker does."""
    times = np.arange(-random.random(), len(crops) + 2, random.uniform(1.1, 2))
    kept = crops[times.round().astype(np.int64).clip(0, len(crops) - 1)]
    places = np.interp(np.arange(len(crops)), times, np.arange(len(times)))
    before, share = places.astype(np.int64), (places % 1).astype(np.float32)[:, np.newaxis, np.newaxis]
    blended: Floats = kept[before] * (1 - share) + kept[np.minimum(before + 1, len(kept) - 1)] * share
    return blended
