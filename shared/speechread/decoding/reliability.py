"""How far each track can be trusted, judged from its features alone."""

import math
from collections.abc import Mapping

import numpy as np

from speechread.arrays import Flags, Floats
from speechread.blocks import Features
from speechread.features.context import Context
from speechread.transcript import Modality

DECIBELS_PER_NAT = 10 / math.log(10)
MEMORY_FRAMES = 120
# The sound's weight while spotting, by how far its recent peaks stand above its troughs.
LEVEL_RANGES_DB, SPOTTING_WEIGHTS = (8.0, 30.0), (0.15, 0.7)
# In units of a state's own spread, a frame. A living face moves more than this even at rest.
FROZEN_SPEED = 0.004


class RunningReliability:
    """Frame by frame, looking only backwards."""

    def __init__(self) -> None:
        self._levels = Context(MEMORY_FRAMES, 0)
        self._speeds = Context(MEMORY_FRAMES, 0)
        self.only_steady_sound = False
        """Whether, at the latest frame, there is nothing to go on but a sound that hardly changes."""

    def without_frozen(self, lips: Features) -> Features:
        """A frozen picture is no evidence of silence, so its frames count as absent."""
        speeds = np.abs(np.split(lips.values, 3, axis=1)[1]).mean(axis=1) * lips.present
        moving = self._speeds.windows(speeds[:, np.newaxis])[:, :, 0].max(axis=1) > FROZEN_SPEED
        return Features(lips.values, lips.present & moving)

    def weights(self, frames: Mapping[Modality, Features]) -> dict[Modality, Floats]:
        """Each track's share of each frame's score. A track that is absent has none."""
        shares = {modality: features.present.astype(np.float32) for modality, features in frames.items()}
        if "audio" in frames:
            levels = self._levels.windows(frames["audio"].values[:, :1])[:, :, 0]
            ranges_db = DECIBELS_PER_NAT * np.ptp(levels, axis=1)
            sees_lips = "visual" in frames and frames["visual"].present[-1]
            self.only_steady_sound = not sees_lips and ranges_db[-1] < LEVEL_RANGES_DB[0]
        if len(frames) == 2:
            weight = np.interp(ranges_db, LEVEL_RANGES_DB, SPOTTING_WEIGHTS)
            shares["audio"] *= weight
            shares["visual"] *= 1 - weight
        total = np.maximum(sum(shares.values()), 1e-6)
        return {modality: share / total for modality, share in shares.items()}


def snr_db(sound: Features, speech: Flags) -> float:
    """The power of the speech over that of the noise around it, or of the quietest frames if there is little around."""
    log_power = sound.values[:, 0].astype(np.float64)
    around = log_power[~speech]
    log_noise = np.median(around) if len(around) >= 20 else np.percentile(log_power, 5)
    ratio = np.exp(log_power[speech] - log_noise).mean()
    return float(DECIBELS_PER_NAT * np.log(max(ratio - 1, 0.01)))
