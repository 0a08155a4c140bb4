"""A trained model, in memory."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Protocol

import msgspec
from cachetools import LRUCache, cached

from speechread.arrays import Floats
from speechread.blocks import Features
from speechread.errors import SpeechreadError
from speechread.features.lips import LipFrontEnd
from speechread.hmm.gaussians import Mixtures
from speechread.hmm.graph import Graph, build_graph
from speechread.hmm.topology import Topology
from speechread.language.grammar import Grammar, compile_grammar
from speechread.model.recipe import Recipe
from speechread.transcript import Modality

ModalityChoice = Literal["av", "audio", "visual"]
TRACK_NOUNS: dict[Modality, str] = {"audio": "sound", "visual": "lips"}


class Scorer(Protocol):
    def log_scores(self, features: Features) -> Floats:
        """(frames, states). An absent frame scores 0 in every state."""


@dataclass(frozen=True)
class Scorers:
    """One modality's two sets of state scores."""

    spotter: Mixtures
    """Small, and on Δ and ΔΔ alone: finds utterances and gives partial results."""
    final: Mixtures
    """On all the features, once the utterance's mean has been subtracted."""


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
    lip_projection: Floats | None
    provenance: Provenance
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
        assert self.lip_projection is not None
        return LipFrontEnd(self.recipe, self.lip_projection)

    def language(self, grammar_text: str | None = None, name: str = "grammar") -> tuple[Grammar, Graph]:
        """A grammar, by default the model's own, compiled for this model's words."""
        text = self.grammar if grammar_text is None else grammar_text
        return _language(text, self.topology, self.recipe.hmm.word_penalty, name)


# Sized in grammar moves, so that a few huge grammars cannot hold as much memory as many small ones would.
@cached(
    LRUCache(500_000, getsizeof=lambda language: 1000 + language[0].automaton.size + len(language[0].arcs)),
    key=lambda text, topology, word_penalty, name: (text, topology, word_penalty),
    lock=threading.Lock(),
)
def _language(text: str, topology: Topology, word_penalty: float, name: str) -> tuple[Grammar, Graph]:
    grammar = compile_grammar(text, name)
    return grammar, build_graph(grammar, topology, word_penalty, name)
