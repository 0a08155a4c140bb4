"""The decoder stage: feature frames of both tracks in, evidence for each utterance out."""

import math
from bisect import insort
from collections.abc import Iterator, Mapping

import numpy as np

from speechread.arrays import Floats
from speechread.blocks import FRAME_RATE_HZ, Features
from speechread.decoding.candidates import favour_pause_without_signal, gather_evidence
from speechread.decoding.events import Evidence, Guess, Mark, require_room_for_mark
from speechread.decoding.reliability import RunningReliability
from speechread.decoding.spotter import Spotted, Spotter
from speechread.features.dynamics import dynamics_only
from speechread.hmm.topology import PAUSE
from speechread.model.model import Model
from speechread.transcript import Modality

# The final pass sees this much on each side of what the first pass took for speech.
MARGIN_FRAMES = 40
# Log score a frame. One track cannot count against speech by more than this, lest a covered mouth silence the sound.
STRONGEST_VETO = 5.0
# Lips also move when nobody speaks, so their evidence has to be stronger than the sound's.
SPOTTING_PAUSE_BONUS: dict[Modality, float] = {"audio": 0.0, "visual": 1.5}
LARGEST_STEP_FRAMES = 200

Frames = Mapping[Modality, Features]
"""The same stretch of time from each track."""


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
        self._reliability = RunningReliability()
        self._marks: list[Mark] = []
        self._held: list[Frames] = []
        self._held_from = self._now = self._floor = 0
        """`_floor` is the first frame that no earlier utterance has claimed."""
        self._spotter = None if push_to_talk else self._new_spotter()
        self._partial_text = ""
        self._answered = False

    def mark(self, mark: Mark) -> Iterator[Evidence]:
        if mark.kind != "flush":
            require_room_for_mark(len(self._marks))
            insort(self._marks, mark, key=_seconds)
        while mark.kind == "flush" and self._marks and _seconds(self._marks[0]) <= _seconds(mark):
            yield from self._apply(self._marks.pop(0))

    def feed(self, frames: Frames) -> Iterator[Evidence | Guess]:
        while left := len(next(iter(frames.values()))):
            while self._marks and self._frames_until(self._marks[0]) <= 0:
                yield from self._apply(self._marks.pop(0))
            step = min(left, LARGEST_STEP_FRAMES, *map(self._frames_until, self._marks[:1]))
            yield from self._advance({name: track[:step] for name, track in frames.items()})
            frames = {name: track[step:] for name, track in frames.items()}
        yield from self._partial()

    def finish(self) -> Iterator[Evidence | Guess]:
        yield from self.mark(Mark("flush", math.inf))
        yield from self._close()

    def _frames_until(self, mark: Mark) -> int:
        return round(_seconds(mark) * FRAME_RATE_HZ) - self._now

    def _new_spotter(self) -> Spotter:
        return Spotter(
            self._language.graph, self._language.topology.chains, self._now, ends_at_pauses=not self._push_to_talk
        )

    def _apply(self, mark: Mark) -> Iterator[Evidence]:
        if mark.kind == "grammar":
            self._next_language = self._model.language(mark.grammar)
            if self._spotter is None or not self._spotter.words_so_far():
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
        if self._spotter is None:
            return
        yield from self._finalise(self._spotter.finish())
        if self._push_to_talk and not self._answered:
            yield Evidence(self._floor / FRAME_RATE_HZ, self._now / FRAME_RATE_HZ)

    def _advance(self, frames: Frames) -> Iterator[Evidence]:
        if "visual" in frames:
            frames = {**frames, "visual": self._reliability.without_frozen(frames["visual"])}
        weights = self._reliability.weights(frames)
        self._held.append(frames)
        self._now += len(next(iter(frames.values())))
        if self._spotter is not None:
            for spotted in self._spotter.feed(self._spotting_scores(frames, weights)):
                yield from self._finalise(spotted)
            if not self._push_to_talk and not self._spotter.words_so_far():
                self._switch_language()
        needed_from = (self._spotter.first_frame if self._spotter else self._now) - MARGIN_FRAMES
        while self._held and self._held_from + (length := len(next(iter(self._held[0].values())))) <= needed_from:
            self._held.pop(0)
            self._held_from += length

    def _spotting_scores(self, frames: Frames, weights: Mapping[Modality, Floats]) -> Floats:
        """Both tracks' scores mixed frame by frame, each measured from its own score for a pause."""
        length = len(next(iter(frames.values())))
        mixed = np.zeros((length, self._model.topology.state_count), np.float32)
        for name, track in frames.items():
            if track.present.any():
                scores = self._model.scorers[name].spotter.log_scores(dynamics_only(track))
                scores -= scores[:, PAUSE, np.newaxis].copy()
                scores[:, PAUSE] = SPOTTING_PAUSE_BONUS[name]
                mixed += weights[name][:, np.newaxis] * np.maximum(scores, -STRONGEST_VETO, out=scores)
        favour_pause_without_signal(mixed, frames)
        return mixed

    def _finalise(self, spotted: Spotted | None) -> Iterator[Evidence]:
        if spotted is None:
            return
        first = max(int(spotted.word_spans[0, 0]) - MARGIN_FRAMES, self._floor)
        last = min(int(spotted.word_spans[-1, 1]) + MARGIN_FRAMES, spotted.decided)
        window = slice(first - self._held_from, last - self._held_from)
        frames = {name: Features.join([held[name] for held in self._held])[window] for name in self._held[0]}
        speech = np.zeros(last - first, np.bool_)
        for start, end in spotted.word_spans - first:
            speech[start:end] = True
        self._floor = int(spotted.word_spans[-1, 1])
        if evidence := gather_evidence(self._model, self._language, frames, speech, first):
            self._answered, self._partial_text = True, ""
            yield evidence

    def _partial(self) -> Iterator[Guess]:
        if self._partials:
            words = self._spotter.words_so_far() if self._spotter else []
            # In steady noise the start of some word often ties with the pause.
            if len(words) == 1 and self._reliability.only_steady_sound:
                words = []
            text = " ".join(self._language.topology.words[word] for word in words)
            if text != self._partial_text:
                self._partial_text = text
                yield Guess(text)


def _seconds(mark: Mark) -> float:
    return mark.seconds or 0.0
