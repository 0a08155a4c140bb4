"""Each track's network trainer: how a clip is augmented and turned into the network's input."""

import numpy as np

from speechread.arrays import Floats
from speechread.blocks import FRAME_RATE_HZ, Mouths
from speechread.features.lips import ViewStacker
from speechread.features.mfcc import HOP_SAMPLES, SoundFrontEnd
from speechread.networks.layers import Layer, Trace, run
from speechread.networks.pictures import as_places, picture_wirings
from speechread.training.augmentation import PADDING_FRAMES, augment_mouths, augment_sound
from speechread.training.dataset import Dataset
from speechread.training.neural.descent import backward, new_layer
from speechread.training.neural.trainer import BatchItem, NetworkTrainer
from speechread.training.segmentation import Segmentation
from speechread.transcript import Modality

LOWEST_SNR_DB = -16.0
LIP_PACE, LIP_JITTER_STRENGTH = 0.08, 1.3


def network_trainer(name: Modality, dataset: Dataset, segmentation: Segmentation) -> NetworkTrainer:
    return (SoundNetworkTrainer if name == "audio" else LipNetworkTrainer)(dataset, segmentation)


class SoundNetworkTrainer(NetworkTrainer):
    longest_mask_frames = 5
    input_scale = 0.5

    def __init__(self, dataset: Dataset, segmentation: Segmentation) -> None:
        assert dataset.noises is not None
        recipe, random = dataset.recipe, np.random.default_rng([dataset.seed, 2])
        super().__init__(segmentation, recipe.sound.cepstra, recipe.sound_network, random)
        self._recordings, self._noises, self._sound = dataset.recordings, dataset.noises, recipe.sound

    def augmented(self, clip: int, frames: slice, backwards: bool) -> BatchItem:
        way = -1 if backwards else 1
        samples = self._recordings[clip][frames.start * HOP_SAMPLES : frames.stop * HOP_SAMPLES][::way]
        samples, states = augment_sound(
            samples, self.labels[clip][frames][::way], self._noises, LOWEST_SNR_DB, self.random
        )
        before, after = self.random.integers(PADDING_FRAMES // 2, PADDING_FRAMES, size=2)
        features = SoundFrontEnd(self._sound).feed(samples[before * HOP_SAMPLES : -after * HOP_SAMPLES], last=True)
        statics, states = features.statics, states[before:-after]
        kept = self.unmasked(len(states)) * features.present[:, np.newaxis]
        return BatchItem(kept * (statics - self.mean_weights(states) @ statics), states)


class LipNetworkTrainer(NetworkTrainer):
    """The network over pictures and the one over time are trained together."""

    longest_mask_frames = 16

    def __init__(self, dataset: Dataset, segmentation: Segmentation) -> None:
        recipe, own, random = dataset.recipe, dataset.recipe.lip_network, np.random.default_rng([dataset.seed, 3])
        self._mouths, self._whole_recipe = dataset.mouths, recipe
        self._wirings = picture_wirings(recipe.mouth.side, len(own.channels) + 1)
        sizes = [4 * recipe.lips.stack, *own.channels, own.dimensions]
        front = [
            new_layer(wiring.taps.shape[1] * inputs, outputs, random, 0.7)
            for wiring, inputs, outputs in zip(self._wirings, sizes, sizes[1:], strict=False)
        ]
        super().__init__(segmentation, own.dimensions, own, random, front)

    def augmented(self, clip: int, frames: slice, backwards: bool) -> BatchItem:
        recipe, way = self._whole_recipe, -1 if backwards else 1
        hop = FRAME_RATE_HZ // recipe.mouth.frame_rate
        start = min(frames.start // hop, len(self._mouths[clip].found) - 1)
        shown = slice(start, frames.stop // hop + 1)
        mouths = Mouths(self._mouths[clip].views[shown][::way], self._mouths[clip].found[shown][::way])
        vectors, found = ViewStacker(recipe, recipe.mouth.side).stack(
            augment_mouths(mouths, self.random, LIP_JITTER_STRENGTH), last=True
        )
        traces: list[Trace] = []
        places = as_places(vectors.reshape(len(vectors), recipe.lips.stack, recipe.mouth.side, -1))
        embedded = run(self.front, self._wirings, places, traces)[:, 0]

        # One matrix changes the pace, interpolates to 100 Hz, subtracts the mean and masks.
        states = self.labels[clip][start * hop : (start + len(found)) * hop][::way]
        times = np.arange(
            self.random.uniform(0, min(hop, len(states) - 0.5)), len(states), np.exp(self.random.normal(0, LIP_PACE))
        )
        states = states[times.astype(np.int64)]
        places_in_time = np.minimum(times / hop, len(found) - 1)[:, np.newaxis]
        matrix = np.maximum(1 - np.abs(places_in_time - np.arange(len(found))), 0).astype(np.float32)
        present = (matrix @ found > 0.999)[:, np.newaxis]
        weights = self.mean_weights(states) * present[:, 0]
        matrix = (matrix - weights @ matrix / max(weights.sum(), 1e-6)) * present * self.unmasked(len(states))

        def front_gradients(gradient: Floats) -> list[Layer]:
            return backward(self.front, self._wirings, traces, (matrix.T @ gradient)[:, np.newaxis])[0]

        return BatchItem(matrix @ embedded, states, front_gradients)
