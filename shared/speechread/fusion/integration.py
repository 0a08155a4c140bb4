"""Late integration: L = a·L_audio + (1 − a)·L_visual picks the winner, its confidence and whether to accept it."""

import math
from statistics import fmean
from typing import NamedTuple

from speechread.calibration import Check, Heard
from speechread.evidence import Candidate, Evidence
from speechread.fusion import cues, verification
from speechread.options import DEFAULT_MIN_CONFIDENCE, LEAST_LIPS_MATCH
from speechread.transcript import Alternative, Modality, Utterance, Word

# The sound marks where words start and end more sharply than the lips, while it can be heard at all.
LEAST_WEIGHT_FOR_TIMING = 0.25
MAX_ALTERNATIVES = 10
# Bounds on a track's scale, for cues far from any that the calibration saw.
LOG_SCALES = (-8.0, 1.0)
LEAST_PASSING = 0.5
# A dictated word is right more often than its one best path says.
DICTATION_POWER = 0.4
# Other languages and noises are unsure both word by word and frame by frame. Names and mumbling are seldom both.
UNCLEAR_POSTERIOR, UNCLEAR_SHORTFALL = 0.6, 0.27
# As a share of the utterance.
MOST_CROSSTALK = 0.15
REASONS: dict[Check, str] = {
    "speech": "It hardly stands out from the background. If someone did speak, teach a model their voice and lips.",
    "known": "It is unlike the speech that this model knows. For a new speaker or phrase, teach a model of your own.",
    "allowed": "It is only close to a phrase of the grammar. For a new speaker or phrase, teach a model of your own.",
}
CROSSTALK = "Two voices speak at once on different channels. Send each channel as a clip of its own."
UNCLEAR = "It is unclear, or is not speech in the model's language."
UNSURE = "Several phrases fit about equally well."
NO_FACE = "No face was in view, and only speech that a face is seen to say is accepted."
OTHER_VOICE = "The lips in view did not say it."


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


class _Verdict(NamedTuple):
    confidence: float
    each_word: list[float]
    objection: str | None


def fuse(
    evidence: Evidence,
    audio_weight: float | None = None,
    min_confidence: float | None = None,
    require_lips: bool = False,
) -> Utterance:
    """`audio_weight` overrides the automatic weight, unless only one track is alive."""
    if not evidence.candidates:
        why = REASONS["known"] if evidence.unexplained else "Nothing was said."
        return Utterance(
            "",
            evidence.start,
            evidence.end,
            False,
            why,
            0.0,
            [],
            0.0,
            {},
            [],
            [],
            {},
            evidence.lips_match,
            evidence.face,
        )
    ranking = rank(evidence, audio_weight)
    winner = ranking.candidates[0]
    if evidence.dictated:
        verdict = _of_dictation(evidence, ranking, min_confidence or 0)
    else:
        verdict = _of_command(evidence, ranking, DEFAULT_MIN_CONFIDENCE if min_confidence is None else min_confidence)
    # The mix of two voices is heard as one of them, or as nonsense, and either can seem certain.
    spoken = ranking.spans[-1][1] - ranking.spans[0][0]
    if "audio" in ranking.scales and evidence.crosstalk_seconds > MOST_CROSSTALK * max(spoken, 1):
        verdict = _Verdict(0.0, [0.0] * len(winner.words), CROSSTALK)
    # Words that were read from the lips alone are the face's own, whatever was heard.
    if require_lips and "audio" in ranking.scales and (evidence.lips_match or 0) < LEAST_LIPS_MATCH:
        verdict = verdict._replace(objection=NO_FACE if evidence.face is None else OTHER_VOICE)
    confidence, each_word, reason = verdict
    words = [
        Word(word, *span, round(own, 3)) for word, span, own in zip(winner.words, ranking.spans, each_word, strict=True)
    ]
    total = sum(ranking.scales.values())
    return Utterance(
        text=" ".join(winner.words),
        start=words[0].start,
        end=words[-1].end,
        accepted=reason is None,
        reason=reason,
        confidence=confidence,
        modalities=list(ranking.scales),
        audio_weight=round(ranking.audio_weight, 6),
        slots=winner.slots,
        words=words,
        alternatives=[
            _alternative(candidate, odds / total)
            for candidate, odds in zip(ranking.candidates[:MAX_ALTERNATIVES], ranking.log_odds, strict=False)
        ],
        heard={name: " ".join(evidence.favourite(name).words) for name in evidence.tracks},
        lips_match=evidence.lips_match,
        face=evidence.face,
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
    winner, calibration = ranking.candidates[0], evidence.calibration

    def alone(check: Check, name: Modality) -> float:
        if name in calibration.thresholds:
            with_both = ranking.heard == "av"
            return verification.log_odds(evidence, winner, name, with_both) if check == "known" else cues.MOST_LOG_ODDS
        return cues.weighed(calibration.checks[check][name], cues.check_cues(evidence, winner, [name]))

    def log_odds(check: Check) -> float:
        if ranking.heard == "av" and "av" in (weights := calibration.checks[check]) and not calibration.thresholds:
            return cues.weighed(weights["av"], cues.check_cues(evidence, winner, ranking.scales))
        return sum(share * alone(check, name) for name, share in verification.shares(evidence, ranking.scales).items())

    return {check: cues.probability(log_odds(check)) for check in calibration.checks}


def _of_command(evidence: Evidence, ranking: Ranking, least: float) -> _Verdict:
    """It has to be right in every word."""
    passing = checked(evidence, ranking)
    passes = math.prod(passing.values())
    # The words' own calibration saw only speech that was in the grammar, so a failed check has to pull them down.
    ceiling = passes if evidence.calibration.thresholds else min(1.0, passes**2 / LEAST_PASSING)
    each_word = [
        cues.probability(cues.weighed(evidence.calibration.words, row))
        for row in cues.word_cues(ranking.candidates[0], ranking.supports(), ranking.scales, passes)
    ]
    confidence = round(ceiling * math.prod(each_word), 3)
    objection = None if confidence >= least else _objection(passing)
    return _Verdict(confidence, [ceiling * own for own in each_word], objection)


def _of_dictation(evidence: Evidence, ranking: Ranking, least: float) -> _Verdict:
    """A long one is seldom right in every word and is useful all the same, so it has its words' mean confidence."""
    winner = ranking.candidates[0]
    posteriors = [math.exp(-ranking.scales["audio"] * max(each, 0)) for each in winner.alignments["audio"].regrets]
    each_word = [posterior**DICTATION_POWER for posterior in posteriors]
    shortfall = evidence.gain_and_shortfall(winner, "audio")[1]
    is_unclear = fmean(posteriors) < UNCLEAR_POSTERIOR and shortfall > UNCLEAR_SHORTFALL
    confidence = round(fmean(each_word), 3)
    return _Verdict(confidence, each_word, UNCLEAR if is_unclear or confidence < least else None)


def _objection(passing: dict[Check, float]) -> str:
    if math.prod(passing.values()) < LEAST_PASSING:
        # Later checks presume the earlier ones, so the first that fails outright is the reason.
        return REASONS[min(passing, key=lambda check: passing[check] * (passing[check] >= LEAST_PASSING))]
    return UNSURE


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
