"""What the stages hand to each other. A track is a run of consecutive blocks from time 0, then one report."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from typing import Any, Protocol, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from speechread.arrays import Flags, Floats

FRAME_RATE_HZ = 100
NOBODY = -1


class Mouths(msgspec.Struct, frozen=True, tag=True):
    """A view of the mouth for each frame at the recipe's rate, and whether it shows a tracked face."""

    views: NDArray[Any]
    """Crops, (frames, side, side) of bytes; or an appearance model's parameters, (frames, modes)."""
    found: Flags
    others: tuple[Mouths, ...] = ()
    """The same for further faces. A face keeps its place from block to block."""

    def each_face(self) -> list[Mouths]:
        return [Mouths(self.views, self.found), *self.others]

    @classmethod
    def absent(cls, frames: int, like: Mouths) -> Self:
        return cls(np.zeros((frames, *like.views.shape[1:]), like.views.dtype), np.zeros(frames, np.bool_))

    @classmethod
    def join(cls, blocks: Sequence[Mouths]) -> Mouths:
        first, *others = (
            cls(np.concatenate([b.views for b in face]), np.concatenate([b.found for b in face]))
            for face in _by_face([b.each_face() for b in blocks], lambda b: cls.absent(len(b.found), b))
        )
        return cls(first.views, first.found, tuple(others))


class Motion(msgspec.Struct, frozen=True, tag=True):
    """How each face's lips change at each step of 40 ms. It comes before the features of the same time."""

    changes: Floats
    """(steps, places, dims)"""
    numbers: list[list[int]]
    """(steps, places): the number of the person who is there, or NOBODY."""

    @classmethod
    def join(cls, blocks: Sequence[Motion]) -> Motion:
        places = max(block.changes.shape[1] for block in blocks)
        changes = np.zeros((sum(len(b.numbers) for b in blocks), places, blocks[0].changes.shape[2]), np.float32)
        numbers: list[list[int]] = []
        for block in blocks:
            changes[len(numbers) : len(numbers) + len(block.numbers), : block.changes.shape[1]] = block.changes
            numbers += [row + [NOBODY] * (places - len(row)) for row in block.numbers]
        return cls(changes, numbers)


class Features(msgspec.Struct, frozen=True, tag=True):
    """Feature frames at 100 Hz: (frames, dims) holding statics, Δ and ΔΔ, and whether each carries any signal."""

    values: Floats
    present: Flags
    others: tuple[Features, ...] = ()
    """The same for further faces."""
    samples: NDArray[Any] | None = None
    """(frames, samples in each), for a scorer that reads the waveform; or each frame's crop, flattened."""

    def __len__(self) -> int:
        return len(self.present)

    def __getitem__(self, frames: slice) -> Features:
        samples = None if self.samples is None else self.samples[frames]
        return Features(self.values[frames], self.present[frames], tuple(each[frames] for each in self.others), samples)

    @property
    def statics(self) -> Floats:
        return self.values[:, : self.values.shape[1] // 3]

    @property
    def any_present(self) -> Flags:
        return reduce(np.logical_or, (other.present for other in self.others), self.present)

    def each_face(self) -> list[Features]:
        return [msgspec.structs.replace(self, others=()), *self.others]

    def fitted(self, frames: int) -> Features:
        """Cut, or padded with absent frames, to this length."""
        if frames <= len(self):
            return self[:frames]
        return Features.join([self, Features.absent(frames - len(self), self.values.shape[1])])

    @classmethod
    def of_faces(cls, faces: Sequence[Features]) -> Features:
        return msgspec.structs.replace(faces[0], others=tuple(faces[1:]))

    @classmethod
    def absent(cls, frames: int, dims: int) -> Self:
        return cls(np.zeros((frames, dims), np.float32), np.zeros(frames, np.bool_))

    @classmethod
    def join(cls, blocks: Sequence[Features]) -> Features:
        faces = _by_face([b.each_face() for b in blocks], lambda b: cls.absent(len(b), b.values.shape[1]))
        first, *others = (
            cls(np.concatenate([b.values for b in face]), np.concatenate([b.present for b in face]), (), _samples(face))
            for face in faces
        )
        return cls(first.values, first.present, tuple(others), first.samples)


def _samples(blocks: Sequence[Features]) -> NDArray[Any] | None:
    """Joined, with zeros for a block that has none."""
    if (like := next((b.samples for b in blocks if b.samples is not None), None)) is None:
        return None
    return np.concatenate(
        [np.zeros((len(b), like.shape[1]), like.dtype) if b.samples is None else b.samples for b in blocks]
    )


def _by_face[Block](blocks: Sequence[Sequence[Block]], absent: Callable[[Block], Block]) -> Iterator[list[Block]]:
    """Each block's faces -> each face's blocks. A face that a block lacks is absent from it."""
    for number in range(max(map(len, blocks))):
        yield [faces[number] if number < len(faces) else absent(faces[0]) for faces in blocks]


class TrackReport(msgspec.Struct, frozen=True, tag=True):
    """Ends a track. `coverage` is the share of it with a tracked face, or with any sound."""

    exists: bool
    seconds: float = 0.0
    coverage: float = 0.0
    warnings: tuple[str, ...] = ()


class Stage[In, Out](Protocol):
    """Fed blocks, then finished. Its joined output does not depend on how the input was cut."""

    def feed(self, block: In, /) -> Out: ...

    def finish(self) -> Out: ...


def run_stage[Block, Result](stage: Stage[Block, Result], blocks: Iterable[Block]) -> Iterator[Result]:
    yield from map(stage.feed, blocks)
    yield stage.finish()
