"""Continuous recognition of phones or visemes, with no words: what each modality can tell apart."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from rapidfuzz.distance import Levenshtein

from speechread.decoding.forced import Forced
from speechread.hmm.graph import build_graph
from speechread.hmm.nbest import n_best
from speechread.hmm.topology import Entry, Topology
from speechread.hmm.viterbi import Pruning
from speechread.language.grammar import Arc, Grammar

NOTHING = ""


def pair_grammar(sequences: Iterable[Sequence[str]]) -> Grammar:
    """Allows, at equal weight, any string in which each neighbouring pair occurs in `sequences`. So do its ends."""
    pairs = sorted({pair for sequence in sequences for pair in pairwise((NOTHING, *sequence, NOTHING))})
    nodes = {label: node for node, label in enumerate(sorted({first for first, _ in pairs}))}
    arcs = [Arc(nodes[first], nodes[second], second, 0.0) for first, second in pairs if second]
    return Grammar(arcs, len(nodes), {nodes[first]: 0.0 for first, second in pairs if not second})


@dataclass
class PhoneRecognizer:
    """Counts (said, heard) pairs. NOTHING on the left is an insertion, and on the right a deletion."""

    topology: Topology
    labels: Mapping[str, str]
    """What each phone counts as: itself, or its viseme."""
    grammar: Grammar
    penalty: float
    confusions: Counter[tuple[str, str]] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        # Phones of one viseme share their states' scores, so any of them can stand for it.
        units = {self.labels[phone]: number for number, phone in enumerate(self.topology.units)}
        entries = [Entry(label, (unit,)) for label, unit in units.items()]
        self._loop = Topology(
            self.topology.units, self.topology.state_counts, self.topology.stay_probabilities, entries
        )
        self._graph = build_graph(self.grammar, self._loop, self.penalty)

    def add(self, forced: Forced) -> None:
        """The forced alignment supplies the clip's scores, and the pronunciations that count as right."""
        said = [self.labels[phone.label] for phone in forced.phones()]
        arcs = len(self._graph.word)
        best = n_best(self._graph, self._loop.chains, forced.log_scores, 1, Pruning(min_active=arcs, max_active=arcs))
        heard = [self._loop.words[entry] for hypothesis in best for entry in hypothesis.words]
        for step in Levenshtein.opcodes(said, heard):
            left, right = said[step.src_start : step.src_end], heard[step.dest_start : step.dest_end]
            self.confusions.update(zip(left or [NOTHING] * len(right), right or [NOTHING] * len(left), strict=True))

    def correct_and_accuracy(self, among: Iterable[str]) -> tuple[float, float]:
        """Percentages of the labels said that are among these. Accuracy also counts their insertions as errors."""
        among = set(among)
        total = sum(count for (said, _), count in self.confusions.items() if said in among)
        right = sum(self.confusions[label, label] for label in among)
        inserted = sum(self.confusions[NOTHING, label] for label in among)
        return 100 * right / total, 100 * (right - inserted) / total
