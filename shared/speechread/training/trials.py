"""Trying a model on clips that it has not seen: as they are, in bad conditions, and where it ought to refuse."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from speechread.arrays import Flags, Floats, Ints
from speechread.blocks import FRAME_RATE_HZ, Features, Mouths
from speechread.calibration import Check, Heard
from speechread.decoding.candidates import evidence_from
from speechread.decoding.decoder import Decoder
from speechread.decoding.endpointer import Segment
from speechread.decoding.first_pass import favour_pause_without_signal
from speechread.decoding.graphs import DecodingGraph, decoding_graph
from speechread.evidence import Candidate, Evidence
from speechread.features.mfcc import HOP_SAMPLES, SoundFrontEnd
from speechread.hmm.topology import PAUSE
from speechread.language.grammar import compile_grammar, word_loop
from speechread.model.model import Model
from speechread.parallel import map_in_threads
from speechread.training.augmentation import PADDING_FRAMES, augment_mouths, augment_sound
from speechread.training.dataset import Dataset, Example
from speechread.training.lips import lip_features
from speechread.training.noises import Noises
from speechread.training.segmentation import states_of_words
from speechread.transcript import Modality

MARGIN_FRAMES = 35
LOWEST_SNR_DB = -14.0
# About one sound of speech. Pieces of this length in a new order make words that nobody taught.
PIECE_FRAMES = 12
FORBIDDEN = 1e4

Version = Literal["plain", "augmented", "backwards", "shuffled", "nothing"]
FAULTS: dict[Version, Check] = {"backwards": "known", "shuffled": "known", "nothing": "speech"}
Omission = Literal["grammar", "model"] | None
"""What is kept from knowing the clip: the grammar loses one of its words, or the model all that only it has."""
OMISSION_FAULTS: dict[Omission, Check | None] = {"grammar": "allowed", "model": "known", None: None}
Condition = tuple[Version, Version, Omission]
"""The versions are of the sound and of the lips."""
CONDITIONS: list[Condition] = [
    ("plain", "plain", None),
    ("augmented", "plain", None),
    ("augmented", "augmented", None),
    ("augmented", "augmented", None),
    ("augmented", "shuffled", None),
    ("nothing", "augmented", None),
    ("plain", "plain", "grammar"),
    ("augmented", "augmented", "grammar"),
    ("backwards", "backwards", None),
    ("shuffled", "shuffled", None),
    ("plain", "plain", "model"),
    ("nothing", "nothing", None),
]
# Their threshold is set by real speech alone.
PROTOTYPE_CONDITIONS: list[Condition] = [
    ("plain", "plain", None),
    ("augmented", "plain", None),
    ("plain", "plain", "model"),
    ("augmented", "plain", "model"),
]


class Trial(NamedTuple):
    words: list[str]
    """What the clip says."""
    fault: Check | None
    """The check that ought to fail."""
    plain: bool
    """Whether the clip is unchanged."""
    untaught: float
    """The share of its words that the model was kept from knowing."""
    evidence: Evidence


class Recognised(NamedTuple):
    words: list[str]
    heard: Heard
    utterances: list[Evidence]


@dataclass
class Trials:
    staged: list[Trial] = field(default_factory=list)
    """Under each condition, with the speech's boundaries given."""
    recognised: list[Recognised] = field(default_factory=list)
    """Each clip as it is, by the whole recogniser."""

    def extend(self, other: Trials) -> None:
        self.staged += other.staged
        self.recognised += other.recognised


def trials_of(model: Model, clips: Sequence[tuple[Example, Ints]], dataset: Dataset, hasty: bool = False) -> Trials:
    """Each clip comes with its frames' states. If `hasty`, clips take turns at the conditions after the first."""
    # Words may be recorded singly for a grammar of sentences.
    grammar, said = model.compiled_grammar(), [word for example, _ in clips for word in example.clip.words]
    if grammar is None or not all(grammar.allows(example.clip.words) for example, _ in clips):
        model = replace(model, grammar=word_loop(dict.fromkeys([*model.lexicon.words, *said])))
        grammar = compile_grammar(model.grammar)
    graph = decoding_graph(grammar, model.lexicon, model.recipe.hmm.word_penalty)
    phrase_counts = Counter(word for phrase in set(dataset.transcripts) for word in set(phrase))

    def of_clip(number: int) -> Trials:
        random = np.random.default_rng([model.provenance.seed, 6, number])
        conditions = [CONDITIONS[0], *CONDITIONS[1 + number % 2 :: 2]] if hasty else CONDITIONS
        own = _ClipTrials(model, graph, *clips[number], dataset.noises, phrase_counts, random)
        staged = own.trials(PROTOTYPE_CONDITIONS if model.recipe.prototypes.dimensions else conditions)
        return Trials(list(staged), list(own.recognised()))

    trials = Trials()
    for each in map_in_threads(of_clip, range(len(clips))):
        trials.extend(each)
    return trials


def _is_possible(candidate: Candidate) -> bool:
    return all(max(alignment.shortfalls) < FORBIDDEN / 2 for alignment in candidate.alignments.values())


