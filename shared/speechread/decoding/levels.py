"""What the sound's level says, with no model."""

import math

import numpy as np

from speechread.arrays import Flags, Floats, Ints
from speechread.blocks import Features
from speechread.features.mfcc import WINDOW_SAMPLES

DECIBELS_PER_NAT = 10 / math.log(10)


def levels_db(sound: Features) -> Floats:
    """Each frame's mean power against full scale."""
    levels: Floats = DECIBELS_PER_NAT * (sound.values[:, 0] - math.log(WINDOW_SAMPLES))
    return levels


def loud_span(sound: Features, least_db: float = -math.inf, loud_db: float = 15, fewest_frames: int = 15) -> Ints:
    """(1, 2): from the first to the last frame that stands well above the background. (0, 2) if too few do."""
    levels = levels_db(sound)
    background = np.percentile(levels[sound.present], 10) if sound.present.any() else math.inf
    loud = np.flatnonzero(sound.present & (levels > max(background + loud_db, levels.max() - 2 * loud_db, least_db)))
    return np.array([[loud[0], loud[-1] + 1]]) if len(loud) >= fewest_frames else np.zeros((0, 2), np.int64)


def snr_db(sound: Features, speech: Flags) -> float:
    """The power of the speech over that of the noise around it, or of the quietest frames if there is little around."""
    log_power = sound.values[:, 0].astype(np.float64)
    around = log_power[~speech]
    log_noise = np.median(around) if len(around) >= 20 else np.percentile(log_power, 5)
    ratio = np.exp(log_power[speech] - log_noise).mean()
    return float(DECIBELS_PER_NAT * np.log(max(ratio - 1, 0.01)))
