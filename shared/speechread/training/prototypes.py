"""Estimating prototypes: one covariance for all states, a discriminant space, and each state's mean in it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from speechread.arrays import Floats
from speechread.features.methods.scatter import Scatter
from speechread.hmm.alignment import align
from speechread.hmm.prototypes import Prototypes, by_stream, directions
from speechread.hmm.topology import PAUSE
from speechread.parallel import map_in_threads
from speechread.recipe import PrototypeRecipe
from speechread.training.frames import LabelledFrames, near_speech
from speechread.training.segmentation import evenly_shared

# Neighbouring frames say nearly the same, so each copy of a clip gives every second one.
STRIDE = 2
PAUSE_WEIGHT = 0.1
# Of the prototypes' mean squared length.
OFFSET_SHARE = 0.5
MARGIN_FRAMES = 40
ALIGNMENT_FOLDS, ALIGNMENT_ROUNDS = 3, 2
# Lips get ready before the sound and settle after it, and that helps to tell phrases apart. So their words are given
# these frames, and this log score a frame against the pause.
LEAD_FRAMES, TRAIL_FRAMES, PAUSE_HANDICAP = 20, 10, 2.0
# Beyond this they may not grow, or they would take in the wait before and after.
MOST_GROWTH_FRAMES, FAR_PAUSE_BONUS = 10, 20.0
# The pause's score in the first pass is scaled by this. Gentle movements lie nearer to it than to any word's mean.
FIRST_PASS_PAUSE = 0.72
# Some states of a word are nearly still, and would fill a wait. On a resting face none may score more than this share
# of what the pause does, which the endpointer's own bonus for the pause outweighs.
MOST_AT_REST = 1.07


def estimate_prototypes(frames: LabelledFrames, recipe: PrototypeRecipe, streams: int) -> Prototypes:
    """For the final pass."""
    return _from_scatters(_scatters(frames, streams), recipe)


def estimate_for_both_passes(
    frames: LabelledFrames, recipe: PrototypeRecipe, streams: int
) -> tuple[Prototypes, Prototypes]:
    """For the final pass, and on Δ and ΔΔ alone for the first."""
    scatters = _scatters(frames, streams)
    moving = _from_scatters(scatters, recipe, with_statics=False)
    moving.centres[PAUSE] *= FIRST_PASS_PAUSE
    at_rest = moving.centres @ moving.directions_of(np.zeros((1, moving.input_dims), np.float32))[0]
    moving.centres[1:] *= np.minimum(MOST_AT_REST * at_rest[PAUSE] / at_rest[1:], 1)[:, np.newaxis]
    return _from_scatters(scatters, recipe), moving


def realigned_lips(frames: LabelledFrames, recipe: PrototypeRecipe) -> LabelledFrames:
    """Aligns each take with prototypes from the other takes. With its own among them, it would keep its mistakes."""
    if not frames.segmentation.has_margins:
        frames = frames.relabelled(evenly_shared(frames.segmentation, LEAD_FRAMES, TRAIL_FRAMES))
    segmentation = frames.segmentation
    order = sorted(range(len(segmentation.sentences)), key=lambda clip: list(segmentation.sentences[clip]))
    folds = list(filter(None, (order[first::ALIGNMENT_FOLDS] for first in range(ALIGNMENT_FOLDS))))
    scatters = [_scatters(frames.subset(fold), recipe.lip_streams) for fold in folds]
    alignments = list(segmentation.alignments)
    for number, fold in ALIGNMENT_ROUNDS * list(enumerate(folds)) if len(folds) > 1 else ():
        others = [Scatter.sum(parts) for parts in zip(*scatters[:number], *scatters[number + 1 :], strict=True)]
        prototypes = _from_scatters(others, recipe)
        for clip in fold:
            old = alignments[clip]
            # A word that only this fold says has no prototypes here.
            if others[0].counts[old.states[old.states != PAUSE]].all():
                scores = prototypes.log_scores(frames.features[clip])
                bonus = np.full(len(scores), FAR_PAUSE_BONUS)
                bonus[near_speech(segmentation.alignments[clip].states, MOST_GROWTH_FRAMES)] = -PAUSE_HANDICAP
                scores[:, PAUSE] += bonus
                alignments[clip] = align(segmentation.topology.chains, segmentation.sentences[clip], scores) or old
        frames = frames.relabelled(replace(segmentation, alignments=list(alignments)))
        scatters[number] = _scatters(frames.subset(fold), recipe.lip_streams)
    return frames


def _scatters(frames: LabelledFrames, streams: int) -> list[Scatter]:
    """For each stream."""
    values, states = [], []
    for number, (clip, labels) in enumerate(zip(frames.features, frames.labels, strict=True)):
        near, copy = near_speech(labels, MARGIN_FRAMES), number // len(frames.segmentation.sentences)
        rows = np.arange(len(labels))[near][copy % STRIDE :: STRIDE]
        rows = rows[clip.present[rows]]
        values.append(clip.values[rows])
        states.append(labels[rows])
    weights = np.ones(frames.segmentation.topology.state_count)
    weights[PAUSE] = PAUSE_WEIGHT

    def gather(stream: Floats) -> Scatter:
        scatter = Scatter(weights, stream.shape[1])
        scatter.add(stream, np.concatenate(states))
        return scatter

    return map_in_threads(gather, list(by_stream(np.concatenate(values), streams)))


def _from_scatters(scatters: Sequence[Scatter], recipe: PrototypeRecipe, with_statics: bool = True) -> Prototypes:
    def space(scatter: Scatter) -> tuple[Floats, Floats]:
        # Slopes over hundredths of a second are small numbers, and must not be shrunk away for that.
        spreads = np.sqrt(np.diag(scatter.covariance()).reshape(3, -1).mean(axis=1) + 1e-12)
        levelling = np.diag((1 / spreads).repeat(len(scatter.covariance()) // 3))
        skipped = 0 if with_statics else len(levelling) // 3
        levelling = levelling[:, skipped:]
        dims = min(recipe.dimensions, levelling.shape[1])
        projection = levelling @ scatter.projected(levelling).discriminants(dims, recipe.shrinkage)
        return projection[skipped:], scatter.means @ projection

    projections, means = map(np.array, zip(*map(space, scatters), strict=True))
    offsets = np.sqrt(OFFSET_SHARE * np.square(means).sum(axis=2).mean(axis=1) + 1e-6).astype(np.float32)
    return Prototypes(projections.astype(np.float32), offsets, directions(means, offsets))
