"""Frame-synchronous Viterbi search over a graph. It knows only the graph and a matrix of log scores."""

from typing import NamedTuple

import numpy as np

from speechread.arrays import Flags, Floats, Ints
from speechread.hmm.compiled import compiled
from speechread.hmm.graph import Graph
from speechread.hmm.topology import PAUSE, Chains

# Graphs with no more arcs than this are searched exactly.
MAX_ACTIVE_ARCS = 400
NONE = -1
# A path inside a word carries one integer: (the word end before it + 1) · this + the frame at which it came in.
_FRAME_RANGE = 1 << 24


class WordEnds(NamedTuple):
    """Every word that a surviving path finished: a lattice. Each array has one entry for each."""

    arc: Ints
    start: Ints
    end: Ints
    """The number of frames consumed when the word finished."""
    previous: Ints
    log_score: Floats


class Leaders(NamedTuple):
    """Where the best path stands after each frame."""

    node: Ints
    """The node at which it pauses, or NONE."""
    arc: Ints
    """The arc whose word it is inside, or NONE."""
    start: Ints
    """The frame at which that word or pause began."""
    previous: Ints
    """The last word that it finished, or NONE."""


class _Tokens(NamedTuple):
    cell_score: Floats
    cell_origin: Ints
    node_score: Floats
    node_previous: Ints
    is_active: Flags
    active_arcs: Ints
    active_nodes: Ints
    counts: Ints
    """Active arcs, active nodes, word ends, frames."""


class Viterbi:
    """A search that can be fed frames as they come."""

    def __init__(self, graph: Graph, chains: Chains, max_active_arcs: int = MAX_ACTIVE_ARCS) -> None:
        self.graph, self.chains = graph, chains
        arcs, nodes, cells = len(graph.word), len(graph.final_log_weight), graph.first_cell[-1]
        self._max_active = min(max_active_arcs, arcs)
        self._tokens = _Tokens(
            np.empty(cells),
            np.empty(cells, np.int64),
            np.full(nodes, -np.inf),
            np.full(nodes, NONE, np.int64),
            np.zeros(arcs, np.bool_),
            np.empty(arcs, np.int64),
            np.zeros(nodes, np.int64),
            np.array([0, 1, 0, 0], np.int64),
        )
        self._tokens.node_score[0] = 0
        self._ends = _empty_word_ends(0)

    @property
    def frames(self) -> int:
        return int(self._tokens.counts[3])

    @property
    def word_ends(self) -> WordEnds:
        count = self._tokens.counts[2]
        return WordEnds(*(column[:count] for column in self._ends))  # type: ignore[arg-type]

    def feed(self, log_scores: Floats) -> Leaders:
        """Advances through (frames, states) log scores."""
        needed = self._tokens.counts[2] + len(log_scores) * self._max_active
        if needed > len(self._ends.arc):
            filled, self._ends = self.word_ends, _empty_word_ends(max(needed, 2 * len(self._ends.arc)))
            for old, new in zip(filled, self._ends, strict=True):
                new[: len(old)] = old
        leaders = Leaders(*np.empty((4, len(log_scores)), np.int64))
        log_scores = np.ascontiguousarray(log_scores, np.float32)
        _advance(self.graph, self.chains, log_scores, self._max_active, self._tokens, self._ends, leaders)
        return leaders

    def history(self, word_end: int) -> list[int]:
        """The word ends of the path that finished with `word_end`, in order."""
        path = []
        while word_end != NONE:
            path.append(word_end)
            word_end = int(self._ends.previous[word_end])
        return path[::-1]

    def best_ending(self) -> tuple[float, int]:
        """The log score and last word end of the best path that the grammar allows to stop here."""
        totals = self._tokens.node_score + self.graph.final_log_weight
        node = totals.argmax()
        return float(totals[node]), int(self._tokens.node_previous[node]) if totals[node] > -np.inf else NONE


def _empty_word_ends(capacity: int) -> WordEnds:
    arc, start, end, previous = np.empty((4, capacity), np.int32)
    return WordEnds(arc, start, end, previous, np.empty(capacity))


