"""What the decoder is told besides features, and what it tells the gateway."""

from collections.abc import Iterator
from typing import Literal

import msgspec

from speechread.blocks import FRAME_RATE_HZ, Features, Motion, TrackReport
from speechread.calibration import UNCALIBRATED, Calibration
from speechread.errors import SpeechreadError
from speechread.limits import MAX_WAITING_MARKS
from speechread.transcript import Modality, Outline, Slots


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


class ScoredAlignment(msgspec.Struct, frozen=True):
    """A sentence under one modality, on that modality's own alignment."""

    log_score: float
    """Includes the grammar's weights."""
    spans: list[tuple[float, float]]
    shortfalls: list[float]
    """For each word, how far its log score a frame lies below that of the best state at each frame."""
    regrets: list[float]
    """For each word, how much more the model's words would have scored there with no grammar."""
    fits: list[float] = []
    """For each word, its log score a frame, with each of its states counting alike however long it lasts."""
    worst_stretch: float = 0.0
    """The most that any run of frames, pauses included, lies below the best states, less an allowance a frame."""


class Measures(msgspec.Struct, frozen=True):
    """Of one track over one utterance."""

    pause_log_score: float
    """The score of saying nothing at all."""
    quality: float
    """How well it was recorded, about -1 to 1: the sound by its noise, the lips by how much of them was tracked."""
    untaught_log_score: float | None = None
    """Of the best of the takes that were marked as none of the phrases, if there are any."""


class Candidate(msgspec.Struct, frozen=True):
    words: list[str]
    slots: Slots
    """Left empty if an earlier candidate is better in every track, since this one then cannot win."""
    alignments: dict[Modality, ScoredAlignment]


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
    dictated: bool = False
    """There was no grammar."""
    crosstalk_seconds: float = 0.0
    lips_match: float | None = None
    face: int | None = None
    """The final pass gives the place of the face that it read, and the decoder turns that into a person's number."""

    def favourite(self, name: Modality) -> Candidate:
        return max(self.candidates, key=lambda candidate: candidate.alignments[name].log_score)

    def gain_and_shortfall(self, candidate: Candidate, name: Modality) -> tuple[float, float]:
        """In log score a frame of speech: how far the words lie above a pause, and below the best state at each."""
        alignment = candidate.alignments[name]
        frames = [FRAME_RATE_HZ * (end - start) for start, end in alignment.spans]
        shortfall = sum(each * length for each, length in zip(alignment.shortfalls, frames, strict=True))
        return (alignment.log_score - self.tracks[name].pause_log_score) / sum(frames), shortfall / sum(frames)

    def shows_speech(self, name: Modality) -> bool:
        return self.gain_and_shortfall(self.favourite(name), name)[0] > 0


class Guess(msgspec.Struct, frozen=True, tag=True):
    """The best guess so far at the utterance in progress."""

    text: str


class Seen(msgspec.Struct, frozen=True, tag=True):
    """For display. It passes from the tracker to the gateway."""

    outline: Outline
    faces: dict[int, Outline] = {}
    """Each person's, by their number, when there are several to choose from."""

    def of_face(self, number: int | None) -> Seen:
        return Seen(self.faces[number], self.faces) if number in self.faces else self


class Crosstalk(msgspec.Struct, frozen=True, tag=True):
    """Moments at which the sound's channels had different voices. It comes before their features."""

    moments: list[tuple[float, float]]
    """The start and the length of each, in seconds."""


class Summary(msgspec.Struct, frozen=True, tag=True):
    """The decoder's last event."""

    reports: dict[Modality, TrackReport]
    """Of the tracks that give the words."""
    watched: TrackReport | None = None
    """Of the picture, where it only shows who is speaking."""
    faces: int = 0


type Track = Iterator[Features | Motion | Mark | Seen | Crosstalk | TrackReport]
type DecoderEvent = Evidence | Guess | Seen | Summary
