"""Exports, and the two ways in which scores come back."""

import shutil

import numpy as np
import pytest
from typer.testing import CliRunner

import speechread
from speechread import SpeechreadError, Utterance
from speechread.corpus.manifest import read_manifest, write_manifest
from speechread.exporting import extraction
from speechread.synthetic.face import SIDE_PIXELS
from speechread_server.cli.main import app
from tests.support.media import cut, ffmpeg, remuxed


def exported(clip, recognizer, folder, **options):
    (result,) = speechread.export(clip, recognizer, folder, **options)
    assert result.problem is None
    return dict(np.load(result.file))


@pytest.fixture(scope="module")
def arrays(tmp_path_factory, recognizer, clip):
    folder = tmp_path_factory.mktemp("export")
    write_manifest(folder / "clips.csv", [(str(clip.path), clip.text)])
    return exported(folder / "clips.csv", recognizer, folder)


def test_an_export_holds_each_stage_on_one_clock(arrays, clip):
    crops, frames = len(arrays["crop_times"]), len(arrays["times"])
    assert (arrays["crops"].shape, arrays["crops"].dtype) == ((crops, 96, 96), np.uint8) and arrays["face_found"].all()
    assert arrays["crop_times"][25] == arrays["times"][100] == 1 and abs(frames - 4 * crops) < 10
    assert {len(arrays[key]) for key in ("lip_features", "sound_features", "lip_scores", "states")} == {frames}
    assert str(arrays["text"]) == clip.text and arrays["word_times"] == pytest.approx(
        np.array(clip.word_spans), abs=0.1
    )
    middles = (100 * np.mean(clip.word_spans, axis=1)).astype(int)
    assert arrays["state_units"][arrays["states"][[0, *middles]]].tolist() == ["", *clip.text.split()]
    x, y = arrays["landmarks"].mean(axis=0).T
    eye, other_eye, lip, chin = 36, 45, 51, 8
    assert 0 < x[eye] < x[lip] < x[other_eye] < SIDE_PIXELS and 0 < y[eye] < y[lip] < y[chin] < SIDE_PIXELS


def test_crops_of_any_size_show_the_same_mouth(arrays, recognizer, clip, tmp_path):
    small, large = (exported(clip.path, recognizer, tmp_path, crop_size=size)["crops"] for size in (32, 128))
    assert (
        np.abs(large.reshape(-1, 32, 4, 32, 4).mean(axis=(2, 4)) - small).mean()
        < 3
        < np.abs(small - small.mean()).mean()
    )
    square = exported(clip.path, recognizer, tmp_path, crop_size=37, square=True, landmarks=False)
    assert square["crops"].shape[1:] == (37, 37) and "landmarks" not in square
    assert np.array_equal(square["lip_features"], arrays["lip_features"])
    with pytest.raises(SpeechreadError, match="from 4 to 128"):
        speechread.export(clip.path, recognizer, tmp_path, crop_size=129)


def test_scores_fed_back_give_the_same_transcript(recognizer, clip, tmp_path):
    (path := tmp_path / "thrice.mkv").write_bytes(remuxed(clip.path, "matroska", repeats=3))
    arrays, own = exported(path, recognizer, tmp_path), recognizer.transcribe(path)
    again = recognizer.transcribe(path, lip_scores=arrays["lip_scores"], sound_scores=arrays["sound_scores"])
    assert [each.words for each in again.utterances] == [each.words for each in own.utterances]
    assert again.text == own.text == " ".join([clip.text] * 3)


def test_given_scores_decide_the_words(arrays, recognizer, clip):
    scores, red, blue = arrays["lip_scores"].copy(), *(arrays["state_units"] == word for word in ("red", "blue"))
    scores[:, red], scores[:, blue] = scores[:, blue].max(axis=1, keepdims=True), -np.inf
    assert recognizer.transcribe(clip.path, lip_scores=scores).utterances[0].heard == {
        "audio": "lift blue two",
        "visual": "lift red two",
    }
    for wrong, cause in ((scores[:, :5], "each state"), (scores[::4], "100 a second"), (scores * np.nan, "NaN")):
        with pytest.raises(SpeechreadError, match=cause):
            recognizer.transcribe(clip.path, lip_scores=wrong)


