"""Adapting a trained model to another person, camera or microphone from a few clips."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from speechread.arrays import Arrays, Floats, Ints
from speechread.blocks import Features
from speechread.decoding.forced import force
from speechread.errors import SpeechreadError
from speechread.features.dynamics import dynamics_only
from speechread.features.mfcc import SoundFrontEnd
from speechread.hmm.gaussians import Mixtures, quadratic_terms
from speechread.model.model import Model
from speechread.model.scorers import Ensemble, Scorer, Scorers
from speechread.networks.layers import from_arrays, rounded, to_arrays
from speechread.networks.sequences import StateNetwork
from speechread.progress import counted
from speechread.training.aligning import Aligner
from speechread.training.calibrating import calibrate
from speechread.training.examples import Example
from speechread.training.lips import lip_features
from speechread.training.mixtures import Mixture, component_shares
from speechread.training.neural.learner import CLIPS_PER_STEP
from speechread.training.neural.learners import learner_for
from speechread.training.noises import Noises
from speechread.training.segmentation import Segmentation
from speechread.training.sound import aligned_sound
from speechread.training.trials import trials_of
from speechread.transcript import Modality

# Each round aligns the clips with the last round's model, and adapts the original one again.
ROUNDS, MOST_HELD_OUT = 3, 60
# In frames: how firmly the shared transform is held at none, and each mean where the transform has put it.
TRANSFORM_STIFFNESS, MEAN_STIFFNESS = 300.0, 30.0
PASSES, MOST_STEPS, RATE = 30, 600, 0.15


def adapted(
    base: Model, aligner: Aligner, examples: Sequence[Example], noise_folders: Sequence[Sequence[Floats]]
) -> Model:
    """Words that the clips do not hold move with the rest. A track that they lack stays as it was."""
    noises = aligner.noises(examples, noise_folders)
    model = base
    for remaining in reversed(range(ROUNDS)):
        forced = [force(model, _tracks(model, aligner, example), example.clip.words) for example in examples]
        pairs = [(example, each.alignment) for example, each in zip(examples, forced, strict=True) if each]
        if not pairs:
            raise SpeechreadError("invalid_manifest", "Every clip is too short for its words.")
        # The last round but one goes without some clips, to learn how well the adapted model fits new ones.
        held_out = pairs[2::3][:MOST_HELD_OUT] if remaining == 1 and base.recipe.sound.scorer == "own" else []
        usable, alignments = zip(*(pair for pair in pairs if not any(pair is held for held in held_out)), strict=True)
        topology = base.topology_for(dict.fromkeys(word for example in usable for word in example.clip.words))
        sentences = [[topology.word_numbers[word][0] for word in example.clip.words] for example in usable]
        for name in aligner.modalities:
            scorers, arrays = _adapted_track(
                base, name, aligner, usable, Segmentation(topology, sentences, alignments), noises
            )
            model = replace(model, scorers={**model.scorers, name: scorers}, lip_arrays={**model.lip_arrays, **arrays})
        if held_out:
            draft = replace(
                model, scorers={name: model.scorers[name] for name in aligner.modalities}, topology=topology
            )
            trials = trials_of(draft, [(example, alignment.states) for example, alignment in held_out], noises)
            model = replace(model, calibration=calibrate(trials, base.calibration))
    return model


def adapted_mixtures(mixtures: Mixtures, features: Sequence[Features], labels: Sequence[Ints]) -> Mixtures:
    """One linear transform for all means (MLLR), then each towards its own frames (MAP)."""
    values = np.concatenate([clip.values[clip.present] for clip in features]).astype(np.float64)
    states = np.concatenate([label[clip.present] for clip, label in zip(features, labels, strict=True)])
    counts, sums = np.zeros((len(mixtures.weights), 1)), np.zeros(mixtures.means.shape)
    for state in np.unique(states):
        own, frames = slice(*mixtures.offsets[state : state + 2]), values[states == state]
        shares = component_shares(
            Mixture(mixtures.weights[own], mixtures.means[own], mixtures.variances[own]), quadratic_terms(frames)
        )
        counts[own, 0], sums[own] = shares.sum(axis=1), shares @ frames
    inputs = np.column_stack([mixtures.means / (mixtures.means.std(axis=0) + 1e-9), np.ones(len(counts))])
    stiffness = TRANSFORM_STIFFNESS * np.eye(inputs.shape[1])
    moved = mixtures.means + inputs @ np.linalg.solve(
        inputs.T @ (counts * inputs) + stiffness, inputs.T @ (sums - counts * mixtures.means)
    )
    return replace(mixtures, means=((sums + MEAN_STIFFNESS * moved) / (counts + MEAN_STIFFNESS)).astype(np.float32))


def _tracks(model: Model, aligner: Aligner, example: Example) -> dict[Modality, Features]:
    tracks: dict[Modality, Features] = {}
    if "audio" in aligner.modalities and example.samples is not None:
        tracks["audio"] = SoundFrontEnd(model.recipe.sound).feed(example.samples.astype(np.float32), last=True)
    if "visual" in aligner.modalities and example.mouths:
        tracks["visual"] = lip_features(example.mouths, aligner.frame_count(example), model.recipe, model.lip_arrays)
    return tracks


def _adapted_track(
    base: Model,
    name: Modality,
    aligner: Aligner,
    examples: Sequence[Example],
    segmentation: Segmentation,
    noises: Noises | None,
) -> tuple[Scorers, Arrays]:
    recipe, old = base.recipe, base.scorers[name]
    lip_arrays: dict[str, Floats] = {}
    if name == "audio":
        assert noises is not None
        aligned = aligned_sound(segmentation, examples, noises, recipe, aligner.seed)
    else:
        of_network = to_arrays(from_arrays(base.lip_arrays))
        front_end = {key: array for key, array in base.lip_arrays.items() if key not in of_network}
        aligned = aligner.lip_trainer(examples, segmentation).as_aligned(front_end)

    def adapt(scorer: Scorer) -> Scorer:
        if isinstance(scorer, Ensemble):
            return replace(scorer, network=adapt(scorer.network), mixtures=adapt(scorer.mixtures))  # type: ignore[arg-type]
        if not isinstance(scorer, StateNetwork):
            return (
                adapted_mixtures(scorer, aligned.features, aligned.labels) if isinstance(scorer, Mixtures) else scorer
            )
        learner = learner_for(name, aligner, examples, segmentation.labels, base.topology, noises)
        learner.resume(from_arrays(base.lip_arrays) if name == "visual" else [], scorer.layers)
        steps = min(PASSES * len(examples) // CLIPS_PER_STEP + 40, MOST_STEPS)
        losses = learner.study(range(len(examples)), steps, (RATE, RATE / 10))
        list(counted(losses, "Training to adapt", steps, aligner.progress))
        front, network = learner.learnt()
        lip_arrays.update(to_arrays(rounded(front)))
        return replace(scorer, layers=rounded(network.layers))

    assert old.spotter is not None
    moving = [dynamics_only(clip, recipe.mixture_dims(name)) for clip in aligned.features]
    return Scorers(adapted_mixtures(old.spotter, moving, aligned.labels), adapt(old.final)), lip_arrays
