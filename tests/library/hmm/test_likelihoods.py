"""State scores and alignment against hmmlearn."""

import numpy as np
import pytest
from hmmlearn.hmm import GMMHMM

from speechread.blocks import Features
from speechread.hmm.alignment import align
from speechread.hmm.gaussians import Mixtures
from speechread.hmm.topology import Topology

STATES, MIXTURES, DIMS, FRAMES = 4, 3, 5, 150


@pytest.fixture
def oracle():
    random = np.random.default_rng(0)
    model = GMMHMM(STATES, MIXTURES, covariance_type="diag")
    model.weights_ = random.dirichlet(np.ones(MIXTURES), STATES)
    model.means_ = random.normal(0, 2, (STATES, MIXTURES, DIMS))
    model.covars_ = random.uniform(0.3, 2, (STATES, MIXTURES, DIMS))
    return model


@pytest.fixture
def features():
    return Features(np.random.default_rng(1).normal(0, 2, (FRAMES, DIMS)).astype(np.float32), np.ones(FRAMES, bool))


def ours(oracle):
    parts = oracle.weights_.ravel(), oracle.means_.reshape(-1, DIMS), oracle.covars_.reshape(-1, DIMS)
    return Mixtures(np.full(STATES, MIXTURES), *parts)


def test_likelihoods_agree_with_hmmlearn(oracle, features):
    expected = oracle._compute_log_likelihood(features.values)
    np.testing.assert_allclose(ours(oracle).log_scores(features), expected, atol=1e-4)
    np.testing.assert_allclose(
        ours(oracle).log_scores(features, np.array([1, 3]))[:, [1, 3]], expected[:, [1, 3]], atol=1e-4
    )


def test_a_word_s_best_path_agrees_with_hmmlearn(oracle):
    stay = np.array([0.5, 0.9, 0.8, 0.7])
    oracle.means_[0] += 100  # No frame is a pause, so the path is the word's alone.
    oracle.startprob_ = np.array([0, 1.0, 0, 0])
    oracle.transmat_ = np.array([[1, 0, 0, 0], [0, 0.9, 0.1, 0], [0, 0, 0.8, 0.2], [0.3, 0, 0, 0.7]])
    values = oracle.means_[np.repeat([1, 2, 3], 10), 0] + np.random.default_rng(2).normal(0, 2, (30, DIMS))
    expected_score, expected_states = oracle.decode(values)

    scores = ours(oracle).log_scores(Features(values.astype(np.float32), np.ones(30, bool)))
    alignment = align(Topology(["word"], [3], stay).chains, [0], scores)

    assert alignment.states.tolist() == expected_states.tolist()
    assert alignment.log_score == pytest.approx(expected_score + np.log(0.3), abs=1e-2)


def test_absent_frames_favour_no_state(oracle, features):
    features.present[10:20] = False
    scores = ours(oracle).log_scores(features)
    assert not scores[10:20].any() and scores[:10].all()
