"""The order in which clips are aligned to their transcripts, starting from nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from speechread.arrays import Arrays, Floats, Ints
from speechread.blocks import FRAME_RATE_HZ, Features
from speechread.features.dynamics import movement
from speechread.features.methods.dct import cosine_projection
from speechread.hmm.topology import Topology
from speechread.language.lexicon import ENGLISH_VISEMES, Lexicon, parse_visemes
from speechread.model.recipe import Recipe
from speechread.progress import Progress, counted, no_progress
from speechread.training.examples import Example, mouths_of, recordings_of
from speechread.training.lips import LipTrainer, lip_features
from speechread.training.noises import Noises
from speechread.training.segmentation import Heat, Segmentation, flat_start, refined, resized, with_transitions
from speechread.training.sound import loudness
from speechread.training.units import phone_topology, viseme_tying
from speechread.transcript import Modality

# Rounds of training: one at each of these temperatures, then plain Viterbi rounds, each group after a resizing.
TEMPERATURES = np.geomspace(60, 3, 20).tolist()
VITERBI_ROUNDS = (2, 3)
ROUNDS_ON_NEW_FEATURES = 5
# Features that need no labels, from which the lips can align themselves when there is no sound.
FIRST_LIP_FEATURES = {"front_end": "identity", "pca_first": 0}
FIRST_LIP_DIMENSIONS = 12


@dataclass(frozen=True)
class Aligner:
    recipe: Recipe
    modalities: Sequence[Modality]
    seed: int = 0
    lexicon: Lexicon | None = None
    visemes: Mapping[str, str] = field(default_factory=lambda: parse_visemes(ENGLISH_VISEMES, "English"))
    progress: Progress = no_progress

    def frame_count(self, example: Example) -> int:
        """The length of the track that leads the alignment: the sound, if it is trained."""
        if "audio" in self.modalities and example.sound is not None:
            return len(example.sound)
        return len(example.mouths.found) * FRAME_RATE_HZ // self.recipe.mouth.frame_rate if example.mouths else 0

    def phones(self, transcripts: Sequence[Sequence[str]]) -> Topology | None:
        """None for whole words. Raises if the lexicon or the viseme map does not cover the transcripts."""
        if self.recipe.hmm.units == "words":
            return None
        topology = phone_topology((word for transcript in transcripts for word in transcript), self.lexicon)
        self._tying(topology)
        return topology

    def segment(self, examples: Sequence[Example]) -> Segmentation:
        transcripts = [example.clip.words for example in examples]
        phones = self.phones(transcripts)
        if "audio" in self.modalities:
            features = [example.sound for example in examples if example.sound is not None]
            segmentation = flat_start(transcripts, phones, list(map(loudness, features)), self.recipe.hmm)
            segmentation = self._annealed(segmentation, features, len(TEMPERATURES), "Aligning the sound")
        else:
            dimensions = min(FIRST_LIP_DIMENSIONS, self.recipe.vector_dims)
            first = self.recipe.changed({"lips": {**FIRST_LIP_FEATURES, "dimensions": dimensions}})
            is_crop = first.mouth.region == "crop"
            projection = (
                cosine_projection(first.lips, symmetric=True) if is_crop else np.eye(first.vector_dims, dimensions)
            )
            features = self._lip_features(examples, first, {"projection": projection})
            segmentation = flat_start(transcripts, phones, list(map(movement, features)), self.recipe.hmm, by_lips=True)
            segmentation = self._annealed(segmentation, features, len(TEMPERATURES), "Aligning the lips")
            features = self._lip_features(
                examples, self.recipe, self.lip_trainer(examples, segmentation).learn_front_end()
            )
            segmentation = self._annealed(segmentation, features, ROUNDS_ON_NEW_FEATURES, "Aligning the lips again")
        # Phones of one viseme last alike too, so that words which look the same get exactly the same score.
        return with_transitions(segmentation, self._tying(segmentation.topology))

    def lip_trainer(self, examples: Sequence[Example], segmentation: Segmentation) -> LipTrainer:
        return LipTrainer(mouths_of(examples), segmentation, self.recipe, self.seed, self._tying(segmentation.topology))

    def noises(self, examples: Sequence[Example], folders: Sequence[Sequence[Floats]]) -> Noises | None:
        random = np.random.default_rng([self.seed, 5])
        return Noises(recordings_of(examples), folders, random) if "audio" in self.modalities else None

    def _tying(self, topology: Topology) -> Ints | None:
        return viseme_tying(topology, self.visemes) if self.recipe.hmm.units == "visemes" else None

    def _lip_features(self, examples: Sequence[Example], recipe: Recipe, arrays: Arrays) -> list[Features]:
        return [lip_features(e.mouths, self.frame_count(e), recipe, arrays) for e in examples if e.mouths is not None]

    def _annealed(self, segmentation: Segmentation, features: list[Features], rounds: int, step: str) -> Segmentation:
        seeds = np.random.default_rng(self.seed).integers(2**32, size=len(TEMPERATURES)).tolist()
        for heat in counted(list(map(Heat, TEMPERATURES, seeds))[-rounds:], step, rounds, self.progress):
            segmentation = refined(segmentation, features, self.recipe.hmm, heat)
        for count in VITERBI_ROUNDS:
            if segmentation.topology.spelled is None:
                segmentation = resized(segmentation, self.recipe.hmm)
            for _ in range(count):
                segmentation = refined(segmentation, features, self.recipe.hmm)
        return segmentation
