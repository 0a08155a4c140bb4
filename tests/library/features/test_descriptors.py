import numpy as np
import pytest
from scipy.ndimage import gaussian_filter, shift

from speechread.features.descriptors import DIRECTIONS, FLOW_KNEE, optical_flow, oriented_gradients

TEXTURE = gaussian_filter(np.random.default_rng(0).standard_normal((32, 32)), 2).astype(np.float32)[np.newaxis] * 8


@pytest.mark.parametrize(("across", "down"), [(0.3, 0), (0, -0.4), (-0.2, 0.2)])
def test_flow_finds_a_known_shift(across, down):
    flow = optical_flow(TEXTURE, shift(TEXTURE, (0, down, across), mode="nearest"))
    pixels = np.median(np.sinh(flow).reshape(2, -1), axis=1) * FLOW_KNEE * 32
    np.testing.assert_allclose(pixels, [across, down], atol=0.06)


def test_gradients_ignore_brightness_and_contrast():
    np.testing.assert_allclose(oriented_gradients(0.4 * TEXTURE + 3), oriented_gradients(TEXTURE), atol=2e-3)


def test_an_edge_votes_for_its_direction():
    downwards = np.arange(32, dtype=np.float32)[np.newaxis, :, np.newaxis].repeat(32, axis=2)
    assert oriented_gradients(downwards).reshape(DIRECTIONS, -1).mean(axis=1).argmax() == DIRECTIONS // 4
