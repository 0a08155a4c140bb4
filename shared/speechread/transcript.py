"""What recognition returns. Times are in seconds from the start of the clip."""

from dataclasses import dataclass
from typing import Literal

Modality = Literal["audio", "visual"]
ModalityChoice = Literal["av", "audio", "visual"]
Slots = dict[str, str | int]
CHOICE_NOUNS = {"audio": "sound", "visual": "lips", "av": "both"}


@dataclass(frozen=True)
class Word:
    word: str
    start: float
    end: float
    confidence: float


@dataclass(frozen=True)
class Alternative:
    """A sentence with its log scores: score = a·audio_score + (1 − a)·visual_score, where a is the audio weight."""

    text: str
    score: float
    audio_score: float | None
    visual_score: float | None


@dataclass(frozen=True)
class Utterance:
    """`text` is always the best hypothesis. If it is not `accepted`, `reason` says why."""

    text: str
    start: float
    end: float
    accepted: bool
    reason: str | None
    confidence: float
    modalities: list[Modality]
    audio_weight: float
    slots: Slots
    words: list[Word]
    alternatives: list[Alternative]
    heard: dict[Modality, str]
    """What each track would have chosen alone."""
    lips_match: float | None = None
    """The chance that `face` said it. None with no face or no sound."""
    face: int | None = None
    """The number, within the clip, of the face that fits it best."""


@dataclass(frozen=True)
class Partial:
    """A stream's best guess so far at the utterance in progress."""

    text: str


@dataclass(frozen=True)
class Outline:
    """Points round the lips, as shares of the upright picture's width and height. None while there is no face."""

    time: float
    points: list[tuple[float, float]] | None


@dataclass(frozen=True)
class Transcript:
    """`text` joins the accepted utterances only. `modalities` names the tracks that were really used."""

    text: str
    model: str
    duration: float
    modalities: list[Modality]
    face_coverage: float
    warnings: list[str]
    utterances: list[Utterance]
    outlines: list[Outline]
    """Empty unless they were asked for."""
    faces: int = 0
    """How many different faces were seen."""


@dataclass(frozen=True)
class Interval:
    label: str
    start: float
    end: float


@dataclass(frozen=True)
class Aligned:
    """When each word of a known text is said. `phones` is empty for a model of whole words."""

    model: str
    duration: float
    words: list[Interval]
    phones: list[Interval]
    score: float
    """From 0 to 1: how well the text explains the clip, beside the best string of the model's words or phones."""
    word_scores: list[float]
