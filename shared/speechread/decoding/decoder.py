"""The decoder stage: feature frames of both tracks in, evidence for each utterance out."""

import math
from bisect import insort
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

import msgspec

from speechread.blocks import FRAME_RATE_HZ, Features, Motion, TrackReport
from speechread.decoding.candidates import gather_evidence
from speechread.decoding.config import EndpointerConfig
from speechread.decoding.endpointer import Endpointer, Segment
from speechread.decoding.first_pass import Frames
from speechread.decoding.gate import Gate, Run
from speechread.decoding.graphs import DICTATION
from speechread.decoding.speakers import Speaker, Speakers
from speechread.evidence import (
    Crosstalk,
    DecoderEvent,
    Evidence,
    Guess,
    Mark,
    Seen,
    Summary,
    Track,
    require_room_for_mark,
)
from speechread.model.model import Model
from speechread.options import LEAST_LIPS_MATCH
from speechread.progress import Progress, no_progress
from speechread.transcript import Modality

# However large a stream's pieces are, it gets a partial about once for each short word.
LARGEST_STEP_FRAMES, LARGEST_LIVE_STEP_FRAMES = 400, 20
# More than the longest utterance and the frames that wait behind it can hold.
CROSSTALK_MOMENTS = 4000
# Among several faces, the outline looks for the one that is speaking this often.
OUTLINE_FRAMES = 20

FinalPass = Callable[[Model, Segment], Evidence | None]


class _Bystander(NamedTuple):
    """The search through one run of sound that no face in view is saying. Its clock starts at `first_frame`."""

    endpointer: Endpointer
    first_frame: int


