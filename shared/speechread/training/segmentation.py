"""Learning where each word and state lies in each clip, from transcripts alone: Viterbi training from a flat start."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np
from scipy.ndimage import uniform_filter1d

from speechread.arrays import Floats, Ints
from speechread.blocks import Features
from speechread.features.dynamics import without_mean
from speechread.hmm.alignment import Alignment, align
from speechread.hmm.gaussians import Mixtures
from speechread.hmm.topology import PAUSE, Topology
from speechread.model.recipe import HmmRecipe
from speechread.parallel import map_in_threads
from speechread.training.mixtures import estimate_mixtures

FEWEST_STATES, MOST_STATES = 3, 100
PAUSE_STAY_PROBABILITY = 0.97
ACTIVITY_SMOOTHING_FRAMES = 9
CHARACTERS_IN_ANY_WORD = 3
# Log score a frame. Without it, a sentence's last word learns the silence after it and never lets go.
PAUSE_BOOST = 2.0


class Heat(NamedTuple):
    """Draws alignments at random from flattened scores.

    The best path alone keeps its first mistakes: a word goes on owning its neighbour's first sound. Starting hot and
    cooling slowly lets the boundaries wander to where they belong.
    """

    temperature: float
    seed: int


@dataclass(frozen=True)
class Segmentation:
    topology: Topology
    sentences: Sequence[Sequence[int]]
    alignments: Sequence[Alignment]

    @property
    def labels(self) -> list[Ints]:
        return [alignment.states for alignment in self.alignments]

    def centred(self, features: Sequence[Features]) -> list[Features]:
        return [without_mean(clip, states != PAUSE) for clip, states in zip(features, self.labels, strict=True)]


def active_span(activity: Floats, least_frames: int) -> tuple[int, int]:
    """A first guess at where the speech lies: the run of frames in which `activity` is most above its middle level."""
    smooth = uniform_filter1d(activity.astype(np.float64), ACTIVITY_SMOOTHING_FRAMES, mode="nearest")
    low, high = np.percentile(smooth, [5, 95])
    totals = np.concatenate([[0], np.cumsum(np.where(smooth > low + 0.4 * (high - low), 1, -0.5))])
    end = int(np.argmax(totals - np.minimum.accumulate(totals)))
    start = int(np.argmin(totals[: end + 1]))
    return (start, end) if end - start >= least_frames else (0, len(activity))


def flat_start(
    words: Sequence[str], sentences: Sequence[Sequence[int]], activities: Sequence[Floats], recipe: HmmRecipe
) -> Segmentation:
    """Shares each clip's active span among its words. In any script, a longer spelling tends to take longer."""
    spans = []
    for sentence, activity in zip(sentences, activities, strict=True):
        start, end = active_span(activity, FEWEST_STATES * len(sentence))
        shares = np.cumsum([0] + [len(words[word]) + CHARACTERS_IN_ANY_WORD for word in sentence])
        edges = start + (end - start) * shares // shares[-1]
        spans.append(np.column_stack([edges[:-1], edges[1:]]))
    return _even_states(words, sentences, spans, [len(a) for a in activities], recipe.frames_per_state)


def resized(segmentation: Segmentation, recipe: HmmRecipe) -> Segmentation:
    """Gives each word as many states as its measured length calls for."""
    spans = [alignment.spans for alignment in segmentation.alignments]
    lengths = [len(labels) for labels in segmentation.labels]
    return _even_states(segmentation.topology.words, segmentation.sentences, spans, lengths, recipe.frames_per_state)


def refined(
    segmentation: Segmentation, features: Sequence[Features], recipe: HmmRecipe, heat: Heat | None = None
) -> Segmentation:
    """One round of Viterbi training: estimate single Gaussians from the alignments, then align again."""
    recipe = msgspec.structs.replace(recipe, mixtures=1, pause_mixtures=4)
    centred = segmentation.centred(features)
    scorer = estimate_mixtures(centred, segmentation.labels, segmentation.topology.state_count, recipe)
    return realigned(segmentation, centred, scorer, heat)


def realigned(
    segmentation: Segmentation, centred: Sequence[Features], scorer: Mixtures, heat: Heat | None = None
) -> Segmentation:
    topology = segmentation.topology

    def realign(index: int) -> Alignment:
        sentence = segmentation.sentences[index]
        states = np.unique(np.concatenate([[PAUSE], *map(topology.states_of, sentence)]))
        scores = scorer.log_scores(centred[index], states)
        scores[:, PAUSE] += PAUSE_BOOST
        if heat:
            scores /= heat.temperature
        alignment = align(topology.chains, sentence, scores, (heat.seed + index) % 2**32 if heat else None)
        return alignment or segmentation.alignments[index]

    alignments = map_in_threads(realign, range(len(centred)))
    return _with_transitions(topology.words, topology.state_counts, segmentation.sentences, alignments)


def _even_states(
    words: Sequence[str],
    sentences: Sequence[Sequence[int]],
    spans: Sequence[Ints],
    lengths: Sequence[int],
    frames_per_state: float,
) -> Segmentation:
    spoken, durations = np.concatenate(sentences), np.concatenate([span[:, 1] - span[:, 0] for span in spans])
    mean_durations = np.bincount(spoken, durations, len(words)) / np.bincount(spoken, minlength=len(words))
    counts = np.clip(np.round(mean_durations / frames_per_state), FEWEST_STATES, MOST_STATES).astype(np.int64)
    first_states = 1 + np.cumsum(counts) - counts
    alignments = []
    for sentence, span, length in zip(sentences, spans, lengths, strict=True):
        states = np.full(length, PAUSE, np.int64)
        for word, (start, end) in zip(sentence, span, strict=True):
            states[start:end] = first_states[word] + np.arange(end - start) * counts[word] // max(end - start, 1)
        alignments.append(Alignment(0.0, states, span))
    return _with_transitions(words, counts.tolist(), sentences, alignments)


def _with_transitions(
    words: Sequence[str], state_counts: Sequence[int], sentences: Sequence[Sequence[int]], alignments: list[Alignment]
) -> Segmentation:
    states = np.concatenate([alignment.states for alignment in alignments])
    total = 1 + sum(state_counts)
    frames = np.bincount(states, minlength=total)
    stays = np.bincount(states[1:][states[1:] == states[:-1]], minlength=total)
    # Three imagined frames, two of which stayed, keep rare states from certainty.
    stay_probabilities = ((stays + 2) / (frames + 3)).astype(np.float32)
    # How long people waited in the training clips says nothing about how long they will.
    stay_probabilities[PAUSE] = PAUSE_STAY_PROBABILITY
    return Segmentation(Topology(words, state_counts, stay_probabilities), sentences, alignments)
