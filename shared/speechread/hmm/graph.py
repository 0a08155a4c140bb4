"""A grammar's network laid out in arrays, with a chain of states along each arc."""

from collections.abc import Container, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from speechread.arrays import Floats, Ints
from speechread.errors import SpeechreadError
from speechread.hmm.topology import Chains, Topology
from speechread.language.automaton import Automaton
from speechread.language.grammar import Arc, Grammar

# Neighbouring frames are scored as if independent, which overstates the evidence about this many times.
GRAMMAR_SCALE = 10.0
FREE_UNIT_PENALTY = 10.0


class Graph(NamedTuple):
    first_arc: Ints
    """(nodes + 1,): node n's arcs are first_arc[n] up to first_arc[n + 1]."""
    final_log_weight: Floats
    source: Ints
    target: Ints
    word: Ints
    """Each arc's entry in the topology."""
    label: Ints
    """The same for all pronunciations of one word."""
    log_weight: Floats
    first_cell: Ints
    """(arcs + 1,): where each arc's states lie in the search's arrays."""


def require_known_words(words: Iterable[str], known: Container[str], name: str) -> None:
    if unknown := [word for word in words if word not in known]:
        listed = ", ".join(f'"{word}"' for word in unknown[:10])
        more = f" and {len(unknown) - 10} more" if len(unknown) > 10 else ""
        message = f"{name} has words that the model cannot form: {listed}{more}."
        raise SpeechreadError("invalid_grammar", message, "grammar")


def build_graph(grammar: Grammar, topology: Topology, word_penalty: float, name: str = "grammar") -> Graph:
    require_known_words(grammar.words, topology.word_numbers, name)
    entries = topology.word_numbers
    rows = [
        (*arc[:2], entry, entries[arc.word][0], arc.log_weight + topology.entries[entry].log_weight)
        for arc in grammar.arcs
        for entry in entries[arc.word]
    ]
    sources, targets, words, labels, log_weights = zip(*rows, strict=True)
    word = np.array(words, np.int64)
    final_log_weight = np.full(grammar.node_count, -np.inf)
    final_log_weight[list(grammar.final_log_weights)] = list(grammar.final_log_weights.values())
    return Graph(
        first_arc=np.searchsorted(sources, np.arange(grammar.node_count + 1)).astype(np.int64),
        final_log_weight=GRAMMAR_SCALE * final_log_weight,
        source=np.array(sources, np.int64),
        target=np.array(targets, np.int64),
        word=word,
        label=np.array(labels, np.int64),
        log_weight=GRAMMAR_SCALE * np.array(log_weights) - word_penalty,
        first_cell=np.concatenate([[0], np.cumsum(np.diff(topology.chains.offsets)[word])]).astype(np.int64),
    )


def sentence_graph(words: Sequence[str], topology: Topology, word_penalty: float = 0.0) -> Graph:
    """One known sentence, in any of its pronunciations."""
    arcs = [Arc(position, position + 1, word, 0.0) for position, word in enumerate(words)]
    return build_graph(Grammar(arcs, len(words) + 1, {len(words): 0.0}, Automaton()), topology, word_penalty)


@lru_cache(maxsize=128)
def free_search(topology: Topology) -> tuple[Graph, Chains]:
    """Any string of the units, whatever the grammar and the lexicon say."""
    units = Topology(topology.units, topology.state_counts, topology.stay_probabilities)
    loop = Grammar([Arc(0, 0, unit, 0.0) for unit in units.units], 1, {0: 0.0}, Automaton())
    return build_graph(loop, units, FREE_UNIT_PENALTY), units.chains
