"""The order in which a model's parts are learnt from examples."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from speechread.arrays import Floats
from speechread.blocks import FRAME_RATE_HZ, Features
from speechread.hmm.topology import Topology
from speechread.model.model import Scorers
from speechread.model.recipe import Recipe
from speechread.progress import Progress, counted
from speechread.training.examples import Example
from speechread.training.lips import LipTrainer, cosine_projection, lip_features, movement
from speechread.training.segmentation import Heat, Segmentation, flat_start, refined, resized
from speechread.training.sound import loudness, train_sound
from speechread.transcript import Modality

# Rounds of training: one at each of these temperatures, then plain Viterbi rounds, each group after a resizing.
TEMPERATURES = np.geomspace(60, 3, 20).tolist()
VITERBI_ROUNDS = (2, 3)


class Fitted(NamedTuple):
    topology: Topology
    scorers: dict[Modality, Scorers]
    lip_projection: Floats | None


def frame_count(example: Example, modalities: Sequence[Modality], recipe: Recipe) -> int:
    """The length of the track that leads the alignment: the sound, if it is trained."""
    if "audio" in modalities and example.sound is not None:
        return len(example.sound)
    return len(example.mouths.found) * FRAME_RATE_HZ // recipe.mouth.frame_rate if example.mouths else 0


def fit(
    examples: Sequence[Example],
    modalities: Sequence[Modality],
    recipe: Recipe,
    noises: Sequence[Floats],
    seed: int,
    progress: Progress,
) -> Fitted:
    words = sorted({word for example in examples for word in example.clip.words})
    numbers = {word: number for number, word in enumerate(words)}
    sentences = [[numbers[word] for word in example.clip.words] for example in examples]
    mouths = [example.mouths for example in examples if example.mouths is not None]
    lip_trainer = LipTrainer(mouths, recipe, seed)
    scorers: dict[Modality, Scorers] = {}
    random = np.random.default_rng(seed)
    cooling = [Heat(temperature, int(random.integers(2**32))) for temperature in TEMPERATURES]

    def trained(segmentation: Segmentation, features: list[Features], heats: list[Heat], step: str) -> Segmentation:
        for heat in counted(heats, step, len(heats), progress):
            segmentation = refined(segmentation, features, recipe.hmm, heat)
        for rounds in VITERBI_ROUNDS:
            segmentation = resized(segmentation, recipe.hmm)
            for _ in range(rounds):
                segmentation = refined(segmentation, features, recipe.hmm)
        return segmentation

    def projected(projection: Floats) -> list[Features]:
        lengths = (frame_count(example, modalities, recipe) for example in examples)
        return [lip_features(clip, frames, recipe, projection) for clip, frames in zip(mouths, lengths, strict=True)]

    if "audio" in modalities:
        features = [example.sound for example in examples if example.sound is not None]
        segmentation = flat_start(words, sentences, list(map(loudness, features)), recipe.hmm)
        segmentation = trained(segmentation, features, cooling, "Aligning the sound")
        progress("Training on sound", 0, 1)
        scorers["audio"] = train_sound(segmentation, examples, noises, recipe, seed)
        progress("Training on sound", 1, 1)
    else:
        features = projected(cosine_projection(recipe))
        segmentation = flat_start(words, sentences, list(map(movement, features)), recipe.hmm)
        segmentation = trained(segmentation, features, cooling, "Aligning the lips")
        features = projected(lip_trainer.projection(segmentation))
        segmentation = trained(segmentation, features, cooling[-5:], "Aligning the lips again")

    projection = None
    if "visual" in modalities:
        progress("Training on lips", 0, 2)
        projection = lip_trainer.projection(segmentation)
        progress("Training on lips", 1, 2)
        scorers["visual"] = lip_trainer.scorers(segmentation, projection)
        progress("Training on lips", 2, 2)
    return Fitted(segmentation.topology, scorers, projection)
