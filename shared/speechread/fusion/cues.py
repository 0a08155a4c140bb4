"""Measures of reliability, as vectors for a model's calibration to weigh. Each begins with a constant 1."""

import math
from collections.abc import Iterable, Mapping, Sequence

from speechread.blocks import FRAME_RATE_HZ
from speechread.decoding.events import Candidate, Evidence
from speechread.transcript import Modality

MOST_LOG_ODDS = 9.0


def gain_and_shortfall(evidence: Evidence, candidate: Candidate, name: Modality) -> tuple[float, float]:
    """In log score a frame of speech: how far the words lie above a pause, and below the best state at each frame."""
    reading = candidate.readings[name]
    frames = [FRAME_RATE_HZ * (end - start) for start, end in reading.spans]
    gain = reading.log_score - evidence.tracks[name].pause_log_score
    return gain / sum(frames), weighed(reading.shortfalls, frames) / sum(frames)


def favourite(evidence: Evidence, name: Modality) -> Candidate:
    return max(evidence.candidates, key=lambda candidate: candidate.readings[name].log_score)


def shows_speech(evidence: Evidence, name: Modality) -> bool:
    return gain_and_shortfall(evidence, favourite(evidence, name), name)[0] > 0


def trust_cues(evidence: Evidence, name: Modality) -> list[float]:
    """How sure a track is of its own favourite sentence, and how well it was recorded."""
    gain, shortfall = gain_and_shortfall(evidence, favourite(evidence, name), name)
    return [1.0, math.asinh(gain), math.log1p(shortfall), evidence.tracks[name].quality]


def check_cues(evidence: Evidence, winner: Candidate, names: Iterable[Modality]) -> list[float]:
    """How well the winner fits each track: as a whole, and at its worst word."""
    cues = [1.0]
    for name in names:
        reading, quality = winner.readings[name], evidence.tracks[name].quality
        gain, shortfall = gain_and_shortfall(evidence, winner, name)
        misfit, regret = math.log1p(shortfall), _softened(max(reading.regrets))
        cues += [math.asinh(gain), misfit, math.log1p(max(reading.shortfalls)), regret, quality, quality * misfit]
    return cues


def word_cues(
    winner: Candidate, supports: Sequence[float], trusts: Mapping[Modality, float], passes: float
) -> list[list[float]]:
    """`supports` is each word's share of the candidates' odds, and `passes` the chance that all checks hold."""
    regrets = zip(
        *([trust * regret for regret in winner.readings[name].regrets] for name, trust in trusts.items()), strict=True
    )
    return [
        [1.0, _log_odds(support), math.asinh(sum(each)), _log_odds(passes)]
        for support, each in zip(supports, regrets, strict=True)
    ]


def chance(log_odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(log_odds / 2)


def weighed(weights: Sequence[float], cues: Sequence[float]) -> float:
    return sum(weight * cue for weight, cue in zip(weights, cues, strict=True))


def _softened(regret: float) -> float:
    """Small regrets are only boundaries that lie a little differently."""
    return math.log(10 + max(regret, 0))


def _log_odds(chance: float) -> float:
    least = math.exp(-MOST_LOG_ODDS)
    return math.log((chance + least) / (max(1 - chance, 0) + least))
