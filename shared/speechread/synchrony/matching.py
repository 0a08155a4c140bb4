"""From the two embeddings to the chance that a face said an utterance."""

from typing import NamedTuple

import numpy as np

from speechread.arrays import Flags, Floats
from speechread.synchrony.network import Embedded

# How many steps the sound may come after the picture.
LAGS = np.arange(-2, 8)
# Most recordings have no lag, and a device keeps whatever lag it has.
OTHER_LAG_COST = 0.5
# From an utterance's mean similarity to log odds.
SIMILARITY_WEIGHT, LONG_STEPS = 45.0, 36
# Noise lowers the similarity of true pairs and not that of others, so even odds lie lower where the level swings less.
LEVEL_RANGES_DB, NEUTRAL_SIMILARITIES = (18.0, 30.0), (0.505, 0.53)
# Lips that look at rest count against a match by this share of their own log odds.
RESTING_WEIGHT = 1.0


class Match(NamedTuple):
    log_odds: float
    lag: int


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


def lag_costs(usual: int = 0) -> Floats:
    """In log odds, for each of LAGS."""
    costs: Floats = OTHER_LAG_COST * np.minimum(np.abs(LAGS - usual), 2) / 2
    return costs


def match(lips: Embedded, sound: Embedded, words: Flags, level_range_db: float, usual_lag: int) -> Match:
    """Of these lips with the steps of the sound that are marked as `words`."""
    weights = words * (0.1 + probabilities(sound.speaking))
    weights /= weights.sum()
    means, speaking = weights @ similarities(lips, sound), weights @ lagged(lips.speaking, len(words))
    # A short utterance has had few chances to disagree, so it says less either way.
    weight = SIMILARITY_WEIGHT * min(words.sum() / LONG_STEPS, 1)
    neutral = np.interp(level_range_db, LEVEL_RANGES_DB, NEUTRAL_SIMILARITIES)
    log_odds = weight * (means - neutral) + RESTING_WEIGHT * np.minimum(speaking, 0) - lag_costs(usual_lag)
    return Match(float(log_odds.max()), int(LAGS[log_odds.argmax()]))
