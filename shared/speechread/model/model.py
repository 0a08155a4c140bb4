"""A trained model, in memory."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import msgspec
from cachetools import LRUCache, cached

from speechread.aam.tracker import FaceAndLips
from speechread.arrays import Arrays
from speechread.errors import SpeechreadError
from speechread.face.viewers import MouthSource
from speechread.features.lips import LipStage
from speechread.fusion.calibration import UNCALIBRATED, Calibration
from speechread.hmm.graph import build_graph
from speechread.hmm.topology import Entry, Topology
from speechread.language.grammar import compile_grammar
from speechread.language.lexicon import Lexicon, pronunciations
from speechread.model.language import Language
from speechread.model.recipe import Recipe
from speechread.model.scorers import Scorers
from speechread.pretrained.dictation import any_letters
from speechread.pretrained.letters import is_letters, letter_topology
from speechread.transcript import CHOICE_NOUNS, Modality

ModalityChoice = Literal["av", "audio", "visual"]


@dataclass(frozen=True)
class CrossValidation:
    """How clips were recognised by drafts of the model that had not seen them."""

    clips: int
    accuracy: dict[str, float]
    """The percentage of them that came out right, for "audio", "visual" and "av"."""
    look_alikes: list[tuple[str, str]]
    """Pairs of phrases that the lips confused, or nearly did; the worst first."""


class Provenance(msgspec.Struct, frozen=True):
    """What a model was trained on, and how it measured."""

    data: str
    clips: int
    seconds: float
    speakers: int
    seed: int
    measured_on: str | None = None
    word_error_rates: dict[str, float] = {}
    cross_validation: CrossValidation | None = None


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
    calibration: Calibration = field(default_factory=lambda: UNCALIBRATED)
    name: str = "unsaved"
    version: str = ""
    """A digest of the stored bundle."""

    def modalities(self, choice: ModalityChoice) -> list[Modality]:
        """The tracks to read for a user's choice. "av" means all that the model knows."""
        if choice == "av":
            return sorted(self.scorers)
        if choice not in self.scorers:
            message = f'The model "{self.name}" was not trained on {CHOICE_NOUNS[choice]}.'
            raise SpeechreadError("invalid_request", message, "modality")
        return [choice]

    def lip_front_end(self) -> LipStage:
        return LipStage(self.recipe, self.lip_arrays)

    @property
    def mouth_source(self) -> MouthSource:
        return MouthSource(self.recipe, self.mouth_only, self.aam)

    def topology_for(self, words: Iterable[str]) -> Topology:
        """With as many of these words as the model can form. A model of phones looks new ones up in its lexicon."""
        if is_letters(self.topology):
            return letter_topology(words)
        if self.topology.spelled is None:
            return self.topology
        new = [word for word in words if word not in self.topology.word_numbers]
        return replace(self.topology, spelled=[*self.topology.spelled, *spell(new, self.topology.units, self.lexicon)])

    def language(self, grammar_text: str | None = None, name: str = "grammar") -> Language:
        """A grammar, by default the model's own, compiled for this model's words."""
        if grammar_text is None and not self.grammar:
            return any_letters()
        return _language(self, self.grammar if grammar_text is None else grammar_text, name)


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
    key=lambda model, text, name: (text, model.topology, model.recipe.hmm.word_penalty, model.recipe.sound.scorer),
    lock=threading.Lock(),
)
def _language(model: Model, text: str, name: str) -> Language:
    grammar = compile_grammar(text, name)

    def spelled_with(topology: Topology) -> Language:
        return Language(grammar, build_graph(grammar, topology, model.recipe.hmm.word_penalty, name), topology)

    language = spelled_with(model.topology_for(grammar.words))
    is_paired = model.recipe.sound.scorer == "english" and not is_letters(model.topology)
    return language._replace(for_sound=spelled_with(letter_topology(grammar.words))) if is_paired else language