@compiled
def _advance(
    graph: Graph, chains: Chains, log_scores: Floats, max_active: int, tokens: _Tokens, ends: WordEnds, leaders: Leaders
) -> None:
    cell_score, cell_origin, node_score, node_previous, is_active, active_arcs, active_nodes, counts = tokens
    arc_count, node_count, end_count, frame = counts[0], counts[1], counts[2], counts[3]
    arc_best = np.empty(len(active_arcs))
    for row in range(len(log_scores)):
        scores = log_scores[row]

        # Open the arcs that leave any live node.
        for node in active_nodes[:node_count]:
            for arc in range(graph.first_arc[node], graph.first_arc[node + 1]):
                if not is_active[arc]:
                    is_active[arc] = True
                    active_arcs[arc_count] = arc
                    arc_count += 1
                    for cell in range(graph.first_cell[arc], graph.first_cell[arc + 1]):
                        cell_score[cell] = -np.inf

        # Move every path inside a word on by one frame. Unsigned indices spare numba its test for negative ones.
        best, best_arc = -np.inf, NONE
        for index in range(arc_count):
            arc = active_arcs[index]
            source = graph.source[arc]
            arriving = node_score[source] + graph.log_weight[arc]
            arriving_origin = (node_previous[source] + 1) * _FRAME_RANGE + frame
            link, top = np.uint64(chains.offsets[graph.word[arc]]), -np.inf
            for place in range(np.uint64(graph.first_cell[arc]), np.uint64(graph.first_cell[arc + 1])):
                state = np.uint64(chains.states[link])
                link += np.uint64(1)
                old, old_origin = cell_score[place], cell_origin[place]
                staying = old + chains.log_stay[state]
                # A choice by arithmetic, because the processor could not predict a branch.
                cell_origin[place] = old_origin + (arriving > staying) * (arriving_origin - old_origin)
                cell_score[place] = score = max(arriving, staying) + scores[state]
                top = max(top, score)
                arriving, arriving_origin = old + chains.log_leave[state], old_origin
            arc_best[index] = top
            if top > best:
                best, best_arc = top, arc
        best_origin = 0
        if best_arc != NONE:
            cell = graph.first_cell[best_arc]
            while cell_score[cell] < best:
                cell += 1
            best_origin = cell_origin[cell]
        cutoff = -np.inf
        if arc_count > max_active:
            cutoff = _kth_largest(arc_best[:arc_count].copy(), max_active)

        # Let every path at a node pause. The start is never pruned, since speech may yet begin.
        best_node, kept = NONE, 0
        for node in active_nodes[:node_count]:
            node_score[node] += chains.log_stay[PAUSE] + scores[PAUSE]
            if node_score[node] <= cutoff and node != 0:
                node_score[node] = -np.inf
                continue
            active_nodes[kept] = node
            kept += 1
            if node_score[node] >= best:
                best, best_node = node_score[node], node
        node_count = kept
        if best_node == NONE:
            previous, start = best_origin // _FRAME_RANGE - 1, best_origin % _FRAME_RANGE
        else:
            best_arc, previous = NONE, node_previous[best_node]
            start = 0 if previous == NONE else ends.end[previous]
        leaders.node[row], leaders.arc[row] = best_node, best_arc
        leaders.start[row], leaders.previous[row] = start, previous

        # Drop the hopeless arcs, and finish the words that can finish.
        frame += 1
        kept = 0
        for index in range(arc_count):
            arc = active_arcs[index]
            if arc_best[index] < cutoff or arc_best[index] == -np.inf or kept == max_active:
                is_active[arc] = False
                continue
            active_arcs[kept] = arc
            kept += 1
            cell = graph.first_cell[arc + 1] - 1
            leaving = cell_score[cell] + chains.log_leave[chains.states[chains.offsets[graph.word[arc] + 1] - 1]]
            if leaving > cutoff:
                ends.arc[end_count], ends.end[end_count], ends.log_score[end_count] = arc, frame, leaving
                ends.previous[end_count] = cell_origin[cell] // _FRAME_RANGE - 1
                ends.start[end_count] = cell_origin[cell] % _FRAME_RANGE
                target = graph.target[arc]
                if leaving > node_score[target]:
                    if node_score[target] == -np.inf:
                        active_nodes[node_count] = target
                        node_count += 1
                    node_score[target], node_previous[target] = leaving, end_count
                end_count += 1
        arc_count = kept
    counts[0], counts[1], counts[2], counts[3] = arc_count, node_count, end_count, frame


@compiled
def _kth_largest(values: Floats, k: int) -> float:
    """Hoare's selection, in place. NumPy's partition would take numba seconds longer to compile."""
    low, high = 0, len(values) - 1
    while low < high:
        pivot, left, right = values[k - 1], low, high
        while left <= right:
            while values[left] > pivot:
                left += 1
            while values[right] < pivot:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left, right = left + 1, right - 1
        if right < k - 1:
            low = left
        if left > k - 1:
            high = right
    return float(values[k - 1])
