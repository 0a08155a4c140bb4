"""Improving mixtures with soft alignments: embedded Baum–Welch, and maximum mutual information (MMI)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from speechread.arrays import Floats, Ints
from speechread.blocks import Features
from speechread.hmm.forward_backward import occupancies
from speechread.hmm.gaussians import Mixtures, quadratic_terms
from speechread.hmm.graph import Graph, sentence_graph
from speechread.hmm.topology import PAUSE, Topology
from speechread.parallel import map_in_threads
from speechread.recipe import HmmRecipe
from speechread.training.mixtures import Components, component_posteriors, joined, maximise
from speechread.training.segmentation import PAUSE_BOOST, states_of_words

SMALLEST_POSTERIOR = 0.01
# MMI flattens the scores by this. The training clips are mostly recognised already, and would otherwise teach nothing.
MMI_SCALE = 0.03
# Extended Baum–Welch: a Gaussian is held in place by this many times the frames that push it away, plus this many.
MMI_DAMPING, MMI_PRIOR_FRAMES = 4.0, 100.0


@dataclass(frozen=True)
class Reestimator:
    topology: Topology
    features: Sequence[Features]
    """Each utterance, with its mean subtracted."""
    transcripts: Sequence[Sequence[str]]
    tying: Ints
    recipe: HmmRecipe

    def baum_welch(self, mixtures: Mixtures) -> Mixtures:
        """One round over whole sentences, summing over every alignment and pronunciation."""
        prior_variance = np.average(mixtures.variances, axis=0, weights=mixtures.weights)

        def posteriors(features: Features, words: Sequence[str]) -> Floats:
            scores = mixtures.log_scores(features, states_of_words(self.topology, words))
            scores[:, PAUSE] += PAUSE_BOOST
            return occupancies(sentence_graph(words, self.topology), self.topology, scores)[1]

        def update(old: Components, moments: Floats, _: Floats) -> Components:
            return (
                maximise(moments, prior_variance, self.recipe.variance_prior_frames)
                if moments[:, -1].sum() > 1
                else old
            )

        return self._updated(mixtures, posteriors, update)

    def mmi(self, mixtures: Mixtures, rivals: Graph) -> Mixtures:
        """One round that raises each transcript's probability against that of all the sentences in `rivals`."""

        def posteriors(features: Features, words: Sequence[str]) -> Floats:
            scores = mixtures.log_scores(features)
            (right_score, right), (_, every) = (
                occupancies(graph, self.topology, scores, MMI_SCALE)
                for graph in (sentence_graph(words, self.topology), rivals)
            )
            return (right - every) * (right_score > -np.inf)

        return self._updated(mixtures, posteriors, extended_update)

    def _updated(
        self,
        mixtures: Mixtures,
        posteriors_of: Callable[[Features, Sequence[str]], Floats],
        update: Callable[[Components, Floats, Floats], Components],
    ) -> Mixtures:
        """Gathers each component's moments under the positive posteriors and the negative ones, and updates it."""
        firsts = np.cumsum([0, *map(len, self.features)])

        def sparse_posteriors(index: int) -> tuple[Ints, Ints, Floats]:
            posteriors = (
                posteriors_of(self.features[index], self.transcripts[index]) * self.features[index].present[:, None]
            )
            frames, states = np.nonzero(np.abs(posteriors) > SMALLEST_POSTERIOR)
            return (
                (firsts[index] + frames).astype(np.int32),
                self.tying[states].astype(np.int32),
                posteriors[frames, states],
            )

        frames, states, posteriors = map(
            np.concatenate, zip(*map_in_threads(sparse_posteriors, range(len(self.features))), strict=True)
        )
        values, order = np.concatenate([clip.values for clip in self.features]), np.argsort(states, kind="stable")
        groups = np.split(order, np.searchsorted(states[order], np.arange(1, len(self.tying))))

        def updated(state: int) -> Components:
            old = Components(*(part.astype(np.float64) for part in Components.of_state(mixtures, state)))
            moments = np.zeros((2, len(old.weights), 2 * values.shape[1] + 1))
            for run in np.array_split(groups[state], len(groups[state]) // 10_000 + 1):
                terms = quadratic_terms(values[frames[run]].astype(np.float64))
                weighted = component_posteriors(old, terms) * posteriors[run]
                moments += [np.maximum(weighted, 0) @ terms, np.maximum(-weighted, 0) @ terms]
            return update(old, *moments)

        return joined(map_in_threads(updated, range(len(self.tying)))).take(self.tying)


def extended_update(old: Components, towards: Floats, away: Floats) -> Components:
    """Moves each Gaussian towards the frames that it should have had, and away from those that it wrongly took."""
    damping = MMI_DAMPING * away[:, -1:] + MMI_PRIOR_FRAMES
    difference = towards - away
    sums, squares = np.split(difference[:, :-1], 2, axis=1)
    counts = difference[:, -1:] + damping
    means = (sums + damping * old.means) / counts
    variances = (squares + damping * (old.variances + old.means**2)) / counts - means**2
    return Components(old.weights, means, np.maximum(variances, old.variances / 2))
