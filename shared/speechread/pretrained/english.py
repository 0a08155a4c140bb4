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
DOUBTFUL_REGRETS = 30.0, 180.0
# Against the loudest frame.
MASK_DB = -32.0
_CHECKS: dict[Check, Weights] = {
    "speech": [6.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    "known": [6.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    "allowed": [31.2, 0.0, -2.6, 0.0, -7.0, 0.0, 0.0],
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

    def second_opinion(self, features: Features, regret: float) -> Floats | None:
        """Many of the network's slips go once the sound is moved by half a step and its faintest detail is masked."""
        if features.samples is None or not DOUBTFUL_REGRETS[0] < regret < DOUBTFUL_REGRETS[1]:
            return None
        samples = np.pad(features.samples.ravel(), (network.STEP_FRAMES // 2 * features.samples.shape[1], 0), "reflect")
        loudest = np.sqrt(np.square(features.samples).mean(axis=1).max())
        hiss = np.random.default_rng(0).standard_normal(len(samples), np.float32)
        return self.lexicon.scores(network.log_posteriors(samples + hiss * loudest * 10 ** (MASK_DB / 20)))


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
    thresholds = {name: row for name, row in own.thresholds.items() if name == "visual"}
    return Calibration({**own.scales, **CALIBRATION.scales}, checks, CALIBRATION.words, thresholds)  # type: ignore[arg-type]


@cache
def _lexicon(source: str) -> PieceLexicon:
    return PieceLexicon(network.pieces)
