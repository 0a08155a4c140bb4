"""The model `english`, and lending its hearing to a personal model."""

from dataclasses import dataclass, replace
from functools import cache
from typing import ClassVar, Literal

import numpy as np

from speechread.arrays import Flags, Floats
from speechread.blocks import FRAME_RATE_HZ, Features
from speechread.calibration import Calibration, Check, Weights
from speechread.model.model import Model, Provenance
from speechread.model.scorers import FirstPass
from speechread.pretrained import files, network
from speechread.pretrained.pieces import ROWS_PER_STEP, PieceLexicon
from speechread.recipe import load_recipe

NAME = "english"
_CHECKS: dict[Check, Weights] = {
    "speech": [6.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    "known": [6.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    "allowed": [20.0, 0.0, 0.0, 0.0, -5.0, 0.0, 0.0],
}
CALIBRATION = Calibration(
    scales={"audio": [-2.3, 0.0, 0.0, 0.0]},
    checks={check: {"audio": weights} for check, weights in _CHECKS.items()},
    words=[0.0, 1.0, 0.0, 0.0],
)


@dataclass(frozen=True)
class CtcScorer:
    """Nothing is downloaded until it first has to hear something."""

    reads: ClassVar[Literal["waveform"]] = "waveform"
    frame_rate: ClassVar[int] = ROWS_PER_STEP * FRAME_RATE_HZ // network.STEP_FRAMES
    first_pass: FirstPass | None = None

    @property
    def lexicon(self) -> PieceLexicon:
        return _lexicon(files.source())

    def log_scores(self, features: Features, speech: Flags) -> Floats:
        samples = np.zeros(0, np.float32) if features.samples is None else features.samples.ravel()
        return self.lexicon.scores(network.log_posteriors(samples))[: len(features) * self.frame_rate // FRAME_RATE_HZ]


@cache
def english() -> Model:
    return Model(
        load_recipe("lda").changed({"sound": {"scorer": NAME}, "hmm": {"word_penalty": 0.0}}),
        grammar="",
        mouth_only=False,
        scorers={"audio": CtcScorer()},
        lip_arrays={},
        provenance=Provenance("pretrained", 0, 0, 0, 0),
        calibration=CALIBRATION,
        name=NAME,
        version=NAME,
        picture_warning="This model does not read lips, so only the sound was used. Teach a model to add them.",
    )


def paired(personal: Model) -> Model:
    """Its own small sound model still finds the utterances."""
    return replace(
        personal,
        recipe=personal.recipe.changed({"sound": {"scorer": NAME}}),
        scorers={**personal.scorers, "audio": CtcScorer(personal.scorers["audio"].first_pass)},
        calibration=paired_calibration(personal.calibration),
    )


def paired_calibration(own: Calibration) -> Calibration:
    """No trials heard both tracks, so each is checked alone."""
    checks = {check: {"audio": _CHECKS[check], "visual": rows["visual"]} for check, rows in own.checks.items()}
    return Calibration({**own.scales, **CALIBRATION.scales}, checks, CALIBRATION.words)  # type: ignore[arg-type]


@cache
def _lexicon(source: str) -> PieceLexicon:
    return PieceLexicon(network.pieces)
