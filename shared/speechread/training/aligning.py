"""The align stage: the state of every frame of every clip, from transcripts alone."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from speechread.arrays import Arrays, Floats
from speechread.blocks import Features
from speechread.features.dynamics import leading, movement
from speechread.features.methods.linear import cosine_projection
from speechread.progress import Progress, counted, no_progress
from speechread.recipe import Recipe
from speechread.training.dataset import Dataset
from speechread.training.lips import LipDataset, lip_features
from speechread.training.segmentation import Annealing, Segmentation, flat_start, refined, resized, with_transitions
from speechread.training.vocabulary import Units

# Rounds of training: one at each of these temperatures, then plain Viterbi rounds, each group after a resizing.
TEMPERATURES = np.geomspace(60, 3, 20).tolist()
VITERBI_ROUNDS = (2, 3)
ROUNDS_ON_NEW_FEATURES = 5
# Features that need no labels, from which the lips can align themselves when there is no sound.
FIRST_LIP_FEATURES = {"front_end": "identity", "pca_first": 0}
FIRST_LIP_DIMENSIONS = 12
# With more, each take would fit its own first alignment best, and keep it.
MOST_LIP_DIMENSIONS = 24


def align_dataset(dataset: Dataset, units: Units, progress: Progress = no_progress) -> Segmentation:
    """By the sound if it is trained, otherwise by the lips."""
    recipe, transcripts = dataset.recipe, dataset.transcripts
    topology = units.topology(transcripts)
    tying = units.tying(topology)
    seeds = np.random.default_rng(dataset.seed).integers(2**32, size=len(TEMPERATURES)).tolist()
    schedule = list(map(Annealing, TEMPERATURES, seeds, strict=True))

    def annealed(segmentation: Segmentation, features: Sequence[Features], rounds: int, step: str) -> Segmentation:
        for annealing in counted(schedule[-rounds:], step, rounds, progress):
            segmentation = refined(segmentation, features, recipe.hmm, annealing)
        for count in VITERBI_ROUNDS:
            if topology.spelled is None:
                segmentation = resized(segmentation, recipe.hmm)
            for _ in range(count):
                segmentation = refined(segmentation, features, recipe.hmm)
        return replace(segmentation, lip_tying=tying)

    if "audio" in dataset.modalities:
        segmentation = flat_start(transcripts, topology, list(map(_loudness, dataset.sounds)), recipe.hmm)
        segmentation = annealed(segmentation, dataset.sounds, len(schedule), "Aligning the sound")
    else:
        features = _lip_features(dataset, *_first_front_end(recipe))
        segmentation = flat_start(transcripts, topology, list(map(movement, features)), recipe.hmm, by_lips=True)
        segmentation = annealed(segmentation, features, len(schedule), "Aligning the lips")
        features = _lip_features(dataset, recipe, LipDataset.augmented(dataset, segmentation).fit_front_end())
        features = [leading(clip, MOST_LIP_DIMENSIONS) for clip in features]
        segmentation = annealed(segmentation, features, ROUNDS_ON_NEW_FEATURES, "Aligning the lips again")
    # Phones of one viseme last alike too, so that words which look the same get exactly the same score.
    return with_transitions(segmentation, tying)


def _loudness(features: Features) -> Floats:
    log_power = features.values[:, 0]
    floored: Floats = np.maximum(log_power, log_power[features.present].min())
    return floored


def _first_front_end(recipe: Recipe) -> tuple[Recipe, Arrays]:
    dimensions = min(FIRST_LIP_DIMENSIONS, recipe.vector_dims)
    first = recipe.changed({"lips": {**FIRST_LIP_FEATURES, "dimensions": dimensions}})
    is_crop = first.mouth.region == "crop"
    projection = cosine_projection(first.lips, symmetric=True) if is_crop else np.eye(first.vector_dims, dimensions)
    return first, {"projection": projection}


def _lip_features(dataset: Dataset, recipe: Recipe, front_end: Arrays) -> list[Features]:
    lengths = map(dataset.frame_count, dataset.examples)
    return [lip_features(*clip, recipe, front_end) for clip in zip(dataset.mouths, lengths, strict=True)]
