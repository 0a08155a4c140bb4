"""Training and testing many models on the same clips, reading and aligning them only once."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from speechread.blocks import Features
from speechread.corpus.manifest import LabelledClip, read_manifest
from speechread.decoding.decoder import Decoder
from speechread.evaluation.measuring import Noise, noisy_sound
from speechread.evidence import Evidence
from speechread.features.mouths import MouthSource
from speechread.fusion.integration import fuse
from speechread.model.model import Model
from speechread.recipe import MouthRecipe, Recipe, load_recipe
from speechread.training.aligning import align_dataset
from speechread.training.cache import default_cache_folder
from speechread.training.dataset import Dataset, Example, ReadOptions, read_dataset
from speechread.training.fitting import ModelTrainer
from speechread.training.lips import lip_features
from speechread.training.noises import Noises
from speechread.training.segmentation import Segmentation
from speechread.training.train import mouth_source
from speechread.training.vocabulary import Units
from speechread.transcript import Modality

Clips = tuple[LabelledClip, ...]
Tracks = dict[Modality, Features]
SOUND: tuple[Modality, ...] = ("audio",)
LIPS: tuple[Modality, ...] = ("visual",)
BOTH = SOUND + LIPS


def recipe_of(name: str, **sections: dict[str, Any]) -> Recipe:
    return load_recipe(name).changed(sections)


@dataclass(frozen=True)
class Task:
    train: Clips
    test: Clips
    grammar: str
    mouth_only: bool = False


class Heard(NamedTuple):
    """Each clip's words, as said and as recognised. Accuracies are percentages."""

    pairs: list[tuple[Sequence[str], list[str]]]

    @property
    def word_accuracy(self) -> float:
        return 100 - 100 * sum(Levenshtein.distance(*pair) for pair in self.pairs) / sum(len(s) for s, _ in self.pairs)

    @property
    def string_accuracy(self) -> float:
        return 100 * sum(list(said) == heard for said, heard in self.pairs) / len(self.pairs)

    def accuracy_of(self, words: Collection[str]) -> float:
        """For a grammar in which each word has a fixed position."""
        marks = [
            heard[at : at + 1] == [word] for said, heard in self.pairs for at, word in enumerate(said) if word in words
        ]
        return 100 * sum(marks) / len(marks)


class Lab:
    """`labelling` are the clips from which appearance models are built. No task may test on them."""

    def __init__(self, labelling: Clips) -> None:
        self._labelling = labelling
        self._sources: dict[tuple[MouthRecipe, bool], MouthSource] = {}
        self._examples: dict[tuple[LabelledClip, MouthRecipe], Example] = {}
        self._segmentations: dict[object, Segmentation] = {}

    def dataset(self, task: Task, clips: Clips, recipe: Recipe, modalities: Sequence[Modality]) -> Dataset:
        if (key := (recipe.mouth, task.mouth_only)) not in self._sources:
            self._sources[key] = mouth_source(recipe, self._labelling, mouth_only=task.mouth_only)
        source = replace(self._sources[key], recipe=recipe)
        if unread := [clip for clip in clips if (clip, recipe.mouth) not in self._examples]:
            read = read_dataset("experiment", unread, ReadOptions(None, source, default_cache_folder()))
            assert not read.skipped, read.skipped
            self._examples |= {(example.clip, recipe.mouth): example for example in read.examples}
        return Dataset("experiment", [self._examples[clip, recipe.mouth] for clip in clips], modalities, source)

    def trainer(self, task: Task, recipe: Recipe, modalities: Sequence[Modality]) -> ModelTrainer:
        dataset = self.dataset(task, task.train, recipe, modalities)
        if "audio" in modalities:
            dataset = replace(dataset, noises=Noises(dataset.recordings, (), np.random.default_rng(0)))
        # The sound aligns the clips where there is any, and then the lips' settings make no difference.
        key = task.train, recipe.hmm.units, repr(recipe) if task.mouth_only else None
        if key not in self._segmentations:
            every_track = replace(dataset, modalities=LIPS if task.mouth_only else BOTH)
            self._segmentations[key] = align_dataset(every_track, Units(recipe.hmm.units))
        return ModelTrainer(dataset, self._segmentations[key], task.grammar)

    def model(self, task: Task, recipe: Recipe, modalities: Sequence[Modality] = LIPS) -> Model:
        """What `speechread train` would make, without calibration or the modality that is not asked for."""
        return self.trainer(task, recipe, modalities).fit()

    def tracks(
        self, task: Task, model: Model, modalities: Sequence[Modality], snr_db: float | None = None
    ) -> list[Tracks]:
        """The test clips' features, with white noise in the sound if there is a ratio."""
        dataset, clips = self.dataset(task, task.test, model.recipe, modalities), []
        for example in dataset.examples:
            tracks: Tracks = {}
            if "audio" in modalities and example.sound and example.samples is not None:
                samples = example.samples.astype("float32")
                tracks["audio"] = (
                    example.sound if snr_db is None else noisy_sound(samples, example.clip, Noise(), snr_db, model)
                )
            if "visual" in modalities and example.mouths:
                frames = dataset.frame_count(example)
                tracks["visual"] = lip_features(example.mouths, frames, model.recipe, model.lip_arrays)
            clips.append(tracks)
        return clips

    def test(self, task: Task, model: Model, modalities: Sequence[Modality] = LIPS) -> Heard:
        return heard(task, evidence(model, self.tracks(task, model, modalities)))


def evidence(model: Model, clips: list[Tracks]) -> list[list[Evidence]]:
    """From the decoder that serves."""
    decoded = ((*decoder.feed(tracks), *decoder.finish()) for tracks in clips for decoder in [Decoder(model)])
    return [[event for event in events if isinstance(event, Evidence)] for events in decoded]


def heard(task: Task, clips: list[list[Evidence]], audio_weight: float | None = None) -> Heard:
    words = ([word.word for each in utterances for word in fuse(each, audio_weight).words] for utterances in clips)
    return Heard(list(zip((clip.words for clip in task.test), words, strict=True)))


@cache
def clips_of(manifest: Path) -> Clips:
    return tuple(read_manifest(manifest))
