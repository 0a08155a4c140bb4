"""What the decoder is told besides features, and what it tells the gateway."""

from collections.abc import Iterator
from typing import Literal, TypeAlias

import msgspec

from speechread.blocks import Features, TrackReport
from speechread.errors import SpeechreadError
from speechread.limits import MAX_WAITING_MARKS
from speechread.transcript import Modality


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


class Candidate(msgspec.Struct, frozen=True):
    words: list[str]
    slots: dict[str, str]
    readings: dict[Modality, Reading]


class Evidence(msgspec.Struct, frozen=True, tag=True):
    """One utterance. It has no candidates if a client marked it but nothing was said."""

    start: float
    end: float
    candidates: list[Candidate] = []
    pause_log_scores: dict[Modality, float] = {}
    """The score of saying nothing at all."""
    snr_db: float | None = None


class Guess(msgspec.Struct, frozen=True, tag=True):
    """The best guess so far at the utterance in progress."""

    text: str


class Summary(msgspec.Struct, frozen=True, tag=True):
    """The decoder's last event."""

    reports: dict[Modality, TrackReport]


Track: TypeAlias = Iterator[Features | Mark | TrackReport]
DecoderEvent: TypeAlias = Evidence | Guess | Summary
