from itertools import groupby

import numpy as np
import pytest

import speechread
from speechread.corpus.manifest import read_manifest
from speechread.errors import SpeechreadError
from speechread.media.sound import load_sound
from speechread.synthetic.corpus import GRAMMAR, write_clip
from speechread.training import dataset
from tests.support.media import ffmpeg, remuxed, wav


@pytest.fixture
def rows(small_corpus):
    return [(clip.path, " ".join(clip.words)) for clip in read_manifest(small_corpus)]


def manifest_of(folder, rows, header="path,text"):
    (folder / "m.csv").write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]), "utf-8")
    return folder / "m.csv"


def test_the_same_seed_gives_the_same_file_on_any_cores_from_the_cache_and_from_untidy_text(
    tmp_path, rows, monkeypatch, every_core
):
    speechread.train(manifest_of(tmp_path, rows), tmp_path / "fresh", cache=False)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    speechread.train(manifest_of(tmp_path, rows), tmp_path / "other-seed", seed=1)
    monkeypatch.setattr(dataset, "open_file", lambda path: pytest.fail("a cached clip was read again"))
    speechread.train(manifest_of(tmp_path, [(path, f"  {text.title()}!") for path, text in rows]), tmp_path / "cached")

    assert (tmp_path / "fresh").read_bytes() == (tmp_path / "cached").read_bytes()
    means = [
        speechread.load(tmp_path / name).model.scorers["audio"].emissions.means for name in ("fresh", "other-seed")
    ]
    assert not np.array_equal(*means)


def test_each_step_names_its_stage(tmp_path, rows):
    steps = []
    speechread.train(
        manifest_of(tmp_path, rows[:2] * 2), tmp_path / "m", progress=lambda step, done, total: steps.append(step)
    )
    stages = [stage for stage, _ in groupby(step.stage for step in steps)]
    assert stages == ["read", "align", "cross_validate", "fit"]
    assert {step for step in steps if step.stage == "fit"} == {"Training on sound", "Training on lips"}


def test_strings_of_unknown_length_in_another_script(tmp_path, rows):
    persian = {"go": "برو", "red": "قرمز", "two": "دو", "stop": "止まれ"}
    translated = [(path, " ".join(persian.get(word, word) for word in text.split())) for path, text in rows]
    write_clip(tmp_path / "long.mp4", ["two", "go", "red", "red", "stop", "two", "one"], seed=5)

    trained = speechread.train(manifest_of(tmp_path, translated), tmp_path / "model")

    assert trained.grammar_choice == "any string of the 10 words in the transcripts"
    assert (
        speechread.load(tmp_path / "model").transcribe(tmp_path / "long.mp4").text == "دو برو قرمز قرمز 止まれ دو one"
    )


def test_repeated_transcripts_become_a_phrase_list(tmp_path, rows):
    trained = speechread.train(manifest_of(tmp_path, rows[:3] * 2), tmp_path / "model", modality="audio")
    assert trained.model.grammar.splitlines() == sorted({text for _, text in rows[:3]})
    with pytest.raises(SpeechreadError, match="not trained on lips"):
        speechread.load(tmp_path / "model").transcribe(rows[0][0], modality="visual")


def test_mouth_only_clips_without_sound(tmp_path, rows, clip):
    def mouth(path):
        return ffmpeg("-i", path, "-an", "-vf", "crop=80:60:72:126", tmp_path / path.name)

    manifest = manifest_of(tmp_path, [(mouth(path), text) for path, text in rows])
    with pytest.raises(SpeechreadError, match="--mouth-only"):
        speechread.train(manifest, tmp_path / "model")
    with pytest.raises(SpeechreadError, match=r"row 2.*no sound track. Train lips alone with --modality visual"):
        speechread.train(manifest, tmp_path / "model", mouth_only=True, modality="av")
    speechread.train(manifest, tmp_path / "model", mouth_only=True, grammar=GRAMMAR)

    transcript = speechread.load(tmp_path / "model").transcribe(mouth(clip.path))

    assert (transcript.utterances[0].text, transcript.modalities) == (clip.text, ["visual"])


def test_excerpts_and_separate_sound_files_are_measured(tmp_path, clip, recognizer):
    (tmp_path / "all.mkv").write_bytes(remuxed(clip.path, "matroska", repeats=3, options={}))
    (tmp_path / "mute.mkv").write_bytes(remuxed(clip.path, "matroska", kinds=["video"]))
    (tmp_path / "sound.wav").write_bytes(wav(load_sound(clip.path)))
    period = recognizer.transcribe(tmp_path / "all.mkv").duration / 3
    rows = [("all.mkv", clip.text, "", period, 2 * period), ("mute.mkv", clip.text, "sound.wav", "", "")]

    evaluation = speechread.evaluate(manifest_of(tmp_path, rows, "path,text,audio,start,end"), recognizer)

    assert [(result.modality, result.word_errors) for result in evaluation.results] == [
        ("audio", 0),
        ("visual", 0),
        ("av", 0),
    ]


def test_bad_clips_are_named_and_the_rest_are_used(tmp_path, rows):
    (tmp_path / "empty.mp4").touch()
    manifest = manifest_of(tmp_path, [("empty.mp4", "go"), *rows[:6], ("gone.mp4", "go")])
    trained = speechread.train(manifest, tmp_path / "model", modality="audio", measure_on=manifest)
    assert trained.model.provenance.clips == 6
    assert trained.model.provenance.word_error_rates == {"audio": 10.0}
    assert "row 2" in trained.skipped[0] and "is empty" in trained.skipped[0] and "gone.mp4" in trained.skipped[1]


def test_a_clip_with_no_face_still_teaches_the_sound(tmp_path, rows):
    blank = ffmpeg("-i", rows[0][0], "-vf", "drawbox=c=gray:t=fill", tmp_path / "blank.mp4")
    trained = speechread.train(manifest_of(tmp_path, [(blank, rows[0][1]), *rows[1:5]]), tmp_path / "model")
    assert (trained.model.provenance.clips, trained.skipped) == (5, [])
    assert 'blank.mp4" shows no face' in trained.warnings[0]


def test_a_grammar_word_that_no_clip_teaches_is_refused(tmp_path, rows):
    with pytest.raises(SpeechreadError, match='"purple"'):
        speechread.train(manifest_of(tmp_path, rows), tmp_path / "model", grammar="go purple")
    assert not (tmp_path / "model").exists()


def test_a_recipe_file_and_recorded_noise_change_the_model(tmp_path, rows):
    (tmp_path / "mine.toml").write_text("[lips]\nstack = 5\ndimensions = 7\n")
    (tmp_path / "noise").mkdir()
    (tmp_path / "noise" / "hum.wav").write_bytes(wav(0.1 * np.sin(np.arange(8000) / 5)))
    manifest = manifest_of(tmp_path, rows[:6])

    plain = speechread.train(manifest, tmp_path / "a", recipe="lda", modality="audio").model
    changed = speechread.train(manifest, tmp_path / "b", recipe=tmp_path / "mine.toml", noise=tmp_path / "noise").model

    assert changed.lip_arrays["projection"].shape == (5 * 256, 7)
    assert not np.array_equal(plain.scorers["audio"].emissions.means, changed.scorers["audio"].emissions.means)
    (tmp_path / "mine.toml").write_text("[lips]\nstak = 5\n")
    with pytest.raises(SpeechreadError, match=r"mine\.toml.*stak"):
        speechread.train(manifest, tmp_path / "c", recipe=tmp_path / "mine.toml")
