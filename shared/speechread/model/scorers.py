"""What gives the search its matrix of log scores."""

from dataclasses import dataclass
from typing import Protocol

from speechread.arrays import Floats
from speechread.blocks import Features
from speechread.features.dynamics import dynamics_only, leading
from speechread.hmm.gaussians import Mixtures
from speechread.networks.sequences import StateNetwork


class Scorer(Protocol):
    def log_scores(self, features: Features) -> Floats:
        """(frames, states), and any further columns for what no state stands for. Absent frames score 0."""


@dataclass(frozen=True)
class Scorers:
    """One modality's two sets of state scores."""

    spotter: Mixtures | None
    """Small, and on Δ and ΔΔ alone: finds utterances and gives partial results. None where `final` does that too."""
    final: Scorer
    """Is given a whole utterance, with its mean subtracted."""

    def spotting_scores(self, features: Features) -> Floats:
        if self.spotter is None:
            return self.final.log_scores(features)
        return self.spotter.rough_log_scores(dynamics_only(features, self.spotter.means.shape[1] // 2))


@dataclass(frozen=True)
class Ensemble:
    """A network, steadied by Gaussian mixtures on the first features, which make other mistakes than it does."""

    network: StateNetwork
    mixtures: Mixtures
    mixture_share: float

    def log_scores(self, features: Features) -> Floats:
        scores = self.network.log_scores(features)
        # Every second frame is enough, for the network's own steps are no finer.
        likelihoods = self.mixtures.rough_log_scores(leading(features[::2], self.mixtures.means.shape[1] // 3))
        likelihoods -= likelihoods.max(axis=1, keepdims=True)
        likelihoods *= self.mixture_share / (1 - self.mixture_share)
        scores[:, : likelihoods.shape[1]] += likelihoods.repeat(2, axis=0)[: len(scores)]
        return scores
