import csv
import json
import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

from speechread import SpeechreadError
from speechread.corpus.manifest import read_manifest, write_manifest
from speechread.evaluation import scoring
from speechread.evaluation.results import Outcome, result_of
from speechread.transcript import Utterance, Word
from speechread_server.cli.main import app
from tests.support.servers import SPEECHREAD


@given(st.lists(st.tuples(st.sampled_from([0, 0.2, 0.5, 0.9, 1]), st.booleans()), min_size=1))
def test_auroc_matches_scikit_learn(pairs):
    confidences, right = zip(*pairs, strict=True)
    expected = pytest.approx(roc_auc_score(right, confidences)) if len(set(right)) == 2 else None
    assert scoring.auroc(confidences, right) == expected


def test_calibration_error_weighs_each_bin_by_its_words():
    assert scoring.calibration_error([0.25] * 4 + [1.0], [True, False, False, False, False]) == pytest.approx(0.2)


def test_errors_are_named():
    said, heard = ["go", "to", "the", "red", "door"], ["go", "the", "bed", "door", "now"]
    assert scoring.right_words(said, heard) == [True, True, False, True, False]
    assert list(scoring.confusions(said, heard)) == [("to", ""), ("red", "bed"), ("", "now")]


def test_the_bootstrap_gives_the_binomial_interval_and_tells_a_real_difference():
    assert scoring.interval(scoring.resampled_rates([1, 0, 0, 0] * 100, [1] * 400)) == pytest.approx(
        (20.8, 29.2), abs=0.5
    )
    p_values = [
        scoring.p_value(scoring.resampled_rates(np.resize(more, 60), [6] * 60), 60) for more in ([1, 1, -1, 1], [1, -1])
    ]
    assert scoring.p_value(scoring.resampled_rates([1] * 5, [6] * 5), 5) == 1 / 16
    assert p_values[0] < 0.01 and p_values[1] > 0.5


def test_the_command_reports_compares_and_lists_each_utterance(tmp_path, model_path, clip):
    shutil.copy(clip.path, tmp_path / "<i>.mp4")
    (tmp_path / "clips.csv").write_text(
        f"path,text,speaker\n{clip.path},{clip.text},ann\n<i>.mp4,lift red two,<b>bob\n"
    )
    outputs = "--report", tmp_path / "report.html", "--utterances", tmp_path / "each.jsonl"
    command = [SPEECHREAD, "evaluate", tmp_path / "clips.csv", "--model", "talker", "--against", "grid-demo", *outputs]
    printed = subprocess.run(
        [*command, "--noise", "white", "--snr", "30"], capture_output=True, check=True, text=True
    ).stdout
    assert "<b>bob 33.3%, ann 0.0%" in printed and "Against grid-demo" in printed and "-83.3" in printed
    rows = list(map(json.loads, (tmp_path / "each.jsonl").read_text().splitlines()))
    assert [(row["snr_db"], row["errors"]) for row in rows if row["modality"] == "av"] == [
        (None, 0),
        (None, 1),
        (30, 0),
        (30, 1),
    ]
    page = (tmp_path / "report.html").read_text()
    assert "<td>red<td>blue" in page and "&lt;i&gt;.mp4" in page and page.count("<polyline") == 3
    assert "<b>" not in page and "http" not in page


def outcome(said, heard, accepted):
    words = [Word(word, 0, 1, 0.5) for word in heard.split()]
    utterance = Utterance(heard, 0, 1, accepted, None, 0.5, ["audio"], 1.0, {}, words, [], {})
    return Outcome("a.wav", "", "audio", None, said.split(), [utterance])


def test_each_kind_of_error_and_of_acceptance_is_counted():
    result = result_of(
        [
            outcome("go to bed", "go to red", True),
            outcome("go to bed", "bed", False),
            outcome("go", "go a b c", False),
            outcome("stop", "stop", True),
        ]
    )
    assert (result.substitutions, result.deletions, result.insertions) == (1, 2, 3)
    assert result.character_error_rate == pytest.approx(100 * (1 + 6 + 6) / 24)
    assert (result.accepted, result.right_accepted, result.wrong_accepted) == (50, 100, pytest.approx(100 / 3))


def test_no_errors_in_few_words_is_no_certainty():
    result = result_of([outcome("stop", "stop", True)] * 10)
    assert result.interval == pytest.approx((0, 30.85), abs=0.01) and result.wrong_accepted is None


def test_several_models_make_one_table(tmp_path, corpus, recognizer, model_path):
    seen = read_manifest(corpus)[0]
    write_manifest(tmp_path / "clips.csv", [(str(seen.path), " ".join(seen.words))])
    shutil.copy(model_path, tmp_path / "@copy.speechread")
    command = ["evaluate", str(tmp_path / "clips.csv"), "--modality", "audio"]
    command += ["--model", "talker", "--model", str(tmp_path / "@copy.speechread")]
    text, table, lines = (CliRunner().invoke(app, [*command, "--format", each]) for each in ("text", "csv", "json"))

    version = recognizer.model.version
    assert [line.split()[:2] for line in text.stdout.splitlines()[1:]] == [["talker", version], ["@copy", version]]
    assert 'Warning: 1 of these 1 clips were in the training data of "talker"' in text.stderr
    rows = csv.DictReader(table.stdout.splitlines())
    assert [(row["model"], row["clips_in_training"]) for row in rows] == [("talker", "1"), ("'@copy", "1")]
    assert [json.loads(line)["overlap"]["clips"] for line in lines.stdout.splitlines()] == [1, 1]


@pytest.mark.parametrize(
    "options", ["--recipe lda", "--folds 2 --model talker", "--folds 2 --recipe lda --recipe nonesuch"]
)
def test_options_that_would_be_ignored_are_refused_before_any_work(corpus, options):
    assert isinstance(CliRunner().invoke(app, ["evaluate", str(corpus), *options.split()]).exception, SpeechreadError)
