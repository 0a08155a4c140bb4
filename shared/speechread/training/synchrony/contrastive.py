"""Fitting the synchrony networks: each step of the lips must pick its own sound from that speaker's others."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from speechread.arrays import Floats
from speechread.networks.layers import Layer, Trace, run
from speechread.synchrony.network import DILATIONS, SynchronyModel, wirings
from speechread.training.neural.descent import Optimiser, backward, dropout, new_layer
from speechread.training.noises import Noises
from speechread.training.synchrony.examples import Copy, Recording, varied_copy

WIDTH, DIMS, DROPOUT = 96, 32, 0.25
# A batch has so many speakers, with so many excerpts of each. Rivals are of one speaker, so knowing a voice is no help.
SPEAKERS, EXCERPTS, EXCERPT_STEPS = 4, 5, 48
TEMPERATURE, SPEAKING_WEIGHT, LEARNING_RATE = 0.06, 0.5, 0.02
GAIN_SPREAD = 0.2
# Each copy is filmed and recorded this often, and any picture goes with any sound.
TAKES = 2
# A speaker's share goes with this power of their number of clips.
BALANCE = 0.6


def varied_copies(recordings: Sequence[Recording], noises: Noises, count: int, seed: int) -> list[list[Copy]]:
    """For each speaker."""
    speakers = defaultdict(list)
    for recording in recordings:
        speakers[recording.speaker].append(recording)
    shares = np.array([len(own) for own in speakers.values()]) ** BALANCE
    random = np.random.default_rng([seed, 1])
    return [
        [varied_copy(own[number % len(own)], noises, TAKES, random) for number in range(max(int(share), EXCERPTS))]
        for own, share in zip(speakers.values(), count * shares / shares.sum(), strict=True)
    ]


def fit(speakers: Sequence[Sequence[Copy]], updates: int, seed: int) -> SynchronyModel:
    random = np.random.default_rng([seed, 2])
    first = speakers[0][0]
    towers = [_new_tower(takes[0].shape[1], random) for takes in (first.lips, first.sounds)]
    optimisers, wiring = [Optimiser(layers) for layers in towers], wirings(EXCERPT_STEPS)
    for rate in np.linspace(LEARNING_RATE, 0, updates).tolist():
        *inputs, speaking = _batch(speakers, random)
        for values in inputs:
            # Faces and voices differ in how much they move, as a whole and in each feature.
            spreads = random.normal(0, GAIN_SPREAD, (len(values), 1, 1 + values.shape[2]))
            values *= np.exp(spreads[:, :, :1] + spreads[:, :, 1:])
        dropout(DROPOUT, random)(inputs[0])
        traces: list[list[Trace]] = [[], []]
        outputs = [
            run(layers, wiring, values, trace, dropout(DROPOUT, random))
            for layers, values, trace in zip(towers, inputs, traces, strict=True)
        ]
        gradients = loss_gradients(outputs[0], outputs[1], speaking)[1:]
        for layers, trace, gradient, optimiser in zip(towers, traces, gradients, optimisers, strict=True):
            optimiser.step(backward(layers, wiring, trace, gradient, DROPOUT)[0], rate)
    return SynchronyModel(*(optimiser.averaged for optimiser in optimisers))


def _new_tower(inputs: int, random: np.random.Generator) -> list[Layer]:
    convolutions = [new_layer(3 * WIDTH, WIDTH, random, gain=0.5) for _ in DILATIONS]
    return [new_layer(inputs, WIDTH, random), *convolutions, new_layer(WIDTH, DIMS + 1, random, gain=0.5)]


def _batch(speakers: Sequence[Sequence[Copy]], random: np.random.Generator) -> list[Floats]:
    """Lips, sounds and whether they are speech: each (SPEAKERS · EXCERPTS, EXCERPT_STEPS, ...)."""
    sizes, excerpts = np.array(list(map(len, speakers))), []
    for speaker in random.choice(len(speakers), SPEAKERS, p=sizes / sizes.sum()):
        for number in random.choice(sizes[speaker], EXCERPTS, replace=False):
            copy = speakers[speaker][number]
            first = random.integers(max(len(copy.speaking) - EXCERPT_STEPS, 0) + 1)
            steps = np.minimum(first + np.arange(EXCERPT_STEPS), len(copy.speaking) - 1)
            lips, sound = (takes[random.integers(len(takes))] for takes in (copy.lips, copy.sounds))
            excerpts.append((lips[steps], sound[steps], copy.speaking[steps]))
    return [np.array(part, np.float32) for part in zip(*excerpts, strict=True)]


def loss_gradients(lips: Floats, sound: Floats, speaking: Floats) -> tuple[float, Floats, Floats]:
    """The loss, and its gradient at each network's output, (excerpts, steps, DIMS + 1).

    It is InfoNCE in both directions over the steps of speech, plus each network's cross-entropy for speech.
    """
    vectors = [each[:, :, :-1].reshape(SPEAKERS, -1, each.shape[2] - 1) for each in (lips, sound)]
    lengths = [np.linalg.norm(each, axis=2, keepdims=True) + 1e-6 for each in vectors]
    seen, heard = (each / length for each, length in zip(vectors, lengths, strict=True))
    weights = speaking.reshape(SPEAKERS, -1)
    odds = np.exp((seen @ heard.transpose(0, 2, 1) - 1) / TEMPERATURE)
    rows, columns, own = odds.sum(axis=2), odds.sum(axis=1), np.arange(weights.shape[1])
    loss = -(weights * np.log(odds[:, own, own] ** 2 / rows / columns)).sum()
    odds *= (weights / rows)[:, :, np.newaxis] + (weights / columns)[:, np.newaxis]
    odds[:, own, own] -= 2 * weights
    gradients = []
    pulls = odds @ heard, odds.transpose(0, 2, 1) @ seen
    for output, unit, length, pull in zip((lips, sound), (seen, heard), lengths, pulls, strict=True):
        along = (pull - unit * (unit * pull).sum(axis=2, keepdims=True)) / (length * TEMPERATURE)
        logits = output[:, :, -1]
        loss += SPEAKING_WEIGHT * (np.logaddexp(0, logits) - speaking * logits).sum()
        errors = SPEAKING_WEIGHT * (0.5 + 0.5 * np.tanh(logits / 2) - speaking)
        gradients.append(np.dstack([along.reshape(*speaking.shape, -1), errors]))
    return float(loss), gradients[0], gradients[1]
