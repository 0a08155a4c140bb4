"""From the two embeddings to the chance that a face said an utterance, and to the moments that are someone else's."""

import numpy as np
from numba import njit

from speechread.arrays import Flags, Floats
from speechread.synchrony.network import Embedded

# How many steps the sound may come after the picture.
LAGS = np.arange(-2, 8)
# On the cues of `match_cues`.
WEIGHTS = np.array([-20.0, 40.0, 0.0, 0.0])

# Telling the face's speech from a bystander's, in log odds for each step of speech.
SIMILARITY_WEIGHT, NEUTRAL_SIMILARITY = 2.0, 0.1
SPEAKING_WEIGHT, SUREST_SPEAKING = 0.4, 4.0
# Silence is given to the face, so that its words keep their quiet edges.
SILENCE_BONUS = 0.15
# A change of speaker costs more where the sound goes on.
CHANGE_COST, CHANGE_COST_IN_SPEECH = 1.5, 3.0
PAST_STEPS, AHEAD_STEPS = 40, 6


def lagged(values: Floats, steps: int) -> Floats:
    """(LAGS[-1] + steps − LAGS[0], ...) for the lips -> (steps, lags, ...): what goes with each step of the sound."""
    rows: Floats = values[LAGS[-1] + np.arange(steps)[:, np.newaxis] - LAGS]
    return rows


def similarities(lips: Embedded, sound: Embedded) -> Floats:
    """(steps, lags): cosines. The lips are as long as `lagged` needs."""
    cosines: Floats = np.einsum("tld,td->tl", lagged(lips.directions, len(sound.speaking)), sound.directions)
    return cosines


def probabilities(log_odds: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)


def match_cues(lips: Embedded, sound: Embedded, words: Flags) -> Floats:
    weights = words * (0.1 + probabilities(sound.speaking))
    weights /= weights.sum()
    means = weights @ similarities(lips, sound)
    best = means.argmax()
    speaking = weights @ lagged(lips.speaking, len(words))[:, best].clip(-SUREST_SPEAKING, SUREST_SPEAKING)
    return np.array([1, means[best], means.mean(), speaking])


def match_log_odds(lips: Embedded, sound: Embedded, words: Flags) -> float:
    """That these lips said the steps of the sound that are marked as `words`."""
    return float(WEIGHTS @ match_cues(lips, sound, words))


def step_log_odds(lips: Embedded, sound: Embedded) -> Floats:
    """(steps, lags): that each step of the sound is this face's and no bystander's. It is 0 where there is no face."""
    speaking = lagged(lips.speaking, len(sound.speaking)).clip(-SUREST_SPEAKING, SUREST_SPEAKING)
    in_view = lagged(np.linalg.norm(lips.directions, axis=1), len(sound.speaking))
    log_odds = (
        SIMILARITY_WEIGHT * (similarities(lips, sound) - NEUTRAL_SIMILARITY * in_view) + SPEAKING_WEIGHT * speaking
    )
    speech = probabilities(sound.speaking)[:, np.newaxis]
    weighed: Floats = speech * log_odds + (1 - speech) * SILENCE_BONUS
    return weighed


def change_costs(sound: Embedded) -> Floats:
    return CHANGE_COST + CHANGE_COST_IN_SPEECH * probabilities(sound.speaking)


@njit(cache=True, nogil=True)
def own_steps(log_odds: Floats, costs: Floats, first: int, last: int) -> Flags:
    """Whether each step from `first` to `last` is a face's, on the best path through the steps round it.

    The path's states are the columns of `log_odds`, one for each face and lag, and the bystander, who scores 0.
    """
    own = np.empty(last - first, np.bool_)
    for step in range(first, last):
        past, past_other = _best_paths(log_odds, costs, max(step - PAST_STEPS, 0), step, 1)
        ahead, ahead_other = _best_paths(log_odds, costs, min(step + AHEAD_STEPS, len(costs) - 1), step, -1)
        own[step - first] = (past + log_odds[step] + ahead).max() >= past_other + ahead_other
    return own


@njit(cache=True, nogil=True)
def _best_paths(log_odds: Floats, costs: Floats, start: int, end: int, direction: int) -> tuple[Floats, float]:
    """The best score with which each face's state, and the bystander's, can be reached at `end`."""
    faces, other = np.zeros(log_odds.shape[1]), 0.0
    for step in range(start, end, direction):
        best = other
        for state in range(len(faces)):
            faces[state] += log_odds[step, state]
            best = max(best, faces[state])
        changed = best - costs[max(step, step + direction)]
        other = max(other, changed)
        for state in range(len(faces)):
            faces[state] = max(faces[state], changed)
    return faces, other
