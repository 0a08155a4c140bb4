"""A grammar's network laid out in arrays, with a prefix tree of the words that leave each node."""

from collections.abc import Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from speechread.arrays import Floats, Ints, ranges
from speechread.errors import SpeechreadError
from speechread.hmm.topology import FILLER, INDEX, Topology
from speechread.language.grammar import Arc, Grammar
from speechread.limits import MAX_GRAPH_UNITS

# Neighbouring frames are scored as if independent, which overstates the evidence about this many times.
GRAMMAR_SCALE = 10.0
NONE = -1


class Trees(NamedTuple):
    """Words that begin with the same units share those branches, and nodes with the same words share a tree.

    The first branches are the roots, which have no unit.
    """

    unit: Ints
    first_child: Ints
    """(branches + 1,)"""
    look_ahead: Floats
    """The log weight of the likeliest word beyond a branch, against its node's best arc. It is paid on the way in."""
    first_end: Ints
    """(branches + 1,): the words that end with a branch, in the arrays below."""
    end_arc: Ints
    """Counted from the node's first arc."""
    end_entry: Ints
    end_log_weight: Floats
    """The entry's own. A bonus is left out of the look-ahead, or long words would fill the beam before they began."""


class Graph(NamedTuple):
    """Each arc is a word, in all its pronunciations. Node 0 starts every sentence."""

    first_arc: Ints
    """(nodes + 1,): node n's arcs are first_arc[n] up to first_arc[n + 1]."""
    final_log_weight: Floats
    best_log_weight: Floats
    """Of each node's arcs."""
    root: Ints
    source: Ints
    target: Ints
    word: Ints
    """Each arc's first entry in the topology."""
    log_weight: Floats
    trees: Trees
    filler_node: int
    """Any string of words loops here, out of the grammar's reach. NONE if the topology has no filler."""


def build_graph(grammar: Grammar, topology: Topology, word_penalty: float) -> Graph:
    """Every word of the grammar must have an entry."""
    arcs, finals, filler_node = grammar.arcs, grammar.final_log_weights, NONE
    if FILLER in topology.word_numbers:
        filler_node = grammar.node_count
        arcs, finals = [*arcs, Arc(filler_node, filler_node, FILLER, 0.0)], {**finals, filler_node: 0.0}
    nodes = grammar.node_count + (filler_node != NONE)
    sources, targets, words, log_weights = zip(*arcs, strict=True)
    source, log_weight = np.array(sources, np.int64), GRAMMAR_SCALE * np.array(log_weights) - word_penalty
    first_arc = np.searchsorted(source, np.arange(nodes + 1)).astype(INDEX)
    final_log_weight, best_log_weight = np.full((2, nodes), -np.inf)
    final_log_weight[list(finals)] = GRAMMAR_SCALE * np.array(list(finals.values()))
    np.maximum.at(best_log_weight, source, log_weight)
    choices, fans = list(zip(words, (log_weight - best_log_weight[source]).tolist(), strict=True)), dict[Fan, int]()
    roots = [fans.setdefault(tuple(choices[first:last]), len(fans)) for first, last in pairwise(first_arc.tolist())]
    return Graph(
        first_arc,
        final_log_weight,
        best_log_weight,
        np.array(roots, INDEX),
        source,
        np.array(targets, INDEX),
        np.array([topology.word_numbers[word][0] for word in words], np.int64),
        log_weight,
        _trees(list(fans), topology),
        filler_node,
    )


def sentence_graph(words: Sequence[str], topology: Topology, word_penalty: float = 0.0) -> Graph:
    """One known sentence, in any of its pronunciations."""
    arcs = [Arc(position, position + 1, word, 0.0) for position, word in enumerate(words)]
    return build_graph(Grammar(arcs, len(words) + 1, {len(words): 0.0}), topology, word_penalty)


Fan = tuple[tuple[str, float], ...]
"""The words that leave a node, with their log weights against the best."""


def _trees(fans: Sequence[Fan], topology: Topology) -> Trees:
    """Grown a level at a time, from a row for each entry of each word of each fan."""
    offsets, units, entry_log_weights = topology.spellings
    entries_of = [topology.word_numbers[word] for fan in fans for word, _ in fan]
    sizes, counts = np.array([len(fan) for fan in fans]), np.array([len(entries) for entries in entries_of])
    entry = np.fromiter(chain.from_iterable(entries_of), np.int64) if counts.sum() <= MAX_GRAPH_UNITS else None
    if entry is None or (lengths := np.diff(offsets)[entry]).sum() > MAX_GRAPH_UNITS:
        message = "The grammar is too large to search. Put words that recur into rules, and numbers into ranges."
        raise SpeechreadError("too_large", message, "grammar")
    branch = np.arange(len(fans)).repeat(sizes).repeat(counts)
    arc = ranges(0 * sizes, sizes).repeat(counts)
    log_weight = np.array([weight for fan in fans for _, weight in fan]).repeat(counts)
    log_weight += np.minimum(entry_log_weights[entry], 0)
    levels = [(np.full(len(fans), NONE), np.full(len(fans), NONE), np.zeros(len(fans)))]
    rows, total = np.arange(len(entry)), len(fans)
    for depth in range(lengths.max()):
        rows = rows[lengths[rows] > depth]
        keys = branch[rows] * len(topology.units) + units[offsets[entry[rows]] + depth]
        keys, children = np.unique(keys, return_inverse=True)
        np.maximum.at(look_ahead := np.full(len(keys), -np.inf), children, log_weight[rows])
        levels.append((*np.divmod(keys, len(topology.units)), look_ahead))
        branch[rows], total = total + children, total + len(keys)
    parent, unit, look_ahead = map(np.concatenate, zip(*levels, strict=True))
    order, every = np.argsort(branch, kind="stable"), np.arange(total + 1)
    first_child, first_end = np.searchsorted(parent, every), np.searchsorted(branch[order], every)
    ends = first_end.astype(INDEX), arc[order].astype(INDEX), entry[order].astype(INDEX)
    return Trees(unit.astype(INDEX), first_child.astype(INDEX), look_ahead, *ends, entry_log_weights[entry[order]])
