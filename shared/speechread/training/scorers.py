"""Training one modality's spotter and final scorer from aligned frames."""

from collections.abc import Sequence

import msgspec

from speechread.arrays import Ints
from speechread.blocks import Features
from speechread.features.dynamics import dynamics_only
from speechread.model.model import Scorers
from speechread.model.recipe import HmmRecipe
from speechread.training.mixtures import estimate_mixtures

SPOTTER_MIXTURES = 4


def train_scorers(centred: Sequence[Features], labels: Sequence[Ints], state_count: int, recipe: HmmRecipe) -> Scorers:
    small = msgspec.structs.replace(recipe, mixtures=min(recipe.mixtures, SPOTTER_MIXTURES))
    return Scorers(
        spotter=estimate_mixtures([dynamics_only(clip) for clip in centred], labels, state_count, small),
        final=estimate_mixtures(centred, labels, state_count, recipe),
    )
