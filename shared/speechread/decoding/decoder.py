"""The decoder stage: feature frames of both tracks in, evidence for each utterance out."""

import math
from bisect import insort
from collections.abc import Iterator

import numpy as np

from speechread.arrays import Floats, Ints
from speechread.blocks import FRAME_RATE_HZ, Features
from speechread.decoding.candidates import gather_evidence
from speechread.decoding.events import Evidence, Guess, Mark, require_room_for_mark
from speechread.decoding.first_pass import Frames, first_pass_for
from speechread.decoding.spotter import NO_WORDS, Spotted, Spotter
from speechread.decoding.unexplained import UnexplainedSounds
from speechread.fusion.cues import shows_speech
from speechread.model.model import Model

# The final pass sees this much on each side of what the first pass took for speech.
MARGIN_FRAMES = 40
# Lips get ready and then wait, which can look like a short phrase and a pause. With no sound, pauses must be longer.
LIPS_PATIENCE = 2.0
LARGEST_STEP_FRAMES = 400
# However large a stream's pieces are, it gets a partial at least this often: about once for each short word.
LARGEST_LIVE_STEP_FRAMES = 20


class Decoder:
    """Keeps only the frames of the utterance in progress, so it can run all day.

    With `push_to_talk`, or once a client has marked an utterance's start, only marked utterances are recognised.
    """

    def __init__(
        self, model: Model, grammar: str | None = None, partials: bool = False, push_to_talk: bool = False
    ) -> None:
        self._model = model
        self._language = self._next_language = model.language(grammar)
        self._partials = partials
        self._push_to_talk = push_to_talk
        self._first_pass = first_pass_for(model)
        self._marks: list[Mark] = []
        self._held: list[Frames] = []
        self._held_from = self._now = self._received = self._floor = 0
        """`_now` follows `_received` as frames are scored. `_floor` is the first that no utterance has claimed."""
        self._spotter = None if push_to_talk else self._new_spotter()
        self._partial_text = ""
        self._answered = False
        self._unexplained = UnexplainedSounds()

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
            for scored in self._first_pass.feed({name: track[:step] for name, track in frames.items()}):
                yield from self._advance(*scored)
            frames = {name: track[step:] for name, track in frames.items()}
            # Hearing unfinished speech again is dear, so a decoder that is behind does it once an utterance.
            if step == left or not (self._partial_text and self._first_pass.holds_speech):
                yield from self._partial()

    def finish(self) -> Iterator[Evidence | Guess]:
        yield from self.mark(Mark("flush", math.inf))
        yield from self._close()

    def _frames_until(self, mark: Mark) -> int:
        return round(_seconds(mark) * FRAME_RATE_HZ) - self._received

    def _new_spotter(self) -> Spotter:
        patience = math.inf if self._push_to_talk else 1.0 if "audio" in self._model.scorers else LIPS_PATIENCE
        return Spotter(self._language.graph, self._language.topology.chains, self._now, patience)

    def _apply(self, mark: Mark) -> Iterator[Evidence]:
        if mark.kind == "grammar":
            self._next_language = self._model.language(mark.grammar)
            if self._spotter is None or not (self._spotter.words_so_far() or self._first_pass.holds_speech):
                self._switch_language()
            return
        yield from self._close()
        self._push_to_talk |= mark.kind == "utterance_start"
        self._floor, self._answered, self._spotter = self._now, False, None
        self._switch_language()
        if mark.kind == "utterance_start" or not self._push_to_talk:
            self._spotter = self._new_spotter()

    def _switch_language(self) -> None:
        if self._next_language is not self._language:
            self._language = self._next_language
            self._spotter = self._spotter and self._new_spotter()

    def _close(self) -> Iterator[Evidence]:
        for scored in self._first_pass.flush():
            yield from self._advance(*scored)
        if self._spotter is None:
            return
        yield from self._finalise(self._spotter.finish())
        if self._push_to_talk and not self._answered:
            yield Evidence(self._floor / FRAME_RATE_HZ, self._now / FRAME_RATE_HZ)

    def _advance(self, frames: Frames, log_scores: Floats) -> Iterator[Evidence]:
        self._held.append(frames)
        self._now += len(next(iter(frames.values())))
        if self._spotter is not None:
            for spotted in self._spotter.feed(log_scores):
                yield from self._finalise(spotted)
            if not (self._push_to_talk or self._spotter.words_so_far()):
                self._switch_language()
        needed_from = (self._spotter.first_frame if self._spotter else self._now) - MARGIN_FRAMES
        while self._held and self._held_from + (length := len(next(iter(self._held[0].values())))) <= needed_from:
            self._held.pop(0)
            self._held_from += length

    def _finalise(self, spotted: Spotted) -> Iterator[Evidence]:
        spans = (
            spotted.word_spans if len(spotted.word_spans) else self._unexplained_sound(spotted.begun, spotted.decided)
        )
        if not len(spans):
            return
        first = max(int(spans[0, 0]) - MARGIN_FRAMES, self._floor)
        last = min(int(spans[-1, 1]) + MARGIN_FRAMES, spotted.decided)
        speech = np.zeros(last - first, np.bool_)
        for start, end in spans - first:
            speech[start:end] = True
        self._floor = int(spans[-1, 1])
        frames = self._between(first, last)
        evidence = gather_evidence(self._model, self._language, frames, speech, first)
        if not (
            len(spotted.word_spans) or (evidence and all(shows_speech(evidence, name) for name in evidence.tracks))
        ):
            evidence = Evidence(float(spans[0, 0] / FRAME_RATE_HZ), self._floor / FRAME_RATE_HZ, unexplained=True)
        elif "audio" in frames:
            self._unexplained.note_speech(frames["audio"], self._floor)
        if evidence:
            self._answered, self._partial_text = True, ""
            yield evidence

    def _unexplained_sound(self, start: int, end: int) -> Ints:
        start = max(self._unexplained.first_frame, self._floor, start)
        if start >= end or not self._held or "audio" not in self._held[0]:
            return NO_WORDS
        return start + self._unexplained.span_in(self._between(start, end)["audio"])

    def _between(self, first: int, last: int) -> Frames:
        window = slice(first - self._held_from, last - self._held_from)
        return {name: Features.join([held[name] for held in self._held])[window] for name in self._held[0]}

    def _partial(self) -> Iterator[Guess]:
        if self._partials:
            text: str | None = ""
            if self._spotter:
                unclaimed = self._now - max(self._floor, self._spotter.first_frame)
                text = self._first_pass.guess(self._language, self._spotter, self._held, unclaimed)
            if text not in (None, self._partial_text):
                self._partial_text = text or ""
                yield Guess(self._partial_text)


def _seconds(mark: Mark) -> float:
    return mark.seconds or 0.0
