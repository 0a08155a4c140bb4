"""Measuring what an object holds. Unlike tracemalloc, this does not slow the code that is watched."""

import gc
import sys
from types import FunctionType, ModuleType

import numpy as np


def bytes_held(root):
    """Of everything that it refers to, short of code."""
    seen, waiting = {}, [root]
    while waiting:
        if id(each := waiting.pop()) not in seen and not isinstance(each, type | ModuleType | FunctionType):
            seen[id(each)] = each
            waiting += [each.base] if isinstance(each, np.ndarray) else gc.get_referents(each)
    # An array over foreign memory, such as numba's, does not count that as its own.
    foreign = (each for each in seen.values() if isinstance(each, np.ndarray) and not each.flags.owndata)
    return sum(map(sys.getsizeof, seen.values())) + sum(
        each.nbytes for each in foreign if not isinstance(each.base, np.ndarray)
    )
