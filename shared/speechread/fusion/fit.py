"""How well a sentence explains an utterance, beside the two things that it could be instead: silence, or anything."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from speechread.blocks import FRAME_RATE_HZ
from speechread.decoding.events import Candidate, Evidence
from speechread.transcript import Modality

# All in log score a frame of speech. They were set on sentences held out of training, clean and in noise, against
# babble alone and strangers.
LEAST_GAIN = 2.5
USUAL_SHORTFALL, LARGEST_SHORTFALL = 4.0, 7.0


class Fit(NamedTuple):
    gain: float
    """How far the words score above a pause."""
    shortfall: float
    """How far they score below the best state at each frame."""

    @property
    def is_speech(self) -> bool:
        """Whether a track shows any speech of the kind that the model knows."""
        return self.gain > 0 and self.shortfall < LARGEST_SHORTFALL

    @property
    def objection(self) -> str | None:
        if self.shortfall >= LARGEST_SHORTFALL:
            return "It matches no phrase of the grammar well, or the model does not know this speaker."
        return "It hardly stands out from the background." if self.gain < LEAST_GAIN else None

    @property
    def trust(self) -> float:
        """From 0 to 1: scales the confidence, which by itself only compares the grammar's sentences."""
        closeness = np.interp(self.shortfall, (USUAL_SHORTFALL, LARGEST_SHORTFALL), (1, 0))
        return float(closeness * np.interp(self.gain, (0, 2 * LEAST_GAIN), (0, 1)))


def fit_of(candidate: Candidate, evidence: Evidence, shares: Mapping[Modality, float]) -> Fit:
    gain = shortfall = 0.0
    for name, share in shares.items():
        reading = candidate.readings[name]
        frames = [FRAME_RATE_HZ * (end - start) for start, end in reading.spans]
        gain += share * (reading.log_score - evidence.pause_log_scores[name]) / sum(frames)
        shortfall += (
            share * sum(each * count for each, count in zip(reading.shortfalls, frames, strict=True)) / sum(frames)
        )
    return Fit(gain, shortfall)
