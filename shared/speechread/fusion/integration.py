"""Late integration: L = a·L_audio + (1 − a)·L_visual picks the winner, its confidence and whether to accept it."""

import math
from typing import NamedTuple

from speechread.calibration import Check, Heard, Weights
from speechread.evidence import Candidate, Evidence
from speechread.fusion import cues
from speechread.transcript import Alternative, Modality, Utterance, Word

# The sound marks where words start and end more sharply than the lips, while it can be heard at all.
LEAST_WEIGHT_FOR_TIMING = 0.25
MAX_ALTERNATIVES = 10
# Bounds on a track's scale, for cues far from any that the calibration saw.
LOG_SCALES = (-8.0, 1.0)
LEAST_PASSING = 0.5
# For a command of up to this many words. A longer utterance is seldom right in every word, and is allowed for that.
LEAST_CONFIDENCE, COMMAND_WORDS = 0.15, 6
REASONS: dict[Check, str] = {
    "speech": "It hardly stands out from the background. If someone did speak, teach a model their voice and lips.",
    "known": "It is unlike the speech that this model knows. For a new speaker or phrase, teach a model of your own.",
    "allowed": "It is only close to a phrase of the grammar. For a new speaker or phrase, teach a model of your own.",
}
UNSURE = "Several phrases fit about equally well."


class Ranking(NamedTuple):
    """The candidates, best first, under the tracks that count."""

    scales: dict[Modality, float]
    candidates: list[Candidate]
    log_odds: list[float]

    @property
    def heard(self) -> Heard:
        return "av" if len(self.scales) == 2 else next(iter(self.scales))

    @property
    def audio_weight(self) -> float:
        return self.scales.get("audio", 0.0) / sum(self.scales.values())

    @property
    def spans(self) -> list[tuple[float, float]]:
        return self.candidates[0].alignments[self._timing].spans

    def supports(self) -> list[float]:
        """For each of the winner's words, the share of the odds that goes to candidates which say it there too."""
        odds = [math.exp(each - self.log_odds[0]) for each in self.log_odds]
        return [
            sum(each for each, rival in zip(odds, self.candidates, strict=True) if self._says(rival, word, *span))
            / sum(odds)
            for word, span in zip(self.candidates[0].words, self.spans, strict=True)
        ]

    @property
    def _timing(self) -> Modality:
        return "audio" if self.audio_weight >= LEAST_WEIGHT_FOR_TIMING else "visual"

    def _says(self, candidate: Candidate, word: str, start: float, end: float) -> bool:
        spans = candidate.alignments[self._timing].spans
        return any(
            other == word and a < end and start < b for other, (a, b) in zip(candidate.words, spans, strict=True)
        )


def fuse(evidence: Evidence, audio_weight: float | None = None) -> Utterance:
    """`audio_weight` overrides the automatic weight, unless only one track is alive."""
    if not evidence.candidates:
        why = REASONS["known"] if evidence.unexplained else "Nothing was said."
        return Utterance("", evidence.start, evidence.end, False, why, 0.0, [], 0.0, {}, [], [], {})
    ranking = rank(evidence, audio_weight)
    winner, passing = ranking.candidates[0], checked(evidence, ranking)
    passes = math.prod(passing.values())
    # The words' own calibration saw only speech that was in the grammar, so a failed check has to pull them down.
    ceiling = min(1.0, passes / LEAST_PASSING) ** 2
    each_word = [
        cues.probability(cues.weighed(evidence.calibration.words, row))
        for row in cues.word_cues(winner, ranking.supports(), ranking.scales, passes)
    ]
    confidence = ceiling * math.prod(each_word)
    reason = _objection(passing, confidence, len(each_word))
    words = [
        Word(word, *span, round(ceiling * own, 3))
        for word, span, own in zip(winner.words, ranking.spans, each_word, strict=True)
    ]
    total = sum(ranking.scales.values())
    return Utterance(
        text=" ".join(winner.words),
        start=words[0].start,
        end=words[-1].end,
        accepted=reason is None,
        reason=reason,
        confidence=round(confidence, 3),
        modalities=list(ranking.scales),
        audio_weight=round(ranking.audio_weight, 6),
        slots=winner.slots,
        words=words,
        alternatives=[
            _alternative(candidate, odds / total)
            for candidate, odds in zip(ranking.candidates[:MAX_ALTERNATIVES], ranking.log_odds, strict=False)
        ],
        heard={name: " ".join(evidence.favourite(name).words) for name in evidence.tracks},
    )


def rank(evidence: Evidence, audio_weight: float | None = None) -> Ranking:
    scales = _scales(evidence, audio_weight)
    log_odds = [
        sum(scale * each.alignments[name].log_score for name, scale in scales.items()) for each in evidence.candidates
    ]
    order = sorted(range(len(log_odds)), key=lambda index: -log_odds[index])
    return Ranking(scales, [evidence.candidates[index] for index in order], [log_odds[index] for index in order])


def checked(evidence: Evidence, ranking: Ranking) -> dict[Check, float]:
    """The probability that the winner passes each check."""
    winner, total = ranking.candidates[0], sum(ranking.scales.values())

    def log_odds(weights: dict[Heard, Weights]) -> float:
        if ranking.heard in weights:
            return cues.weighed(weights[ranking.heard], cues.check_cues(evidence, winner, ranking.scales))
        alone = (
            (scale, cues.weighed(weights[name], cues.check_cues(evidence, winner, [name])))
            for name, scale in ranking.scales.items()
        )
        return sum(scale / total * own for scale, own in alone)

    return {check: cues.probability(log_odds(weights)) for check, weights in evidence.calibration.checks.items()}


def _objection(passing: dict[Check, float], confidence: float, words: int) -> str | None:
    if math.prod(passing.values()) < LEAST_PASSING:
        # Later checks presume the earlier ones, so the first that fails outright is the reason.
        return REASONS[min(passing, key=lambda check: passing[check] * (passing[check] >= LEAST_PASSING))]
    return UNSURE if confidence < LEAST_CONFIDENCE ** max(1, words / COMMAND_WORDS) else None


def _scales(evidence: Evidence, chosen: float | None) -> dict[Modality, float]:
    """What each track's log score is worth. Their ratio is the weight, and their sum says how sure the choice is."""
    alive = sorted(evidence.tracks)
    if chosen is None:
        # A covered mouth or a dead microphone still gives frames, but no speech in them.
        alive = [name for name in alive if evidence.shows_speech(name)] or alive
    log_scales = {
        name: cues.weighed(evidence.calibration.scales[name], cues.scale_cues(evidence, name)) for name in alive
    }
    scales = {name: math.exp(min(max(own, LOG_SCALES[0]), LOG_SCALES[1])) for name, own in log_scales.items()}
    if len(scales) == 1:
        return scales
    weight = round(scales["audio"] / sum(scales.values()), 2) if chosen is None else chosen
    shares = {name: share for name, share in zip(alive, (weight, 1 - weight), strict=True) if share > 0}
    # A chosen weight must not make either track count for more than it is worth.
    total = min(scales[name] / share for name, share in shares.items())
    return {name: total * share for name, share in shares.items()}


def _alternative(candidate: Candidate, score: float) -> Alternative:
    scores = {name: round(own.log_score, 2) for name, own in candidate.alignments.items()}
    return Alternative(" ".join(candidate.words), round(score, 2), scores.get("audio"), scores.get("visual"))
