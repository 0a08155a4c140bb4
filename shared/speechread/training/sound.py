"""Training on the sound."""

from collections.abc import Sequence

import numpy as np

from speechread.arrays import Floats, Ints
from speechread.blocks import Features
from speechread.features.dynamics import leading, without_mean
from speechread.features.mfcc import SoundFrontEnd
from speechread.hmm.topology import PAUSE
from speechread.model.recipe import Recipe
from speechread.parallel import map_in_threads
from speechread.training.examples import Example, recordings_of
from speechread.training.noises import Noises
from speechread.training.scorers import Aligned
from speechread.training.segmentation import Segmentation
from speechread.training.varied_sound import varied_sound

LOWEST_SNR_DB = -10.0


def loudness(features: Features) -> Floats:
    log_power = features.values[:, 0]
    floored: Floats = np.maximum(log_power, log_power[features.present].min())
    return floored


def aligned_sound(
    segmentation: Segmentation, examples: Sequence[Example], noises: Noises, recipe: Recipe, seed: int
) -> Aligned:
    """Noisy copies borrow the alignment of the clean clip, which is better than any of their own."""
    features = [example.sound for example in examples if example.sound is not None]
    recordings = recordings_of(examples)
    labels, centred = segmentation.labels, segmentation.centred(features)
    biases = _word_biases(features, centred, [example.clip.speaker for example in examples])

    def noisy_copy(number: int) -> tuple[Features, Ints]:
        index, random = number % len(recordings), np.random.default_rng([seed, 0, number])
        samples, states = varied_sound(recordings[index], labels[index], noises, LOWEST_SNR_DB, random, pace=0)
        copy = without_mean(
            leading(SoundFrontEnd(recipe.sound).feed(samples, last=True), recipe.mixture_dims("audio")), states != PAUSE
        )
        return Features(copy.values + np.float32(random.random()) * biases[index], copy.present), states

    copies = map_in_threads(noisy_copy, range(recipe.sound.noisy_copies * len(recordings)))
    in_longer_speech = [Features(clip.values + bias, clip.present) for clip, bias in zip(centred, biases, strict=True)]
    every_copy = centred + in_longer_speech + [copy for copy, _ in copies]
    return Aligned(segmentation, every_copy, 2 * labels + [states for _, states in copies])


def _word_biases(features: Sequence[Features], centred: Sequence[Features], speakers: Sequence[str]) -> Floats:
    """(clips, dims): how far each clip's mean lies from its speaker's.

    A short clip's mean holds its own vowels as well as the microphone. Copies with that part put back teach how its
    words look inside a longer utterance, so that words which were recorded singly can be said in strings.
    """
    means = np.array([raw.values[0] - clip.values[0] for raw, clip in zip(features, centred, strict=True)])
    groups = np.unique(speakers, return_inverse=True)[1]
    for group in range(groups.max() + 1):
        means[groups == group] -= means[groups == group].mean(axis=0)
    return means
