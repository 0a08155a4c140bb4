"""Learning where each word and state lies in each clip, from transcripts alone: Viterbi training from a flat start."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import msgspec
import numpy as np
from scipy.ndimage import uniform_filter1d

from speechread.arrays import Floats, Ints
from speechread.blocks import Features
from speechread.features.dynamics import mean_normalised
from speechread.hmm.alignment import Alignment, align, pronounced
from speechread.hmm.gaussians import Mixtures
from speechread.hmm.topology import PAUSE, Topology
from speechread.parallel import map_in_threads
from speechread.recipe import HmmRecipe
from speechread.training.mixtures import estimate_mixtures

FEWEST_STATES, MOST_STATES = 3, 100
PAUSE_STAY_PROBABILITY = 0.97
ACTIVITY_SMOOTHING_FRAMES = 9
CHARACTERS_IN_ANY_WORD = 3
# Log score a frame. Without it, a sentence's last word learns the silence after it and never lets go.
PAUSE_BOOST = 2.0
# Lips prepare for a word and settle after it. In short clips of one word that movement tells the words apart, so they
# keep it. In sentences it would let the first and last words swallow the pauses.
LIP_MARGIN_FRAMES, LIP_PAUSE_BOOST, SHORT_CLIP_FRAMES = 20, -1.0, 140


class Annealing(NamedTuple):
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
    """Each clip's entries in the topology."""
    alignments: Sequence[Alignment]
    pause_boost: float = PAUSE_BOOST
    lip_tying: Ints | None = None
    """(states,): the state that each one looks the same as. They still sound different."""

    @property
    def has_margins(self) -> bool:
        """Whether the words include the lips' getting ready and settling."""
        return self.pause_boost == LIP_PAUSE_BOOST

    def words(self, clip: int) -> list[str]:
        return [self.topology.words[entry] for entry in self.sentences[clip]]

    def subset(self, clips: Sequence[int]) -> Segmentation:
        return replace(
            self, sentences=[self.sentences[n] for n in clips], alignments=[self.alignments[n] for n in clips]
        )

    def copies_of(self, clips: Sequence[int], total: int) -> list[int]:
        """Where these clips stand among `total` items: every clip, then every clip's first copy, and so on."""
        return [first + clip for first in range(0, total, len(self.sentences)) for clip in clips]

    @property
    def labels(self) -> list[Ints]:
        return [alignment.states for alignment in self.alignments]

    def normalised(self, features: Sequence[Features]) -> list[Features]:
        return [mean_normalised(clip, states != PAUSE) for clip, states in zip(features, self.labels, strict=True)]


def active_span(activity: Floats, least_frames: int) -> tuple[int, int]:
    """A first guess at where the speech lies: the run of frames in which `activity` is most above its middle level."""
    smooth = uniform_filter1d(activity.astype(np.float64), ACTIVITY_SMOOTHING_FRAMES, mode="nearest")
    low, high = np.percentile(smooth, [5, 95])
    totals = np.concatenate([[0], np.cumsum(np.where(smooth > low + 0.4 * (high - low), 1, -0.5))])
    end = int(np.argmax(totals - np.minimum.accumulate(totals)))
    start = int(np.argmin(totals[: end + 1]))
    return (start, end) if end - start >= least_frames else (0, len(activity))


def flat_start(
    transcripts: Sequence[Sequence[str]],
    topology: Topology,
    activities: Sequence[Floats],
    recipe: HmmRecipe,
    by_lips: bool = False,
) -> Segmentation:
    """Shares each clip's active span among its words. In any script, a longer spelling tends to take longer."""
    sentences = [[topology.word_numbers[word][0] for word in transcript] for transcript in transcripts]
    keeps_margins = (
        by_lips and max(map(len, transcripts)) == 1 and np.median(list(map(len, activities))) < SHORT_CLIP_FRAMES
    )
    alignments = []
    for transcript, activity in zip(transcripts, activities, strict=True):
        start, end = active_span(activity, FEWEST_STATES * len(transcript))
        if keeps_margins:
            start, end = _widened(start, end, LIP_MARGIN_FRAMES, LIP_MARGIN_FRAMES, len(activity))
        shares = np.cumsum([0] + [len(word) + CHARACTERS_IN_ANY_WORD for word in transcript])
        edges = start + (end - start) * shares // shares[-1]
        alignments.append(Alignment(0.0, np.zeros(len(activity), np.int64), np.column_stack([edges[:-1], edges[1:]])))
    return resized(
        Segmentation(topology, sentences, alignments, LIP_PAUSE_BOOST if keeps_margins else PAUSE_BOOST), recipe
    )


