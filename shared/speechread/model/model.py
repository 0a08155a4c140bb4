"""A trained model, in memory."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import msgspec
from cachetools import LRUCache, cached

from speechread.aam.tracker import FaceAndLips
from speechread.arrays import Arrays
from speechread.errors import SpeechreadError
from speechread.face.viewers import MouthSource
from speechread.features.lips import LipFrontEnd
from speechread.hmm.gaussians import Mixtures
from speechread.hmm.graph import Graph, build_graph
from speechread.hmm.topology import Entry, Topology
from speechread.language.grammar import Grammar, compile_grammar
from speechread.language.lexicon import Lexicon, pronunciations
from speechread.model.recipe import Recipe
from speechread.transcript import Modality

ModalityChoice = Literal["av", "audio", "visual"]
TRACK_NOUNS: dict[Modality, str] = {"audio": "sound", "visual": "lips"}


@dataclass(frozen=True)
class Scorers:
    """One modality's two sets of state scores."""

    spotter: Mixtures
    """Small, and on Δ and ΔΔ alone: finds utterances and gives partial results."""
    final: Mixtures
    """On all the features, once the utterance's mean has been subtracted."""


class Language(NamedTuple):
    """A grammar, ready to be searched with one model."""

    grammar: Grammar
    graph: Graph
    topology: Topology


class Provenance(msgspec.Struct, frozen=True):
    """What a model was trained on, and how it measured."""

    data: str
    clips: int
    seconds: float
    speakers: int
    seed: int
    measured_on: str | None = None
    word_error_rates: dict[str, float] = {}


@dataclass(frozen=True, eq=False)
class Model:
    recipe: Recipe
    grammar: str
    mouth_only: bool
    topology: Topology
    scorers: Mapping[Modality, Scorers]
    lip_arrays: Arrays
    """What the lip front end has learnt."""
    provenance: Provenance
    aam: FaceAndLips | None = None
    lexicon: Lexicon | None = None
    """The user's own, for a model of phones. None means English."""
    name: str = "unsaved"
    version: str = ""
    """A digest of the stored bundle."""

    def modalities(self, choice: ModalityChoice) -> list[Modality]:
        """The tracks to read for a user's choice. "av" means all that the model knows."""
        if choice == "av":
            return sorted(self.scorers)
        if choice not in self.scorers:
            message = f'The model "{self.name}" was not trained on {TRACK_NOUNS[choice]}.'
            raise SpeechreadError("invalid_request", message, "modality")
        return [choice]

    def lip_front_end(self) -> LipFrontEnd:
        return LipFrontEnd(self.recipe, self.lip_arrays)

    @property
    def mouth_source(self) -> MouthSource:
        return MouthSource(self.recipe, self.mouth_only, self.aam)

    def topology_for(self, words: Iterable[str]) -> Topology:
        """With as many of these words as the model can form. A model of phones looks new ones up in its lexicon."""
        if self.topology.spelled is None:
            return self.topology
        new = [word for word in words if word not in self.topology.word_numbers]
        return replace(self.topology, spelled=[*self.topology.spelled, *spell(new, self.topology.units, self.lexicon)])

    def language(self, grammar_text: str | None = None, name: str = "grammar") -> Language:
        """A grammar, by default the model's own, compiled for this model's words."""
        text = self.grammar if grammar_text is None else grammar_text
        return _language(self, text, name)


def spell(words: Iterable[str], phones: Sequence[str], lexicon: Lexicon | None) -> list[Entry]:
    """An entry for each pronunciation that needs only these phones."""
    numbers = {phone: number for number, phone in enumerate(phones)}
    return [
        Entry(word, tuple(numbers[phone] for phone in said))
        for word in words
        for said in pronunciations(word, lexicon)
        if all(phone in numbers for phone in said)
    ]


# Sized in grammar moves, so that a few huge grammars cannot hold as much memory as many small ones would.
@cached(
    LRUCache(500_000, getsizeof=lambda language: 1000 + language.grammar.automaton.size + len(language.graph.word)),
    key=lambda model, text, name: (text, model.topology, model.recipe.hmm.word_penalty),
    lock=threading.Lock(),
)
def _language(model: Model, text: str, name: str) -> Language:
    grammar = compile_grammar(text, name)
    topology = model.topology_for(grammar.words)
    return Language(grammar, build_graph(grammar, topology, model.recipe.hmm.word_penalty, name), topology)