@dataclass(frozen=True)
class _ClipTrials:
    """For one clip. `states` gives each frame's."""

    model: Model
    graph: DecodingGraph
    example: Example
    states: Ints
    noises: Noises | None
    phrase_counts: Mapping[str, int]
    """In how many different transcripts each word stands."""
    random: np.random.Generator

    def trials(self, conditions: Sequence[Condition]) -> Iterator[Trial]:
        """For each condition: the tracks together, and each alone."""
        words, names = list(self.example.clip.words), list(self._plain)
        for sound, lips, omission in conditions if names else ():
            versions = {name: sound if name == "audio" else lips for name in names}
            # A network's posteriors would give away that the right states are missing.
            if omission == "model" and self.model.recipe.has_network(names):
                continue
            graph = self._without(words[self.random.integers(len(words))]) if omission == "grammar" else self.graph
            untaught = self._own_words() if omission == "model" else []
            evidence = self._evidence(versions, graph, untaught)
            # With few phrases, every sentence may need a word that has been taken away.
            if evidence is None or not (candidates := list(filter(_is_possible, evidence.candidates))):
                continue
            evidence = msgspec.structs.replace(evidence, candidates=candidates)
            for chosen in self._choices:
                faults = [FAULTS.get(versions[name]) for name in chosen]
                fault = faults[0] if all(faults) else OMISSION_FAULTS[omission]
                own = msgspec.structs.replace(evidence, tracks={name: evidence.tracks[name] for name in chosen})
                yield Trial(words, fault, (sound, lips) == ("plain", "plain"), len(untaught) / len(words), own)

    def recognised(self) -> Iterator[Recognised]:
        for chosen in self._choices:
            decoder = Decoder(self.model)
            events = [*decoder.feed({name: self._plain[name] for name in chosen}), *decoder.finish()]
            found = [event for event in events if isinstance(event, Evidence) and event.candidates]
            yield Recognised(list(self.example.clip.words), "av" if len(chosen) == 2 else chosen[0], found)

    @cached_property
    def _plain(self) -> dict[Modality, Features]:
        return {
            name: self._track(name, "plain") for name in self.model.modalities("av") if not self.example.fault(name)
        }

    @property
    def _choices(self) -> list[list[Modality]]:
        return [list(self._plain)] * (len(self._plain) == 2) + [[name] for name in self._plain]

    @property
    def _speech(self) -> Flags:
        speech: Flags = self.states != PAUSE
        return speech

    @property
    def _bounds(self) -> tuple[int, int]:
        spoken = np.flatnonzero(self._speech)
        return spoken[0], spoken[-1] + 1

    def _own_words(self) -> list[str]:
        """What would be missing had this not been taught. Words that other phrases share would still be there."""
        words = list(self.example.clip.words)
        if own := [word for word in words if self.phrase_counts[word] == 1]:
            return own
        # A list may have no phrase left without all of these words, where a grammar of sentences has many.
        return [words[self.random.integers(len(words))]] if self.model.recipe.prototypes.dimensions else words

    def _without(self, word: str) -> DecodingGraph:
        arcs = self.graph.graph
        forbidden = np.isin(arcs.word, self.graph.topology.word_numbers[word])
        return replace(self.graph, graph=arcs._replace(log_weight=np.where(forbidden, -np.inf, arcs.log_weight)))

    def _evidence(
        self, versions: Mapping[Modality, Version], graph: DecodingGraph, untaught: Sequence[str]
    ) -> Evidence | None:
        start, end = self._bounds
        window = slice(max(start - MARGIN_FRAMES, 0), end + MARGIN_FRAMES)
        speech = self._speech[window]
        tracks = {
            name: (self._plain[name] if version == "plain" else self._track(name, version))[window]
            for name, version in versions.items()
        }
        scores = {name: self.model.scorers[name].log_scores(track, speech) for name, track in tracks.items()}
        for matrix in scores.values():
            favour_pause_without_signal(matrix, tracks)
            matrix[:, states_of_words(self.graph.topology, untaught)[1:]] -= FORBIDDEN
        return evidence_from(
            self.model, dict.fromkeys(scores, graph), scores, Segment(graph.grammar, 0, tracks, speech)
        )

    def _track(self, name: Modality, version: Version) -> Features:
        return (self._sound if name == "audio" else self._lips)(version).fitted(len(self.states))

    def _sound(self, version: Version) -> Features:
        assert self.example.samples is not None and self.noises is not None
        samples: Floats = self.example.samples.astype(np.float32)
        samples = samples[self._order(version, len(samples), HOP_SAMPLES)]
        if version == "nothing":
            samples = 0.01 * self.noises.draw(len(samples), self.random)
        elif version == "augmented" or (version in FAULTS and self.random.random() < 0.3):
            samples = augment_sound(samples, self.states, self.noises, LOWEST_SNR_DB, self.random, pace=0)[0][
                PADDING_FRAMES * HOP_SAMPLES :
            ]
        return SoundFrontEnd(self.model.recipe.sound).feed(samples, last=True)

    def _lips(self, version: Version) -> Features:
        mouths, recipe = self.example.mouths, self.model.recipe
        assert mouths is not None
        order = self._order(version, len(mouths.found), recipe.mouth.frame_rate / FRAME_RATE_HZ)
        mouths = Mouths(mouths.views[order], mouths.found[order])
        if version in ("augmented", "nothing") and recipe.mouth.region == "crop":
            mouths = augment_mouths(mouths, self.random, strength=0.6)
        return lip_features(mouths, len(self.states), recipe, self.model.lip_arrays)

    def _order(self, version: Version, length: int, per_frame: float) -> Ints:
        """Which of a track's samples or pictures stands at each place."""
        order = np.arange(length)
        start, end = (min(round(frame * per_frame), length) for frame in self._bounds)
        if version == "backwards":
            order[start:end] = order[start:end][::-1]
        elif version == "shuffled":
            pieces = np.array_split(order[start:end], max(2, round((end - start) / per_frame / PIECE_FRAMES)))
            order[start:end] = np.concatenate(
                [pieces[n][:: self.random.choice([1, -1])] for n in self.random.permutation(len(pieces))]
            )
        elif version == "nothing":
            # To and fro through what came before the speech.
            reach = max(start, 1)
            order = np.abs((order + reach) % (2 * reach) - reach).clip(0, length - 1)
        return order
