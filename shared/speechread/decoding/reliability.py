"""How far each track can be trusted, judged from its features alone."""

import math
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from speechread.arrays import Flags, Floats, Ints
from speechread.blocks import Features
from speechread.features.context import Context
from speechread.features.mfcc import WINDOW_SAMPLES
from speechread.transcript import Modality

DECIBELS_PER_NAT = 10 / math.log(10)
MEMORY_FRAMES = 120
# The sound's weight while spotting, by how far its recent peaks stand above its troughs.
LEVEL_RANGES_DB, SPOTTING_WEIGHTS = (8.0, 30.0), (0.15, 0.7)
# In units of a state's own spread, a frame. A living face moves more than this even at rest.
FROZEN_SPEED = 0.004
LOUD_DB, FEWEST_LOUD_FRAMES = 15.0, 15


class RunningReliability:
    """Frame by frame, looking only backwards."""

    def __init__(self) -> None:
        self._levels = Context(MEMORY_FRAMES, 0)
        self._speeds: defaultdict[int, Context] = defaultdict(lambda: Context(MEMORY_FRAMES, 0))
        self.only_steady_sound = False
        """Whether, at the latest frame, there is nothing to go on but a sound that hardly changes."""

    def without_frozen(self, lips: Features) -> Features:
        """A frozen picture is no evidence of silence, so its frames count as absent."""
        faces = []
        for number, face in enumerate(lips.each_face()):
            speeds = np.abs(np.split(face.values, 3, axis=1)[1]).mean(axis=1) * face.present
            moving = self._speeds[number].windows(speeds[:, np.newaxis])[:, :, 0].max(axis=1) > FROZEN_SPEED
            faces.append(Features(face.values, face.present & moving))
        return Features.of_faces(faces)

    def weights(self, frames: Mapping[Modality, Features]) -> dict[Modality, Floats]:
        """Each track's share of each frame's score. A track that is absent has none."""
        shares = {modality: features.any_present.astype(np.float32) for modality, features in frames.items()}
        if "audio" in frames:
            levels = self._levels.windows(frames["audio"].values[:, :1])[:, :, 0]
            ranges_db = DECIBELS_PER_NAT * np.ptp(levels, axis=1)
            sees_lips = "visual" in frames and shares["visual"][-1] > 0
            self.only_steady_sound = not sees_lips and ranges_db[-1] < LEVEL_RANGES_DB[0]
        if len(frames) == 2:
            weight = np.interp(ranges_db, LEVEL_RANGES_DB, SPOTTING_WEIGHTS)
            shares["audio"] *= weight
            shares["visual"] *= 1 - weight
        total = np.maximum(sum(shares.values()), 1e-6)
        return {modality: share / total for modality, share in shares.items()}


def levels_db(sound: Features) -> Floats:
    """Each frame's mean power against full scale."""
    levels: Floats = DECIBELS_PER_NAT * (sound.values[:, 0] - math.log(WINDOW_SAMPLES))
    return levels


def loud_span(sound: Features, least_db: float = -math.inf) -> Ints:
    """(1, 2): from the first to the last frame that stands well above the background. (0, 2) if too few do."""
    levels = levels_db(sound)
    background = np.percentile(levels[sound.present], 10) if sound.present.any() else math.inf
    loud = np.flatnonzero(sound.present & (levels > max(background + LOUD_DB, levels.max() - 2 * LOUD_DB, least_db)))
    return np.array([[loud[0], loud[-1] + 1]]) if len(loud) >= FEWEST_LOUD_FRAMES else np.zeros((0, 2), np.int64)


def quality(name: Modality, track: Features, speech: Flags) -> float:
    if name == "visual":
        return float(track.present[speech].mean()) - 1
    return math.tanh(snr_db(track, speech) / 20)


def snr_db(sound: Features, speech: Flags) -> float:
    """The power of the speech over that of the noise around it, or of the quietest frames if there is little around."""
    log_power = sound.values[:, 0].astype(np.float64)
    around = log_power[~speech]
    log_noise = np.median(around) if len(around) >= 20 else np.percentile(log_power, 5)
    ratio = np.exp(log_power[speech] - log_noise).mean()
    return float(DECIBELS_PER_NAT * np.log(max(ratio - 1, 0.01)))
