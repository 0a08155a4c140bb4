"""Varied copies of training clips, so that a model also knows conditions that were not recorded."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from speechread.arrays import Floats
from speechread.blocks import Mouths
from speechread.corpus.manifest import MEDIA_SUFFIXES
from speechread.errors import SpeechreadError
from speechread.media.noise import coloured_noise, excerpt_of, mix
from speechread.media.sound import load_sound

SNR_RANGE_DB = (-10.0, 25.0)
BABBLE_TALKERS = 8
SHIFT_SHARE = 0.025
ZOOM = 0.04
TURN_DEGREES = 2.0


def load_noises(folder: Path) -> list[Floats]:
    paths = [path for path in sorted(folder.rglob("*")) if path.suffix.lower() in MEDIA_SUFFIXES]
    noises = [sound for sound in map(load_sound, paths or [folder] * folder.is_file()) if sound.any()]
    if not noises:
        raise SpeechreadError("invalid_request", f'"{folder}" holds no sound files to use as noise.', "noise")
    return noises


def noisy(samples: Floats, speech: Sequence[Floats], noises: Sequence[Floats], random: np.random.Generator) -> Floats:
    """Mixes in coloured noise, babble made from `speech`, or one of `noises`."""
    length = len(samples)
    kind = random.integers(4 if noises else 3)
    if kind == 3:
        noise = excerpt_of(noises[int(random.integers(len(noises)))], length, random)
    elif kind == 2:
        talkers = [
            excerpt_of(speech[index], length, random) for index in random.integers(len(speech), size=BABBLE_TALKERS)
        ]
        noise = np.sum(talkers, axis=0, dtype=np.float32)
    else:
        noise = coloured_noise(length, random.uniform(-0.3, 2.0), random)
    return mix(samples.astype(np.float32), noise, random.uniform(*SNR_RANGE_DB))


def jittered(mouths: Mouths, random: np.random.Generator) -> Mouths:
    """The same mouth as a slightly different camera and tracker would have cropped it."""
    side = mouths.views.shape[1]
    middle = (side - 1) / 2
    warp = cv2.getRotationMatrix2D((middle, middle), random.normal(0, TURN_DEGREES), np.exp(random.normal(0, ZOOM)))
    warp[:, 2] = warp[:, 2] + random.normal(0, SHIFT_SHARE * side, 2)
    crops = mouths.views[:, :, ::-1] if random.random() < 0.4 else mouths.views
    warped = np.stack([cv2.warpAffine(crop, warp, (side, side), borderMode=cv2.BORDER_REPLICATE) for crop in crops])
    grain = random.standard_normal(warped.shape, np.float32) * random.uniform(0, 2)
    return Mouths((warped + grain).round().clip(0, 255).astype(np.uint8), mouths.found)
