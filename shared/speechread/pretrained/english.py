"""The model `english`, and lending its hearing to a personal model."""

from dataclasses import replace
from functools import cache

from speechread.fusion.calibration import Calibration, Check, Weights
from speechread.model.model import Model, Provenance
from speechread.model.recipe import load_recipe
from speechread.model.scorers import Scorers
from speechread.pretrained.letters import LETTERS, LetterScorer

NAME = "english"
# Log odds. As learnt, on one speaker whom the network finds hard, the last check let half of all near misses pass.
STRICTER = 1.2
# Learnt as any model's calibration is; `experiments/english_calibration.py` prints them.
_CHECKS: dict[Check, Weights] = {
    "speech": [-1.84, 4.30, -2.65, -0.80, -0.66, 0.62, 1.75],
    "known": [3.58, 8.84, -3.00, 0.32, -3.78, -1.12, -2.02],
    "allowed": [11.31 - STRICTER, 1.73, -0.11, -0.97, -2.57, -3.12, 2.04],
}
CALIBRATION = Calibration(
    trust={"audio": [-3.14, 0.04, -0.06, 0.45]},
    checks={check: {"audio": weights} for check, weights in _CHECKS.items()},
    words=[-0.14, 0.27, -0.17, 0.29],
)


@cache
def english() -> Model:
    """Nothing is downloaded until it first has to hear something."""
    recipe = load_recipe("lda").changed({"sound": {"scorer": "english"}})
    provenance = Provenance("pretrained", 0, 0, 0, 0)
    return Model(
        recipe,
        "",
        False,
        LETTERS,
        {"audio": Scorers(None, LetterScorer())},
        {},
        provenance,
        None,
        None,
        CALIBRATION,
        NAME,
        NAME,
    )


def paired(personal: Model) -> Model:
    """Its own small sound model still finds the utterances. No trials heard both tracks, so each is checked alone."""
    own = personal.calibration
    checks = {
        check: {"audio": CALIBRATION.checks[check]["audio"], "visual": rows["visual"]}
        for check, rows in own.checks.items()
    }
    return replace(
        personal,
        recipe=personal.recipe.changed({"sound": {"scorer": "english"}}),
        scorers={**personal.scorers, "audio": replace(personal.scorers["audio"], final=LetterScorer())},
        calibration=Calibration({**own.trust, "audio": CALIBRATION.trust["audio"]}, checks, CALIBRATION.words),  # type: ignore[arg-type]
    )
