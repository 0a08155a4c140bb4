import kaldi_native_fbank as kaldi
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from speechread.blocks import Features, Mouths, run_stage
from speechread.features.dynamics import Dynamics, mean_normalised
from speechread.features.lips import LipFrontEnd
from speechread.features.mfcc import SoundFrontEnd
from speechread.recipe import load_recipe
from tests.support.media import cut

RECIPE = load_recipe("lda")
RANDOM = np.random.default_rng(0)
SAMPLES = (0.1 * np.sin(np.cumsum(np.linspace(0.05, 1, 12_000))) + RANDOM.normal(0.01, 0.05, 12_000)).astype(np.float32)
CROPS = RANDOM.integers(256, size=(30, 32, 32), dtype=np.uint8)
PROJECTION = {"projection": RANDOM.normal(size=(RECIPE.vector_dims, RECIPE.lips.dimensions))}
cut_points = st.lists(st.integers(0, 20_000), max_size=8)


def test_mfccs_agree_with_kaldi():
    options = kaldi.MfccOptions()
    options.frame_opts.dither, options.frame_opts.window_type, options.frame_opts.snip_edges = 0, "hamming", False
    options.mel_opts.num_bins, options.mel_opts.low_freq, options.mel_opts.high_freq = 26, 60, 7600
    options.num_ceps, options.use_energy, options.cepstral_lifter = 13, True, 0
    oracle = kaldi.OnlineMfcc(options)
    oracle.accept_waveform(16000, SAMPLES.tolist())
    oracle.input_finished()
    expected = np.array([oracle.get_frame(frame) for frame in range(oracle.num_frames_ready)])

    features = SoundFrontEnd(load_recipe("lda").sound).feed(SAMPLES, last=True)

    assert features.values.shape == (75, 39)
    # The first and last windows reach past the ends, which Kaldi fills differently.
    np.testing.assert_allclose(features.values[1:-1, :13], expected[1:-1], atol=2e-3)


def test_slopes_of_a_parabola():
    time = np.arange(30.0)
    values = Dynamics(2).append(3 * time[:, None] ** 2, np.ones(30, bool), last=True).values
    np.testing.assert_allclose(values[4:-4], np.column_stack([3 * time**2, 6 * time, 6 + 0 * time])[4:-4], rtol=1e-5)


@given(points=cut_points, length=st.sampled_from([0, 100, 170, 700, 12_000]))
def test_any_cutting_of_the_sound_gives_the_same_features(points, length):
    whole = SoundFrontEnd(load_recipe("lda").sound).feed(SAMPLES[:length], last=True)
    pieces = Features.join(list(run_stage(SoundFrontEnd(load_recipe("lda").sound), cut(SAMPLES[:length], points))))
    assert len(whole) == length // 160
    np.testing.assert_allclose(pieces.values, whole.values, rtol=0, atol=1e-12)


@given(points=cut_points, length=st.sampled_from([0, 1, 2, 30]), lost=st.sets(st.integers(0, 29), max_size=2))
def test_any_cutting_of_the_crops_gives_the_same_features(points, length, lost):
    crops, found = CROPS[:length], ~np.isin(np.arange(length), list(lost))
    whole = LipFrontEnd(RECIPE, PROJECTION).feed(Mouths(crops, found), last=True)
    blocks = map(Mouths, cut(crops, points), cut(found, points), strict=True)
    pieces = Features.join(list(run_stage(LipFrontEnd(RECIPE, PROJECTION), blocks)))
    assert len(whole) == 4 * length
    np.testing.assert_allclose(pieces.values, whole.values, rtol=0, atol=1e-12)
    np.testing.assert_array_equal(pieces.present, whole.present)


def test_cubic_interpolation_follows_a_parabola():
    recipe = load_recipe("aam")
    views = np.outer(np.arange(12.0) ** 2, np.ones(10))
    features = Features.join(
        list(
            run_stage(
                LipFrontEnd(recipe, {"projection": np.eye(10)}),
                map(Mouths, cut(views, [1, 5]), cut(np.ones(12, bool), [1, 5]), strict=True),
            )
        )
    )
    np.testing.assert_allclose(features.values[4:-8, 0], ((np.arange(48) + 0.5)[4:-8] / 4) ** 2, rtol=1e-6)
    assert features.present.all()


def test_a_lost_face_marks_only_the_frames_that_drew_on_it():
    features = LipFrontEnd(RECIPE, PROJECTION).feed(Mouths(CROPS, np.arange(30) != 15), last=True)
    assert not features.present[58:70].any()
    assert features.present[:45].all() and features.present[78:].all()


def test_lip_features_ignore_brightness_and_contrast():
    found = np.ones(30, bool)
    bright = LipFrontEnd(RECIPE, PROJECTION).feed(Mouths(CROPS // 2 * 2, found), last=True)
    dim = LipFrontEnd(RECIPE, PROJECTION).feed(Mouths(CROPS // 2 + 20, found), last=True)
    np.testing.assert_allclose(dim.values, bright.values, atol=0.2)


def test_level_goes_with_the_mean():
    speech = np.arange(75) > 20
    loud, quiet = (
        mean_normalised(SoundFrontEnd(load_recipe("lda").sound).feed(gain * SAMPLES, last=True), speech)
        for gain in (1, 0.02)
    )
    np.testing.assert_allclose(quiet.values, loud.values, atol=1e-3)


def test_digital_silence_is_absent():
    features = SoundFrontEnd(load_recipe("lda").sound).feed(
        np.concatenate([np.zeros(8000, np.float32), SAMPLES]), last=True
    )
    assert not features.present[:50].any() and features.present[55:].all()
    assert np.isfinite(features.values).all()
