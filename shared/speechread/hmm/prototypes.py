"""State scores from few takes: the cosine between a frame and each state's mean, in a discriminant space.

A Gaussian's distance grows when someone speaks with larger or smaller movements than they taught. An angle does not.
"""

from dataclasses import dataclass, replace

import numpy as np

from speechread.arrays import Floats
from speechread.blocks import Features

# The log score of a cosine of 1, which gives differences of about the size that Gaussian mixtures do.
SCALE = 20.0


def directions(projected: Floats, offsets: Floats) -> Floats:
    """(streams, rows, dims) -> unit vectors, (rows, streams · (dims + 1)).

    The further value, the stream's offset, keeps a frame near the mean from having a direction that is all noise.
    """
    streams, rows, dims = projected.shape
    lifted = np.empty((rows, streams, dims + 1), np.float32)
    lifted[:, :, :dims], lifted[:, :, dims] = projected.swapaxes(0, 1), offsets
    lifted /= np.linalg.norm(lifted, axis=2, keepdims=True)
    return lifted.reshape(rows, streams * (dims + 1))


def by_stream(values: Floats, streams: int) -> Floats:
    """(rows, dims) -> (streams, rows, dims / streams). The streams' features alternate."""
    return np.ascontiguousarray(values.reshape(len(values), values.shape[1] // streams, streams).transpose(2, 0, 1))


@dataclass(frozen=True, eq=False)
class Prototypes:
    """Each stream of features has its own space, and their cosines are averaged."""

    projections: Floats
    """(streams, features of each, dims)"""
    offsets: Floats
    """(streams,)"""
    centres: Floats
    """(states, streams · (dims + 1)), as `directions` gives them."""

    @property
    def input_dims(self) -> int:
        return int(np.prod(self.projections.shape[:2]))

    def directions_of(self, values: Floats) -> Floats:
        return directions(by_stream(values, len(self.projections)) @ self.projections, self.offsets)

    def turned_to(self, centres: Floats) -> Prototypes:
        """With these centres' directions, and the old ones' lengths."""
        old, new = (each.reshape(len(centres), len(self.offsets), -1) for each in (self.centres, centres))
        new = new * np.linalg.norm(old, axis=2, keepdims=True) / np.linalg.norm(new, axis=2, keepdims=True)
        return replace(self, centres=new.reshape(centres.shape))

    def log_scores(self, features: Features) -> Floats:
        """(frames, states). Absent frames score 0 in every state."""
        frames = self.directions_of(features.values)
        frames *= features.present[:, np.newaxis] * np.float32(SCALE / len(self.projections))
        return frames @ self.centres.T
