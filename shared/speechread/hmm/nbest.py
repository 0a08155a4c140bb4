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
from speechread.hmm.topology import INDEX, PAUSE, Chains
from speechread.hmm.viterbi import DEFAULT_PRUNING, Pruning, Viterbi, WordEnds

# Scores that carry no information tie everywhere, and would otherwise have every sentence tried.
MAX_EXPANSIONS = 2000


class Hypothesis(NamedTuple):
    words: tuple[int, ...]
    log_score: float
    grammar_log_weight: float


class _Ending(NamedTuple):
    """The last words of a sentence."""

    words: tuple[int, ...]
    """Each one's first entry. Which pronunciation is best depends on the words before, so that is left open."""
    arcs_log_weight: float
    log_scores: Floats
    """(frames + 1,): the best score of the rest of the frames, for each number of frames consumed."""
    choices: tuple[Ints, ...]
    """For each word, (2, frames + 1): its entry on that best path, and the frames consumed when it ends."""


def n_best(
    graph: Graph, chains: Chains, log_scores: Floats, n: int, pruning: Pruning = DEFAULT_PRUNING
) -> list[Hypothesis]:
    """Up to `n` sentences for (frames, states) log scores, best first. The empty sentence is never one."""
    log_scores = np.ascontiguousarray(log_scores, np.float32)
    forward = Viterbi(graph, chains, pruning, keeps_rivals=n > 1)
    forward.feed(log_scores)
    log_score, last = forward.best_ending()
    found = list(islice(_in_order(forward, log_scores, n), n)) if n > 1 or last == NONE else []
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
    arrivals = _by_node(graph.target, ends.arc, len(graph.root))

    def offer_words_before(ending: _Ending, nodes: Ints, log_weights: Floats) -> None:
        word_ends, scores = _words_before(ends, *arrivals, nodes, log_weights, ending.log_scores, places)
        # Twice n leaves room for arcs that spell the same sentence as a better one.
        for score, word_end in sorted(zip(scores.tolist(), word_ends.tolist(), strict=True))[-2 * n :]:
            heapq.heappush(frontier, (_priority(score), next(newest_first), word_end, ending))

    pauses = log_scores[::-1, PAUSE].astype(np.float64) + chains.log_stay[PAUSE]
    finals, no_weight = np.flatnonzero(graph.final_log_weight > -np.inf), np.zeros(1)
    nothing = _Ending((), 0.0, np.append(pauses.cumsum()[::-1], 0.0), ())
    offer_words_before(nothing, finals, graph.final_log_weight[finals])
    other_entries = _other_entries(graph, ends)
    seen: set[tuple[int, tuple[int, ...]]] = set()
    while frontier and len(seen) < MAX_EXPANSIONS:
        _, _, word_end, ending = heapq.heappop(frontier)
        if word_end == NONE:
            yield _pronounced(ending, chains)
            continue
        arc = int(ends.arc[word_end])
        node, words = int(graph.source[arc]), (int(graph.word[arc]), *ending.words)
        if (node, words) in seen:
            continue
        seen.add((node, words))
        weight = float(graph.log_weight[arc] + (0.0 if ending.words else graph.final_log_weight[graph.target[arc]]))
        entries = np.array([words[0], *other_entries.get(arc, ())], np.int64)
        scores, choices = _with_word_before(chains, entries, weight, log_scores, ending.log_scores)
        longer = _Ending(words, ending.arcs_log_weight + weight, scores, (choices, *ending.choices))
        if node == 0:
            heapq.heappush(frontier, (_priority(float(scores[0])), next(newest_first), NONE, longer))
        else:
            offer_words_before(longer, np.array([node]), no_weight)


def _priority(log_score: float) -> float:
    """Rounded, so that equal scores tie in whatever order they were added up."""
    return (0.5 - 1e6 * log_score) // 1 if log_score > -np.inf else np.inf


