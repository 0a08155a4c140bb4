import json

import pytest
from typer.testing import CliRunner

from speechread import SpeechreadError
from speechread.corpus.manifest import read_manifest
from speechread_server.cli.main import app


@pytest.mark.parametrize("text", ["stop green four", "lift"])
@pytest.mark.parametrize("modality", ["av", "visual"])
def test_a_text_that_was_not_said_is_refused(recognizer, clip, text, modality):
    assert recognizer.align(clip.path, clip.text, modality=modality).score > 0.95
    with pytest.raises(SpeechreadError, match="does not seem to say"):
        recognizer.align(clip.path, text, modality=modality)


def test_the_command_can_align_anyway_and_names_the_wrong_word(model_path, clip):
    options = ["--text", "lift green two", "--model", "talker", "--min-score", "0"]
    result = CliRunner().invoke(app, ["align", str(clip.path), *options])
    lift, green, two = json.loads(result.stdout)["word_scores"]
    assert green < min(lift, two) and 'Warning: "green"' in result.stderr


def test_english_tells_a_sentence_from_another(english, data):
    clip, other = read_manifest(data / "lombard" / "all.csv")[:2]
    assert english.align(clip.path, " ".join(clip.words)).score > 0.9
    assert english.align(clip.path, " ".join(other.words), min_score=0).score < 0.5
