"""Frames labelled with their states, augmented copies included, and the Gaussian mixtures estimated from them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import msgspec
import numpy as np

from speechread.arrays import Arrays, Floats, Ints
from speechread.blocks import Features
from speechread.features.dynamics import dynamics_only, leading, mean_normalised
from speechread.features.mfcc import SoundFrontEnd
from speechread.hmm.gaussians import Mixtures
from speechread.hmm.graph import build_graph
from speechread.hmm.topology import PAUSE
from speechread.language.grammar import compile_grammar, word_loop
from speechread.parallel import map_in_threads
from speechread.recipe import HmmRecipe
from speechread.training.augmentation import augment_sound
from speechread.training.dataset import Dataset
from speechread.training.mixtures import estimate_mixtures
from speechread.training.reestimation import Reestimator
from speechread.training.segmentation import Segmentation

FIRST_PASS_MIXTURES = 4
MARGIN_FRAMES = 20
LOWEST_SNR_DB = -10.0


@dataclass(frozen=True)
class LabelledFrames:
    """Every clip's features after mean normalisation, then those of each round of copies, and each frame's state."""

    segmentation: Segmentation
    features: Sequence[Features]
    labels: Sequence[Ints]
    tying: Ints | None = None
    """(states,): the state whose mixture each one shares."""
    front_end: Arrays = field(default_factory=dict)
    """What the front end learnt in order to give these features."""

    def estimate(self, recipe: HmmRecipe, features: Sequence[Features] | None = None) -> Mixtures:
        tying = self._tying()
        labels = [tying[states] for states in self.labels]
        return estimate_mixtures(features or self.features, labels, len(tying), recipe).take(tying)

    def subset(self, clips: Sequence[int]) -> LabelledFrames:
        numbers = self.segmentation.copies_of(clips, len(self.features))
        features, labels = [self.features[n] for n in numbers], [self.labels[n] for n in numbers]
        return replace(self, segmentation=self.segmentation.subset(clips), features=features, labels=labels)

    def relabelled(self, segmentation: Segmentation) -> LabelledFrames:
        """For copies that have their clips' timing."""
        copies = len(self.features) // len(segmentation.sentences)
        return replace(self, segmentation=segmentation, labels=segmentation.labels * copies)

    def first_pass(self, recipe: HmmRecipe) -> Mixtures:
        small = msgspec.structs.replace(recipe, mixtures=min(recipe.mixtures, FIRST_PASS_MIXTURES))
        return self.estimate(small, [dynamics_only(clip, clip.values.shape[1] // 3) for clip in self.features])

    def final(self, recipe: HmmRecipe) -> Mixtures:
        mixtures, topology = self.estimate(recipe), self.segmentation.topology
        if not (recipe.baum_welch_rounds or recipe.mmi_rounds):
            return mixtures
        clips = len(self.segmentation.sentences)
        transcripts = [self.segmentation.words(number % clips) for number in range(len(self.features))]
        utterances = [clip[near_speech(states)] for clip, states in zip(self.features, self.labels, strict=True)]
        for _ in range(recipe.baum_welch_rounds):
            mixtures = Reestimator(topology, self.features, transcripts, self._tying(), recipe).baum_welch(mixtures)
        # Any string of the words is a rival, so that the model is no worse under another grammar than its own.
        rivals = build_graph(compile_grammar(word_loop(topology.word_numbers)), topology, recipe.word_penalty)
        for _ in range(recipe.mmi_rounds):
            mixtures = Reestimator(topology, utterances, transcripts, self._tying(), recipe).mmi(mixtures, rivals)
        return mixtures

    def _tying(self) -> Ints:
        return np.arange(self.segmentation.topology.state_count) if self.tying is None else self.tying


def sound_frames(dataset: Dataset, segmentation: Segmentation) -> LabelledFrames:
    """Noisy copies borrow the alignment of the clean clip, which is better than any of their own."""
    recipe, recordings, noises = dataset.recipe, dataset.recordings, dataset.noises
    assert noises is not None
    labels, normalised = segmentation.labels, segmentation.normalised(dataset.sounds)
    biases = _word_biases(dataset.sounds, normalised, [example.clip.speaker for example in dataset.examples])

    def noisy_copy(number: int) -> tuple[Features, Ints]:
        index, random = number % len(recordings), np.random.default_rng([dataset.seed, 0, number])
        samples, states = augment_sound(recordings[index], labels[index], noises, LOWEST_SNR_DB, random, pace=0)
        copy = mean_normalised(
            leading(SoundFrontEnd(recipe.sound).feed(samples, last=True), recipe.mixture_dims("audio")), states != PAUSE
        )
        return Features(copy.values + np.float32(random.random()) * biases[index], copy.present), states

    copies = map_in_threads(noisy_copy, range(recipe.sound.noisy_copies * len(recordings)))
    in_longer_speech = [
        Features(clip.values + bias, clip.present) for clip, bias in zip(normalised, biases, strict=True)
    ]
    every_copy = normalised + in_longer_speech + [copy for copy, _ in copies]
    return LabelledFrames(segmentation, every_copy, 2 * labels + [states for _, states in copies])


def _word_biases(features: Sequence[Features], normalised: Sequence[Features], speakers: Sequence[str]) -> Floats:
    """(clips, dims): how far each clip's mean lies from its speaker's.

    A short clip's mean holds its own vowels as well as the microphone. Copies with that part put back show how its
    words look inside a longer utterance, so that words which were recorded singly can be said in strings.
    """
    means = np.array([raw.values[0] - clip.values[0] for raw, clip in zip(features, normalised, strict=True)])
    groups = np.unique(speakers, return_inverse=True)[1]
    for group in range(groups.max() + 1):
        means[groups == group] -= means[groups == group].mean(axis=0)
    return means


def near_speech(states: Ints, margin: int = MARGIN_FRAMES) -> slice:
    speech = np.flatnonzero(states != PAUSE)
    return slice(max(speech[0] - margin, 0), speech[-1] + margin)
