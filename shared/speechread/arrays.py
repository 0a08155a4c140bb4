"""Names for array types. Docstrings give the shapes."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Flags: TypeAlias = NDArray[np.bool_]
Pixels: TypeAlias = NDArray[np.uint8]
Arrays: TypeAlias = Mapping[str, NDArray[Any]]
# Points in a picture are complex numbers, x + iy, so that a similarity transform is one product and one sum.
Points: TypeAlias = NDArray[np.complexfloating[Any, Any]]


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """Every number of each range, one range after another."""
    numbers: Ints = np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    return numbers
