"""A trained model, in memory."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import msgspec

from speechread.aam.tracker import FaceAndLips
from speechread.arrays import Arrays
from speechread.calibration import UNCALIBRATED, Calibration
from speechread.errors import SpeechreadError
from speechread.features.lips import LipStage, Presence
from speechread.features.mfcc import SoundFrontEnd
from speechread.features.mouths import MouthSource
from speechread.hmm.lexicon import Lexicon
from speechread.language.grammar import Grammar, compile_grammar, require_known_words
from speechread.model.scorers import Scorer
from speechread.options import Options
from speechread.recipe import Recipe
from speechread.synchrony.network import SynchronyModel
from speechread.transcript import CHOICE_NOUNS, Modality, ModalityChoice


@dataclass(frozen=True)
class CrossValidation:
    """How clips were recognised by models that were trained without them."""

    clips: int
    accuracy: dict[str, float]
    """The percentage of them that came out right, for "audio", "visual" and "av"."""
    look_alikes: list[tuple[str, str]]
    """Pairs of phrases that the lips confused, or nearly did; the worst first."""
    needs_takes: list[str] = field(default_factory=list)
    """Phrases that another take would help most; the neediest first."""
    measured_on: str = ""
    """What these figures do and do not show, in a sentence or two for the user."""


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
    lesson_digest: str = ""
    """Of the phrases and takes that it was taught, if it comes from a lesson."""
    clip_digests: list[str] = []
    speaker_digests: list[str] = []
    """By which an evaluation knows the clips and speakers that it was trained on."""

    def after(self, base: Provenance) -> Provenance:
        """For a model that started from another, and so has learnt from that one's clips too."""
        both = {key: sorted({*getattr(self, key), *getattr(base, key)}) for key in ("clip_digests", "speaker_digests")}
        return msgspec.structs.replace(self, **both)


@dataclass(frozen=True, eq=False)
class Model:
    recipe: Recipe
    grammar: str
    """Empty for a model that takes dictation."""
    mouth_only: bool
    scorers: Mapping[Modality, Scorer]
    lip_arrays: Arrays
    """What the lip front end has learnt."""
    provenance: Provenance
    aam: FaceAndLips | None = None
    calibration: Calibration = field(default_factory=lambda: UNCALIBRATED)
    name: str = "unsaved"
    version: str = ""
    """A digest of the stored bundle."""
    left_out: tuple[Modality, ...] = ()
    """The tracks whose scorers `for_front_ends` has dropped."""
    synchrony: SynchronyModel | None = None
    """What matches lips to sound. None means the bundled model."""

    @property
    def lexicon(self) -> Lexicon:
        """That of the first pass, which all tracks share."""
        scorer = next(iter(self.scorers.values()))
        return (scorer.first_pass or scorer).lexicon

    @property
    def reads_lips(self) -> bool:
        return "visual" in self.scorers or "visual" in self.left_out

    def modalities(self, choice: ModalityChoice) -> list[Modality]:
        """The tracks that give the words, for a user's choice. "av" means all that the model knows."""
        if choice == "av":
            return sorted(self.scorers)
        if choice not in self.scorers:
            message = f'The model "{self.name}" was not trained on {CHOICE_NOUNS[choice]}.'
            raise SpeechreadError("invalid_request", message, "modality")
        return [choice]

    def tracks(self, choice: ModalityChoice) -> list[Modality]:
        """Those to read. A model of the sound alone still watches the picture, to see who is speaking."""
        return ["audio", "visual"] if choice == "av" and "audio" in self.scorers else self.modalities(choice)

    def lip_front_end(self) -> LipStage | Presence:
        return LipStage(self.recipe, self.lip_arrays) if self.reads_lips else Presence(self.recipe)

    @property
    def mouth_source(self) -> MouthSource:
        return MouthSource(self.recipe, self.mouth_only, self.aam)

    def sound_front_end(self) -> SoundFrontEnd:
        return SoundFrontEnd(self.recipe.sound, any(each.reads == "waveform" for each in self.scorers.values()))

    def for_front_ends(self) -> Model:
        """In a twentieth of the memory: with only those scorers that ask something of a front end."""
        kept = {name: each for name, each in self.scorers.items() if each.reads != "features"}
        return replace(self, scorers=kept, left_out=tuple(self.scorers.keys() - kept.keys()))

    def compiled_grammar(self, text: str | None = None, name: str = "grammar") -> Grammar | None:
        """By default the model's own, and None for dictation. Refuses words that the model cannot form."""
        if text is None and not self.grammar:
            return None
        grammar = compile_grammar(self.grammar if text is None else text, name)
        for lexicon in dict.fromkeys([self.lexicon, *(scorer.lexicon for scorer in self.scorers.values())]):
            require_known_words(grammar.words, lexicon.forms, name)
        return grammar

    def check(self, options: Options, grammar_name: str = "grammar") -> None:
        """Refuses what the model cannot do, before any media is read."""
        self.modalities(options.modality)
        if options.require_lips and options.modality == "audio":
            message = 'Lips cannot be required with the modality "audio", which leaves the picture unread.'
            raise SpeechreadError("invalid_request", message, "require_lips")
        self.compiled_grammar(options.grammar, grammar_name)
