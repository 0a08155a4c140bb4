"""Aligning a sentence to one track, and measuring each word against what would have fitted there instead."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numba import njit

from speechread.arrays import Floats, Ints
from speechread.blocks import FRAME_RATE_HZ
from speechread.decoding.endpointer import Segment
from speechread.decoding.graphs import DICTATION, DecodingGraph, free_graph
from speechread.evidence import ScoredAlignment
from speechread.hmm.alignment import align, best_path
from speechread.hmm.graph import GRAMMAR_SCALE, sentence_graph
from speechread.hmm.lexicon import Lexicon
from speechread.hmm.nbest import Hypothesis, n_best
from speechread.model.scorers import Scorer

# In log score a row: how far even the right state often lies below the best one.
STRETCH_ALLOWANCE = 2.0


class Aligner:
    """For one utterance's (rows, states) log scores."""

    def __init__(self, graph: DecodingGraph, scorer: Scorer, log_scores: Floats, segment: Segment) -> None:
        self._graph, self._rate = graph, scorer.frame_rate
        self._scores = np.ascontiguousarray(log_scores, np.float32)
        self._start, self._end = segment.bounds
        self._best_states = self._scores.argmax(axis=1)
        # With no grammar there is nothing to regret, so words are measured against certainty.
        self._rival: tuple[Ints, Ints, Floats] = self._best_states, np.zeros(0, np.int64), np.zeros(0)
        """Its state at each row; and if its words have weights, the rows that part them and their log weights."""
        if segment.grammar is not DICTATION:
            self._find_rival(scorer.lexicon)

    def align_words(self, words: Sequence[str], word_penalty: float) -> ScoredAlignment | None:
        """For a sentence that was found in other scores. None if it does not fit into these frames."""
        topology = self._graph.topology
        for best in n_best(sentence_graph(words, topology, word_penalty), topology.chains, self._scores, 1):
            weight = best.grammar_log_weight + GRAMMAR_SCALE * self._graph.grammar.log_weight(words)
            return self.align(best._replace(grammar_log_weight=weight))
        return None

    def align(self, hypothesis: Hypothesis) -> ScoredAlignment:
        chains = self._graph.topology.chains
        alignment = align(chains, hypothesis.words, self._scores)
        assert alignment is not None, "the search has just found a path for these words"
        shortfalls, regrets, fits, worst_stretch = word_measures(
            self._scores, alignment.states, alignment.spans, self._best_states, *self._rival
        )
        regrets -= GRAMMAR_SCALE * chains.log_weights.take(hypothesis.words)
        shortfalls /= FRAME_RATE_HZ // self._rate
        times = np.minimum(self._start + alignment.spans / self._rate, [self._end - 1 / FRAME_RATE_HZ, self._end])
        spans = [(start, end) for start, end in times.round(2).tolist()]
        log_score = float(alignment.log_score + hypothesis.grammar_log_weight)
        return ScoredAlignment(log_score, spans, shortfalls.tolist(), regrets.tolist(), fits.tolist(), worst_stretch)

    def _find_rival(self, lexicon: Lexicon) -> None:
        """What the lexicon would have said with no grammar."""
        if rival := lexicon.rival(self._scores):
            if path := align(replace(lexicon.topology(), spelled=rival).chains, range(len(rival)), self._scores):
                edges = np.append(path.spans[:, 0], len(self._scores))
                self._rival = path.states, edges, np.array([each.log_weight for each in rival], np.float64)
        elif path := best_path((free := free_graph(lexicon)).graph, free.topology.chains, self._scores):
            self._rival = path.states, *self._rival[1:]


@njit(cache=True, nogil=True)
def word_measures(
    log_scores: Floats,
    states: Ints,
    spans: Ints,
    best_states: Ints,
    rival_states: Ints,
    rival_edges: Ints,
    rival_log_weights: Floats,
) -> tuple[Floats, Floats, Floats, float]:
    """The shortfalls a row, regrets, fits and worst stretch of a `ScoredAlignment`, for a path through these states."""
    rows = len(states)
    own, lost, regretted = np.empty(rows), np.empty(rows), np.empty(rows)
    stretch = worst_stretch = 0.0
    for row in range(rows):
        own[row] = log_scores[row, states[row]]
        lost[row] = log_scores[row, best_states[row]] - own[row]
        regretted[row] = log_scores[row, rival_states[row]] - own[row]
        stretch = max(stretch + lost[row] - STRETCH_ALLOWANCE, 0.0)
        worst_stretch = max(worst_stretch, stretch)

    # A regret grows or shrinks by the weight of the rival's word that caused it.
    for word in range(len(rival_log_weights)):
        first, last = rival_edges[word], rival_edges[word + 1]
        caused = regretted[first:last].sum()
        if caused > GRAMMAR_SCALE:
            for row in range(first, last):
                regretted[row] *= max(1 + GRAMMAR_SCALE * rival_log_weights[word] / caused, 0.0)

    words = len(spans)
    shortfalls, regrets, fits = np.empty(words), np.empty(words), np.empty(words)
    for word in range(words):
        first, last = spans[word, 0], spans[word, 1]
        shortfalls[word] = lost[first:last].sum() / (last - first)
        # Each word also answers for the pause after it, and the first for the one before: speech may lie there too.
        following = spans[word + 1, 0] if word + 1 < words else rows
        regrets[word] = regretted[first * (word > 0) : following].sum()
        means, visits, entered = 0.0, 0, first
        for row in range(first + 1, last + 1):
            if row == last or states[row] != states[entered]:
                means, visits, entered = means + own[entered:row].sum() / (row - entered), visits + 1, row
        fits[word] = means / visits
    return shortfalls, regrets, fits, worst_stretch
