"""The scores that the endpointer searches: frame by frame where scorers have a first pass, and else in windows."""

import math
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from functools import reduce
from typing import NamedTuple

import numpy as np

from speechread.arrays import Floats
from speechread.blocks import FRAME_RATE_HZ, Features
from speechread.decoding.config import EndpointerConfig
from speechread.decoding.levels import DECIBELS_PER_NAT, levels_db
from speechread.features.dynamics import Context
from speechread.hmm.topology import PAUSE
from speechread.model.scorers import FirstPass, Scorer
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
        self._states = len(next(iter(passes.values())).mixtures.sizes)
        memory = round(config.memory * FRAME_RATE_HZ)
        self._levels, self._speeds = Context(memory, 0), defaultdict[int, Context](lambda: Context(memory, 0))
        self._unpaired: Floats | None = None
        """The lips' scores at the latest frame, if it is the first of a pair."""
        self._only_steady_sound = False

    def feed(self, frames: Frames, dictating: bool) -> Iterator[Scored]:
        if "visual" in frames:
            frames = {**frames, "visual": self._without_frozen(frames["visual"])}
        mixed = np.zeros((len(next(iter(frames.values()))), self._states), np.float32)
        for name, weights in self._weights(frames).items():
            scores = self._in_pairs(frames[name]) if name == "visual" else self._against_pause(name, frames[name])
            scores *= weights[:, np.newaxis]
            mixed += scores
        favour_pause_without_signal(mixed, frames)
        yield Scored(frames, mixed)

    def flush(self) -> Iterator[Scored]:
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
            faces.append(Features(face.values, face.present & (fastest > self._config.frozen_speed)))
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
        scores: Floats = np.zeros((len(track), self._states), np.float32)
        if track.present.any():
            scores = self._passes[name].log_scores(track)
        scores -= scores[:, PAUSE, np.newaxis].copy()
        scores[~track.present] = -self._config.strongest_veto
        scores[:, PAUSE] = self._config.lips_pause_bonus if name == "visual" else 0
        return np.maximum(scores, -self._config.strongest_veto, out=scores)


