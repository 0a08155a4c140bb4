"""The N best distinct sentences, by the tree-trellis method.

A forward Viterbi pass gives the exact score of the best way to reach every word end. A best-first search then
grows sentences backwards, and so meets them in order of score.
"""

import heapq
from collections.abc import Iterator
from itertools import count, islice
from typing import NamedTuple

import numpy as np
from numba import njit

from speechread.arrays import Floats, Ints
from speechread.hmm.graph import NONE, Graph
from speechread.hmm.topology import PAUSE, Chains
from speechread.hmm.viterbi import DEFAULT_PRUNING, Pruning, Viterbi, WordEnds

# Scores that carry no information tie everywhere, and would otherwise have every sentence tried.
MAX_EXPANSIONS = 2000


class Hypothesis(NamedTuple):
    words: tuple[int, ...]
    log_score: float
    grammar_log_weight: float


class _Ending(NamedTuple):
    """The last words of a sentence, from `node` on."""

    node: int
    words: tuple[int, ...]
    labels: tuple[int, ...]
    grammar_log_weight: float
    log_scores: Floats
    """(frames + 1,): the best score of the rest of the frames, for each number of frames consumed."""


def n_best(
    graph: Graph, chains: Chains, log_scores: Floats, n: int, pruning: Pruning = DEFAULT_PRUNING
) -> list[Hypothesis]:
    """Up to `n` sentences for (frames, states) log scores, best first. The empty sentence is never one."""
    log_scores = np.ascontiguousarray(log_scores, np.float32)
    forward = Viterbi(graph, chains, pruning)
    forward.feed(log_scores)
    found = list(islice(_in_order(forward, log_scores, n), n))
    log_score, last = forward.best_ending()
    if not found and last != NONE:
        arcs, entries = (column[forward.history(last)] for column in forward.word_ends[:2])
        weight = graph.log_weight[arcs].sum() + chains.log_weights[entries].sum()
        return [Hypothesis(tuple(entries.tolist()), log_score, weight + graph.final_log_weight[graph.target[arcs[-1]]])]
    return sorted(found, key=lambda hypothesis: -hypothesis.log_score)


def _in_order(forward: Viterbi, log_scores: Floats, n: int) -> Iterator[Hypothesis]:
    graph, chains, ends = forward.graph, forward.chains, forward.word_ends
    frontier: list[tuple[float, int, int, _Ending]] = []
    # Among equal scores the newest entry goes first, so that a sentence is finished before its rivals are begun.
    newest_first = count(0, -1)
    places = np.full(len(graph.word), NONE)

    def offer_words_before(ending: _Ending, node_log_weights: Floats) -> None:
        word_ends, scores = _words_before(graph.target, ends, node_log_weights, ending.log_scores, places)
        # Twice n leaves room for arcs that spell the same sentence as a better one.
        for score, word_end in sorted(zip(scores.tolist(), word_ends.tolist(), strict=True))[-2 * n :]:
            heapq.heappush(frontier, (-round(score, 6), next(newest_first), word_end, ending))

    pauses = log_scores[::-1, PAUSE].astype(np.float64) + chains.log_stay[PAUSE]
    offer_words_before(_Ending(NONE, (), (), 0.0, np.append(pauses.cumsum()[::-1], 0.0)), graph.final_log_weight)
    only_node = np.full(len(graph.final_log_weight), -np.inf)
    seen: set[tuple[int, tuple[int, ...]]] = set()
    while frontier and len(seen) < MAX_EXPANSIONS:
        _, _, word_end, ending = heapq.heappop(frontier)
        if word_end == NONE:
            yield Hypothesis(ending.words, float(ending.log_scores[0]), ending.grammar_log_weight)
            continue
        arc, word = ends.arc[word_end], int(ends.entry[word_end])
        node = int(graph.source[arc])
        words, labels = (word, *ending.words), (int(graph.word[arc]), *ending.labels)
        if (node, labels) in seen:
            continue
        seen.add((node, labels))
        weight = float(graph.log_weight[arc] + (0.0 if ending.words else graph.final_log_weight[graph.target[arc]]))
        weight += chains.log_weights[word]
        scores = _with_word_before(chains, word, weight, log_scores, ending.log_scores)
        longer = _Ending(node, words, labels, ending.grammar_log_weight + weight, scores)
        if node == 0:
            heapq.heappush(frontier, (-round(float(scores[0]), 6), next(newest_first), NONE, longer))
        else:
            only_node[node] = 0.0
            offer_words_before(longer, only_node)
            only_node[node] = -np.inf


@njit(cache=True, nogil=True)
def _words_before(
    targets: Ints, ends: WordEnds, node_log_weights: Floats, rest: Floats, places: Ints
) -> tuple[Ints, Floats]:
    """For each arc into a node of finite weight, the word end of the best whole sentence through it, and its score.

    `places` is scratch, NONE for each arc.
    """
    word_ends, scores, found = np.empty(len(places), np.int64), np.empty(len(places)), 0
    for index in range(len(ends.arc)):
        arc = ends.arc[index]
        score = node_log_weights[targets[arc]] + ends.log_score[index] + rest[ends.end[index]]
        if score > (-np.inf if places[arc] == NONE else scores[places[arc]]):
            if places[arc] == NONE:
                places[arc] = found
                found += 1
            word_ends[places[arc]], scores[places[arc]] = index, score
    for index in word_ends[:found]:
        places[ends.arc[index]] = NONE
    return word_ends[:found], scores[:found]


@njit(cache=True, nogil=True)
def _with_word_before(chains: Chains, word: int, log_weight: float, log_scores: Floats, rest: Floats) -> Floats:
    """Backward Viterbi through one word and the optional pause before it: (frames + 1,) -> (frames + 1,)."""
    states = chains.states[chains.offsets[word] : chains.offsets[word + 1]]
    inside = np.full(len(states) + 1, -np.inf)
    longer = np.full(len(rest), -np.inf)
    for frame in range(len(log_scores) - 1, -1, -1):
        inside[-1] = rest[frame + 1]
        for index in range(len(states)):
            state = states[index]
            onward = max(inside[index] + chains.log_stay[state], inside[index + 1] + chains.log_leave[state])
            inside[index] = log_scores[frame, state] + onward
        pausing = longer[frame + 1] + chains.log_stay[PAUSE] + log_scores[frame, PAUSE]
        longer[frame] = max(inside[0] + log_weight, pausing)
    return longer
