"""What a model has learnt about its own reliability: weights on the cues of `fusion/cues.py`."""

from typing import Literal

import msgspec

from speechread.transcript import Modality

Heard = Literal["audio", "visual", "av"]
Check = Literal["speech", "known", "allowed"]
type Weights = list[float]
type Checks = dict[Check, dict[Heard, Weights]]


class Calibration(msgspec.Struct, frozen=True):
    scales: dict[Modality, Weights] = msgspec.field(name="trust")
    """Give the logarithm of a track's acoustic scale: what one unit of its log score is worth in true log odds."""
    checks: Checks
    """Give the log odds that an utterance is speech, is made of words that the model knows, and is in the grammar.

    Without "av", the tracks are checked one by one.
    """
    words: Weights
    """Give the log odds that a word is right."""
    thresholds: dict[Modality, Weights] = {}
    """For tracks that `fusion/verification.py` checks instead: a constant, and a slope on the track's quality."""

    def check_shape(self) -> None:
        model = UNCALIBRATED
        pairs = [(self.words, model.words), *((self.scales[name], row) for name, row in model.scales.items())]
        pairs += [(row, [0.0, 0.0]) for row in self.thresholds.values()]
        for check, rows in model.checks.items():
            pairs += [
                (self.checks[check][heard], row)
                for heard, row in rows.items()
                if heard != "av" or heard in self.checks[check]
            ]
        if any(len(own) != len(usual) for own, usual in pairs):
            raise ValueError("its calibration has the wrong shape")


def _for_each_case(constant: float, track: Weights) -> dict[Heard, Weights]:
    halves = [weight / 2 for weight in track]
    return {"audio": [constant, *track], "visual": [constant, *track], "av": [constant, *halves, *halves]}


# Learning starts from these, and stays near them when few clips can be held out. They suit Gaussian mixtures, whose
# frames are scored as if independent, which overstates differences between sentences about twentyfold.
UNCALIBRATED = Calibration(
    scales={"audio": [-3.0, 0.0, 0.0, 0.6], "visual": [-3.2, 0.0, 0.0, 0.0]},
    checks={
        "speech": _for_each_case(-5.0, [4.0, 0.0, 0.0, 0.0, 0.0, 0.0]),
        "known": _for_each_case(14.0, [0.0, -6.0, 0.0, 0.0, 0.0, 0.0]),
        "allowed": _for_each_case(9.0, [0.0, 0.0, 0.0, -1.8, 0.0, 0.0]),
    },
    words=[-1.0, 0.8, 0.0, 0.2],
)
