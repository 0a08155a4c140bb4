"""Every recipe trains, saves and serves; and what models of phones can do."""

import json
import os
import pickle
import subprocess
import tomllib
from itertools import pairwise

import cv2
import numpy as np
import pytest
from praatio import textgrid
from typer.testing import CliRunner

import speechread
from speechread.blocks import Features
from speechread.corpus.manifest import read_manifest
from speechread.decoding.forced import force
from speechread.errors import SpeechreadError
from speechread.evaluation.phones import PhoneRecognizer, pair_grammar
from speechread.features.mfcc import SoundFrontEnd
from speechread.language.pronunciations import parse_lexicon, pronunciations
from speechread.media.sound import load_sound
from speechread.recipe import load_recipe
from speechread.store.bundle import encode_model
from speechread.synthetic import speech
from speechread.synthetic.corpus import GRAMMAR, write_clip
from speechread_server.cli.main import app
from tests.conftest import ROOT
from tests.support.servers import SPEECHREAD, server_in_threads
from tests.support.training import first_fold_only, network_steps

RECIPES = sorted(path.stem for path in (ROOT / "shared/speechread/recipes").iterdir())
# "bed" and "ped" are in no training clip, and look the same.
NEW_WORDS = {"bed": "bed", "ped": "ped", "stew": "stu"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recipes")
    with server_in_threads(models=folder) as server:
        server.folder = folder
        yield server


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_recipe_trains_saves_serves_and_can_be_inspected(tmp_path, server, small_corpus, clip, recipe):
    path = server.folder / f"{recipe}.speechread"
    with network_steps(20), first_fold_only():
        model = speechread.train(small_corpus, path, recipe=recipe, grammar=GRAMMAR).model
    with speechread.Client(server.url) as client:
        assert client.transcribe(clip.path, model=recipe, modality="visual").utterances[0].text == clip.text
        assert client.transcribe(clip.path, model=recipe) == speechread.load(path).transcribe(clip.path)
    assert encode_model(model) == path.read_bytes()
    # So it reaches the processes that read and measure many clips.
    assert encode_model(pickle.loads(pickle.dumps(model))) == path.read_bytes()

    CliRunner().invoke(
        app, ["inspect", str(clip.path), "--model", str(path), "--out", str(tmp_path)], catch_exceptions=False
    )

    pictures = {path.name: cv2.imread(str(path)) for path in tmp_path.glob("*.png")}
    linear = set() if model.recipe.lips.front_end == "motion" else {"eigensequences.png"}
    assert pictures.keys() == ({"face-modes.png", "lip-modes.png"} if model.aam else linear)
    assert all(picture.std() > 20 for picture in pictures.values())
    _, frame = cv2.VideoCapture(str(tmp_path / "clip-tracked.mp4")).read()
    rows, columns = np.nonzero(frame[:, :, 1].astype(int) - frame[:, :, 2] > 30)
    assert abs(complex(columns.mean(), rows.mean()) * 224 / 720 - (112 + 152j)) < 14


@pytest.fixture(scope="module")
def visemic(tmp_path_factory, small_corpus):
    """Trained with the synthetic talker's own lexicon and viseme map."""
    folder = tmp_path_factory.mktemp("visemic")
    (folder / "lexicon").write_text(
        "".join(f"{w.upper()}\t{' '.join(said)}\n" for w, said in (speech.PRONUNCIATIONS | NEW_WORDS).items())
    )
    (folder / "visemes").write_text("closed: b p\nteeth: t d n\n")
    (folder / "recipe.toml").write_text('[hmm]\nunits = "visemes"\nbaum_welch_rounds = 2\n')
    speechread.train(
        small_corpus,
        folder / "model",
        recipe=folder / "recipe.toml",
        lexicon=folder / "lexicon",
        visemes=folder / "visemes",
    )
    return speechread.load(folder / "model")


def test_words_never_seen_are_recognised_and_look_alikes_share_a_score(tmp_path, visemic, monkeypatch):
    monkeypatch.setitem(speech.PRONUNCIATIONS, "stew", "stu")
    write_clip(tmp_path / "new.mp4", ["go", "stew"])

    (utterance,) = visemic.transcribe(
        tmp_path / "new.mp4", grammar="public <s> = go (two | stop | stew | bed | ped);"
    ).utterances

    rivals = {alternative.text: alternative for alternative in utterance.alternatives}
    assert utterance.text == "go stew"
    assert rivals["go bed"].visual_score == rivals["go ped"].visual_score != rivals["go two"].visual_score
    assert rivals["go bed"].audio_score != rivals["go ped"].audio_score
    with pytest.raises(SpeechreadError, match='cannot form: "banana"'):
        visemic.transcribe(tmp_path / "new.mp4", grammar="go banana")


def test_a_model_with_its_own_viseme_map_can_be_adapted(tmp_path, visemic, small_corpus, clip):
    (tmp_path / "base").write_bytes(encode_model(visemic.model))
    speechread.train(read_manifest(small_corpus)[:6], tmp_path / "adapted", adapt=tmp_path / "base")
    assert speechread.load(tmp_path / "adapted").transcribe(clip.path).text == clip.text


def test_alignment_gives_words_and_phones(visemic, recognizer, clip):
    aligned = visemic.align(clip.path, "Lift, blue two!")
    assert "".join(phone.label for phone in aligned.phones) == "liftblutu"
    assert all(a.start < a.end <= b.start for a, b in pairwise(aligned.phones))
    assert (aligned.phones[4].start, aligned.phones[6].end) == (aligned.words[1].start, aligned.words[1].end)
    for words in (aligned.words, recognizer.align(clip.path, clip.text).words):
        assert np.median(np.abs(np.array([(word.start, word.end) for word in words]) - clip.word_spans)) < 0.05
    with pytest.raises(SpeechreadError, match="too little"):
        recognizer.align(clip.path, "go " * 200)


def test_the_align_command_writes_json_and_a_textgrid(tmp_path, model_path, clip):
    def align(*options):
        return (
            CliRunner()
            .invoke(app, ["align", str(clip.path), "--text", clip.text, "--model", "talker", *options])
            .stdout
        )

    (tmp_path / "a.TextGrid").write_text(align("--format", "textgrid"))
    tier = textgrid.openTextgrid(str(tmp_path / "a.TextGrid"), includeEmptyIntervals=False).getTier("words")
    assert [entry._asdict() for entry in tier.entries] == json.loads(align())["words"]
    assert [entry.label for entry in tier.entries] == clip.text.split()


def test_phones_are_recognised_and_counted(visemic, clip):
    model, sound = visemic.model, SoundFrontEnd(load_recipe("lda").sound).feed(load_sound(clip.path), last=True)
    labels = {phone: phone for phone in model.lexicon.topology().units}
    forced = force(model, {"audio": sound, "visual": Features.absent(0, 72)}, clip.text.split())

    def counted(*allowed):
        recognizer = PhoneRecognizer(forced.topology, labels, pair_grammar(allowed), penalty=10)
        recognizer.add(forced)
        return recognizer

    assert counted("liftblutu", "stopredwan", "gougrinfri").correct_and_accuracy(labels) == (100, 100)
    wrong = counted("lifsbutuna")
    assert (wrong.confusions["t", "s"], wrong.confusions["l", ""], wrong.confusions["", "a"]) == (1, 1, 1)
    assert wrong.correct_and_accuracy("aiu") == pytest.approx((100, 200 / 3))


def test_lexicons(corpus, tmp_path):
    assert pronunciations("again", None) == [["AH", "G", "EH", "N"], ["AH", "G", "EY", "N"]]
    assert parse_lexicon(";;; note\n\nMa,m a1\nMA(2)  M AH0\n", "mine") == {"ma": [["m", "a1"], ["M", "AH"]]}
    (tmp_path / "lexicon").write_text("go g o\n")
    with pytest.raises(SpeechreadError, match='lexicon lacks "blue"'):
        speechread.train(corpus, tmp_path / "model", recipe="aam-viseme", lexicon=tmp_path / "lexicon")


def test_another_package_can_add_a_front_end(tmp_path, small_corpus, clip):
    """The example in the docs, laid out as an installer would leave it."""
    example = ROOT / "docs" / "examples" / "mouth_rows"
    ((group, points),) = tomllib.loads((example / "pyproject.toml").read_text())["project"]["entry-points"].items()
    (info := tmp_path / "mouth_rows-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: mouth-rows\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[{group}]\nrows = {points['rows']}\n")
    folders = [str(tmp_path), str(example), *filter(None, [os.environ.get("PYTHONPATH")])]
    installed = os.environ | {"PYTHONPATH": os.pathsep.join(folders)}
    model = tmp_path / "model"

    subprocess.run(
        [SPEECHREAD, "train", small_corpus, "--recipe", example / "rows.toml", "--out", model],
        env=installed,
        check=True,
    )
    printed = subprocess.check_output(
        [SPEECHREAD, "transcribe", clip.path, "--model", model, "--modality", "visual"], env=installed
    )

    assert printed.decode().strip() == clip.text
    with pytest.raises(SpeechreadError, match='"rows" is not installed'):
        speechread.load(model)
