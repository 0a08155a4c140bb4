"""The lip front ends, against other implementations of the same mathematics."""

import numpy as np
import pytest
import pywt
import scipy.fft
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.preprocessing import StandardScaler

from speechread.features.methods import lip_method
from speechread.features.methods.linear import state_classes
from speechread.features.methods.scatter import Scatter
from speechread.hmm.topology import Topology
from speechread.recipe import load_recipe


class Data:
    """Random 8×8 crops whose mean depends on their state."""

    dims, topology = 64, Topology(["a", "b"], [5, 2], np.full(8, 0.5))
    random = np.random.default_rng(0)
    states = random.integers(8, size=3000)
    vectors = (
        random.normal(size=(3000, 64)) @ random.normal(size=(64, 64)) * random.uniform(0.2, 3, 64)
        + 9 * random.normal(size=(8, 64))[states]
    )

    def scatter(self, classes, weights):
        scatter = Scatter(weights, self.dims)
        scatter.add(self.vectors, classes[self.states])
        return scatter


def features(name, **settings):
    lips = {
        "front_end": name,
        "side": 8,
        "stack": 1,
        "dimensions": 5,
        "pause_prior": 1.0,
        "shrinkage": 1e-12,
        **settings,
    }
    method = lip_method(name)
    return method.apply(Data.vectors, method.learn(Data(), load_recipe("lda").changed({"lips": lips}).lips))


def assert_same_but_for_scale_and_offset(ours, theirs):
    assert [abs(np.corrcoef(a, b)[0, 1]) for a, b in zip(ours.T, theirs.T, strict=True)] == pytest.approx([1] * 5)


@pytest.mark.parametrize("standardise", [True, False])
def test_pca_agrees_with_scikit_learn(standardise):
    scaled = StandardScaler(with_std=standardise).fit_transform(Data.vectors)
    assert_same_but_for_scale_and_offset(features("pca", standardise=standardise), PCA(5).fit_transform(scaled))


def test_pca_before_lda_agrees_with_scikit_learn():
    reduced = PCA(12).fit_transform(StandardScaler().fit_transform(Data.vectors))
    expected = LinearDiscriminantAnalysis("eigen", n_components=5).fit_transform(reduced, Data.states)
    assert_same_but_for_scale_and_offset(features("lda", pca_first=12), expected)


def test_dct_agrees_with_scipy():
    transform = scipy.fft.dctn(Data.vectors.reshape(-1, 8, 8), axes=(1, 2), norm="ortho")
    np.testing.assert_allclose(features("dct"), transform[:, [0, 1, 0, 1, 2], [1, 0, 2, 1, 0]], atol=1e-9)


def test_dwt_keeps_the_coefficients_that_vary_most():
    each = np.array(
        [pywt.ravel_coeffs(pywt.wavedec2(crop, "db2", "periodization"))[0] for crop in Data.vectors.reshape(-1, 8, 8)]
    )
    np.testing.assert_allclose(features("dwt"), each[:, np.argsort(-each.var(axis=0))[:5]], atol=1e-9)


def test_neighbouring_states_share_classes():
    assert state_classes(Data.topology, 0).tolist() == list(range(8))
    assert state_classes(Data.topology, 1).tolist() == [0, 1, 1, 1, 1, 1, 2, 2]
    assert state_classes(Data.topology, 3).tolist() == [0, 1, 1, 2, 2, 3, 4, 5]
