"""Late integration: L = a·L_audio + (1 − a)·L_visual picks the winner, its confidence and whether to accept it."""

import numpy as np

from speechread.decoding.events import Candidate, Evidence
from speechread.transcript import Alternative, Modality, Utterance, Word

# The sound's weight by the utterance's signal-to-noise ratio.
SNRS_DB, AUDIO_WEIGHTS = (-10.0, 0.0, 10.0, 25.0), (0.1, 0.35, 0.6, 0.8)
# Frames are scored as if independent, which overstates differences between sentences about this many times.
SCORE_TEMPERATURE = 12.0
# How far the words' log score a frame may lie below that of the best states before they count as a bad fit.
USUAL_SHORTFALL, LARGEST_SHORTFALL = 4.0, 7.0
# The sound marks where words start and end more sharply than the lips, while it can be heard at all.
LEAST_WEIGHT_FOR_TIMING = 0.25
MAX_ALTERNATIVES = 10


def fuse(evidence: Evidence, audio_weight: float | None = None) -> Utterance:
    """`audio_weight` overrides the automatic weight, unless only one track is alive."""
    if not evidence.candidates:
        return Utterance("", evidence.start, evidence.end, False, "Nothing was said.", 0.0, [], 0.0, {}, [], [])
    weight = _weight(evidence, audio_weight)
    shares: dict[Modality, float] = {"audio": weight, "visual": 1 - weight}
    shares = {name: share for name, share in shares.items() if share > 0}
    timing: Modality = "audio" if weight >= LEAST_WEIGHT_FOR_TIMING else "visual"

    def score(candidate: Candidate) -> float:
        return sum(share * candidate.readings[name].log_score for name, share in shares.items())

    ranked = sorted(evidence.candidates, key=score, reverse=True)
    winner = ranked[0]
    odds = np.exp([(score(candidate) - score(winner)) / SCORE_TEMPERATURE for candidate in ranked])
    posteriors = (odds / odds.sum()).tolist()
    fit = _fit(winner, shares)
    words = []
    for word, (start, end) in zip(winner.words, winner.readings[timing].spans, strict=True):
        support = sum(p for p, rival in zip(posteriors, ranked, strict=True) if _says(rival, timing, word, start, end))
        words.append(Word(word, start, end, round(fit * support, 3)))
    return Utterance(
        text=" ".join(winner.words),
        start=words[0].start,
        end=words[-1].end,
        accepted=fit > 0,
        reason=None
        if fit > 0
        else "It matches no phrase of the grammar well, or the model does not know this speaker.",
        confidence=round(fit * posteriors[0], 3),
        modalities=list(shares),
        audio_weight=weight,
        slots=winner.slots,
        words=words,
        alternatives=[_alternative(candidate, score(candidate)) for candidate in ranked[:MAX_ALTERNATIVES]],
    )


def _weight(evidence: Evidence, chosen: float | None) -> float:
    if evidence.snr_db is None:
        return 0.0
    if "visual" not in evidence.candidates[0].readings:
        return 1.0
    return round(float(np.interp(evidence.snr_db, SNRS_DB, AUDIO_WEIGHTS)), 2) if chosen is None else chosen


def shortfall(candidate: Candidate, shares: dict[Modality, float]) -> float:
    total = 0.0
    for name, share in shares.items():
        reading = candidate.readings[name]
        total += share * float(np.average(reading.shortfalls, weights=[end - start for start, end in reading.spans]))
    return total


def _fit(candidate: Candidate, shares: dict[Modality, float]) -> float:
    """1 for words that explain the frames about as well as anything could, down to 0 for words that were forced."""
    return float(np.interp(shortfall(candidate, shares), (USUAL_SHORTFALL, LARGEST_SHORTFALL), (1.0, 0.0)))


def _says(candidate: Candidate, timing: Modality, word: str, start: float, end: float) -> bool:
    spans = candidate.readings[timing].spans
    return any(other == word and a < end and start < b for other, (a, b) in zip(candidate.words, spans, strict=True))


def _alternative(candidate: Candidate, score: float) -> Alternative:
    scores = {name: round(reading.log_score, 2) for name, reading in candidate.readings.items()}
    return Alternative(" ".join(candidate.words), round(score, 2), scores.get("audio"), scores.get("visual"))
