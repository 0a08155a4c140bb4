"""What a lip front end is given, and what it must provide."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Protocol

from speechread.arrays import Arrays, Floats, Ints
from speechread.hmm.topology import Topology
from speechread.model.recipe import LipRecipe

if TYPE_CHECKING:
    from speechread.features.methods.scatter import Scatter


class LipData(Protocol):
    """The training clips' vectors, each clip's mean removed, with the HMM state that each is aligned to."""

    @property
    def dims(self) -> int: ...

    @property
    def topology(self) -> Topology: ...

    def clips(self) -> Iterator[tuple[Floats, Ints]]:
        """(frames, dims) and (frames,), for each clip and each jittered copy. State 0 is the pause."""

    def scatter(self, classes: Ints, class_weights: Floats) -> "Scatter":
        """Their sums and products, gathered on every core. `classes` gives each state's class."""


class LipMethod(Protocol):
    """A module or an object."""

    def learn(self, data: LipData, recipe: LipRecipe) -> Arrays:
        """The arrays that the model stores."""

    def apply(self, vectors: Floats, arrays: Arrays) -> Floats:
        """(frames, dims) -> (frames, recipe.dimensions), each frame by itself. There may be no frames."""


def project(vectors: Floats, arrays: Arrays) -> Floats:
    """`apply` for a linear front end. `speechread inspect` draws the columns of its "projection"."""
    projected: Floats = vectors @ arrays["projection"]
    return projected