def test_english_exports_crops_and_takes_its_scores_back(english, data, clip, tmp_path):
    path = read_manifest(data / "lombard" / "all.csv")[0].path
    arrays, own = exported(path, english, tmp_path), english.transcribe(path)
    assert english.transcribe(path, sound_scores=arrays["sound_scores"], lip_scores=arrays["lip_scores"]) == own
    assert own.text and arrays["crops"].shape == (0, 96, 96)
    assert exported(clip.path, english, tmp_path)["face_found"].sum() > 30


def test_no_export_replaces_another_clips_and_a_bad_clip_stops_none(model_path, clip, tmp_path):
    paths = [tmp_path / name for name in ("a/1.mp4", "b/1.mp4", "b/1.wav", "c/1.mp4", "c/mine.mp4")]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        ffmpeg("-i", clip.path, path) if path.suffix == ".wav" else shutil.copy(clip.path, path)
    (out := tmp_path / "out").mkdir()
    (out / "mine.npz").write_text("not an export")

    def run(*clips):
        return CliRunner().invoke(app, ["export", *map(str, clips), "--model", "talker", "--out", str(out)])

    first, second = run(tmp_path / "missing.mp4", *paths[:3]), run(*paths[3:], paths[0])

    assert (first.exit_code, second.exit_code) == (1, 0) and "missing.mp4" in first.stderr
    sources = [str(np.load(file)["source"]) for file in out.iterdir() if file.name != "mine.npz"]
    assert sorted(sources) == list(map(str, paths)) and str(np.load(out / "1.npz")["source"]) == str(paths[0])
    assert (out / "mine.npz").read_text() == "not an export"


def test_a_long_clip_is_exported_in_parts(recognizer, clip, tmp_path, monkeypatch):
    monkeypatch.setattr(extraction, "MAX_EXPORTED_SECONDS", 1.5)
    rows = [(str(clip.path), "sesame", "", "", *part) for part in ((0, 0.4), (0.4, 1.4), (0, 9))]
    write_manifest(tmp_path / "parts.csv", rows)
    *parts, whole = speechread.export(tmp_path / "parts.csv", recognizer, tmp_path)
    assert [len(np.load(part.file)["crops"]) for part in parts] == [10, 25] and "over 1.5 s" in whole.problem
    assert '"sesame"' in parts[1].warnings[-1]


def test_a_lip_network_gets_each_utterance_whole_however_the_stream_is_cut(recognizer, clip, tmp_path):
    (path := tmp_path / "twice.mkv").write_bytes(content := remuxed(clip.path, "matroska", repeats=2))
    arrays, calls = exported(path, recognizer, tmp_path, crop_size=128), []

    def network(crops):
        calls.append(crops)
        first = next(
            at for at in range(len(arrays["crops"])) if np.array_equal(arrays["crops"][at:][: len(crops)], crops)
        )
        return arrays["lip_scores"][2::4][first:][: len(crops)]

    plugged = recognizer.with_lip_network(network, crop_size=128)
    utterances = plugged.transcribe(path).utterances
    streamed = plugged.stream(cut(content, range(0, len(content), 700)))

    assert [each.heard["visual"] for each in utterances] == [clip.text] * 2
    assert [event for event in streamed if isinstance(event, Utterance)] == utterances
    assert len(calls) == 4 and min(map(len, calls)) / 25 > clip.word_spans[-1][1] - clip.word_spans[0][0]
    with pytest.raises(SpeechreadError, match="one for each"):
        recognizer.with_lip_network(lambda crops: arrays["lip_scores"]).transcribe(path)


@pytest.mark.filterwarnings("ignore:.*(ONNX|onnx|trace|will be removed)")
def test_the_onnx_example_learns_from_exports_and_reads_new_lips(corpus, recognizer, clip, tmp_path):
    pytest.importorskip("torch", reason="the example trains with PyTorch")
    from docs.examples import lip_network

    write_manifest(
        tmp_path / "some.csv", [(str(each.path), " ".join(each.words)) for each in read_manifest(corpus)[:20]]
    )
    speechread.export(tmp_path / "some.csv", recognizer, tmp_path / "exports", landmarks=False)
    lip_network.train(tmp_path / "exports", tmp_path / "lips.onnx", passes=12, width=32)
    plugged = recognizer.with_lip_network(lip_network.OnnxLips(str(tmp_path / "lips.onnx")))

    (utterance,) = plugged.transcribe(clip.path).utterances
    assert utterance.heard == {"audio": clip.text, "visual": clip.text} and 0 < utterance.audio_weight < 1
    assert [word.label for word in plugged.align(clip.path, clip.text).words] == clip.text.split()
