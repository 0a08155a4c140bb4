"""The scores that the endpointer searches, frame by frame, where the scorers have a first pass."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import reduce
from typing import NamedTuple

import msgspec
import numpy as np

from speechread.arrays import Floats
from speechread.blocks import FRAME_RATE_HZ, Features
from speechread.decoding.config import EndpointerConfig
from speechread.decoding.levels import DECIBELS_PER_NAT
from speechread.features.dynamics import Context
from speechread.hmm.topology import PAUSE
from speechread.model.scorers import FirstPass
from speechread.transcript import Modality

Frames = Mapping[Modality, Features]
"""The same stretch of time from each track."""


class Scored(NamedTuple):
    tracks: Frames
    log_scores: Floats
    """(rows, states), at the first pass's frame rate."""


def favour_pause_without_signal(log_scores: Floats, tracks: Frames, bonus: float = 3.0) -> None:
    """Where no track has any signal, nobody is speaking. Changes (rows, states) scores in place."""
    present = np.any([track.any_present for track in tracks.values()], axis=0)
    log_scores[~present[:: len(present) // len(log_scores)][: len(log_scores)], PAUSE] += bonus


class MixedFrames:
    """The tracks' scores mixed frame by frame, each measured from its own score for a pause. It looks only back."""

    frame_rate = FRAME_RATE_HZ

    def __init__(self, passes: Mapping[Modality, FirstPass], config: EndpointerConfig) -> None:
        self._passes, self._config = passes, config
        self._states = next(iter(passes.values())).lexicon.topology().state_count
        memory = round(config.memory * FRAME_RATE_HZ)
        self._levels, self._speeds = Context(memory, 0), defaultdict[int, Context](lambda: Context(memory, 0))
        self._unpaired: dict[Modality, Floats] = {}
        """Each track's scores at the latest frame, if it is the first of a pair."""
        self._only_steady_sound = False

    def feed(self, frames: Frames, dictating: bool) -> Iterator[Scored]:
        if "visual" in frames:
            frames = {**frames, "visual": self._without_frozen(frames["visual"])}
        mixed = np.zeros((len(next(iter(frames.values()))), self._states), np.float32)
        for name, weights in self._weights(frames).items():
            scores = self._in_pairs(name, frames[name])
            scores *= weights[:, np.newaxis]
            mixed += scores
        favour_pause_without_signal(mixed, frames)
        yield Scored(frames, mixed)

    def flush(self, is_last: bool = False) -> Iterator[Scored]:
        return iter(())

    def preview(self, is_behind: bool) -> Floats | None:
        """Nothing is ever held back."""
        return np.zeros((0, self._states), np.float32)

    def doubts(self, words: int) -> bool:
        """Whether a partial of this many words is unlikely. In steady noise, some word often ties with the pause."""
        return words == 1 and self._only_steady_sound

    def _without_frozen(self, lips: Features) -> Features:
        """A frozen picture is no evidence of silence, so its frames count as absent."""
        faces = []
        for number, face in enumerate(lips.each_face()):
            speeds = np.abs(np.split(face.values, 3, axis=1)[1]).mean(axis=1) * face.present
            fastest = self._speeds[number].windows(speeds[:, np.newaxis])[:, :, 0].max(axis=1)
            faces.append(msgspec.structs.replace(face, present=face.present & (fastest > self._config.frozen_speed)))
        return Features.of_faces(faces)

    def _weights(self, frames: Frames) -> dict[Modality, Floats]:
        """Each track's share of each frame's score. A track that is absent has none."""
        shares = {name: track.any_present.astype(np.float32) for name, track in frames.items()}
        if "audio" in frames:
            ranges_db = DECIBELS_PER_NAT * np.ptp(self._levels.windows(frames["audio"].values[:, :1])[:, :, 0], axis=1)
            sees_lips = "visual" in frames and shares["visual"][-1] > 0
            self._only_steady_sound = not sees_lips and ranges_db[-1] < self._config.level_ranges_db[0]
        if len(frames) == 2:
            weight = np.interp(ranges_db, self._config.level_ranges_db, self._config.sound_weights)
            shares["audio"] *= weight
            shares["visual"] *= 1 - weight
        total = np.maximum(sum(shares.values()), 1e-6)
        return {name: share / total for name, share in shares.items()}

    def _in_pairs(self, name: Modality, track: Features) -> Floats:
        """Each pair of frames shares the first one's scores, which is fine enough to find an utterance."""
        carried = [self._unpaired.pop(name)] if name in self._unpaired else []
        first, *others = track[len(carried) :: 2].each_face()
        # Each state takes the face that shows it best. The final pass settles who spoke.
        faces = [first, *(face for face in others if face.present.any())]
        scores = reduce(np.maximum, (self._against_pause(name, face) for face in faces)).repeat(2, axis=0)
        scores = np.concatenate([*carried, scores]) if carried else scores
        if len(scores) > len(track):
            self._unpaired[name] = scores[-1:].copy()
        return scores[: len(track)]

    def _against_pause(self, name: Modality, track: Features) -> Floats:
        is_absent = not track.present.any()
        scores = np.zeros((len(track), self._states), np.float32) if is_absent else self._passes[name].log_scores(track)
        scores -= scores[:, PAUSE, np.newaxis].copy()
        scores[~track.present] = -self._config.strongest_veto
        scores[:, PAUSE] = self._config.lips_pause_bonus if name == "visual" else 0
        return np.maximum(scores, -self._config.strongest_veto, out=scores)
