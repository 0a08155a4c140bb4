"""Trying a model on clips that it has not seen: as they are, in bad conditions, and where it ought to refuse."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from speechread.arrays import Flags, Floats, Ints
from speechread.blocks import FRAME_RATE_HZ, Features, Mouths
from speechread.calibration import Check
from speechread.decoding.candidates import evidence_from
from speechread.decoding.endpointer import Segment
from speechread.decoding.first_pass import favour_pause_without_signal
from speechread.decoding.graphs import DecodingGraph, decoding_graph
from speechread.evidence import Evidence
from speechread.features.mfcc import HOP_SAMPLES, SoundFrontEnd
from speechread.hmm.topology import PAUSE
from speechread.language.grammar import compile_grammar, word_loop
from speechread.model.model import Model
from speechread.parallel import map_in_threads
from speechread.training.augmentation import PADDING_FRAMES, augment_mouths, augment_sound
from speechread.training.dataset import Example
from speechread.training.lips import lip_features
from speechread.training.noises import Noises
from speechread.training.segmentation import states_of_words
from speechread.transcript import Modality

MARGIN_FRAMES = 35
LOWEST_SNR_DB = -14.0
# About one sound of speech. Pieces of this length in a new order make words that nobody taught.
PIECE_FRAMES = 12
FORBIDDEN = 1e4
# Real words that were not taught are far harder to refuse than the made-up kinds, and matter most.
UNTAUGHT_WEIGHT = 6.0

Version = Literal["plain", "augmented", "backwards", "shuffled", "untaught", "nothing"]
FAULTS: dict[Version, Check] = {"backwards": "known", "shuffled": "known", "untaught": "known", "nothing": "speech"}
Condition = tuple[Version, Version, bool]
"""The version of the sound and of the lips, and whether one of the words is taken out of the grammar."""
CONDITIONS: list[Condition] = [
    ("plain", "plain", False),
    ("augmented", "plain", False),
    ("augmented", "augmented", False),
    ("augmented", "augmented", False),
    ("augmented", "shuffled", False),
    ("nothing", "augmented", False),
    ("plain", "plain", True),
    ("augmented", "augmented", True),
    ("backwards", "backwards", False),
    ("shuffled", "shuffled", False),
    ("untaught", "untaught", False),
    ("nothing", "nothing", False),
]


class Trial(NamedTuple):
    words: list[str]
    """What the clip says."""
    fault: Check | None
    """The check that ought to fail."""
    plain: bool
    """Whether the clip and the grammar are unchanged."""
    evidence: Evidence
    weight: float = 1.0


def trials_of(
    model: Model, clips: Sequence[tuple[Example, Ints]], noises: Noises | None, hasty: bool = False
) -> list[Trial]:
    """Each clip comes with its frames' states. If `hasty`, clips take turns at the conditions after the first."""
    # Words may be recorded singly for a grammar of sentences.
    grammar, said = model.compiled_grammar(), [word for example, _ in clips for word in example.clip.words]
    if grammar is None or any(grammar.log_weight(example.clip.words) == -np.inf for example, _ in clips):
        grammar = compile_grammar(word_loop(model.lexicon.topology(said).word_numbers))
    graph = decoding_graph(grammar, model.lexicon, model.recipe.hmm.word_penalty)

    def of_clip(number: int) -> list[Trial]:
        random = np.random.default_rng([model.provenance.seed, 6, number])
        conditions = [CONDITIONS[0], *CONDITIONS[1 + number % 2 :: 2]] if hasty else CONDITIONS
        return list(_ClipTrials(model, graph, *clips[number], noises, random).trials(conditions))

    return [trial for trials in map_in_threads(of_clip, range(len(clips))) for trial in trials]


@dataclass(frozen=True)
class _ClipTrials:
    """For one clip. `states` gives each frame's."""

    model: Model
    graph: DecodingGraph
    example: Example
    states: Ints
    noises: Noises | None
    random: np.random.Generator

    def trials(self, conditions: Sequence[Condition]) -> Iterator[Trial]:
        """For each condition: the tracks together, and each alone."""
        words = list(self.example.clip.words)
        names = [name for name in self.model.modalities("av") if self.example.fault(name) is None]
        for sound, lips, near_miss in conditions:
            versions = {name: sound if name == "audio" else lips for name in names}
            # A network's posteriors would give away that the right states are missing.
            if "untaught" in versions.values() and any(self.model.recipe.network(name).passes for name in names):
                continue
            graph = self._without(words[self.random.integers(len(words))]) if near_miss else self.graph
            evidence = self._evidence(versions, graph)
            # With few phrases, every sentence may need a word that has been taken away.
            if evidence is None or max(evidence.favourite(names[0]).alignments[names[0]].shortfalls) > FORBIDDEN / 2:
                continue
            for chosen in [names, *([name] for name in names)][len(names) == 1 :]:
                faults = [FAULTS.get(versions[name]) for name in chosen]
                fault = faults[0] if all(faults) else "allowed" if near_miss else None
                plain = not near_miss and (sound, lips) == ("plain", "plain")
                own = msgspec.structs.replace(evidence, tracks={name: evidence.tracks[name] for name in chosen})
                yield Trial(words, fault, plain, own, UNTAUGHT_WEIGHT if sound == "untaught" else 1.0)

    @property
    def _speech(self) -> Flags:
        speech: Flags = self.states != PAUSE
        return speech

    @property
    def _bounds(self) -> tuple[int, int]:
        spoken = np.flatnonzero(self._speech)
        return spoken[0], spoken[-1] + 1

    def _without(self, word: str) -> DecodingGraph:
        arcs = self.graph.graph
        forbidden = np.isin(arcs.word, self.graph.topology.word_numbers[word])
        return replace(self.graph, graph=arcs._replace(log_weight=np.where(forbidden, -np.inf, arcs.log_weight)))

    def _evidence(self, versions: Mapping[Modality, Version], graph: DecodingGraph) -> Evidence | None:
        start, end = self._bounds
        window = slice(max(start - MARGIN_FRAMES, 0), end + MARGIN_FRAMES)
        speech = self._speech[window]
        tracks = {
            name: (self._sound if name == "audio" else self._lips)(version).fitted(len(self.states))[window]
            for name, version in versions.items()
        }
        scores = {name: self.model.scorers[name].log_scores(track, speech) for name, track in tracks.items()}
        for name, matrix in scores.items():
            favour_pause_without_signal(matrix, tracks)
            if versions[name] == "untaught":
                matrix[:, states_of_words(self.graph.topology, self.example.clip.words)[1:]] -= FORBIDDEN
        return evidence_from(
            self.model, dict.fromkeys(scores, graph), scores, Segment(graph.grammar, 0, tracks, speech)
        )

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
