"""Frame-synchronous Viterbi beam search. It knows only a graph and a matrix of log scores."""

from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from speechread.arrays import Floats, Ints
from speechread.hmm.graph import NONE, Graph
from speechread.hmm.topology import INDEX, PAUSE, Chains

# A path inside a word carries one integer: (the word end before it + 1) · this + the frame at which it came in.
_FRAME_RANGE = 1 << 24


class Pruning(NamedTuple):
    """Counts are of active units: branches of a prefix tree, each at one node of the graph."""

    beam: float = 200.0
    """How far below the best log score a unit is dropped."""
    min_active: int = 400
    """The beam widens to keep this many, so a smaller graph is searched exactly."""
    max_active: int = 3000


DEFAULT_PRUNING = Pruning()


class WordEnds(NamedTuple):
    """Every word that a surviving path finished: a lattice. Each array has one value for each."""

    arc: Ints
    entry: Ints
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
    """An arc whose word it is inside, or NONE."""
    start: Ints
    """The frame at which that word or pause began."""
    previous: Ints
    """The last word that it finished, or NONE."""


class _Tokens(NamedTuple):
    slots: Ints
    """The places in the next four arrays: those of the active units first, then the free ones."""
    node: Ints
    branch: Ints
    cell_score: Floats
    """(slots, states of the longest unit)"""
    cell_origin: Ints
    node_score: Floats
    node_previous: Ints
    active_nodes: Ints
    counts: Ints
    """Active units, active nodes, word ends, frames."""


class Viterbi:
    """A search that can be fed frames as they come."""

    def __init__(
        self,
        graph: Graph,
        chains: Chains,
        pruning: Pruning = DEFAULT_PRUNING,
        restart_frames: int = 0,
        keeps_rivals: bool = False,
    ) -> None:
        """With `restart_frames`, the filler competes too, and after a pause that long a new sentence may begin.

        With `keeps_rivals`, the lattice also holds the words that a better path beat to their node.
        """
        self._keeps_rivals = keeps_rivals
        self.graph, self.chains, self._pruning, self._restart_frames = graph, chains, pruning, restart_frames
        nodes, cells = len(graph.root), (pruning.max_active, np.diff(chains.first_state).max())
        starts = [0, graph.filler_node] if restart_frames and graph.filler_node != NONE else [0]
        self._tokens = _Tokens(
            np.arange(pruning.max_active, dtype=INDEX),
            np.empty(pruning.max_active, INDEX),
            np.empty(pruning.max_active, INDEX),
            np.empty(cells),
            np.empty(cells, np.int64),
            np.full(nodes, -np.inf),
            np.full(nodes, NONE, np.int64),
            np.zeros(nodes + len(starts), INDEX),
            np.array([0, len(starts), 0, 0], np.int64),
        )
        self._tokens.active_nodes[: len(starts)], self._tokens.node_score[starts] = starts, 0
        self._ends: Ints = np.empty((16384, 5), np.int32)
        self._end_scores: Floats = np.empty((16384, 1))

    @property
    def frames(self) -> int:
        return int(self._tokens.counts[3])

    @property
    def word_ends(self) -> WordEnds:
        count = self._tokens.counts[2]
        return WordEnds(*self._ends[:count].T, self._end_scores[:count, 0])  # type: ignore[call-arg]

    def feed(self, log_scores: Floats) -> Leaders:
        """Advances through (frames, states) log scores."""
        leaders = np.empty((4, len(log_scores)), np.int64)
        log_scores = np.ascontiguousarray(log_scores, np.float32)
        settings = self.graph, self.chains, self._pruning, self._restart_frames, self._keeps_rivals
        self._ends, self._end_scores = _advance(
            *settings, log_scores, self._tokens, self._ends, self._end_scores, leaders
        )
        return Leaders(*leaders)

    def history(self, word_end: int) -> list[int]:
        """The word ends of the path that finished with `word_end`, in order."""
        path, previous = [], self.word_ends.previous
        while word_end != NONE:
            path.append(word_end)
            word_end = int(previous[word_end])
        return path[::-1]

    def best_ending(self) -> tuple[float, int]:
        """The log score and last word end of the best path that the grammar allows to stop here."""
        totals = self._tokens.node_score + self.graph.final_log_weight
        node = totals.argmax()
        return float(totals[node]), int(self._tokens.node_previous[node]) if totals[node] > -np.inf else NONE


