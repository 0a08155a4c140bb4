"""Late integration: L = a·L_audio + (1 − a)·L_visual picks the winner, its confidence and whether to accept it."""

import numpy as np

from speechread.decoding.events import Candidate, Evidence
from speechread.fusion.fit import fit_of
from speechread.transcript import Alternative, Modality, Utterance, Word

# The sound's weight by the utterance's signal-to-noise ratio.
SNRS_DB, AUDIO_WEIGHTS = (-12.0, 0.0, 8.0, 20.0), (0.2, 0.55, 0.75, 0.82)
# Frames are scored as if independent, which overstates differences between sentences about this many times.
SCORE_TEMPERATURE = 12.0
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
    fit = fit_of(winner, evidence, shares)
    words = []
    for word, (start, end) in zip(winner.words, winner.readings[timing].spans, strict=True):
        support = sum(p for p, rival in zip(posteriors, ranked, strict=True) if _says(rival, timing, word, start, end))
        words.append(Word(word, start, end, round(fit.trust * support, 3)))
    return Utterance(
        text=" ".join(winner.words),
        start=words[0].start,
        end=words[-1].end,
        accepted=fit.objection is None,
        reason=fit.objection,
        confidence=round(fit.trust * posteriors[0], 3),
        modalities=list(shares),
        audio_weight=weight,
        slots=winner.slots,
        words=words,
        alternatives=[_alternative(candidate, score(candidate)) for candidate in ranked[:MAX_ALTERNATIVES]],
    )


def _weight(evidence: Evidence, chosen: float | None) -> float:
    alive = list(evidence.pause_log_scores)
    if len(alive) == 2 and chosen is None:
        # A covered mouth or a dead microphone still gives frames, but no speech in them.
        alive = [name for name in alive if _shows_speech(evidence, name)] or alive
    if evidence.snr_db is None or len(alive) == 1:
        return float(alive == ["audio"])
    return round(float(np.interp(evidence.snr_db, SNRS_DB, AUDIO_WEIGHTS)), 2) if chosen is None else chosen


def _shows_speech(evidence: Evidence, name: Modality) -> bool:
    favourite = max(evidence.candidates, key=lambda candidate: candidate.readings[name].log_score)
    return fit_of(favourite, evidence, {name: 1.0}).is_speech


def _says(candidate: Candidate, timing: Modality, word: str, start: float, end: float) -> bool:
    spans = candidate.readings[timing].spans
    return any(other == word and a < end and start < b for other, (a, b) in zip(candidate.words, spans, strict=True))


def _alternative(candidate: Candidate, score: float) -> Alternative:
    scores = {name: round(reading.log_score, 2) for name, reading in candidate.readings.items()}
    return Alternative(" ".join(candidate.words), round(score, 2), scores.get("audio"), scores.get("visual"))
