"""What the sound's network is shown."""

from collections.abc import Sequence

import numpy as np

from speechread.arrays import Floats, Ints
from speechread.features.dynamics import statics_of
from speechread.features.mfcc import HOP_SAMPLES, SoundFrontEnd
from speechread.hmm.topology import Topology
from speechread.model.recipe import Recipe
from speechread.training.neural.learner import Learner, Lesson
from speechread.training.noises import Noises
from speechread.training.varied_sound import PADDING_FRAMES, varied_sound

LOWEST_SNR_DB = -16.0


class Listener(Learner):
    longest_mask_frames = 5
    input_scale = 0.5

    def __init__(
        self,
        recordings: Sequence[Floats],
        labels: Sequence[Ints],
        topology: Topology,
        noises: Noises,
        recipe: Recipe,
        seed: int,
    ) -> None:
        super().__init__(labels, topology, recipe.sound.cepstra, recipe.sound_network, np.random.default_rng([seed, 2]))
        self._recordings, self._noises, self._sound = recordings, noises, recipe.sound

    def lesson(self, clip: int, frames: slice, backwards: bool) -> Lesson:
        way = -1 if backwards else 1
        samples = self._recordings[clip][frames.start * HOP_SAMPLES : frames.stop * HOP_SAMPLES][::way]
        samples, states = varied_sound(
            samples, self.labels[clip][frames][::way], self._noises, LOWEST_SNR_DB, self.random
        )
        before, after = self.random.integers(PADDING_FRAMES // 2, PADDING_FRAMES, size=2)
        features = SoundFrontEnd(self._sound).feed(samples[before * HOP_SAMPLES : -after * HOP_SAMPLES], last=True)
        statics, states = statics_of(features), states[before:-after]
        kept = self.unmasked(len(states)) * features.present[:, np.newaxis]
        return Lesson(kept * (statics - self.mean_weights(states) @ statics), states)