@njit(cache=True, nogil=True)
def _advance(
    graph: Graph,
    chains: Chains,
    pruning: Pruning,
    restart_frames: int,
    keeps_rivals: bool,
    log_scores: Floats,
    tokens: _Tokens,
    ends: Ints,
    end_scores: Floats,
    leaders: Ints,
) -> tuple[Ints, Floats]:
    """Returns the lattice's arrays, which may have been replaced by larger ones."""
    slots, slot_node, slot_branch, cell_score, cell_origin, node_score, node_previous, active_nodes, counts = tokens
    count, node_count, end_count, frame = counts[0], counts[1], counts[2], counts[3]
    # Unpacked once, for numba would count a reference to an array each time that it is taken from a tuple.
    first_arc, final_log_weight, best_log_weight, roots, _, targets, _, arc_log_weight, trees, filler_node = graph
    branch_unit, first_child, look_ahead, first_end, end_arc, end_entry, end_log_weight = trees
    first_state, log_stay, log_leave = chains.first_state, chains.log_stay, chains.log_leave
    exit_score, exit_origin = np.empty(len(slots)), np.empty(len(slots), np.int64)
    # The best score of each active unit and then of each newcomer, and the newcomers' node, branch and origin.
    tops, newcomers = np.empty((2 * len(slots), 1)), np.empty((2 * len(slots), 3), np.int64)
    places, mask, have_changed = np.empty(8 * len(slots) + 8, np.int64), 0, True
    for row in range(len(log_scores)):
        scores = log_scores[row]

        # Note each unit's place in a hash table. In a small graph they soon stay the same.
        if have_changed:
            mask = 7
            while mask < 3 * count:
                mask = 2 * mask + 1
            places[: mask + 1] = NONE
            for index in range(count):
                place = _hashed(slot_node[slots[index]], slot_branch[slots[index]], mask)
                while places[place] != NONE:
                    place = (place + 1) & mask
                places[place] = index

        # Move every path inside a unit on by one frame.
        most, best, worst = count, -np.inf, np.inf
        for index in range(count):
            slot = slots[index]
            unit = branch_unit[slot_branch[slot]]
            arriving, origin, top, cell = -np.inf, 0, -np.inf, np.uint64(0)
            # Unsigned indices spare numba its test for negative ones.
            for state in range(np.uint64(first_state[unit]), np.uint64(first_state[unit + 1])):
                old, old_origin = cell_score[slot, cell], cell_origin[slot, cell]
                staying = old + log_stay[state]
                # A choice by arithmetic, because the processor could not predict a branch.
                cell_origin[slot, cell] = old_origin + (arriving > staying) * (origin - old_origin)
                cell_score[slot, cell] = score = max(arriving, staying) + scores[state]
                arriving, origin, top, cell = old + log_leave[state], old_origin, max(top, score), cell + np.uint64(1)
            exit_score[index], exit_origin[index], tops[index, 0] = arriving, origin, top
            most += np.int64(first_child[slot_branch[slot] + 1]) - first_child[slot_branch[slot]]
            best, worst = max(best, top), min(worst, top)

        # Paths enter the units that follow a finished unit or a live node. Newcomers can only raise the cut-off.
        cutoff, total = min(best - pruning.beam, worst) if count >= pruning.min_active else -np.inf, count
        # Arrays grow only between the loops, inside which numba would count references to them at every turn.
        for index in range(node_count):
            most += np.int64(first_child[roots[active_nodes[index]] + 1]) - first_child[roots[active_nodes[index]]]
        while len(tops) < most:
            tops, newcomers = _doubled(tops), _doubled(newcomers)
        for index in range(count + node_count):
            if index < count:
                node, parent = slot_node[slots[index]], slot_branch[slots[index]]
                arriving, origin = exit_score[index] - look_ahead[parent], exit_origin[index]
            else:
                node = active_nodes[index - count]
                parent, arriving = roots[node], node_score[node] + best_log_weight[node]
                origin = (node_previous[node] + 1) * _FRAME_RANGE + frame
            for branch in range(first_child[parent], first_child[parent + 1]):
                score = arriving + look_ahead[branch] + scores[first_state[branch_unit[branch]]]
                if score < cutoff or score == -np.inf:
                    continue
                place = _hashed(node, branch, mask)
                found = places[place]
                while found != NONE and (slot_node[slots[found]] != node or slot_branch[slots[found]] != branch):
                    place = (place + 1) & mask
                    found = places[place]
                if found == NONE:
                    tops[total, 0], newcomers[total, 0] = score, node
                    newcomers[total, 1], newcomers[total, 2] = branch, origin
                    total += 1
                elif score > cell_score[slots[found], 0]:
                    cell_score[slots[found], 0], cell_origin[slots[found], 0] = score, origin
                    tops[found, 0] = max(tops[found, 0], score)

        # Keep the best units. Those that tie at the cut-off get only the room that better ones leave.
        cutoff, room = _cutoff(tops, total, pruning), len(slots)
        for index in range(total):
            room -= tops[index, 0] > cutoff
        best, best_slot, kept = -np.inf, NONE, 0
        for index in range(total):
            top = tops[index, 0]
            if top < cutoff or top == -np.inf or (top == cutoff and room == 0):
                continue
            room -= top == cutoff
            if index < count:
                slots[kept], slots[index] = slots[index], slots[kept]
            else:
                slot = slots[kept]
                slot_node[slot], slot_branch[slot] = newcomers[index, 0], newcomers[index, 1]
                cell_score[slot] = -np.inf
                cell_score[slot, 0], cell_origin[slot, 0] = top, newcomers[index, 2]
            if top > best:
                best, best_slot = top, slots[kept]
            kept += 1
        count, have_changed = kept, not kept == count == total
        # Only the likeliest units' words are worth keeping as rivals to better paths.
        rival_floor = -np.inf if keeps_rivals else np.inf
        if keeps_rivals and count > pruning.min_active:
            rival_floor = _kth_largest(tops, total, pruning.min_active)

        # Let every path at a node pause. Where sentences start, nothing is pruned, since speech may yet begin.
        best_node, kept, restart_score, restart_previous = NONE, 0, -np.inf, NONE
        for node in active_nodes[:node_count]:
            node_score[node] += log_stay[PAUSE] + scores[PAUSE]
            if node_score[node] <= cutoff and node != 0 and node != filler_node:
                node_score[node] = -np.inf
                continue
            active_nodes[kept] = node
            kept += 1
            if node_score[node] >= best:
                best, best_node = node_score[node], node
            previous, score = node_previous[node], node_score[node] + final_log_weight[node] - 1
            if previous != NONE and 0 < restart_frames <= frame + 1 - ends[previous, 3] and score > restart_score:
                restart_score, restart_previous = score, previous
        node_count = kept
        leaders[0, row], leaders[1, row], leaders[2, row], leaders[3, row] = best_node, NONE, 0, NONE
        if best_node != NONE and node_previous[best_node] != NONE:
            previous = node_previous[best_node]
            leaders[2, row], leaders[3, row] = ends[previous, 3], previous
        elif best_node == NONE and best_slot != NONE:
            branch, cell_number = slot_branch[best_slot], 0
            while cell_score[best_slot, cell_number] < best:
                cell_number += 1
            while first_end[branch] == first_end[branch + 1]:
                branch = first_child[branch]
            origin = cell_origin[best_slot, cell_number]
            leaders[1, row] = first_arc[slot_node[best_slot]] + end_arc[first_end[branch]]
            leaders[2, row], leaders[3, row] = origin % _FRAME_RANGE, origin // _FRAME_RANGE - 1
        for node in (0, max(filler_node, 0)):
            if restart_score > node_score[node]:
                node_score[node], node_previous[node] = restart_score, restart_previous

        # Finish the words that can finish.
        frame, most = frame + 1, end_count
        for index in range(count):
            most += np.int64(first_end[slot_branch[slots[index]] + 1]) - first_end[slot_branch[slots[index]]]
        while len(ends) < most:
            ends, end_scores = _doubled(ends), _doubled(end_scores)
        for index in range(count):
            slot = slots[index]
            node, branch = slot_node[slot], slot_branch[slot]
            state = first_state[branch_unit[branch] + 1] - 1
            last = state - first_state[branch_unit[branch]]
            unpaid = log_leave[state] - look_ahead[branch] - best_log_weight[node]
            for end in range(first_end[branch], first_end[branch + 1]):
                arc = np.int64(first_arc[node]) + end_arc[end]
                score = cell_score[slot, last] + unpaid + arc_log_weight[arc] + end_log_weight[end]
                target, origin = targets[arc], cell_origin[slot, last]
                if not score > cutoff or (score <= node_score[target] and score < rival_floor):
                    continue
                ends[end_count, 0], ends[end_count, 1], end_scores[end_count, 0] = arc, end_entry[end], score
                ends[end_count, 2], ends[end_count, 3] = origin % _FRAME_RANGE, frame
                ends[end_count, 4] = origin // _FRAME_RANGE - 1
                if score > node_score[target]:
                    if node_score[target] == -np.inf:
                        active_nodes[node_count] = target
                        node_count += 1
                    node_score[target], node_previous[target] = score, end_count
                end_count += 1
    counts[0], counts[1], counts[2], counts[3] = count, node_count, end_count, frame
    return ends, end_scores


@njit()
def _hashed(node: int, branch: int, mask: int) -> int:
    return ((node * 1_000_003 + branch) * 2_654_435_761 >> 12) & mask


@njit()
def _doubled(rows: NDArray[Any]) -> NDArray[Any]:
    larger = np.empty((2 * len(rows), rows.shape[1]), rows.dtype)
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            larger[row, column] = rows[row, column]
    return larger


@njit()
def _cutoff(tops: Floats, count: int, pruning: Pruning) -> float:
    if count <= pruning.min_active:
        return -np.inf
    best, inside = -np.inf, 0
    for index in range(count):
        best = max(best, tops[index, 0])
    for index in range(count):
        inside += tops[index, 0] >= best - pruning.beam
    wanted = min(max(inside, pruning.min_active), pruning.max_active)
    return best - pruning.beam if wanted == inside else _kth_largest(tops, count, wanted)


@njit()
def _kth_largest(tops: Floats, count: int, k: int) -> float:
    """Hoare's selection. NumPy's partition would take numba seconds longer to compile."""
    values, low, high = tops[:count, 0].copy(), 0, count - 1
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
