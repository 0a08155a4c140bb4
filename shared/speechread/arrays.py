"""Names for array types. Docstrings give the shapes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[np.integer[Any]]
type Flags = NDArray[np.bool_]
type Pixels = NDArray[np.uint8]
type Arrays = Mapping[str, NDArray[Any]]
# Points in a picture are complex numbers, x + iy, so that a similarity transform is one product and one sum.
type Points = NDArray[np.complexfloating[Any, Any]]


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """Every number of each range, one range after another."""
    numbers: Ints = np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    return numbers
