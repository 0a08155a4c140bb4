"""Cutting sound at its pauses, for a scorer that has to hear a whole stretch of speech before it can score any."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from speechread.blocks import Features
from speechread.decoding.reliability import levels_db
from speechread.pretrained.letters import heard, heard_nothing

# The level is judged over this many frames. Speech swings by more than STEADY_DB in them, and rooms do not.
PAUSE_FRAMES, STEADY_DB = 30, 7.0
# A pause also lies this far below the stretch's peak, even if it holds a breath.
FAR_BELOW_DB = 25.0
LEAD_FRAMES = 30
# A sound that stays this long at one level is no vowel.
LONGEST_VOWEL_FRAMES = 100
# Where there is no pause, a stretch is cut at the quietest moment between these lengths.
LONG_FRAMES, LONGEST_FRAMES = 700, 1000
PREVIEW_FRAMES = 40


class Stretches:
    """Gives the sound back with what the network heard in it. Between stretches the network does not run."""

    def __init__(self) -> None:
        self._held: list[Features] = []
        self._levels: list[float] = []
        """In decibels, for each frame that is held."""
        self._recent: deque[float] = deque(maxlen=PAUSE_FRAMES)
        self._peak: float | None = None
        """None between stretches."""
        self._last_peak = -np.inf
        self._steady = self._previewed = 0

    @property
    def is_open(self) -> bool:
        return self._peak is not None

    def feed(self, sound: Features) -> Iterator[Features]:
        self._held.append(sound)
        for level in levels_db(sound).tolist():
            self._levels.append(level)
            self._recent.append(level)
            loudest = max(self._recent)
            self._steady = self._steady + 1 if loudest - min(self._recent) < STEADY_DB else 0
            self._last_peak -= 0.1
            if self._peak is None:
                if not self._steady and loudest > self._last_peak - FAR_BELOW_DB:
                    yield from self._release(len(self._levels) - LEAD_FRAMES, False)
                    self._peak = loudest
                continue
            self._peak = max(self._peak, level)
            if (
                loudest < self._peak - (STEADY_DB if self._steady else FAR_BELOW_DB)
                or self._steady > LONGEST_VOWEL_FRAMES
            ):
                yield from self._release(len(self._levels), True)
                self._last_peak, self._peak = self._peak, None
            elif len(self._levels) >= LONGEST_FRAMES:
                quietest = np.convolve(self._levels[LONG_FRAMES:], np.ones(15), "valid").argmin()
                yield from self._release(LONG_FRAMES + 7 + int(quietest), True)
                self._peak = max(self._levels)
        if self._peak is None:
            yield from self._release(len(self._levels) - LEAD_FRAMES, False)

    def flush(self) -> Iterator[Features]:
        yield from self._release(len(self._levels), self._peak is not None)

    def preview(self) -> Features | None:
        """The open stretch as it sounds so far. It is heard again ever less often as it grows, to bound the cost."""
        if self._peak is None or len(self._levels) < max(self._previewed, LEAD_FRAMES) + max(
            PREVIEW_FRAMES, self._previewed // 3
        ):
            return None
        self._previewed = len(self._levels)
        return heard(Features.join(self._held))

    def _release(self, frames: int, is_speech: bool) -> Iterator[Features]:
        if frames > 0:
            sound = Features.join(self._held)
            self._held, self._levels, self._previewed = [sound[frames:]], self._levels[frames:], 0
            yield (heard if is_speech else heard_nothing)(sound[:frames])
