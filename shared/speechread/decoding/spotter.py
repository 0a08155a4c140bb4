"""The first pass: a running search that finds where each utterance lies.

Speech is whatever a sentence of the grammar explains better than a pause does. That needs no threshold on loudness
or movement, so it holds in noise, with no sound at all, and while someone chews.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from speechread.arrays import Floats, Ints
from speechread.blocks import FRAME_RATE_HZ
from speechread.hmm.graph import Graph
from speechread.hmm.topology import PAUSE, Chains
from speechread.hmm.viterbi import NONE, Leaders, Viterbi
from speechread.limits import MAX_UTTERANCE_SECONDS

# The pause that ends an utterance: when nothing more can be said, when more could be, and when more has to be.
PAUSE_WHEN_COMPLETE_FRAMES = 22
PAUSE_WHEN_OPEN_FRAMES = 36
PAUSE_WHEN_UNFINISHED_FRAMES = 150
# A search that has heard nothing for this long starts again, so that its lattice stays small.
IDLE_FRAMES = 500
# It starts this far back, in case speech was just beginning.
REWIND_FRAMES = 100
# This much of the first word's cost is charged at the sentence's end. No total changes, but partials start sooner.
DEFERRED_SHARE = 0.85
MAX_FRAMES = MAX_UTTERANCE_SECONDS * FRAME_RATE_HZ
NO_WORDS = np.zeros((0, 2), np.int64)


class Spotted(NamedTuple):
    """Frame numbers count from the start of the clip."""

    word_spans: Ints
    """(words, 2). Empty for a stretch in which no sentence was found."""
    begun: int
    """The frame at which the search began."""
    decided: int
    """The frame after the last one that was used, or after that stretch."""


class Spotter:
    def __init__(self, graph: Graph, chains: Chains, first_frame: int = 0, patience: float = 1.0) -> None:
        """`patience` scales the pauses that end an utterance."""
        is_first = graph.source == 0
        deferred = -DEFERRED_SHARE * graph.log_weight[is_first].max()
        self._graph = graph._replace(
            log_weight=graph.log_weight + deferred * is_first, final_log_weight=graph.final_log_weight - deferred
        )
        self._chains = chains
        is_open = np.diff(graph.first_arc) > 0
        when_final = np.where(is_open, PAUSE_WHEN_OPEN_FRAMES, PAUSE_WHEN_COMPLETE_FRAMES)
        self._ending_pause = patience * np.where(
            graph.final_log_weight > -np.inf, when_final, PAUSE_WHEN_UNFINISHED_FRAMES
        )
        self._restart(first_frame)

    def feed(self, log_scores: Floats) -> Iterator[Spotted]:
        """Takes (frames, states) log scores, and yields each utterance that ends within them."""
        while len(log_scores):
            before = self._search.frames
            self._scores.append(log_scores)
            leaders = self._search.feed(log_scores)
            self._leader = int(leaders.arc[-1]), int(leaders.previous[-1])
            stops = np.flatnonzero(self._should_stop(leaders, before))
            if not len(stops):
                return
            stop = before + int(stops[0]) + 1
            history = np.concatenate(self._scores)
            spotted = self._best_sentence(history[:stop])
            resume = max(stop - REWIND_FRAMES, 1)
            if spotted:
                resume = max(int(spotted.word_spans[-1, 1]) - self.first_frame, stop - IDLE_FRAMES)
            self._restart(self.first_frame + resume)
            log_scores = history[resume:]
            yield spotted or Spotted(NO_WORDS, self.first_frame - resume, self.first_frame)

    def finish(self) -> Spotted:
        """The utterance that is still open."""
        spotted = self._best_sentence(np.concatenate(self._scores)) if self._scores else None
        return spotted or Spotted(NO_WORDS, self.first_frame, self.first_frame + self._search.frames)

    def words_so_far(self) -> list[int]:
        arc, previous = self._leader
        arcs = self._search.word_ends.arc[self._search.history(previous)].tolist() + [arc] * (arc != NONE)
        words: list[int] = self._graph.word[arcs].tolist()
        return words

    def _restart(self, first_frame: int) -> None:
        self.first_frame = first_frame
        self._search = Viterbi(self._graph, self._chains)
        self._scores: list[Floats] = []
        self._leader = NONE, NONE

    def _should_stop(self, leaders: Leaders, frames_before: int) -> Ints:
        frames = frames_before + 1 + np.arange(len(leaders.node))
        needed = np.where(leaders.previous == NONE, IDLE_FRAMES, self._ending_pause[leaders.node])
        stops: Ints = ((leaders.node != NONE) & (frames - leaders.start >= needed)) | (frames >= MAX_FRAMES)
        return stops

    def _best_sentence(self, log_scores: Floats) -> Spotted | None:
        """The best whole sentence within these frames, if it beats pausing throughout."""
        ends = self._search.word_ends
        count = np.searchsorted(ends.end, len(log_scores), side="right")
        pausing = np.cumsum(log_scores[:, PAUSE] + self._chains.log_stay[PAUSE], dtype=np.float64)
        final_weights = self._graph.final_log_weight[self._graph.target[ends.arc[:count]]]
        gains = ends.log_score[:count] + final_weights - pausing[ends.end[:count] - 1]
        if not count or gains.max() <= 0:
            return None
        path = self._search.history(int(gains.argmax()))
        spans = np.column_stack([ends.start[path], ends.end[path]]).astype(np.int64)
        return Spotted(self.first_frame + spans, self.first_frame, self.first_frame + len(log_scores))
