"""What a lip front end learns from: labelled vectors, and their scatter matrices."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from speechread.arrays import Floats, Ints
from speechread.hmm.topology import Topology


class LipData(Protocol):
    """The training clips' vectors, each clip's mean removed, with the HMM state that each is aligned to."""

    @property
    def dims(self) -> int: ...

    @property
    def topology(self) -> Topology: ...

    def clips(self) -> Iterator[tuple[Floats, Ints]]:
        """(frames, dims) and (frames,), for each clip and each jittered copy. State 0 is the pause."""

    def crops(self) -> Iterator[Floats]:
        """The same vectors with their mean left in, and no labels."""

    def scatter(self, classes: Ints, class_weights: Floats) -> Scatter:
        """Their sums and products, gathered on every core. `classes` gives each state's class."""


class Scatter:
    """Weighted sums over labelled vectors, from which the within- and between-class scatter follow."""

    def __init__(self, class_weights: Floats, dims: int) -> None:
        """`class_weights` scales each class's prior."""
        self._class_weights = class_weights
        self.counts = np.zeros(len(class_weights))
        self._sums = np.zeros((len(class_weights), dims))
        self._products = np.zeros((dims, dims))

    def add(self, vectors: Floats, classes: Ints) -> None:
        """(vectors, dims), and each one's class."""
        # SciPy is slow to import, and only training needs it.
        import scipy.sparse

        weights = self._class_weights[classes]
        shape = (len(self.counts), len(classes))
        self._sums += scipy.sparse.csr_array((weights, (classes, np.arange(len(classes)))), shape) @ vectors
        self.counts += np.bincount(classes, weights, len(self.counts))
        weighted = vectors * np.sqrt(weights, dtype=vectors.dtype)[:, np.newaxis]
        self._products += weighted.T @ weighted

    @classmethod
    def sum(cls, parts: Sequence[Scatter]) -> Scatter:
        total = cls(parts[0]._class_weights, len(parts[0]._products))
        for part in parts:
            total.counts += part.counts
            total._sums += part._sums
            total._products += part._products
        return total

    @property
    def means(self) -> Floats:
        """(classes, dims). A class with no vectors lies at 0."""
        means: Floats = self._sums / np.maximum(self.counts, 1e-12)[:, np.newaxis]
        return means

    def projected(self, projection: Floats) -> Scatter:
        """What would have been gathered from `vectors @ projection`."""
        scatter = Scatter(self._class_weights, projection.shape[1])
        scatter.counts, scatter._sums = self.counts, self._sums @ projection
        scatter._products = projection.T @ self._products @ projection
        return scatter

    def covariance(self) -> Floats:
        mean = self._sums.sum(axis=0) / self.counts.sum()
        covariance: Floats = self._products / self.counts.sum() - np.outer(mean, mean)
        return covariance

    def discriminants(self, dimensions: int, shrinkage: float) -> Floats:
        """The projection, (dims, dimensions), that best separates the classes. Its outputs vary by 1 within one."""
        import scipy.linalg

        explained = self.means.T @ self._sums
        within = (self._products - explained) / self.counts.sum()
        between, dims = self.covariance() - within, len(within)
        # Drawing the within-class scatter towards a sphere keeps it invertible with fewer vectors than dimensions.
        sphere = (np.trace(within) + 1e-3 * np.trace(between)) / dims + 1e-9
        within = (1 - shrinkage) * within + shrinkage * sphere * np.eye(dims)
        _, vectors = scipy.linalg.eigh(between, within, subset_by_index=(dims - dimensions, dims - 1))
        projection: Floats = vectors[:, ::-1]
        return projection
