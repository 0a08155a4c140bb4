"""Where a model of prototypes stops accepting: between its held-out takes, and the same with their phrase left out."""

from collections.abc import Sequence

import numpy as np

from speechread.arrays import Floats
from speechread.calibration import Weights
from speechread.fusion import verification
from speechread.training.trials import Trial
from speechread.transcript import Modality

# At most 4% of a normal distribution lies this many deviations above its mean.
UNTAUGHT_DEVIATIONS = 1.75
# Models of fewer takes score the trials, and a near miss scores above any phrase that was left out.
ABOVE_MIDPOINT: dict[Modality, float] = {"audio": 2.0, "visual": 2.0}
# For when there are no trials. It counts for as much as this many takes.
STRICT: dict[Modality, float] = {"audio": 17.0, "visual": 13.0}
STRICT_TAKES = 4
# Keeps the slope on the quality at 0 while that hardly varies.
QUALITY_RIDGE = 0.1


def threshold(trials: Sequence[Trial], name: Modality) -> Weights:
    """Its constant, and its slope on the track's quality."""
    alone = [trial for trial in trials if list(trial.evidence.tracks) == [name]]
    taught, untaught = (_scores([trial for trial in alone if trial.fault == fault], name) for fault in (None, "known"))
    if not (len(taught) and len(untaught)):
        return [STRICT[name], 0.0]
    high, low = _line(taught), _line(untaught)
    spread = np.std(untaught[:, 1] - low[0] - low[1] * untaught[:, 0])
    line = (high + low) / 2 + [ABOVE_MIDPOINT[name], 0]
    cleanest = np.array([1, untaught[:, 0].max()])
    line[0] += max((low - line) @ cleanest + UNTAUGHT_DEVIATIONS * spread, 0)
    takes = sum(trial.plain and trial.untaught > 0 for trial in alone)
    line[0] += max(STRICT[name] - line @ cleanest, 0) * STRICT_TAKES / (STRICT_TAKES + takes)
    weights: Weights = line.round(4).tolist()
    return weights


def _scores(trials: Sequence[Trial], name: Modality) -> Floats:
    """(trials, 2): the quality and the score."""
    each = (trial.evidence for trial in trials)
    return np.array([(one.tracks[name].quality, verification.score(one, one.favourite(name), name)) for one in each])


def _line(scores: Floats) -> Floats:
    qualities, values = (scores - scores.mean(axis=0)).T
    slope = max(qualities @ values / (qualities @ qualities + QUALITY_RIDGE), 0)
    return np.array([scores[:, 1].mean() - slope * scores[:, 0].mean(), slope])
