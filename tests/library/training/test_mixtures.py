import numpy as np

from speechread.training.mixtures import fit_components


def test_a_planted_mixture_is_recovered():
    random = np.random.default_rng(0)
    frames = np.concatenate([random.normal([-4, -4], 0.5, (3000, 2)), random.normal([4, 3], 1.0, (1000, 2))])
    weights, means, variances = fit_components(frames, 2, np.ones(2), prior_frames=1)
    np.testing.assert_allclose(weights, [0.75, 0.25], atol=0.01)
    np.testing.assert_allclose(means, [[-4, -4], [4, 3]], atol=0.1)
    np.testing.assert_allclose(variances, [[0.25, 0.25], [1, 1]], rtol=0.15)