class Windows:
    """Runs a scorer that needs context over the sound, in windows that overlap.

    The level only chooses when to run it: at what may be the end of an utterance, so that a stream is answered soon.
    Scores are given out up to a pause that the scorer itself has found, and the rest is heard again with what follows.
    """

    BLOCK_FRAMES = 8

    def __init__(self, scorer: Scorer, config: EndpointerConfig) -> None:
        self._scorer, self._config, self.frame_rate = scorer, config, scorer.frame_rate
        self._hop = FRAME_RATE_HZ // scorer.frame_rate
        self._held: list[Features] = []
        self._first = self._given = self._now = self._ran = self._previewed = self._spoke = 0
        """Frame numbers: the first that is held, the first with no scores yet, the first not yet looked at, those of
        the last run and preview, and where the last speech that was scored ends."""
        self._levels: deque[float] = deque(maxlen=self._frames(config.context) // self.BLOCK_FRAMES)
        self._peak = -math.inf
        self._is_due = False
        """Whether anything without scores may be speech."""

    def feed(self, frames: Frames, dictating: bool) -> Iterator[Scored]:
        config, block = self._config, self.BLOCK_FRAMES
        pause = self._frames(config.pause_in_dictation if dictating else config.pause_between_sentences)
        longest = self._frames(config.longest_window_in_dictation if dictating else config.longest_window)
        self._held = [Features.join([*self._held, frames["audio"]])]
        power = 10 ** (levels_db(self._held[0][self._now - self._first :]) / 10)
        for level in (10 * np.log10(power[: len(power) // block * block].reshape(-1, block).mean(axis=1))).tolist():
            self._now += block
            self._levels.append(level)
            self._peak = max(self._peak - config.peak_decay_db * block / FRAME_RATE_HZ, level)
            recent = list(self._levels)[-pause // block :]
            swing = max(recent) - min(recent)
            rises = level > min(recent) + config.steady_db or len(self._levels) == len(recent)
            if not self._is_due and swing > config.steady_db and rises and level > self._peak - config.far_below_db:
                yield from self._give_silence()
                self._is_due = True
            quiet = max((self._peak + min(self._levels)) / 2, self._peak - config.far_below_db)
            is_pause = (max(recent) < quiet or swing < config.steady_db) and self._now - self._ran >= 2 * pause
            if self._is_due and (is_pause or self._now - self._given >= longest):
                yield from self._run(self._now, is_last=False)
        if not self._is_due:
            yield from self._give_silence()

    def flush(self) -> Iterator[Scored]:
        end = self._first + sum(map(len, self._held)) // self._hop * self._hop
        if end > self._given:
            yield from self._run(end, is_last=True) if self._is_due else self._give(self._silence(end))
        self._now = max(self._now, end)

    def preview(self, is_behind: bool) -> Floats | None:
        """The scores so far of what is held back, or None if it is not worth hearing again yet."""
        unscored, seen = self._now - self._given, max(self._previewed - self._given, 0)
        if not self._is_due:
            return self._silence(self._given)
        if is_behind or unscored - seen < max(self._frames(3 * self._config.lead), seen // 2):
            return None
        self._previewed = self._now
        return self._heard(self._now)

    def doubts(self, words: int) -> bool:
        return False

    def _run(self, end: int, is_last: bool) -> Iterator[Scored]:
        scores, lead = self._heard(end), self._frames(self._config.lead) // self._hop
        doubt = scores[:, PAUSE] - scores[:, : self._scorer.lexicon.topology().state_count].max(axis=1)
        self._ran, self._is_due = end, not is_last and bool((doubt[-lead:] < 0).any())
        if self._is_due:
            # Speech goes on. Its last moments lack context, and are kept for the next run, from the clearest pause on.
            first, last = max(len(scores) - 12 * lead, 0), len(scores) - 4 * lead
            clearness = np.convolve(doubt, [1, 2, 3, 2, 1], "same")[first : max(last, first)]
            scores = scores[: first + len(clearness) - 1 - clearness[::-1].argmax() if len(clearness) else 0]
        if len(spoken := np.flatnonzero(doubt[: len(scores)] < 0)):
            self._spoke = self._given + self._hop * (int(spoken[-1]) + 1)
        yield from self._give(scores)

    def _heard(self, end: int) -> Floats:
        """The scores from the first frame that has none."""
        has_speech = self._given - self._spoke < self._frames(self._config.context) // 2 and self._spoke
        start = max(self._given - self._frames(self._config.context if has_speech else self._config.lead), self._first)
        window = self._held[0][start - self._first : end - self._first]
        return self._scorer.log_scores(window, window.present)[(self._given - start) // self._hop :]

    def _give_silence(self) -> Iterator[Scored]:
        yield from self._give(self._silence(self._now - self._frames(self._config.lead)))

    def _silence(self, end: int) -> Floats:
        rows, columns = max(end - self._given, 0) // self._hop, self._scorer.lexicon.topology().state_count + 1
        scores = np.full((rows, columns), -10 * self._config.filler_penalty, np.float32)
        scores[:, PAUSE] = 0
        return scores

    def _give(self, scores: Floats) -> Iterator[Scored]:
        if len(scores):
            start, self._given = self._given, self._given + self._hop * len(scores)
            sound = self._held[0][start - self._first : self._given - self._first]
            first = max(self._given - self._frames(self._config.context), self._first)
            self._held, self._first = [self._held[0][first - self._first :]], first
            yield Scored({"audio": Features(sound.values, sound.present)}, scores)

    def _frames(self, seconds: float) -> int:
        """In whole blocks, rounded up."""
        return self.BLOCK_FRAMES * math.ceil(round(seconds * FRAME_RATE_HZ) / self.BLOCK_FRAMES)


def first_pass_of(scorers: Mapping[Modality, Scorer], config: EndpointerConfig) -> MixedFrames | Windows:
    passes = {name: scorer.first_pass for name, scorer in scorers.items() if scorer.first_pass}
    return MixedFrames(passes, config) if passes else Windows(scorers["audio"], config)
