import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import speechread
from speechread.blocks import Features
from speechread.hmm.gaussians import Mixtures
from speechread.networks.layers import Layer, run
from speechread.networks.pictures import picture_wirings
from speechread.networks.sequences import sequence_wirings
from speechread.synthetic.corpus import GRAMMAR
from speechread.training.adapting import adapted_means
from speechread.training.fitting import step_count
from speechread.training.neural.descent import backward
from tests.support.media import cut, ffmpeg, remuxed
from tests.support.training import network_steps

RANDOM = np.random.default_rng(0)


def layers_for(wirings, sizes):
    shapes = [
        (wiring.taps.shape[1] * inputs, outputs)
        for wiring, inputs, outputs in zip(wirings, sizes, sizes[1:], strict=False)
    ]
    return [Layer(RANDOM.normal(0, 0.4, shape), RANDOM.normal(size=shape[1])) for shape in shapes]


@pytest.mark.parametrize(
    ("wirings", "sizes", "shape"),
    [
        (sequence_wirings([9, 4], 2, 6, 4), [3, 5, 5, 5, 4], (1, 13, 3)),
        (picture_wirings(12, 4), [4, 3, 5, 2, 3], (2, 36, 4)),
    ],
)
def test_gradients_match_finite_differences(wirings, sizes, shape):
    layers, values, traces = layers_for(wirings, sizes), RANDOM.normal(size=shape), []
    upstream = RANDOM.normal(size=run(layers, wirings, values, traces).shape)
    for layer, gradient in zip(layers, backward(layers, wirings, traces, upstream.copy())[0], strict=True):
        for array, expected in zip(layer, gradient, strict=True):
            before, nudge = (run(layers, wirings, values) * upstream).sum(), RANDOM.normal(0, 1e-7, array.shape)
            array += nudge
            assert (run(layers, wirings, values) * upstream).sum() - before == pytest.approx(
                (expected * nudge).sum(), rel=1e-3
            )
            array -= nudge


@given(st.lists(st.integers(1, 20), min_size=1, max_size=4), st.integers(1, 4))
def test_sequences_laid_end_to_end_do_not_see_each_other(lengths, stride):
    wirings = sequence_wirings(lengths, stride, 3, 4)
    layers, parts = layers_for(wirings, [2, 4, 4, 4, 3]), [RANDOM.normal(size=(1, length, 2)) for length in lengths]
    alone = [run(layers, sequence_wirings([part.shape[1]], stride, 3, 4), part) for part in parts]
    np.testing.assert_allclose(run(layers, wirings, np.hstack(parts)), np.hstack(alone))


def test_a_network_is_shown_each_clip_once_a_pass_but_has_some_steps_however_few_they_are():
    assert (step_count(passes=80, clips=120), step_count(passes=1, clips=12)) == (800, 150)


@pytest.fixture(scope="module")
def neural(tmp_path_factory, corpus):
    folder = tmp_path_factory.mktemp("neural")
    small = "passes = 1\nwidth = 64\nblocks = 1\n"
    (folder / "small.toml").write_text(
        f"[lip_network]\n{small}channels = [8, 12, 16]\ndimensions = 16\n[sound_network]\n{small}"
    )
    speechread.train(corpus, folder / "model", grammar=GRAMMAR, recipe=folder / "small.toml")
    return folder / "model"


@pytest.mark.parametrize("modality", ["audio", "visual"])
def test_each_network_learns_the_talker(neural, clip, modality):
    assert speechread.load(neural).transcribe(clip.path, modality=modality).text == clip.text


def test_a_stream_through_the_networks_gives_the_upload_s_result(neural, clip):
    recognizer, content = speechread.load(neural), remuxed(clip.path, "matroska", repeats=2)
    finals = [
        event
        for event in recognizer.stream(cut(content, range(0, 10**5, 777)))
        if isinstance(event, speechread.Utterance)
    ]
    assert finals == recognizer.transcribe(content).utterances and [each.text for each in finals] == [clip.text] * 2


@pytest.mark.parametrize("kind", ["neural", "model_path"])
def test_an_adapted_model_reads_another_camera_and_microphone(request, tmp_path, corpus, clip, kind):
    def changed(path, name):
        filters = "-vf", "eq=gamma=0.6,gblur=sigma=1.5", "-af", "lowpass=1500,aecho=0.8:0.8:30:0.6"
        return ffmpeg("-i", path, *filters, "-preset", "ultrafast", tmp_path / name)

    rows = [row.split(",") for row in corpus.read_text().splitlines()[1:9]]
    (tmp_path / "few.csv").write_text(
        "path,text\n"
        + "".join(f"{changed(corpus.parent / path, f'{n}.mp4')},{text}\n" for n, (path, text, _) in enumerate(rows))
    )
    base, test = request.getfixturevalue(kind), changed(clip.path, "test.mp4")
    with network_steps(10):
        speechread.train(tmp_path / "few.csv", tmp_path / "adapted", adapt=base)
    after = speechread.load(tmp_path / "adapted")
    assert after.transcribe(test).text == clip.text
    for name, before in speechread.load(base).model.scorers.items():
        assert not np.array_equal(
            after.model.scorers[name].first_pass.emissions.means, before.first_pass.emissions.means
        )
    if kind == "neural":
        old, new = (each.model.scorers["audio"].emissions.layers for each in (speechread.load(base), after))
        assert [np.array_equal(a.weights, b.weights) for a, b in zip(old, new, strict=True)] == [False, True, True]


def test_adapting_moves_states_that_the_clips_lack_with_the_rest():
    means = RANDOM.normal(0, 3, (40, 2)).astype(np.float32)
    moved, states = means @ [[0.8, 0.3], [-0.3, 1.1]] + [2, -1], np.arange(30).repeat(300)
    mixtures = Mixtures(np.ones(40, np.int64), np.ones(40, np.float32), means, np.ones_like(means))
    frames = Features(moved[states] + RANDOM.normal(size=(len(states), 2)), np.ones(len(states), bool))
    np.testing.assert_allclose(adapted_means(mixtures, [frames], [states]).means, moved, atol=0.4)
