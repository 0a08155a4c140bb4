"""The first pass for a scorer that needs context: it hears the sound in overlapping windows."""

import math
from collections import deque
from collections.abc import Iterator
from typing import ClassVar
from weakref import WeakValueDictionary

import numpy as np

from speechread.arrays import Floats
from speechread.blocks import FRAME_RATE_HZ, Features
from speechread.decoding.config import EndpointerConfig
from speechread.decoding.first_pass import Frames, Scored
from speechread.decoding.levels import levels_db
from speechread.hmm.topology import PAUSE
from speechread.model.scorers import Scorer


class Windows:
    """The level only chooses when to run the scorer: at what may be an utterance's end, to answer a stream soon.

    Scores are given out up to a pause that the scorer itself has found, and the rest is heard again with what follows.
    """

    BLOCK_FRAMES = 8
    _all: ClassVar[WeakValueDictionary[int, Windows]] = WeakValueDictionary()

    def __init__(self, scorer: Scorer, config: EndpointerConfig) -> None:
        self._scorer, self._config, self.frame_rate = scorer, config, scorer.frame_rate
        self._hop = FRAME_RATE_HZ // scorer.frame_rate
        self._held: list[Features] = []
        self._first = self._given = self._now = self._ran = self._previewed = self._spoke = 0
        """Frame numbers: the first that is held, the first with no scores yet, the first not yet looked at, those of
        the last run and preview, and where the last speech that was scored ends."""
        self._levels: deque[float] = deque(maxlen=self._frames(config.context) // self.BLOCK_FRAMES)
        self._peak = self._lasting_peak = -math.inf
        """The second passes over a knock, which must not hide the quiet speech after it."""
        self._is_due = False
        """Whether anything without scores may be speech."""
        self._is_dictation = False
        self._all[id(self)] = self

    def feed(self, frames: Frames, dictating: bool) -> Iterator[Scored]:
        config, block, self._is_dictation = self._config, self.BLOCK_FRAMES, dictating
        pause = self._frames(config.pause_in_dictation if dictating else config.pause_between_sentences)
        longest = self._frames(config.longest_window_in_dictation if dictating else config.longest_window)
        self._held = [Features.join([*self._held, frames["audio"]])]
        power = 10 ** (levels_db(self._held[0][self._now - self._first :]) / 10)
        for level in (10 * np.log10(power[: len(power) // block * block].reshape(-1, block).mean(axis=1))).tolist():
            self._now += block
            self._levels.append(level)
            recent, decay = list(self._levels)[-pause // block :], config.peak_decay_db * block / FRAME_RATE_HZ
            self._peak = max(self._peak - decay, level)
            self._lasting_peak = max(self._lasting_peak - decay, sorted(recent)[-3:][0])
            swing = max(recent) - min(recent)
            # Just after speech, what would have counted as its pause is only a breath.
            is_aftermath = self._spoke > max(self._now - self._frames(config.aftermath), 0)
            quiet = self._lasting_peak - config.far_below_db
            quiet = max(quiet, self._midway(self._lasting_peak)) if is_aftermath else quiet
            if not self._is_due and swing > config.steady_db and level > quiet:
                rises = level > min(recent) + config.steady_db
                yield from self._give_silence() if rises else ()
                # A clip may begin in the middle of a word.
                self._is_due = rises or len(self._levels) == len(recent)
            is_pause = self._now - self._ran >= 2 * pause and self._is_pause(len(recent))
            is_full = self._now - self._given >= longest
            if self._is_due and (is_pause or is_full):
                yield from self._run(self._now, is_last=False, is_full=is_full)
        if not self._is_due and self._now > self._frames(config.shortest_window):
            yield from self._give_silence()

    def flush(self, is_last: bool = False) -> Iterator[Scored]:
        """If nothing more will come, the scores run on a little, for a word may be written just after it ends."""
        held = sum(map(len, self._held))
        # So short a sound may be speech from end to end, which its level cannot show.
        is_due = self._is_due or (held > 0 and not self._given and self._held[0].present.any())
        if is_due and is_last:
            self._held = [self._held[0].fitted(held := held + self._frames(self._config.lead) + self.BLOCK_FRAMES)]
        if (end := self._first + held // self._hop * self._hop) > self._given:
            yield from self._run(end, is_last=True, is_full=True) if is_due else self._give(self._silence(end))
        self._now = max(self._now, end)

    def preview(self, is_behind: bool) -> Floats | None:
        """The scores so far of what is held back, or None if it is not worth hearing again yet."""
        unscored, seen = self._now - self._given, max(self._previewed - self._given, 0)
        if not self._is_due:
            return self._silence(self._given)
        # Finals come first: while others speak too, an utterance gets one partial at most.
        others = sum(each._is_due for each in self._others())
        is_due = unscored - seen >= max(self._frames(self._config.partial_interval), seen // 2)
        if is_behind or not is_due or others > (0 if seen else 2):
            return None
        self._previewed = self._now
        return self._heard(self._now)

    def doubts(self, words: int) -> bool:
        return False

    def _others(self) -> list[Windows]:
        """Those of this process. Copying the references is one step, so other threads may add theirs meanwhile."""
        return [each for reference in self._all.valuerefs() if (each := reference()) and each is not self]

    def _is_pause(self, blocks: int) -> bool:
        """Speech too can be steady for a moment, but only at about its own level."""
        config, levels = self._config, list(self._levels)
        if max(levels[-blocks:]) < self._peak - config.far_below_db:
            return True
        # In noise, a pause that is wrongly believed costs a dictation the words beside it.
        blocks *= 2 if self._is_dictation else 1
        if (loudest := max(levels[-blocks:])) < self._midway(self._peak):
            return True
        steady_for = (
            blocks if loudest < self._peak - 2 * config.steady_db else min(2 * blocks + 2, self._levels.maxlen or 0)
        )
        return len(levels) >= steady_for and bool(np.ptp(levels[-steady_for:]) < config.steady_db)

    def _midway(self, peak: float) -> float:
        return (peak + min(self._levels)) / 2

    def _run(self, end: int, is_last: bool, is_full: bool) -> Iterator[Scored]:
        scores, lead = self._heard(end), self._frames(self._config.lead) // self._hop
        doubt = scores[:, PAUSE] - scores[:, : self._scorer.lexicon.topology().state_count].max(axis=1)
        tail = self._frames(self._config.pause_in_dictation) // self._hop - lead if self._is_dictation else lead
        self._ran, self._is_due = end, not is_last and bool((doubt[-tail:] < -self._config.clearly_speech).any())
        # Without a grammar to lean on, every cut costs words.
        if self._is_due and self._is_dictation and not is_full:
            return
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
        config, levels = self._config, levels_db(self._held[0][: end - self._first])
        before, unscored = np.split(levels, [self._given - self._first])
        # What is much fainter than the speech before it is another sound, and would be drowned by that context.
        gap = config.aftermath if self._is_dictation else config.pause_in_dictation
        follows_speech = self._spoke > max(self._given - self._frames(gap), 0)
        goes_on = follows_speech and (self._is_dictation or unscored.max() > before.max() - config.same_voice_db)
        start = max(self._given - self._frames(config.context if goes_on else config.lead), self._first)
        window = self._held[0][start - self._first : end - self._first]
        scores = self._scorer.log_scores(window, window.present)[(self._given - start) // self._hop :]
        # Only the best of any further columns matters, and silence is given with one.
        states, others = np.hsplit(scores, [self._scorer.lexicon.topology().state_count])
        return np.column_stack([states, others.max(axis=1, initial=-np.inf)])

    def _give_silence(self) -> Iterator[Scored]:
        lead = self._config.lead_in_dictation if self._is_dictation else self._config.lead
        yield from self._give(self._silence(self._now - self._frames(lead)))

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
            yield Scored({"audio": sound}, scores)

    def _frames(self, seconds: float) -> int:
        """In whole blocks, rounded up."""
        return self.BLOCK_FRAMES * math.ceil(round(seconds * FRAME_RATE_HZ) / self.BLOCK_FRAMES)
