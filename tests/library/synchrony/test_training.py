"""The synchrony networks' loss, their training command, and the path that parts speakers."""

import subprocess
import sys

import numpy as np

from speechread.synchrony.network import SynchronyModel, bundled
from speechread.synchrony.turns import own_steps
from speechread.synthetic.corpus import write_corpus
from speechread.training.synchrony.contrastive import SPEAKERS, loss_gradients


def test_the_gradients_are_those_of_the_loss():
    random = np.random.default_rng(0)
    outputs, nudges = random.standard_normal((2, 2, 2 * SPEAKERS, 5, 7))
    speaking = (random.random((2 * SPEAKERS, 5)) < 0.7).astype(float)
    _, *gradients = loss_gradients(*outputs, speaking)
    higher, lower = (loss_gradients(*(outputs + step * nudges), speaking)[0] for step in (1e-6, -1e-6))
    np.testing.assert_allclose((higher - lower) / 2e-6, (np.array(gradients) * nudges).sum(), rtol=1e-4)


def test_the_command_writes_networks_like_the_bundled_ones(tmp_path):
    manifest, out = write_corpus(tmp_path, "clips", 3, seed=1), tmp_path / "networks.safetensors"
    command = [
        sys.executable,
        "-m",
        "speechread.training.synchrony",
        manifest,
        "--out",
        out,
        "--copies",
        "5",
        "--updates",
        "3",
    ]
    subprocess.run(command, check=True)
    trained = SynchronyModel.decoded(out.read_bytes())
    for ours, theirs in zip((*trained.lips, *trained.sound), (*bundled().lips, *bundled().sound), strict=True):
        assert ours.weights.shape == theirs.weights.shape and np.isfinite(ours.weights).all()


def test_a_planted_bystander_is_found_and_a_moment_of_doubt_is_not():
    log_odds = np.ones((60, 2)) * [1, -1]
    log_odds[10:12] = log_odds[30:45] = -1
    assert np.flatnonzero(~own_steps(log_odds, np.full(60, 2.0), np.zeros(2), 0, 60)).tolist() == list(range(30, 45))
