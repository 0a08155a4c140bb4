"""What the decoder is told besides features, and what it tells the gateway."""

from collections.abc import Iterator
from typing import Literal, TypeAlias

import msgspec

from speechread.blocks import Features, TrackReport
from speechread.errors import SpeechreadError
from speechread.fusion.calibration import UNCALIBRATED, Calibration
from speechread.limits import MAX_WAITING_MARKS
from speechread.transcript import Modality, Outline


class Mark(msgspec.Struct, frozen=True, tag=True):
    """A live client's instruction, which takes effect when the features reach `seconds`.

    Without a time it applies where it stands among the stream's bytes.
    """

    kind: Literal["utterance_start", "utterance_end", "grammar", "flush"]
    seconds: float | None = None
    grammar: str | None = None


FLUSH = Mark("flush")
"""The client has stopped sending for now, so marks on the media that has come must not wait for more features."""


def require_room_for_mark(waiting: int) -> None:
    if waiting >= MAX_WAITING_MARKS:
        raise SpeechreadError("too_large", f"More than {MAX_WAITING_MARKS} messages are waiting for their media.")


class Reading(msgspec.Struct, frozen=True):
    """A sentence under one modality, on that modality's own alignment."""

    log_score: float
    """Includes the grammar's weights."""
    spans: list[tuple[float, float]]
    shortfalls: list[float]
    """For each word, how far its log score a frame lies below that of the best state at each frame."""
    regrets: list[float]
    """For each word, how much more the model's words would have scored there with no grammar."""


class Measures(msgspec.Struct, frozen=True):
    """Of one track over one utterance."""

    pause_log_score: float
    """The score of saying nothing at all."""
    quality: float
    """How well it was recorded, about -1 to 1: the sound by its noise, the lips by how much of them was tracked."""


class Candidate(msgspec.Struct, frozen=True):
    words: list[str]
    slots: dict[str, str]
    readings: dict[Modality, Reading]


class Evidence(msgspec.Struct, frozen=True, tag=True):
    """One utterance. It has no candidates if it is unexplained, or if a client marked it but nothing was said."""

    start: float
    end: float
    candidates: list[Candidate] = []
    tracks: dict[Modality, Measures] = {}
    calibration: Calibration = msgspec.field(default_factory=lambda: UNCALIBRATED)
    """The model's, so that merging needs nothing else."""
    unexplained: bool = False
    """Something was heard, but no sentence explains it better than a pause does."""


class Guess(msgspec.Struct, frozen=True, tag=True):
    """The best guess so far at the utterance in progress."""

    text: str


class Seen(msgspec.Struct, frozen=True, tag=True):
    """For display. It passes unchanged from the tracker to the gateway."""

    outline: Outline


class Summary(msgspec.Struct, frozen=True, tag=True):
    """The decoder's last event."""

    reports: dict[Modality, TrackReport]


Track: TypeAlias = Iterator[Features | Mark | Seen | TrackReport]
DecoderEvent: TypeAlias = Evidence | Guess | Seen | Summary
