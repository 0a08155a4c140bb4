"""How likely each state is at each frame, summed over every path through a graph."""

from typing import NamedTuple

import numpy as np
from numba import njit

from speechread.arrays import Floats, Ints
from speechread.hmm.graph import Graph
from speechread.hmm.topology import PAUSE, Chains, Topology


class _Arcs(NamedTuple):
    source: Ints
    target: Ints
    word: Ints
    first_cell: Ints
    """(arcs + 1,): where each arc's states lie in the pass's arrays."""
    log_weight: Floats
    final_log_weight: Floats


def occupancies(graph: Graph, topology: Topology, log_scores: Floats, scale: float = 1.0) -> tuple[float, Floats]:
    """The log of the total probability, and (frames, states) shares. They are all 0 if there is no path.

    `scale` multiplies every log score and weight.
    """
    # Nothing is pruned, so trees would gain nothing: each arc is laid out once for each entry of its word.
    entries_of = [topology.word_numbers[topology.words[word]] for word in graph.word]
    arc, entry = np.arange(len(entries_of)).repeat(list(map(len, entries_of))), np.concatenate(entries_of)
    chains, log_scores = topology.chains, np.ascontiguousarray(scale * log_scores, np.float32)
    chains = chains._replace(log_stay=scale * chains.log_stay, log_leave=scale * chains.log_leave)
    first_cell = np.append(0, np.cumsum(np.diff(chains.offsets)[entry]))
    log_weights = scale * (graph.log_weight[arc] + chains.log_weights[entry]), scale * graph.final_log_weight
    return _forward_backward(
        _Arcs(graph.source[arc], graph.target[arc], entry, first_cell, *log_weights), chains, log_scores
    )


@njit(cache=True, nogil=True)
def _log_add(first: float, second: float) -> float:
    gap = abs(first - second)
    # Past this gap the smaller term is below a millionth. The test also fails for two infinities, as it should.
    return max(first, second) + (np.log1p(np.exp(-gap)) if gap < 14 else 0.0)


@njit(cache=True, nogil=True)
def _log_sum(values: Floats) -> float:
    total = -np.inf
    for value in values:
        total = _log_add(total, value)
    return total


@njit(cache=True, nogil=True)
def _forward_backward(graph: _Arcs, chains: Chains, log_scores: Floats) -> tuple[float, Floats]:
    frames, arcs, nodes, cells = len(log_scores), len(graph.word), len(graph.final_log_weight), graph.first_cell[-1]
    # Row t holds the paths that have consumed t frames.
    to_cell, to_node = np.full((frames + 1, cells), -np.inf), np.full((frames + 1, nodes), -np.inf)
    to_node[0, 0] = 0.0
    for frame in range(frames):
        for node in range(nodes):
            to_node[frame + 1, node] = to_node[frame, node] + chains.log_stay[PAUSE] + log_scores[frame, PAUSE]
        for arc in range(arcs):
            arriving = to_node[frame, graph.source[arc]] + graph.log_weight[arc]
            shift, leaving = chains.offsets[graph.word[arc]] - graph.first_cell[arc], 0.0
            for cell in range(graph.first_cell[arc], graph.first_cell[arc + 1]):
                state = chains.states[cell + shift]
                staying = to_cell[frame, cell] + chains.log_stay[state]
                to_cell[frame + 1, cell] = _log_add(arriving, staying) + log_scores[frame, state]
                arriving = to_cell[frame, cell] + chains.log_leave[state]
                leaving = to_cell[frame + 1, cell] + chains.log_leave[state]
            to_node[frame + 1, graph.target[arc]] = _log_add(to_node[frame + 1, graph.target[arc]], leaving)

    total = _log_sum(to_node[frames] + graph.final_log_weight)
    shares = np.zeros(log_scores.shape, np.float32)
    if total == -np.inf:
        return total, shares

    # `entering` is the score of the rest for a path that spends the next frame in a cell.
    from_node, entering = graph.final_log_weight.copy(), np.full(cells, -np.inf)
    earlier = np.empty(nodes)
    for frame in range(frames - 1, -1, -1):
        for node in range(nodes):
            earlier[node] = from_node[node] + chains.log_stay[PAUSE] + log_scores[frame, PAUSE]
            shares[frame, PAUSE] += np.exp(to_node[frame, node] + earlier[node] - total)
        for arc in range(arcs):
            shift, last = chains.offsets[graph.word[arc]] - graph.first_cell[arc], graph.first_cell[arc + 1] - 1
            for cell in range(graph.first_cell[arc], last + 1):
                state = chains.states[cell + shift]
                onward = from_node[graph.target[arc]] if cell == last else entering[cell + 1]
                rest = _log_add(entering[cell] + chains.log_stay[state], onward + chains.log_leave[state])
                entering[cell] = rest + log_scores[frame, state]
                log_share = to_cell[frame + 1, cell] + rest - total
                if log_share > -14:
                    shares[frame, state] += np.exp(log_share)
            source = graph.source[arc]
            earlier[source] = _log_add(earlier[source], graph.log_weight[arc] + entering[graph.first_cell[arc]])
        from_node, earlier = earlier, from_node
    return total, shares
