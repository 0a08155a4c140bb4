"""What the spotter is fed, and how its state becomes a partial result: one way for each kind of model."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import Protocol

import numpy as np

from speechread.arrays import Floats
from speechread.blocks import Features
from speechread.decoding.candidates import favour_pause_without_signal
from speechread.decoding.reliability import RunningReliability
from speechread.decoding.spotter import Spotter
from speechread.decoding.stretches import Stretches
from speechread.hmm.topology import PAUSE
from speechread.model.language import Language
from speechread.model.model import Model
from speechread.pretrained import dictation
from speechread.pretrained.letters import LetterScorer, is_letters
from speechread.transcript import Modality

# Log score a frame. One track cannot count against speech by more than this, lest a covered mouth silence the sound.
STRONGEST_VETO = 5.0
# Lips also move when nobody speaks, so their evidence has to be stronger than the sound's.
SPOTTING_PAUSE_BONUS: dict[Modality, float] = {"audio": 0.0, "visual": 1.5}

Frames = Mapping[Modality, Features]
"""The same stretch of time from each track."""


class FirstPass(Protocol):
    @property
    def holds_speech(self) -> bool:
        """Whether speech has begun that the spotter has yet to see."""

    def feed(self, frames: Frames) -> Iterator[tuple[Frames, Floats]]:
        """The frames that can be scored by now, each with their (frames, states) log scores."""

    def flush(self) -> Iterator[tuple[Frames, Floats]]: ...

    def guess(self, language: Language, spotter: Spotter, held: Sequence[Frames], unclaimed: int) -> str | None:
        """None if there is nothing new. The last `unclaimed` of the `held` frames belong to no utterance yet."""


def first_pass_for(model: Model) -> FirstPass:
    return _Pretrained() if is_letters(model.topology) else _Mixed(model)


def _words(language: Language, spotter: Spotter) -> list[str]:
    return [language.topology.words[word] for word in spotter.words_so_far()]


class _Mixed:
    """Both tracks' scores mixed frame by frame, each measured from its own score for a pause."""

    holds_speech = False

    def __init__(self, model: Model) -> None:
        self._model = model
        self._reliability = RunningReliability()
        self._unpaired: Floats | None = None
        """The lips' scores at the latest frame, if it is the first of a pair."""

    def feed(self, frames: Frames) -> Iterator[tuple[Frames, Floats]]:
        if "visual" in frames:
            frames = {**frames, "visual": self._reliability.without_frozen(frames["visual"])}
        weights = self._reliability.weights(frames)
        mixed = np.zeros((len(next(iter(frames.values()))), self._model.topology.state_count), np.float32)
        for name, track in frames.items():
            scores = self._in_pairs(track) if name == "visual" else self._against_pause(name, track)
            scores *= weights[name][:, np.newaxis]
            mixed += scores
        favour_pause_without_signal(mixed, frames)
        yield frames, mixed

    def flush(self) -> Iterator[tuple[Frames, Floats]]:
        return iter(())

    def guess(self, language: Language, spotter: Spotter, held: Sequence[Frames], unclaimed: int) -> str:
        words = _words(language, spotter)
        # In steady noise the start of some word often ties with the pause.
        return "" if len(words) == 1 and self._reliability.only_steady_sound else " ".join(words)

    def _in_pairs(self, lips: Features) -> Floats:
        """Lip features are interpolated between pictures, so each pair of frames shares the first one's scores."""
        carried = [] if self._unpaired is None else [self._unpaired]
        first, *others = lips[len(carried) :: 2].each_face()
        # Each state takes the face that shows it best. The final pass settles who spoke.
        faces = [first, *(face for face in others if face.present.any())]
        best = reduce(np.maximum, (self._against_pause("visual", face) for face in faces))
        scores = np.concatenate([*carried, best.repeat(2, axis=0)])
        self._unpaired = scores[-1:].copy() if len(scores) > len(lips) else None
        return scores[: len(lips)]

    def _against_pause(self, name: Modality, track: Features) -> Floats:
        if track.present.any():
            scores = self._model.scorers[name].spotting_scores(track)
        else:
            scores = np.zeros((len(track), self._model.topology.state_count), np.float32)
        scores -= scores[:, PAUSE, np.newaxis].copy()
        scores[~track.present] = -STRONGEST_VETO
        scores[:, PAUSE] = SPOTTING_PAUSE_BONUS[name]
        return np.maximum(scores, -STRONGEST_VETO, out=scores)


class _Pretrained:
    """Scores come a stretch of speech at a time, and the final pass uses what was heard again."""

    def __init__(self) -> None:
        self._stretches = Stretches()

    @property
    def holds_speech(self) -> bool:
        return self._stretches.is_open

    def feed(self, frames: Frames) -> Iterator[tuple[Frames, Floats]]:
        return map(self._scored, self._stretches.feed(frames["audio"]))

    def flush(self) -> Iterator[tuple[Frames, Floats]]:
        return map(self._scored, self._stretches.flush())

    def guess(self, language: Language, spotter: Spotter, held: Sequence[Frames], unclaimed: int) -> str | None:
        if (preview := self._stretches.preview()) is None:
            return None if self.holds_speech or spotter.words_so_far() else ""
        sound = Features.join([*(frames["audio"] for frames in held), preview])[-unclaimed - len(preview) :]
        if language is dictation.any_letters():
            return next(dictation.dictated(sound))
        trial = Spotter(language.graph, language.topology.chains, patience=math.inf)
        list(trial.feed(LetterScorer().log_scores(sound)))
        return " ".join(_words(language, trial))

    def _scored(self, sound: Features) -> tuple[Frames, Floats]:
        return {"audio": sound}, LetterScorer().log_scores(sound)
