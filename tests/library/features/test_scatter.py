import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from speechread.features.methods.scatter import Scatter


def labelled(count, dims, seed=0):
    random = np.random.default_rng(seed)
    classes = random.choice(6, count, p=[0.5, 0.1, 0.1, 0.1, 0.1, 0.1])
    return random.normal(size=(count, dims)) @ random.normal(size=(dims, dims)) + random.normal(0, 2, (6, dims))[
        classes
    ], classes


@pytest.mark.parametrize("repeats_of_the_others", [1, 4])
def test_lda_agrees_with_scikit_learn(repeats_of_the_others):
    """Scaling class 0's prior down is the same as repeating the other classes' vectors."""
    vectors, classes = labelled(900, 10)
    repeats = np.where(classes == 0, 1, repeats_of_the_others)
    oracle = LinearDiscriminantAnalysis(solver="eigen").fit(vectors.repeat(repeats, axis=0), classes.repeat(repeats))
    scatter, other = (Scatter(np.array([1 / repeats_of_the_others, 1, 1, 1, 1, 1]), 10) for _ in range(2))
    scatter.add(vectors[:400], classes[:400])
    other.add(vectors[400:], classes[400:])
    scatter = Scatter.sum([scatter, other])

    projection, expected = scatter.discriminants(4, shrinkage=0), oracle.scalings_[:, :4]

    np.testing.assert_allclose(projection * np.sign((projection * expected).sum(axis=0)), expected, atol=1e-6)


def test_lda_works_with_fewer_vectors_than_dimensions():
    random = np.random.default_rng(0)
    classes = np.arange(440) % 2
    vectors = random.normal(size=(440, 200)) + 0.7 * classes[:, None]
    scatter = Scatter(np.ones(2), 200)
    scatter.add(vectors[:40], classes[:40])
    unseen = (vectors[40:] @ scatter.discriminants(1, shrinkage=0.01))[:, 0]
    assert abs(np.corrcoef(unseen, classes[40:])[0, 1]) > 0.9