class Decoder:
    """Applies a client's marks, and gives each segment that the endpointer finds to the final pass.

    With `push_to_talk`, or once a client has marked an utterance's start, only marked utterances are recognised.
    With `require_lips`, a bystander's speech is searched apart, so that it neither joins nor spoils an utterance.
    """

    def __init__(
        self,
        model: Model,
        grammar: str | None = None,
        partials: bool = False,
        push_to_talk: bool = False,
        final_pass: FinalPass = gather_evidence,
        require_lips: bool = False,
    ) -> None:
        self._require_lips = require_lips
        self._speakers: Speakers | None = None
        self._gate: Gate | None = None
        self._bystander: _Bystander | None = None
        self._overheard: Evidence | None = None
        """A bystander's, during a marked utterance. It is the answer if there is no other."""
        self._outlined: int | None = None
        self._outlined_frame = 0
        self._final_pass = final_pass
        self._model, self._partials, self._push_to_talk = model, partials, push_to_talk
        self._endpointer = Endpointer(model, model.compiled_grammar(grammar) or DICTATION, EndpointerConfig())
        self._marks: list[Mark] = []
        self._crosstalk: deque[tuple[float, float]] = deque(maxlen=CROSSTALK_MOMENTS)
        self._received = 0
        self._partial_text = ""
        self._owed_from: float | None = None
        """The start of a marked utterance that has had no answer yet."""
        if not push_to_talk:
            self._endpointer.listen(marked=False)

    def decode(self, tracks: Mapping[Modality, Track], progress: Progress = no_progress) -> Iterator[DecoderEvent]:
        """Always reads the track that lags, so that little is held and the order of reading never depends on timing."""
        scored = [name for name in tracks if name in self._model.scorers]
        waiting = {
            name: Features.absent(0, 3 * self._model.recipe.static_dims(name) * (name in scored)) for name in tracks
        }
        self._speakers = speakers = Speakers(self._model) if "visual" in tracks else None
        self._gate = Gate(speakers) if speakers and self._require_lips and "audio" in tracks else None
        reports: dict[Modality, TrackReport] = {}
        marks_read = dict.fromkeys(tracks, 0)
        while running := [name for name in tracks if name not in reports]:
            name = min(running, key=lambda name: len(waiting[name]))
            item = next(tracks[name])
            if isinstance(item, Mark):
                # Each track carries every mark; the first copy counts.
                if marks_read[name] == max(marks_read.values()):
                    yield from self.mark(item)
                marks_read[name] += 1
            elif isinstance(item, Seen):
                yield self._of_speaker(item)
            elif isinstance(item, Motion):
                assert speakers, "only the picture's track has motion"
                speakers.see(item)
            elif isinstance(item, Crosstalk):
                self._crosstalk += item.moments
            elif isinstance(item, TrackReport):
                reports[name] = item
            else:
                waiting[name] = Features.join([waiting[name], item])
            lengths = [len(track) for name, track in waiting.items() if name not in reports]
            # A picture that is only watched does not make the sound any longer.
            if ready := min([*lengths, max(len(waiting[name]) for name in scored)]):
                yield from self.feed({name: waiting[name].fitted(ready) for name in scored})
                waiting = {name: track[ready:] for name, track in waiting.items()}
                progress("Recognising", self._received / FRAME_RATE_HZ, 0)
            elif speakers and all(name in reports and not len(waiting[name]) for name in scored):
                waiting = {name: track[:0] for name, track in waiting.items()}
                speakers.stop_watching()
        yield from self.finish()
        watched = None if "visual" in scored else reports.get("visual")
        yield Summary({name: reports[name] for name in scored}, watched, speakers.count if speakers else 0)

    def mark(self, mark: Mark) -> Iterator[Evidence]:
        if mark.kind != "flush":
            require_room_for_mark(len(self._marks))
            insort(self._marks, mark, key=_seconds)
        while mark.kind == "flush" and self._marks and _seconds(self._marks[0]) <= _seconds(mark):
            yield from self._apply(self._marks.pop(0))

    def feed(self, frames: Frames) -> Iterator[Evidence | Guess]:
        largest = LARGEST_LIVE_STEP_FRAMES if self._partials else LARGEST_STEP_FRAMES
        while left := len(next(iter(frames.values()))):
            while self._marks and self._frames_until(self._marks[0]) <= 0:
                yield from self._apply(self._marks.pop(0))
            step = min(left, largest, *map(self._frames_until, self._marks[:1]))
            self._received += step
            yield from self._advance({name: track[:step] for name, track in frames.items()})
            frames = {name: track[step:] for name, track in frames.items()}
            # A preview can be dear, so a decoder that is behind makes only one for an utterance.
            is_behind = step < left and bool(self._partial_text)
            if self._partials and (text := self._endpointer.partial(is_behind)) not in (None, self._partial_text):
                self._partial_text = text or ""
                yield Guess(self._partial_text)

    def finish(self) -> Iterator[Evidence]:
        yield from self.mark(Mark("flush", math.inf))
        yield from self._close(is_last=True)

    def _advance(self, frames: Frames) -> Iterator[Evidence]:
        if self._speakers and "audio" in frames:
            self._speakers.hear(frames["audio"])
        yield from self._search(self._gate.feed(frames) if self._gate else [Run(frames, 0, None)])
        if self._speakers:
            needed = self._endpointer.first_held_frame
            if bystander := self._bystander:
                needed = min(needed, bystander.first_frame + bystander.endpointer.first_held_frame)
            self._speakers.forget_before(needed)

    def _search(self, runs: Iterable[Run]) -> Iterator[Evidence]:
        for run in runs:
            if run.without_bystander is None:
                yield from self._close_bystander()
            yield from self._answers(self._endpointer.feed(run.without_bystander or run.frames))
            if run.without_bystander and (not self._push_to_talk or self._owed_from is not None):
                if self._bystander is None:
                    endpointer = Endpointer(self._model, self._endpointer.latest_grammar, EndpointerConfig())
                    endpointer.listen(marked=False)
                    self._bystander = _Bystander(endpointer, run.first_frame)
                yield from self._overhear(self._bystander, self._bystander.endpointer.feed(run.frames))

    def _close_bystander(self) -> Iterator[Evidence]:
        bystander, self._bystander = self._bystander, None
        if bystander:
            yield from self._overhear(bystander, bystander.endpointer.close(is_last=True))

    def _overhear(self, bystander: _Bystander, segments: Iterable[Segment]) -> Iterator[Evidence]:
        for segment in segments:
            placed = segment._replace(first_frame=bystander.first_frame + segment.first_frame)
            evidence = self._evidence(placed, bystander.endpointer)
            if self._push_to_talk:
                self._overheard = evidence
            else:
                yield evidence

    def _of_speaker(self, seen: Seen) -> Seen:
        if seen.faces and self._speakers and self._received >= self._outlined_frame + OUTLINE_FRAMES:
            self._outlined_frame, now = self._received, self._speakers.speaking_now()
            self._outlined = self._outlined if now is None else now
        return seen.of_face(self._outlined)

    def _frames_until(self, mark: Mark) -> int:
        return round(_seconds(mark) * FRAME_RATE_HZ) - self._received

    def _apply(self, mark: Mark) -> Iterator[Evidence]:
        if mark.kind == "grammar":
            yield from self._search(self._gate.flush() if self._gate else ())
            grammar = self._model.compiled_grammar(mark.grammar) or DICTATION
            self._endpointer.change_grammar(grammar)
            if self._bystander:
                self._bystander.endpointer.change_grammar(grammar)
            return
        yield from self._close()
        if mark.kind == "utterance_start":
            self._push_to_talk, self._owed_from = True, self._endpointer.seconds
        if mark.kind == "utterance_start" or not self._push_to_talk:
            self._endpointer.listen(marked=self._push_to_talk)

    def _close(self, is_last: bool = False) -> Iterator[Evidence]:
        yield from self._search(self._gate.flush() if self._gate else ())
        yield from self._answers(self._endpointer.close(is_last))
        yield from self._close_bystander()
        if self._owed_from is not None:
            yield self._overheard or Evidence(self._owed_from, self._endpointer.seconds)
        self._owed_from = self._overheard = None

    def _answers(self, segments: Iterable[Segment]) -> Iterator[Evidence]:
        for segment in segments:
            evidence = self._evidence(segment, self._endpointer)
            self._owed_from, self._partial_text = None, ""
            yield evidence

    def _evidence(self, segment: Segment, endpointer: Endpointer) -> Evidence:
        speakers = self._speakers.of(segment) if self._speakers else []
        evidence = self._final_pass(self._model, _with_speaking_faces(segment, speakers))
        if evidence and (segment.is_explained or all(map(evidence.shows_speech, evidence.tracks))):
            endpointer.note_speech(segment)
            mixed = sum(length for start, length in self._crosstalk if evidence.start <= start < evidence.end)
            evidence = msgspec.structs.replace(evidence, crosstalk_seconds=round(mixed, 2))
        else:
            evidence = Evidence(*segment.seconds, unexplained=True)
        # An appearance model follows one face, whose place is not the tracker's.
        read = [each for each in speakers if each.place == evidence.face and not self._model.aam]
        face, _, lips_match = next(iter(read or speakers), (None, None, None))
        if lips_match is None and face is not None:
            self._outlined = face
        return msgspec.structs.replace(evidence, face=face, lips_match=lips_match)


def _with_speaking_faces(segment: Segment, speakers: list[Speaker]) -> Segment:
    """If one of several faces matches the sound, the others' lips are not read."""
    faces = segment.tracks["visual"].each_face() if "visual" in segment.tracks else []
    if len(faces) < 2 or not speakers or (speakers[0].lips_match or 0) < LEAST_LIPS_MATCH:
        return segment
    absent = Features.absent(*faces[0].values.shape)
    kept = [face if place == speakers[0].place else absent for place, face in enumerate(faces)]
    return segment._replace(tracks={**segment.tracks, "visual": Features.of_faces(kept)})


def _seconds(mark: Mark) -> float:
    return mark.seconds or 0.0
