"""Forced alignment: the best path through one known sentence, with optional pauses."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit

from speechread.arrays import Floats, Ints
from speechread.hmm.graph import NONE, Graph, sentence_graph
from speechread.hmm.nbest import n_best
from speechread.hmm.topology import INDEX, PAUSE, Chains, Topology
from speechread.hmm.viterbi import Viterbi


class Alignment(NamedTuple):
    log_score: float
    states: Ints
    """(frames,)"""
    spans: Ints
    """(words, 2): each word's first frame, and the frame after its last."""


def align(chains: Chains, words: Sequence[int], log_scores: Floats, seed: int | None = None) -> Alignment | None:
    """Aligns `words` to (frames, states) log scores. None if they have more states than there are frames.

    With a seed, the path is drawn at random by its probability, and the score sums over all paths.
    """
    log_scores = np.ascontiguousarray(log_scores, np.float32)
    alignment = Alignment(*_align(chains, np.array(words, np.int64), log_scores, -1 if seed is None else seed))
    return alignment if alignment.log_score > -np.inf else None


def best_path(graph: Graph, chains: Chains, log_scores: Floats) -> Alignment | None:
    """Of the best sentence that the graph allows, without the graph's weights. None if there is no sentence."""
    search = Viterbi(graph, chains)
    search.feed(log_scores)
    _, last = search.best_ending()
    return None if last == NONE else align(chains, search.word_ends.entry[search.history(last)].tolist(), log_scores)


def pronounced(topology: Topology, words: Sequence[str], log_scores: Floats) -> Sequence[int]:
    """Each word's entry: the pronunciation that fits the scores best, where there is a choice."""
    choices = [topology.word_numbers[word] for word in words]
    if any(len(entries) > 1 for entries in choices):
        for best in n_best(sentence_graph(words, topology), topology.chains, log_scores, 1):
            return best.words
    return [entries[0] for entries in choices]


@njit(cache=True, nogil=True)
def _merge(moving: float, staying: float, sample: bool) -> tuple[bool, float]:
    """Whether the path into a cell came from the one before, and the cell's score."""
    if not (sample and abs(moving - staying) < 15):
        return moving > staying, max(moving, staying)
    odds = np.exp(moving - staying)
    return np.random.random() * (1 + odds) < odds, staying + np.log1p(odds)  # noqa: NPY002 (numba's own generator)


@njit(cache=True, nogil=True)
def _align(chains: Chains, words: Ints, log_scores: Floats, seed: int) -> tuple[float, Ints, Ints]:
    sample = seed >= 0
    if sample:
        np.random.seed(seed)  # noqa: NPY002 (numba keeps one generator for each thread)
    # Cells: a pause, the first word's states, a pause, and so on. A pause's cell stands for the node between two
    # words, which a path may cross without spending a frame.
    cells = 1
    for word in words:
        cells += chains.offsets[word + 1] - chains.offsets[word] + 1
    cell_state = np.full(cells, PAUSE, INDEX)
    cell = 1
    for word in words:
        for link in range(chains.offsets[word], chains.offsets[word + 1]):
            cell_state[cell] = chains.states[link]
            cell += 1
        cell += 1

    frames = len(log_scores)
    score = np.full(cells, -np.inf)
    score[0] = 0.0
    moved = np.empty((frames, cells), np.bool_)
    for frame in range(frames):
        arriving = -np.inf
        for cell in range(cells):
            state = cell_state[cell]
            old = score[cell]
            staying = old + chains.log_stay[state]
            if state == PAUSE:
                staying += log_scores[frame, PAUSE]
                finishing = score[cell - 1] + chains.log_leave[cell_state[cell - 1]] if cell else -np.inf
                moved[frame, cell], score[cell] = _merge(finishing, staying, sample)
                arriving = old
            else:
                moved[frame, cell], score[cell] = _merge(arriving, staying, sample)
                score[cell] += log_scores[frame, state]
                arriving = old + chains.log_leave[state]

    states = np.zeros(frames, np.int64)
    spans = np.zeros((len(words), 2), np.int64)
    if score[-1] > -np.inf:
        cell, position = cells - 1, len(words)
        for frame in range(frames - 1, -1, -1):
            if cell_state[cell] == PAUSE and moved[frame, cell]:
                cell, position = cell - 1, position - 1
                spans[position, 1] = frame + 1
            states[frame] = cell_state[cell]
            if cell_state[cell] != PAUSE:
                spans[position, 0] = frame
                if moved[frame, cell]:
                    cell -= 1
    return score[-1], states, spans