def resized(segmentation: Segmentation, recipe: HmmRecipe) -> Segmentation:
    """Gives each whole word the states that its mean length calls for, and shares each word evenly among its states."""
    topology, sentences = segmentation.topology, segmentation.sentences
    if topology.spelled is None:
        spoken = np.concatenate(sentences)
        durations = np.concatenate([np.diff(alignment.spans)[:, 0] for alignment in segmentation.alignments])
        mean_durations = np.bincount(spoken, durations) / np.bincount(spoken)
        counts = np.clip(np.round(mean_durations / recipe.frames_per_state), FEWEST_STATES, MOST_STATES).astype(int)
        topology = Topology(topology.units, counts.tolist(), np.full(1 + counts.sum(), 0.5))
    return with_transitions(evenly_shared(replace(segmentation, topology=topology)))


def evenly_shared(segmentation: Segmentation, lead: int = 0, trail: int = 0) -> Segmentation:
    """Shares each word evenly among its states, after a sentence has been given these frames before and after it."""
    topology, alignments = segmentation.topology, []
    for sentence, old in zip(segmentation.sentences, segmentation.alignments, strict=True):
        spans = old.spans.copy()
        spans[0, 0], spans[-1, 1] = _widened(spans[0, 0], spans[-1, 1], lead, trail, len(old.states))
        states = np.full(len(old.states), PAUSE, np.int64)
        for chain, (start, end) in zip(map(topology.states_of, sentence), spans, strict=True):
            states[start:end] = chain[np.arange(end - start) * len(chain) // max(end - start, 1)]
        alignments.append(Alignment(0.0, states, spans))
    return replace(segmentation, alignments=alignments)


def _widened(start: int, end: int, lead: int, trail: int, frames: int) -> tuple[int, int]:
    """A little of any pause is left at each end."""
    return max(start - lead, min(start, 2)), min(end + trail, max(end, frames - 2))


def refined(
    segmentation: Segmentation, features: Sequence[Features], recipe: HmmRecipe, annealing: Annealing | None = None
) -> Segmentation:
    """One round of Viterbi training: estimate single Gaussians from the alignments, then align again."""
    recipe = msgspec.structs.replace(recipe, mixtures=1, pause_mixtures=4)
    normalised = segmentation.normalised(features)
    scorer = estimate_mixtures(normalised, segmentation.labels, segmentation.topology.state_count, recipe)
    return realigned(segmentation, normalised, scorer, annealing)


def realigned(
    segmentation: Segmentation, normalised: Sequence[Features], scorer: Mixtures, annealing: Annealing | None = None
) -> Segmentation:
    topology = segmentation.topology

    def realign(index: int) -> tuple[Sequence[int], Alignment]:
        words = segmentation.words(index)
        scores = scorer.log_scores(normalised[index], states_of_words(topology, words))
        scores[:, PAUSE] += segmentation.pause_boost
        sentence = segmentation.sentences[index] if annealing else pronounced(topology, words, scores)
        if annealing:
            scores /= annealing.temperature
        alignment = align(topology.chains, sentence, scores, (annealing.seed + index) % 2**32 if annealing else None)
        return (sentence, alignment) if alignment else (segmentation.sentences[index], segmentation.alignments[index])

    sentences, alignments = zip(*map_in_threads(realign, range(len(normalised))), strict=True)
    return with_transitions(replace(segmentation, sentences=sentences, alignments=alignments))


def states_of_words(topology: Topology, words: Sequence[str]) -> Ints:
    """Every state that a sentence can use."""
    chains = (topology.states_of(entry) for word in words for entry in topology.word_numbers[word])
    return np.unique(np.concatenate([[PAUSE], *chains]))


def with_transitions(segmentation: Segmentation, tying: Ints | None = None) -> Segmentation:
    """Estimates how long each state lasts. `tying` gives each state the one whose estimate it shares."""
    topology, states = segmentation.topology, np.concatenate(segmentation.labels)
    tying = np.arange(topology.state_count) if tying is None else tying
    frames = np.bincount(tying[states], minlength=len(tying))
    stays = np.bincount(tying[states[1:][states[1:] == states[:-1]]], minlength=len(tying))
    # Three imagined frames, two of which stayed, keep rare states from certainty.
    stay_probabilities = ((stays + 2) / (frames + 3)).astype(np.float32)[tying]
    # How long people waited in the training clips says nothing about how long they will.
    stay_probabilities[PAUSE] = PAUSE_STAY_PROBABILITY
    return replace(segmentation, topology=replace(topology, stay_probabilities=stay_probabilities))
