"""State scores from outside the model: from a lip network that is run on each utterance, or from a clip's matrix."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike

from speechread.arrays import Flags, Floats, Pixels
from speechread.blocks import FRAME_RATE_HZ, Features
from speechread.decoding.candidates import gather_evidence
from speechread.decoding.endpointer import Segment
from speechread.errors import SpeechreadError
from speechread.evidence import Evidence
from speechread.hmm.lexicon import Lexicon
from speechread.model.model import Model
from speechread.model.scorers import FirstPass
from speechread.side_views import Crop
from speechread.transcript import Modality

type LipNetwork = Callable[[Pixels], ArrayLike]
"""An utterance's crops, (frames, size, size) -> its log scores, (frames, states)."""
SCORES_NAMES: dict[Modality, str] = {"audio": "sound_scores", "visual": "lip_scores"}
# The logarithm of 0 is a fair score, but the search subtracts scores from each other.
LOWEST_LOG_SCORE = -1e6
# The tracks of a clip end at different times, and the scores of `english` run on a little.
LENGTH_SLACK_SECONDS = 0.5


@dataclass(frozen=True, eq=False)
class CropScorer:
    """The model's own first pass finds each utterance, and `network` then sees all of it at once."""

    reads: ClassVar[Literal["crops"]] = "crops"
    frame_rate: ClassVar[int] = FRAME_RATE_HZ
    network: LipNetwork
    crop: Crop
    hop: int
    """Frames of features for each crop."""
    lexicon: Lexicon
    first_pass: FirstPass | None

    def log_scores(self, features: Features, speech: Flags) -> Floats:
        if features.samples is None:
            raise SpeechreadError("invalid_request", "The lip network needs crops, and these frames have none.")
        middles = np.minimum(np.arange(0, len(features), self.hop) + self.hop // 2, len(features) - 1)
        crops = features.samples[middles].reshape(-1, self.crop.size, self.crop.size).astype(np.uint8, copy=False)
        rows = checked_scores(self.network(crops), self.lexicon, "The lip network's result")
        if len(rows) != len(crops):
            message = f"The lip network gave {len(rows)} rows for {len(crops)} crops; it must give one for each."
            raise SpeechreadError("invalid_request", message)
        scores = rows.repeat(self.hop, axis=0)[: len(features)]
        scores[~features.present] = 0
        return scores

    def second_opinion(self, features: Features, regret: float) -> None:
        return None


def with_lip_network(model: Model, network: LipNetwork, crop: Crop) -> Model:
    own, hop = model.scorers[model.modalities("visual")[0]], FRAME_RATE_HZ // model.recipe.mouth.frame_rate
    scorers = {**model.scorers, "visual": CropScorer(network, crop, hop, own.lexicon, own.first_pass)}
    return replace(model, scorers=scorers, name=f"{model.name}+network", version="")


@dataclass(frozen=True, eq=False)
class _FixedScorer:
    """For one segment."""

    reads: ClassVar[Literal["features"]] = "features"
    frame_rate: int
    lexicon: Lexicon
    first_pass: FirstPass | None
    rows: Floats

    def log_scores(self, features: Features, speech: Flags) -> Floats:
        return self.rows.copy()

    def second_opinion(self, features: Features, regret: float) -> None:
        return None


class GivenScores:
    """A whole clip's log scores for some of its tracks, (frames at 100 Hz, states), to use in the final pass."""

    def __init__(self, model: Model, scores: Mapping[Modality, ArrayLike | None]) -> None:
        self._scores = {
            name: checked_scores(given, model.scorers[model.modalities(name)[0]].lexicon, SCORES_NAMES[name])
            for name, given in scores.items()
            # An export has an empty array for a track that it lacks.
            if given is not None and np.size(given)
        }

    def final_pass(self, model: Model, segment: Segment) -> Evidence | None:
        scorers = dict(model.scorers)
        for name in self._scores.keys() & segment.tracks.keys():
            own, heard = scorers[name], segment.log_scores
            hop = FRAME_RATE_HZ // own.frame_rate
            count = len(segment.speech) // hop if heard is None else len(heard)
            rows = self._scores[name].take(segment.first_frame + hop * np.arange(count), axis=0, mode="clip")
            scorers[name] = _FixedScorer(own.frame_rate, own.lexicon, own.first_pass, rows)
            segment = segment if heard is None else segment._replace(log_scores=rows)
        return gather_evidence(replace(model, scorers=scorers) if self._scores else model, segment)

    def check_length(self, seconds: float) -> None:
        for name, scores in self._scores.items():
            if abs(len(scores) / FRAME_RATE_HZ - seconds) > LENGTH_SLACK_SECONDS:
                message = (
                    f"{SCORES_NAMES[name]} has {len(scores)} rows, but a clip of {seconds:g} s needs "
                    f"{seconds * FRAME_RATE_HZ:.0f}: {FRAME_RATE_HZ} a second."
                )
                raise SpeechreadError("invalid_request", message, SCORES_NAMES[name])


def checked_scores(given: ArrayLike, lexicon: Lexicon, name: str) -> Floats:
    """The compiled search trusts its indices, so a matrix with too few columns must never reach it."""
    scores, states = np.asarray(given, np.float32), lexicon.topology().state_count
    if scores.ndim != 2 or scores.shape[1] < states:
        message = f"{name} has the shape {scores.shape}; it must be (frames, {states}), with a column for each state."
        raise SpeechreadError("invalid_request", message)
    if not (scores < np.inf).all():
        raise SpeechreadError("invalid_request", f"{name} holds NaN or infinity.")
    return np.ascontiguousarray(np.maximum(scores, LOWEST_LOG_SCORE))
