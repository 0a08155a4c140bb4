"""Adapting a trained model to another person, camera or microphone from a few clips."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from speechread.arrays import Arrays, Floats, Ints
from speechread.blocks import Features
from speechread.decoding.forced import force
from speechread.errors import SpeechreadError
from speechread.hmm.gaussians import Mixtures, quadratic_terms
from speechread.hmm.prototypes import Prototypes
from speechread.model.model import Model
from speechread.model.scorers import Emissions, Ensemble, Scorer, TrainedScorer
from speechread.networks.layers import from_arrays, rounded, to_arrays
from speechread.pretrained.english import CtcScorer
from speechread.progress import Progress, counted
from speechread.training.calibrating import calibrate
from speechread.training.dataset import Dataset
from speechread.training.frames import sound_frames
from speechread.training.lips import LipDataset, example_tracks
from speechread.training.mixtures import Components, component_posteriors
from speechread.training.neural.tracks import network_trainer
from speechread.training.neural.trainer import CLIPS_PER_STEP
from speechread.training.segmentation import Segmentation
from speechread.training.trials import trials_of
from speechread.transcript import Modality

# Each round aligns the clips with the last round's model, and adapts the original one again.
ROUNDS, MOST_HELD_OUT = 3, 60
# In frames: the L2 weight on the shared transform (MLLR), and the prior on each mean where that has put it (MAP).
MLLR_L2_WEIGHT, MAP_PRIOR_FRAMES = 300.0, 30.0
PASSES, MOST_STEPS, RATE = 30, 600, 0.15


def adapted(base: Model, dataset: Dataset, progress: Progress) -> Model:
    """Words that the clips do not hold move with the rest. A track that they lack stays as it was."""
    model, examples = base, dataset.examples
    for remaining in reversed(range(ROUNDS)):
        forced = [force(model, example_tracks(model, dataset, example), example.clip.words) for example in examples]
        pairs = [(example, each.alignment) for example, each in zip(examples, forced, strict=True) if each]
        if not pairs:
            raise SpeechreadError("invalid_manifest", "Every clip is too short for its words.")
        # The last round but one goes without some clips, to learn how well the adapted model fits new ones.
        held_out = pairs[2::3][:MOST_HELD_OUT] if remaining == 1 and base.recipe.sound.scorer == "own" else []
        usable, alignments = zip(*(pair for pair in pairs if not any(pair is held for held in held_out)), strict=True)
        topology = base.lexicon.topology([word for example in usable for word in example.clip.words])
        sentences = [[topology.word_numbers[word][0] for word in example.clip.words] for example in usable]
        subset, segmentation = replace(dataset, examples=usable), Segmentation(topology, sentences, alignments)
        for name in dataset.modalities:
            scorer, arrays = _adapted_track(base, name, subset, segmentation, progress)
            model = replace(model, scorers={**model.scorers, name: scorer}, lip_arrays={**model.lip_arrays, **arrays})
        if held_out:
            tried = replace(model, scorers={name: model.scorers[name] for name in dataset.modalities})
            trials = trials_of(tried, [(example, alignment.states) for example, alignment in held_out], dataset)
            model = replace(model, calibration=calibrate(tried, trials.staged, base.calibration))
    return model


def adapted_means(
    old: Mixtures | Prototypes, clips: Sequence[Features], labels: Sequence[Ints]
) -> Mixtures | Prototypes:
    values = np.concatenate([clip.values[clip.present] for clip in clips])
    states = np.concatenate([label[clip.present] for clip, label in zip(clips, labels, strict=True)])
    return (
        _adapted_mixtures(old, values, states)
        if isinstance(old, Mixtures)
        else _adapted_prototypes(old, values, states)
    )


def _adapted_mixtures(mixtures: Mixtures, values: Floats, states: Ints) -> Mixtures:
    counts, sums = np.zeros((len(mixtures.weights), 1)), np.zeros(mixtures.means.shape)
    for state in np.unique(states):
        own, frames = slice(*mixtures.offsets[state : state + 2]), values[states == state].astype(np.float64)
        posteriors = component_posteriors(Components.of_state(mixtures, state), quadratic_terms(frames))
        counts[own, 0], sums[own] = posteriors.sum(axis=1), posteriors @ frames
    return replace(mixtures, means=_moved(mixtures.means, counts, sums))


def _adapted_prototypes(prototypes: Prototypes, values: Floats, states: Ints) -> Prototypes:
    sums = np.zeros(prototypes.centres.shape)
    np.add.at(sums, states, prototypes.directions_of(values))
    counts = np.bincount(states, minlength=len(sums)).astype(float)
    return prototypes.turned_to(_moved(prototypes.centres, counts[:, np.newaxis], sums))


def _moved(means: Floats, counts: Floats, sums: Floats) -> Floats:
    """One linear transform for all means (MLLR), then each towards its own frames (MAP)."""
    inputs = np.column_stack([means / (means.std(axis=0) + 1e-9), np.ones(len(counts))])
    penalty = MLLR_L2_WEIGHT * np.eye(inputs.shape[1])
    moved = means + inputs @ np.linalg.solve(inputs.T @ (counts * inputs) + penalty, inputs.T @ (sums - counts * means))
    adapted: Floats = ((sums + MAP_PRIOR_FRAMES * moved) / (counts + MAP_PRIOR_FRAMES)).astype(np.float32)
    return adapted


def _adapted_track(
    base: Model, name: Modality, dataset: Dataset, segmentation: Segmentation, progress: Progress
) -> tuple[Scorer, Arrays]:
    lip_arrays: dict[str, Floats] = {}
    if name == "audio":
        frames = sound_frames(dataset, segmentation)
    else:
        of_network = to_arrays(from_arrays(base.lip_arrays))
        front_end = {key: array for key, array in base.lip_arrays.items() if key not in of_network}
        frames = LipDataset.augmented(dataset, segmentation).frames(front_end, realignments=0)

    def adapt(scorer: Emissions) -> Emissions:
        if isinstance(scorer, Ensemble):
            return replace(scorer, network=adapt(scorer.network), mixtures=adapt(scorer.mixtures))  # type: ignore[arg-type]
        if isinstance(scorer, Mixtures | Prototypes):
            return adapted_means(scorer, frames.features, frames.labels)
        trainer, clips = network_trainer(name, dataset, segmentation), range(len(dataset.examples))
        trainer.resume(from_arrays(base.lip_arrays) if name == "visual" else [], scorer.layers)
        steps = min(PASSES * len(clips) // CLIPS_PER_STEP + 40, MOST_STEPS)
        losses = trainer.train(clips, steps, (RATE, RATE / 10))
        list(counted(losses, "Training to adapt", steps, progress))
        front, network = trainer.averaged()
        lip_arrays.update(to_arrays(rounded(front)))
        return replace(scorer, layers=rounded(network.layers))

    old = base.scorers[name]
    assert old.first_pass is not None
    moving = list(map(old.first_pass.input, frames.features))
    first_pass = replace(old.first_pass, emissions=adapted_means(old.first_pass.emissions, moving, frames.labels))
    if isinstance(old, TrainedScorer):
        return TrainedScorer(old.lexicon, adapt(old.emissions), first_pass), lip_arrays
    return CtcScorer(first_pass), lip_arrays
