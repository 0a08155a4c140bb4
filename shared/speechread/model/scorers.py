"""What gives the search its matrix of log scores."""

from dataclasses import dataclass
from typing import ClassVar, Literal, Protocol

from speechread.arrays import Flags, Floats
from speechread.blocks import FRAME_RATE_HZ, Features
from speechread.features.dynamics import dynamics_only, leading, mean_normalised
from speechread.hmm.gaussians import Mixtures
from speechread.hmm.lexicon import Lexicon
from speechread.hmm.prototypes import Prototypes
from speechread.networks.sequences import StateNetwork


@dataclass(frozen=True)
class FirstPass:
    """Reads Δ and ΔΔ alone, which need no mean, and so can score each frame as it comes."""

    lexicon: Lexicon
    emissions: Mixtures | Prototypes

    def log_scores(self, features: Features) -> Floats:
        moving = self.input(features)
        if isinstance(self.emissions, Mixtures):
            return self.emissions.rough_log_scores(moving)
        return self.emissions.log_scores(moving)

    def input(self, features: Features) -> Features:
        return dynamics_only(features, self.emissions.input_dims // 2)


class Scorer(Protocol):
    """All that the decoder knows of one track's model."""

    @property
    def reads(self) -> Literal["features", "waveform", "crops"]:
        """With "waveform" or "crops", the features that it is given carry their `samples`."""

    @property
    def frame_rate(self) -> int:
        """Rows of scores a second: 25, 50 or 100."""

    @property
    def lexicon(self) -> Lexicon: ...

    @property
    def first_pass(self) -> FirstPass | None:
        """Finds the utterances. With None, the scorer itself hears the sound in overlapping windows."""

    def log_scores(self, features: Features, speech: Flags) -> Floats:
        """For a whole utterance or window, in which `speech` marks the frames that were taken for words.

        The result is (rows, the lexicon's states), with any further columns for what no state stands for.
        """

    def second_opinion(self, features: Features, regret: float) -> Floats | None:
        """Other scores for an utterance, if its best sentence has a word that fits this badly and they may differ."""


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


Emissions = Mixtures | StateNetwork | Ensemble | Prototypes


@dataclass(frozen=True)
class TrainedScorer:
    """Scores the states that training found, on features less their mean over the utterance."""

    reads: ClassVar[Literal["features"]] = "features"
    frame_rate: ClassVar[int] = FRAME_RATE_HZ
    lexicon: Lexicon
    emissions: Emissions
    first_pass: FirstPass | None

    def log_scores(self, features: Features, speech: Flags) -> Floats:
        return self.emissions.log_scores(mean_normalised(features, speech))

    def second_opinion(self, features: Features, regret: float) -> None:
        return None
