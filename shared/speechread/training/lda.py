"""Linear discriminant analysis, from statistics gathered block by block."""

import numpy as np
import scipy.linalg
import scipy.sparse

from speechread.arrays import Floats, Ints


class Scatter:
    """Weighted sums over labelled vectors, from which the within- and between-class scatter follow."""

    def __init__(self, class_weights: Floats, dims: int) -> None:
        """`class_weights` scales each class's prior."""
        self._class_weights = class_weights
        self._counts = np.zeros(len(class_weights))
        self._sums = np.zeros((len(class_weights), dims))
        self._products = np.zeros((dims, dims))

    def add(self, vectors: Floats, classes: Ints) -> None:
        """(vectors, dims), and each one's class."""
        weights = self._class_weights[classes]
        shape = (len(self._counts), len(classes))
        self._sums += scipy.sparse.csr_array((weights, (classes, np.arange(len(classes)))), shape) @ vectors
        self._counts += np.bincount(classes, weights, len(self._counts))
        weighted = vectors * np.sqrt(weights, dtype=vectors.dtype)[:, np.newaxis]
        self._products += weighted.T @ weighted

    def merge(self, other: "Scatter") -> None:
        self._counts += other._counts
        self._sums += other._sums
        self._products += other._products

    def discriminants(self, dimensions: int, shrinkage: float) -> Floats:
        """The projection, (dims, dimensions), that best separates the classes. Its outputs vary by 1 within one."""
        total = self._counts.sum()
        mean = self._sums.sum(axis=0) / total
        explained = (self._sums.T / np.maximum(self._counts, 1e-12)) @ self._sums / total
        within, between = self._products / total - explained, explained - np.outer(mean, mean)
        dims = len(mean)
        # Drawing the within-class scatter towards a sphere keeps it invertible with fewer vectors than dimensions.
        sphere = (np.trace(within) + 1e-3 * np.trace(between)) / dims + 1e-9
        within = (1 - shrinkage) * within + shrinkage * sphere * np.eye(dims)
        _, vectors = scipy.linalg.eigh(between, within, subset_by_index=(dims - dimensions, dims - 1))
        projection: Floats = vectors[:, ::-1]
        return projection
