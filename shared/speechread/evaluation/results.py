"""What `evaluate` returns, and how it follows from each clip's utterances."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from rapidfuzz.distance import Levenshtein

from speechread.evaluation import scoring
from speechread.evaluation.overlap import Overlap
from speechread.transcript import ModalityChoice, Utterance


@dataclass(frozen=True)
class Outcome:
    """One clip under one condition."""

    path: str
    speaker: str
    modality: ModalityChoice
    snr_db: float | None
    said: list[str]
    utterances: list[Utterance]

    @property
    def heard(self) -> list[str]:
        return [word.word.replace(" ", "_") for utterance in self.utterances for word in utterance.words]

    @property
    def errors(self) -> int:
        return Levenshtein.distance(self.said, self.heard)

    @property
    def accepted(self) -> bool:
        return bool(self.utterances) and all(utterance.accepted for utterance in self.utterances)


@dataclass(frozen=True)
class Comparison:
    """With another model on the same clips and noise, by a paired bootstrap."""

    model: str
    word_error_rate: float
    difference: float
    """In points. Below 0, the model under evaluation is the better one."""
    interval: tuple[float, float]
    p_value: float


@dataclass(frozen=True)
class Result:
    modality: ModalityChoice
    snr_db: float | None
    """None for the clips as they are."""
    clips: int
    words: int
    word_errors: int
    word_error_rate: float
    """Substitutions, deletions and insertions, as a percentage of the words."""
    sentence_accuracy: float
    accepted: float
    """The percentage of clips with an accepted utterance and no rejected one."""
    interval: tuple[float, float]
    """Of the word error rate: 95%, by resampling clips."""
    calibration_error: float | None
    auroc: float | None
    by_speaker: dict[str, float]
    """Word error rates."""
    comparison: Comparison | None
    substitutions: int
    deletions: int
    insertions: int
    character_error_rate: float
    """With the spaces between words counted as characters."""
    right_accepted: float | None
    """The percentage of the wholly right clips that were accepted. None if there are no such clips."""
    wrong_accepted: float | None
    """The same for the clips with an error: the rate of false acceptance."""

    @property
    def noise(self) -> str:
        return "none" if self.snr_db is None else f"{self.snr_db:g} dB"


@dataclass(frozen=True)
class Evaluation:
    model: str
    results: list[Result]
    problems: list[str]
    """A message for each clip that could not be read. Its words count as errors."""
    outcomes: list[list[Outcome]]
    """For each result, each clip's."""
    version: str = ""
    """The model's. Folds have one each, and none together."""
    overlap: Overlap | None = None
    """With the model's training data. None if that is not known."""
    warnings: list[str] = field(default_factory=list)
    folds: dict[str, Evaluation] = field(default_factory=dict)


def result_of(outcomes: Sequence[Outcome], rival: tuple[str, Sequence[Outcome]] | None = None) -> Result:
    """`rival` is another model's name, and its outcomes for the same clips."""
    errors, words = [each.errors for each in outcomes], [len(each.said) for each in outcomes]
    speakers: dict[str, list[Outcome]] = {}
    for outcome in outcomes:
        speakers.setdefault(outcome.speaker, []).append(outcome)
    judged = judged_words(outcomes)
    edits = Counter(edit.tag for each in outcomes for edit in Levenshtein.editops(each.said, each.heard))
    texts = [(" ".join(each.said), " ".join(each.heard)) for each in outcomes]
    wrong_characters = sum(Levenshtein.distance(said, heard) for said, heard in texts)
    return Result(
        outcomes[0].modality,
        outcomes[0].snr_db,
        len(outcomes),
        sum(words),
        sum(errors),
        _rate(outcomes),
        sentence_accuracy=100 * errors.count(0) / len(outcomes),
        accepted=100 * sum(each.accepted for each in outcomes) / len(outcomes),
        interval=scoring.error_interval(errors, words),
        calibration_error=scoring.calibration_error(*judged),
        auroc=scoring.auroc(*judged),
        by_speaker={speaker: _rate(own) for speaker, own in sorted(speakers.items()) if speaker},
        comparison=compare(outcomes, *rival) if rival else None,
        substitutions=edits["replace"],
        deletions=edits["delete"],
        insertions=edits["insert"],
        character_error_rate=100 * wrong_characters / sum(len(said) for said, _ in texts),
        right_accepted=_share_accepted([each for each in outcomes if not each.errors]),
        wrong_accepted=_share_accepted([each for each in outcomes if each.errors]),
    )


def compare(ours: Sequence[Outcome], name: str, theirs: Sequence[Outcome]) -> Comparison:
    more = [one.errors - other.errors for one, other in zip(ours, theirs, strict=True)]
    differences = scoring.resampled_rates(more, [len(each.said) for each in ours])
    chance = scoring.p_value(differences, sum(map(bool, more)))
    return Comparison(name, _rate(theirs), _rate(ours) - _rate(theirs), scoring.interval(differences), chance)


def judged_words(outcomes: Sequence[Outcome]) -> tuple[list[float], list[bool]]:
    """Every word that was heard: its confidence, and whether it was right."""
    confidences = [word.confidence for each in outcomes for utterance in each.utterances for word in utterance.words]
    return confidences, [right for each in outcomes for right in scoring.right_words(each.said, each.heard)]


def _share_accepted(outcomes: Sequence[Outcome]) -> float | None:
    return 100 * sum(each.accepted for each in outcomes) / len(outcomes) if outcomes else None


def _rate(outcomes: Sequence[Outcome]) -> float:
    return 100 * sum(each.errors for each in outcomes) / sum(len(each.said) for each in outcomes)
