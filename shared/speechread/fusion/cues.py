"""Measures of reliability, as vectors for a model's calibration to weigh. Each begins with a constant 1."""

import math
from collections.abc import Iterable, Mapping, Sequence

from speechread.evidence import Candidate, Evidence
from speechread.transcript import Modality

MOST_LOG_ODDS = 9.0


def scale_cues(evidence: Evidence, name: Modality) -> list[float]:
    """How sure a track is of its own favourite sentence, and how well it was recorded."""
    gain, shortfall = evidence.gain_and_shortfall(evidence.favourite(name), name)
    return [1.0, math.asinh(gain), math.log1p(shortfall), evidence.tracks[name].quality]


def check_cues(evidence: Evidence, winner: Candidate, names: Iterable[Modality]) -> list[float]:
    """How well the winner fits each track: as a whole, and at its worst word."""
    cues = [1.0]
    for name in names:
        alignment, quality = winner.alignments[name], evidence.tracks[name].quality
        gain, shortfall = evidence.gain_and_shortfall(winner, name)
        misfit, regret = math.log1p(shortfall), _softened(max(alignment.regrets))
        cues += [math.asinh(gain), misfit, math.log1p(max(alignment.shortfalls)), regret, quality, quality * misfit]
    return cues


def word_cues(
    winner: Candidate, supports: Sequence[float], scales: Mapping[Modality, float], passes: float
) -> list[list[float]]:
    """`supports` is each word's share of the candidates' odds, and `passes` the probability that all checks hold."""
    regrets = zip(
        *([scale * regret for regret in winner.alignments[name].regrets] for name, scale in scales.items()), strict=True
    )
    return [
        [1.0, _log_odds(support), math.asinh(sum(each)), _log_odds(passes)]
        for support, each in zip(supports, regrets, strict=True)
    ]


def probability(log_odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(log_odds / 2)


def weighed(weights: Sequence[float], cues: Sequence[float]) -> float:
    return sum(weight * cue for weight, cue in zip(weights, cues, strict=True))


def _softened(regret: float) -> float:
    """Small regrets are only boundaries that lie a little differently."""
    return math.log(10 + max(regret, 0))


def _log_odds(probability: float) -> float:
    least = math.exp(-MOST_LOG_ODDS)
    return math.log((probability + least) / (max(1 - probability, 0) + least))
