"""Lip front ends: the step from a stack of mouth views to a few static features. A recipe names one.

To add one here, list it in BUILT_IN. Another package registers its own under the entry-point group.
"""

from functools import cache
from importlib.metadata import entry_points
from typing import Protocol

from speechread.arrays import Arrays, Floats
from speechread.errors import SpeechreadError
from speechread.features.methods import linear, motion
from speechread.features.methods.scatter import LipData
from speechread.recipe import LipRecipe

ENTRY_POINT_GROUP = "speechread.lip_front_ends"


class LipMethod(Protocol):
    """A module or an object."""

    def learn(self, data: LipData, recipe: LipRecipe) -> Arrays:
        """The arrays that the model stores."""

    def apply(self, vectors: Floats, arrays: Arrays) -> Floats:
        """(frames, dims) -> (frames, recipe.dimensions), each frame by itself. There may be no frames."""


BUILT_IN: dict[str, LipMethod] = {
    learn.__name__: linear.Projection(learn)
    for learn in (linear.dct, linear.dwt, linear.identity, linear.lda, linear.pca)
} | {"motion": motion}


@cache
def lip_method(name: str) -> LipMethod:
    if name in BUILT_IN:
        return BUILT_IN[name]
    installed = entry_points(group=ENTRY_POINT_GROUP)
    if name not in installed.names:
        known = ", ".join(sorted({*BUILT_IN, *installed.names}))
        raise SpeechreadError(
            "invalid_recipe", f'The lip front end "{name}" is not installed. Known: {known}.', "recipe"
        )
    method: LipMethod = installed[name].load()
    return method
