"""A grammar, ready to be searched with one model."""

from typing import NamedTuple

from speechread.hmm.graph import Graph
from speechread.hmm.topology import Topology
from speechread.language.grammar import Grammar
from speechread.transcript import Modality


class Language(NamedTuple):
    grammar: Grammar
    graph: Graph
    topology: Topology
    for_sound: "Language | None" = None
    """Where the sound is scored in other units than the lips."""

    def of(self, modality: Modality) -> "Language":
        return self.for_sound if modality == "audio" and self.for_sound else self