def _other_entries(graph: Graph, ends: WordEnds) -> dict[int, list[int]]:
    """For each arc, the pronunciations besides its first that the forward pass finished."""
    is_other = ends.entry != graph.word[ends.arc]
    entries: dict[int, list[int]] = {}
    for pair in np.unique(ends.arc[is_other].astype(np.int64) << 32 | ends.entry[is_other]).tolist():
        entries.setdefault(pair >> 32, []).append(pair & 0xFFFFFFFF)
    return entries


def _pronounced(sentence: _Ending, chains: Chains) -> Hypothesis:
    entries, frame = [], 0
    for choices in sentence.choices:
        entry, frame = choices[:, frame].tolist()
        entries.append(entry)
    log_weight = sentence.arcs_log_weight + float(chains.log_weights[entries].sum())
    return Hypothesis(tuple(entries), float(sentence.log_scores[0]), log_weight)


@njit(cache=True, nogil=True)
def _by_node(targets: Ints, arcs: Ints, nodes: int) -> tuple[Ints, Ints]:
    """The word ends in the order of the nodes that they reach, and where each node's begin in it, (nodes + 1,)."""
    order, firsts = np.empty(len(arcs), INDEX), np.zeros(nodes + 1, np.int64)
    for arc in arcs:
        firsts[targets[arc]] += 1
    for node in range(nodes):
        firsts[node + 1] += firsts[node]
    for index in range(len(arcs) - 1, -1, -1):
        firsts[targets[arcs[index]]] -= 1
        order[firsts[targets[arcs[index]]]] = index
    return order, firsts


@njit(cache=True, nogil=True)
def _words_before(
    ends: WordEnds, order: Ints, firsts: Ints, nodes: Ints, log_weights: Floats, rest: Floats, places: Ints
) -> tuple[Ints, Floats]:
    """For each arc into these nodes, the word end of the best whole sentence through it, and its score.

    `order` and `firsts` are from `_by_node`. `places` is scratch, NONE for each arc.
    """
    word_ends, scores, found = np.empty(len(places), np.int64), np.empty(len(places)), 0
    for number in range(len(nodes)):
        for index in order[firsts[nodes[number]] : firsts[nodes[number] + 1]]:
            arc, score = ends.arc[index], log_weights[number] + ends.log_score[index] + rest[ends.end[index]]
            if score > (-np.inf if places[arc] == NONE else scores[places[arc]]):
                if places[arc] == NONE:
                    places[arc] = found
                    found += 1
                word_ends[places[arc]], scores[places[arc]] = index, score
    for index in word_ends[:found]:
        places[ends.arc[index]] = NONE
    return word_ends[:found], scores[:found]


@njit(cache=True, nogil=True)
def _with_word_before(
    chains: Chains, entries: Ints, log_weight: float, log_scores: Floats, rest: Floats
) -> tuple[Floats, Ints]:
    """Backward Viterbi through any of one word's entries and the optional pause before it. See `_Ending`."""
    longer, choices = np.full(len(rest), -np.inf), np.zeros((2, len(rest)), np.int64)
    for entry in entries:
        states = chains.states[chains.offsets[entry] : chains.offsets[entry + 1]]
        inside, until = np.full(len(states) + 1, -np.inf), np.zeros(len(states) + 1, np.int64)
        for frame in range(len(log_scores) - 1, -1, -1):
            inside[-1], until[-1] = rest[frame + 1], frame + 1
            for index in range(len(states)):
                state = states[index]
                staying, leaving = inside[index] + chains.log_stay[state], inside[index + 1] + chains.log_leave[state]
                inside[index] = log_scores[frame, state] + max(staying, leaving)
                until[index] += (leaving > staying) * (until[index + 1] - until[index])
            score = inside[0] + log_weight + chains.log_weights[entry]
            if score > longer[frame]:
                longer[frame], choices[0, frame], choices[1, frame] = score, entry, until[0]
    for frame in range(len(log_scores) - 1, -1, -1):
        pausing = longer[frame + 1] + chains.log_stay[PAUSE] + log_scores[frame, PAUSE]
        if pausing > longer[frame]:
            longer[frame], choices[0, frame], choices[1, frame] = pausing, choices[0, frame + 1], choices[1, frame + 1]
    return longer, choices
