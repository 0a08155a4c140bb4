"""Training one modality's spotter and final scorer from aligned frames."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from speechread.arrays import Ints
from speechread.blocks import Features
from speechread.features.dynamics import dynamics_only
from speechread.hmm.gaussians import Mixtures
from speechread.hmm.graph import build_graph
from speechread.hmm.topology import PAUSE
from speechread.language.grammar import compile_grammar, word_loop
from speechread.model.recipe import HmmRecipe
from speechread.training.mixtures import estimate_mixtures
from speechread.training.reestimation import Reestimator
from speechread.training.segmentation import Segmentation

SPOTTER_MIXTURES = 4
MARGIN_FRAMES = 20


@dataclass(frozen=True)
class Aligned:
    """Every clip's features with their mean subtracted, then those of each round of copies, and each frame's state."""

    segmentation: Segmentation
    features: Sequence[Features]
    labels: Sequence[Ints]
    tying: Ints | None = None
    """For each state, the one whose mixture it shares."""

    def mixtures(self, recipe: HmmRecipe, features: Sequence[Features] | None = None) -> Mixtures:
        tying = self._tying()
        labels = [tying[states] for states in self.labels]
        return estimate_mixtures(features or self.features, labels, len(tying), recipe).take(tying)

    def of_clips(self, clips: Sequence[int]) -> "Aligned":
        firsts = range(0, len(self.features), len(self.segmentation.sentences))
        numbers = [first + clip for first in firsts for clip in clips]
        features, labels = [self.features[n] for n in numbers], [self.labels[n] for n in numbers]
        return Aligned(self.segmentation.of_clips(clips), features, labels, self.tying)

    def spotter(self, recipe: HmmRecipe) -> Mixtures:
        small = msgspec.structs.replace(recipe, mixtures=min(recipe.mixtures, SPOTTER_MIXTURES))
        return self.mixtures(small, [dynamics_only(clip, clip.values.shape[1] // 3) for clip in self.features])

    def final(self, recipe: HmmRecipe) -> Mixtures:
        mixtures, topology = self.mixtures(recipe), self.segmentation.topology
        if not (recipe.baum_welch_rounds or recipe.mmi_rounds):
            return mixtures
        clips = len(self.segmentation.sentences)
        transcripts = [self.segmentation.words(number % clips) for number in range(len(self.features))]
        utterances = [clip[_near_speech(states)] for clip, states in zip(self.features, self.labels, strict=True)]
        for _ in range(recipe.baum_welch_rounds):
            mixtures = Reestimator(topology, self.features, transcripts, self._tying(), recipe).baum_welch(mixtures)
        # Any string of the words is a rival, so that the model is no worse under another grammar than its own.
        rivals = build_graph(compile_grammar(word_loop(topology.word_numbers)), topology, recipe.word_penalty)
        for _ in range(recipe.mmi_rounds):
            mixtures = Reestimator(topology, utterances, transcripts, self._tying(), recipe).mmi(mixtures, rivals)
        return mixtures

    def _tying(self) -> Ints:
        return np.arange(self.segmentation.topology.state_count) if self.tying is None else self.tying


def _near_speech(states: Ints) -> slice:
    speech = np.flatnonzero(states != PAUSE)
    return slice(max(speech[0] - MARGIN_FRAMES, 0), speech[-1] + MARGIN_FRAMES)
