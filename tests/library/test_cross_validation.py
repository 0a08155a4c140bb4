import csv
import io
import shutil
from collections import Counter
from pathlib import Path

import pytest
from typer.testing import CliRunner

import speechread
from speechread import SpeechreadError
from speechread.corpus.manifest import LabelledClip, read_manifest, write_manifest
from speechread.cross_validation import assign_folds
from speechread.evaluation.overlap import Overlap, overlap_of
from speechread_server.cli.main import app


def test_numbered_folds_share_out_each_phrase_and_follow_the_seed():
    clips = [LabelledClip(Path(f"{n}.wav"), (f"word{n % 5}",), "") for n in range(31)]
    folds = assign_folds(clips, 3)
    takes = Counter(zip(folds, (clip.words for clip in clips), strict=True))
    assert sorted(Counter(folds).values()) == [10, 10, 11] and sorted(takes.values()) == [2] * 14 + [3]
    assert folds == assign_folds(clips, 3) != assign_folds(clips, 3, seed=1)


@pytest.mark.parametrize(
    ("speakers", "folds", "cause"),
    [
        (["ann", ""], "speaker", "has no speaker"),
        (["ann", "Ann"], "speaker", "two speakers"),
        (["ann", "bob"], 3, "from 2 to"),
        (["ann", "bob"], 1, "from 2 to"),
        (["ann", "bob"], "speakers", '"speakers"'),
    ],
)
def test_impossible_folds_are_refused(speakers, folds, cause):
    with pytest.raises(SpeechreadError, match=cause):
        assign_folds([LabelledClip(Path("a.wav"), ("a",), "", speaker) for speaker in speakers], folds)


def test_each_speaker_is_left_out_of_two_manifests_in_one_command(tmp_path, corpus):
    clips = read_manifest(corpus)
    write_manifest(tmp_path / "a.csv", [(str(clip.path), " ".join(clip.words), "=ann") for clip in clips[:12]])
    write_manifest(tmp_path / "b.csv", [(str(clip.path), " ".join(clip.words), "bob") for clip in clips[12:23]])
    (tmp_path / "loop.jsgf").write_text(
        "#JSGF V1.0; grammar a; public <a> = (go | stop | lift) (red | green | blue) (one | two | three | four);"
    )
    options = ["--folds", "speaker", "--modality", "audio", "--recipe", "few", "--grammar", str(tmp_path / "loop.jsgf")]
    result = CliRunner().invoke(
        app, ["evaluate", str(tmp_path / "a.csv"), str(tmp_path / "b.csv"), *options, "--format", "csv"]
    )

    assert result.exit_code == 0, result.output
    ann, bob, both = rows = list(csv.DictReader(io.StringIO(result.stdout)))
    assert [(row["fold"], row["clips"]) for row in rows] == [("'=ann", "12"), ("bob", "11"), ("all", "23")]
    assert len({ann["version"], bob["version"], both["version"]}) == 3 and float(both["word_error_rate"]) < 20
    assert int(both["substitutions"]) == int(ann["substitutions"]) + int(bob["substitutions"])
    assert {(row["clips_in_training"], row["speakers_in_training"]) for row in rows} == {("0", "0")}


def test_a_fold_that_cannot_be_trained_is_named(corpus):
    with pytest.raises(SpeechreadError, match=r'without fold 1: .*"sesame"'):
        speechread.cross_validate(corpus, 2, grammar="sesame")


def test_training_clips_are_known_under_other_names_and_their_speaker_by_name(tmp_path, corpus, recognizer, clip):
    seen = read_manifest(corpus)[0]
    shutil.copy(seen.path, tmp_path / "renamed.mp4")

    def evaluated(*rows):
        write_manifest(tmp_path / "clips.csv", rows)
        return speechread.evaluate(tmp_path / "clips.csv", recognizer, modality="audio", report=tmp_path / "a.html")

    leaked = evaluated(("renamed.mp4", " ".join(seen.words), "ann"), (str(clip.path), clip.text, "ann"))
    assert (leaked.overlap.clips, leaked.overlap.speakers) == (1, [])
    assert "1 of these 2 clips were in the training data" in (tmp_path / "a.html").read_text()
    known = evaluated((str(clip.path), clip.text, "Synthetic"))
    assert known.overlap.clips == 0 and "other clips of Synthetic" in known.warnings[0]
    assert evaluated((str(clip.path), clip.text, "ann")).warnings == []


def test_an_adapted_model_still_knows_its_bases_clips(tmp_path, corpus, model_path, clip):
    new = LabelledClip(clip.path, tuple(clip.text.split()), "", "ann")
    model = speechread.train([new], tmp_path / "adapted", adapt=model_path, modality="audio").model
    assert overlap_of(model, [new, *read_manifest(corpus)[:2]]) == Overlap(3, ["ann", "synthetic"])
