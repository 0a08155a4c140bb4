"""Lip front ends: the step from a stack of mouth views to a few static features. A recipe names one.

To add one here, write a module and list it in BUILT_IN. Another package registers its own under the entry-point group.
"""

from functools import cache
from importlib import import_module
from importlib.metadata import entry_points

from speechread.errors import SpeechreadError
from speechread.features.methods.interface import LipData, LipMethod

__all__ = ["LipData", "LipMethod", "lip_method"]

ENTRY_POINT_GROUP = "speechread.lip_front_ends"
BUILT_IN = ("dct", "dwt", "identity", "lda", "pca")


@cache
def lip_method(name: str) -> LipMethod:
    if name in BUILT_IN:
        return import_module(f"{__name__}.{name}")
    installed = entry_points(group=ENTRY_POINT_GROUP)
    if name not in installed.names:
        known = ", ".join(sorted({*BUILT_IN, *installed.names}))
        raise SpeechreadError(
            "invalid_recipe", f'The lip front end "{name}" is not installed. Known: {known}.', "recipe"
        )
    method: LipMethod = installed[name].load()
    return method
