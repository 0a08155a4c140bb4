"""Parting the sound into runs that a face in view is saying and runs that are a bystander's, before any search."""

import math
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from speechread.arrays import Floats
from speechread.blocks import Features
from speechread.decoding.first_pass import Frames
from speechread.decoding.levels import DECIBELS_PER_NAT
from speechread.decoding.speakers import Speakers
from speechread.features.mfcc import HOP_SAMPLES, WINDOW_SAMPLES
from speechread.synchrony.inputs import STEP_FRAMES
from speechread.synchrony.matching import LAGS
from speechread.synchrony.network import REACH_STEPS
from speechread.synchrony.turns import AHEAD_STEPS

DELAY_STEPS = AHEAD_STEPS + REACH_STEPS - int(LAGS[0])
# A hiss stands in for a bystander, since a network that levels its input is misled by digital silence. It is as loud
# as the quietest sound of the last seconds, and at least this far below the loudest.
HISS_BELOW_DB, LEVEL_FRAMES = 30.0, 300
HISS_FRAMES = 101


class Run(NamedTuple):
    frames: Frames
    first_frame: int
    without_bystander: Frames | None
    """The same with the sound muted, if it is a bystander's."""


class Gate:
    """Holds each frame back for DELAY_STEPS. `speakers` must have heard the frames before they are fed."""

    def __init__(self, speakers: Speakers) -> None:
        self._speakers = speakers
        self._held: Frames = {}
        self._log_powers: Floats = np.zeros(0, np.float32)
        self._hiss_log_power: float | None = None
        """That of the bystander's run in progress."""
        self.released = 0
        """Frames."""

    def feed(self, frames: Frames) -> Iterator[Run]:
        self._held = {
            name: Features.join([self._held[name], new]) if self._held else new for name, new in frames.items()
        }
        return self._release((self._speakers.frames // STEP_FRAMES - DELAY_STEPS) * STEP_FRAMES)

    def flush(self) -> Iterator[Run]:
        return self._release(self._speakers.frames)

    def _release(self, until: int) -> Iterator[Run]:
        if until <= self.released:
            return
        first, last, known = (
            self.released // STEP_FRAMES,
            -(-until // STEP_FRAMES),
            -(-self._speakers.frames // STEP_FRAMES),
        )
        own = self._speakers.own_steps(first, last, known).repeat(STEP_FRAMES)
        own = own[self.released - first * STEP_FRAMES : until - first * STEP_FRAMES]
        held, self._held = self._held, {name: track[len(own) :] for name, track in self._held.items()}
        for begin, end in pairwise([0, *(1 + np.flatnonzero(np.diff(own))).tolist(), len(own)]):
            yield self._run({name: track[begin:end] for name, track in held.items()}, bool(own[begin]))

    def _run(self, frames: Frames, is_own: bool) -> Run:
        sound, first = frames["audio"], self.released
        if is_own:
            self._hiss_log_power = None
        elif self._hiss_log_power is None:
            recent = np.append(self._log_powers, sound.values[0, 0])
            self._hiss_log_power = float(
                min(np.percentile(recent, 10), recent.max() - HISS_BELOW_DB / DECIBELS_PER_NAT)
            )
        self._log_powers = np.append(self._log_powers, sound.values[:, 0])[-LEVEL_FRAMES:]
        self.released += len(sound)
        if self._hiss_log_power is None:
            return Run(frames, first, None)
        return Run(frames, first, {**frames, "audio": _muted(sound, first, self._hiss_log_power)})


def _muted(sound: Features, first_frame: int, log_power: float) -> Features:
    """Absent frames, whose waveform is a steady hiss."""
    values = np.zeros_like(sound.values)
    values[:, 0] = log_power
    samples = None
    if sound.samples is not None:
        gain = np.float32(math.sqrt(math.exp(log_power) / WINDOW_SAMPLES))
        samples = gain * _hiss().take(first_frame + np.arange(len(sound)), axis=0, mode="wrap")
    return Features(values, np.zeros(len(sound), np.bool_), samples=samples)


@cache
def _hiss() -> Floats:
    return np.random.default_rng(0).standard_normal((HISS_FRAMES, HOP_SAMPLES), np.float32)
