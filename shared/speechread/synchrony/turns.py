"""Who holds the floor at each step: a face in view, or a bystander."""

from collections.abc import Iterable

import numpy as np
from numba import njit
from numpy.lib.stride_tricks import sliding_window_view

from speechread.arrays import Flags, Floats
from speechread.synchrony.matching import lag_costs, lagged, probabilities, similarities
from speechread.synchrony.network import REACH_STEPS, Embedded

# A step of speech counts for a face by its similarity, by how far that stands out from the other lags', and a little by
# whether the lips alone look like speech.
SIMILARITY_WEIGHT, NEUTRAL_SIMILARITY, CONTRAST_WEIGHT = 6.0, 0.4, 1.2
SPEAKING_WEIGHT, NEUTRAL_SPEAKING, SPEAKING_RANGE = 0.05, 0.5, (-4.0, 4.0)
# A path pays this many times what an utterance does for an unusual lag, lest it stray into other talk.
LAG_COST_FACTOR = 5.0
# Silence is given to the face, so that its words keep their quiet edges.
SILENCE_BONUS = 0.02
# A change of speaker costs more where the sound goes on than in a pause.
CHANGE_COST, CHANGE_COST_IN_SPEECH = 5.0, 8.0
# A step is quiet this far below the peak of the steps round it.
QUIET_DB, QUIET_SOFTNESS_DB, STEADY_DB = 24.0, 3.0, 4.0
PEAK_STEPS_BEFORE, PEAK_STEPS_AFTER = 12, REACH_STEPS
# A loud step counts this much even if the network hears no speech in it.
LEAST_SPEECH = 0.15
# Each step is decided from these steps before and after it.
PAST_STEPS, AHEAD_STEPS = 40, 14


class Turns:
    """For a run of steps. `levels_db` has PEAK_STEPS_BEFORE and PEAK_STEPS_AFTER more steps than `sound`."""

    def __init__(self, sound: Embedded, levels_db: Floats) -> None:
        windows = sliding_window_view(levels_db, PEAK_STEPS_BEFORE + 1 + PEAK_STEPS_AFTER)
        # Steady noise is no one's speech, and must not interrupt a face that mouths its words.
        peaks = windows.max(axis=1) + 2 * QUIET_DB * (np.ptp(windows, axis=1) < STEADY_DB)
        loud, was_loud = (
            probabilities((levels_db[first : first + len(peaks)] - peaks + QUIET_DB) / QUIET_SOFTNESS_DB)
            for first in (PEAK_STEPS_BEFORE, PEAK_STEPS_BEFORE - 1)
        )
        speech = probabilities(sound.speaking)
        self._sound = sound
        self._weights = (loud * (LEAST_SPEECH + (1 - LEAST_SPEECH) * speech))[:, np.newaxis]
        self._costs = CHANGE_COST + CHANGE_COST_IN_SPEECH * speech * np.maximum(loud, was_loud)

    def log_odds(self, lips: Embedded) -> Floats:
        """(steps, lags): that each step is this face's and no bystander's. NaN where the face is not in view."""
        steps = len(self._costs)
        speaking = (lagged(lips.speaking, steps) - NEUTRAL_SPEAKING).clip(*SPEAKING_RANGE)
        cosines = similarities(lips, self._sound)
        total = SIMILARITY_WEIGHT * (cosines - NEUTRAL_SIMILARITY) + SPEAKING_WEIGHT * speaking
        total += CONTRAST_WEIGHT * (cosines - cosines.mean(axis=1, keepdims=True))
        return np.where(lagged(np.abs(lips.directions).max(axis=1), steps) > 0, self._weights * total, np.nan)

    def own(self, faces: Iterable[Embedded], first: int, last: int) -> Flags:
        """Whether each of these steps belongs to one of the faces. With none in view, nothing changes hands."""
        best = np.full((len(self._costs), len(lag_costs())), np.nan)
        for lips in faces:
            best = np.fmax(best, self.log_odds(lips))
        log_odds = np.where(np.isnan(best), 0, best) + (1 - self._weights) * SILENCE_BONUS
        return own_steps(log_odds, self._costs, LAG_COST_FACTOR * lag_costs(), first, last)


@njit(cache=True, nogil=True)
def own_steps(log_odds: Floats, costs: Floats, lag_costs: Floats, first: int, last: int) -> Flags:
    """Whether each step from `first` to `last` is a face's, on the best path through the steps round it.

    A path keeps to one lag, a column of `log_odds`. It passes between the face and a bystander, who scores 0.
    """
    own = np.empty(last - first, np.bool_)
    for step in range(first, last):
        best_face = best_other = -np.inf
        for lag in range(len(lag_costs)):
            past = _best_paths(log_odds[:, lag], costs, max(step - PAST_STEPS, 0), step, 1)
            ahead = _best_paths(log_odds[:, lag], costs, min(step + AHEAD_STEPS, len(costs) - 1), step, -1)
            best_face = max(best_face, past[0] + log_odds[step, lag] + ahead[0] - lag_costs[lag])
            best_other = max(best_other, past[1] + ahead[1] - lag_costs[lag])
        own[step - first] = best_face >= best_other
    return own


@njit(cache=True, nogil=True)
def _best_paths(log_odds: Floats, costs: Floats, start: int, end: int, direction: int) -> tuple[float, float]:
    """The best scores with which the face, and the bystander, can hold the floor on reaching `end`."""
    face = other = 0.0
    for step in range(start, end, direction):
        face, cost = face + log_odds[step], costs[max(step, step + direction)]
        face, other = max(face, other - cost), max(other, face - cost)
    return face, other
