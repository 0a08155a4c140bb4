"""What the stages hand to each other. A track is a run of consecutive blocks from time 0, then one report."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Protocol, Self, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from speechread.arrays import Flags, Floats

FRAME_RATE_HZ = 100


class Mouths(msgspec.Struct, frozen=True, tag=True):
    """A view of the mouth for each frame at the recipe's rate, and whether it shows a tracked face."""

    views: NDArray[Any]
    """Crops, (frames, side, side) of bytes; or an appearance model's parameters, (frames, modes)."""
    found: Flags

    @classmethod
    def join(cls, blocks: Sequence[Self]) -> Self:
        return cls(np.concatenate([b.views for b in blocks]), np.concatenate([b.found for b in blocks]))


class Features(msgspec.Struct, frozen=True, tag=True):
    """Feature frames at 100 Hz: (frames, dims) holding statics, Δ and ΔΔ, and whether each carries any signal."""

    values: Floats
    present: Flags

    def __len__(self) -> int:
        return len(self.present)

    def __getitem__(self, frames: slice) -> "Features":
        return Features(self.values[frames], self.present[frames])

    def fitted(self, frames: int) -> "Features":
        """Cut, or padded with absent frames, to this length."""
        missing = Features.absent(max(frames - len(self), 0), self.values.shape[1])
        return Features.join([self[:frames], missing])

    @classmethod
    def absent(cls, frames: int, dims: int) -> Self:
        return cls(np.zeros((frames, dims), np.float32), np.zeros(frames, np.bool_))

    @classmethod
    def join(cls, blocks: Sequence[Self]) -> Self:
        return cls(np.concatenate([b.values for b in blocks]), np.concatenate([b.present for b in blocks]))


class TrackReport(msgspec.Struct, frozen=True, tag=True):
    """Ends a track. `coverage` is the share of it with a tracked face, or with any sound."""

    exists: bool
    seconds: float = 0.0
    coverage: float = 0.0
    warnings: tuple[str, ...] = ()


In = TypeVar("In", contravariant=True)
Out = TypeVar("Out", covariant=True)
Block = TypeVar("Block")
Result = TypeVar("Result")


class Stage(Protocol[In, Out]):
    """Fed blocks, then finished. Its joined output does not depend on how the input was cut."""

    def feed(self, block: In, /) -> Out: ...

    def finish(self) -> Out: ...


def run_stage(stage: Stage[Block, Result], blocks: Iterable[Block]) -> Iterator[Result]:
    yield from map(stage.feed, blocks)
    yield stage.finish()
