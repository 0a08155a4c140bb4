"""Decoding graphs: a grammar spelled with one scorer's lexicon, ready to be searched."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from cachetools import LRUCache, cached

from speechread.arrays import Floats
from speechread.hmm.graph import Graph, build_graph
from speechread.hmm.lexicon import Lexicon
from speechread.hmm.nbest import Hypothesis, n_best
from speechread.hmm.topology import Entry, Topology
from speechread.language.grammar import Arc, Grammar, grammar_from

FREE_UNIT_PENALTY = 10.0
# In the units of `Grammar.size`: about 250 MB.
CACHED_SIZE = 1_300_000
DICTATION = Grammar([], 1, {})
"""Stands for no grammar. It leaves only the filler, which finds the utterances."""


@dataclass(frozen=True, eq=False)
class DecodingGraph:
    grammar: Grammar
    topology: Topology
    graph: Graph

    def n_best(self, log_scores: Floats, count: int) -> list[Hypothesis]:
        return n_best(self.graph, self.topology.chains, log_scores, count)

    def words_of(self, entries: Sequence[int]) -> list[str]:
        return [self.topology.words[entry] for entry in entries]


def _size(graph: DecodingGraph) -> int:
    return graph.grammar.size + len(graph.topology.entries) + len(graph.graph.trees.unit) // 5


@cached(LRUCache(CACHED_SIZE, _size), condition=threading.Condition())
def decoding_graph(grammar: Grammar, lexicon: Lexicon, word_penalty: float) -> DecodingGraph:
    topology = lexicon.topology(grammar.words)
    return DecodingGraph(grammar, topology, build_graph(grammar, topology, word_penalty))


@cached(LRUCache(CACHED_SIZE, _size), condition=threading.Condition())
def run_on_graph(grammar: Grammar, lexicon: Lexicon, word_penalty: float) -> DecodingGraph:
    """For the first pass: any sentence may follow a finished one at once.

    Speech that touches a sentence then belongs to its utterance, and the final pass has to answer for all of it.
    """
    again, sources = grammar.node_count, {arc.source for arc in grammar.arcs}
    ends = {node: weight for node, weight in grammar.final_log_weights.items() if node not in sources}
    arcs = [
        arc._replace(target=again, log_weight=arc.log_weight + ends[arc.target]) if arc.target in ends else arc
        for arc in grammar.arcs
    ]
    arcs += [arc._replace(source=again) for arc in arcs if arc.source == 0]
    topology, looped = (
        lexicon.topology(grammar.words),
        Grammar(arcs, again + 1, grammar.final_log_weights | {again: 0.0}),
    )
    return DecodingGraph(grammar, topology, build_graph(looped, topology, word_penalty))


def dictation_graph(sentences: Sequence[Sequence[Entry]], lexicon: Lexicon) -> DecodingGraph:
    """For one utterance, of what the lexicon says that it may be."""
    grammar = grammar_from([entry.word for entry in sentence] for sentence in sentences)
    topology = replace(lexicon.topology(), spelled=list(dict.fromkeys(each for said in sentences for each in said)))
    return DecodingGraph(grammar, topology, build_graph(grammar, topology, 0.0))


@lru_cache(maxsize=128)
def free_graph(lexicon: Lexicon) -> DecodingGraph:
    """Any string of the units, whatever the grammar and the dictionary say."""
    topology = lexicon.topology()
    topology = replace(topology, spelled=[Entry(str(unit), (unit,)) for unit in range(len(topology.units))])
    loop = Grammar([Arc(0, 0, word, 0.0) for word in topology.words], 1, {0: 0.0})
    return DecodingGraph(loop, topology, build_graph(loop, topology, FREE_UNIT_PENALTY))
