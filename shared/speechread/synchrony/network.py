"""Two small networks over time. Where lips are making a sound, their embeddings point the same way."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy

from speechread.arrays import Floats
from speechread.networks.layers import Layer, Wiring, from_arrays, run, to_arrays

BUNDLED = Path(__file__).parent / "synchrony.safetensors"
# How far apart the three taps of each convolution lie, in steps.
DILATIONS = (1, 2, 3)
REACH_STEPS = sum(DILATIONS)


class Embedded(NamedTuple):
    directions: Floats
    """(steps, dims), each of length 1."""
    speaking: Floats
    """(steps,): the log odds that this track alone shows speech."""


def wirings(steps: int) -> list[Wiring]:
    """One layer on each step alone, the residual convolutions, and one more on each step."""
    step = np.arange(steps)[:, np.newaxis]
    convolutions = [Wiring((step + np.array([-gap, 0, gap])).clip(0, steps - 1), residual=True) for gap in DILATIONS]
    return [Wiring(step), *convolutions, Wiring(step)]


def embed(layers: Sequence[Layer], changes: Floats) -> Embedded:
    """In double precision, so that a step's result does not depend on how many others came with it."""
    output = run(layers, wirings(len(changes)), changes.astype(np.float64)[np.newaxis])[0]
    vectors = output[:, :-1]
    return Embedded(vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9), output[:, -1])


@dataclass(frozen=True, eq=False)
class SynchronyModel:
    lips: Sequence[Layer]
    sound: Sequence[Layer]

    def encoded(self) -> bytes:
        towers = {"lips": self.lips, "sound": self.sound}
        return safetensors.numpy.save(
            {
                f"{tower}.{name}": array.astype(np.float16)
                for tower, layers in towers.items()
                for name, array in to_arrays(layers).items()
            }
        )

    @classmethod
    def decoded(cls, content: bytes) -> SynchronyModel:
        arrays = {name: array.astype(np.float64) for name, array in safetensors.numpy.load(content).items()}
        return cls(
            *(
                from_arrays({name.removeprefix(tower): array for name, array in arrays.items()})
                for tower in ("lips.", "sound.")
            )
        )


@cache
def bundled() -> SynchronyModel:
    return SynchronyModel.decoded(BUNDLED.read_bytes())
