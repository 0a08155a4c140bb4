"""The decoder stage: feature frames of both tracks in, evidence for each utterance out."""

import math
from bisect import insort
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping

import msgspec

from speechread.blocks import FRAME_RATE_HZ, Features, TrackReport
from speechread.decoding.candidates import gather_evidence
from speechread.decoding.config import EndpointerConfig
from speechread.decoding.endpointer import Endpointer, Segment
from speechread.decoding.first_pass import Frames
from speechread.decoding.graphs import DICTATION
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
from speechread.progress import Progress, no_progress
from speechread.transcript import Modality

# However large a stream's pieces are, it gets a partial about once for each short word.
LARGEST_STEP_FRAMES, LARGEST_LIVE_STEP_FRAMES = 400, 20
# More than the longest utterance and the frames that wait behind it can hold.
CROSSTALK_MOMENTS = 4000

FinalPass = Callable[[Model, Segment], Evidence | None]


class Decoder:
    """Applies a client's marks, and gives each segment that the endpointer finds to the final pass.

    With `push_to_talk`, or once a client has marked an utterance's start, only marked utterances are recognised.
    """

    def __init__(
        self,
        model: Model,
        grammar: str | None = None,
        partials: bool = False,
        push_to_talk: bool = False,
        final_pass: FinalPass = gather_evidence,
    ) -> None:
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
        waiting = {name: Features.absent(0, 3 * self._model.recipe.static_dims(name)) for name in tracks}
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
                yield item
            elif isinstance(item, Crosstalk):
                self._crosstalk += item.moments
            elif isinstance(item, TrackReport):
                reports[name] = item
            else:
                waiting[name] = Features.join([waiting[name], item])
            lengths = [len(track) for name, track in waiting.items() if name not in reports]
            if ready := min(lengths) if lengths else max(map(len, waiting.values())):
                yield from self.feed({name: track.fitted(ready) for name, track in waiting.items()})
                waiting = {name: track[ready:] for name, track in waiting.items()}
                progress("Recognising", self._received / FRAME_RATE_HZ, 0)
        yield from self.finish()
        yield Summary({name: reports[name] for name in tracks})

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
            yield from self._answers(self._endpointer.feed({name: track[:step] for name, track in frames.items()}))
            frames = {name: track[step:] for name, track in frames.items()}
            # A preview can be dear, so a decoder that is behind makes only one for an utterance.
            is_behind = step < left and bool(self._partial_text)
            if self._partials and (text := self._endpointer.partial(is_behind)) not in (None, self._partial_text):
                self._partial_text = text or ""
                yield Guess(self._partial_text)

    def finish(self) -> Iterator[Evidence]:
        yield from self.mark(Mark("flush", math.inf))
        yield from self._close(is_last=True)

    def _frames_until(self, mark: Mark) -> int:
        return round(_seconds(mark) * FRAME_RATE_HZ) - self._received

    def _apply(self, mark: Mark) -> Iterator[Evidence]:
        if mark.kind == "grammar":
            grammar = self._model.compiled_grammar(mark.grammar) or DICTATION
            self._endpointer.change_grammar(grammar)
            return
        yield from self._close()
        if mark.kind == "utterance_start":
            self._push_to_talk, self._owed_from = True, self._endpointer.seconds
        if mark.kind == "utterance_start" or not self._push_to_talk:
            self._endpointer.listen(marked=self._push_to_talk)

    def _close(self, is_last: bool = False) -> Iterator[Evidence]:
        yield from self._answers(self._endpointer.close(is_last))
        if self._owed_from is not None:
            yield Evidence(self._owed_from, self._endpointer.seconds)
            self._owed_from = None

    def _answers(self, segments: Iterable[Segment]) -> Iterator[Evidence]:
        for segment in segments:
            evidence = self._final_pass(self._model, segment)
            if evidence and (segment.is_explained or all(map(evidence.shows_speech, evidence.tracks))):
                self._endpointer.note_speech(segment)
                mixed = sum(length for start, length in self._crosstalk if evidence.start <= start < evidence.end)
                evidence = msgspec.structs.replace(evidence, crosstalk_seconds=round(mixed, 2))
            else:
                evidence = Evidence(*segment.seconds, unexplained=True)
            self._owed_from, self._partial_text = None, ""
            yield evidence


def _seconds(mark: Mark) -> float:
    return mark.seconds or 0.0
