"""Models of a list of phrases: prototypes, their thresholds, and takes that come later."""

from dataclasses import replace

import numpy as np
import pytest

import speechread
from speechread.corpus.manifest import LabelledClip
from speechread.hmm.topology import untaught_words
from speechread.language.grammar import compile_grammar
from speechread.recognizer import Recognizer
from speechread.synthetic.corpus import write_clip
from speechread.training.dataset import ReadOptions, read_dataset
from speechread.training.updating import updated
from speechread.training.vocabulary import says_only
from tests.support.media import ffmpeg

# They share a word, as "please" is shared.
PHRASES = ["go red one", "go blue two", "go green three", "go stop lift"]
UNTAUGHT = ["go two red", "go lift blue", "go red two", "stop one", "go blue two green stop three", "four go red one"]


@pytest.fixture(scope="module")
def say(tmp_path_factory):
    folder = tmp_path_factory.mktemp("phrases")

    def say(text, seed):
        if not (path := folder / f"{text} {seed}.mp4").exists():
            write_clip(path, text.split(), seed=seed)
        return LabelledClip(path, tuple(text.split()), path.name)

    return say


@pytest.fixture(scope="module")
def takes(say):
    return [say(text, 10 * take + number) for take in range(3) for number, text in enumerate(PHRASES)]


@pytest.fixture(scope="module")
def model(tmp_path_factory, takes):
    return speechread.train(takes, tmp_path_factory.mktemp("phrases") / "model").model


def best(model, clip, modality="av"):
    return max(Recognizer(model).transcribe(clip.path, modality=modality).utterances, key=lambda each: each.confidence)


@pytest.mark.parametrize(
    ("grammar", "expected"),
    [
        ("a b\nc", True),
        ("c", True),
        ("public <s> = a b | c;", True),
        ("a [b]", False),
        ("a b\nc b", False),
        ("public <s> = c+;", False),
    ],
)
def test_a_grammar_is_a_list_of_phrases_if_all_of_it_was_recorded(grammar, expected):
    assert says_only(compile_grammar(grammar), [("a", "b"), ("c",)]) == expected


@pytest.mark.parametrize("modality", ["av", "audio", "visual"])
def test_taught_phrases_are_accepted_and_a_shared_word_lets_no_other_through(model, say, modality):
    found = [best(model, say(text, 50 + number), modality) for number, text in enumerate(PHRASES)]
    assert [utterance.text for utterance in found] == PHRASES
    assert sum(utterance.accepted for utterance in found) >= 3
    for number, text in enumerate(UNTAUGHT):
        transcript = Recognizer(model).transcribe(say(text, 60 + number).path, modality=modality)
        assert transcript.text == "", text
        assert "teach" in transcript.utterances[0].reason


def test_training_reports_the_whole_recogniser_and_what_that_was_measured_on(model):
    checked = model.provenance.cross_validation
    assert (checked.clips, checked.accuracy) == (12, {"av": 100, "audio": 100, "visual": 100})
    assert "same people and sittings" in checked.measured_on and "left out: both 0%" in checked.measured_on
    assert (checked.look_alikes, checked.needs_takes) == ([], [])


def test_phrases_that_look_alike_are_named_and_need_takes(tmp_path, takes, say):
    twins = [replace(say("go red one", 70 + take), words=("twin",)) for take in range(3)]
    checked = speechread.train(takes + twins, tmp_path / "model", modality="visual").model.provenance.cross_validation
    assert checked.look_alikes == [("go red one", "twin")]
    assert checked.needs_takes and set(checked.needs_takes) <= {"go red one", "twin"}


def test_one_take_of_each_is_read_strictly(tmp_path, takes, say):
    model = speechread.train(takes[:4], tmp_path / "model").model
    assert best(model, say(PHRASES[1], 51)).text == PHRASES[1] and model.provenance.cross_validation is None
    assert not any(best(model, say(text, 60 + number)).accepted for number, text in enumerate(UNTAUGHT))


def test_two_phrases_are_enough_to_accept_one(tmp_path, takes, say):
    model = speechread.train([take for take in takes if " ".join(take.words) in PHRASES[:2]], tmp_path / "model").model
    assert [best(model, say(text, 50 + number)).accepted for number, text in enumerate(PHRASES)] == [1, 1, 0, 0]


def test_a_take_of_none_of_these_stops_its_like_and_nothing_else(tmp_path, takes, say, model):
    # So near a miss that it passes until it is marked.
    lookalike = say(PHRASES[0], 50)
    marked = replace(lookalike, words=untaught_words(0))
    taught = speechread.train([*takes, marked], tmp_path / "model", grammar="\n".join(PHRASES)).model

    assert best(model, lookalike).accepted and not best(taught, lookalike).accepted
    assert best(taught, say(PHRASES[1], 51)).accepted
    assert taught.lexicon.words == model.lexicon.words


def test_a_new_take_is_taken_in_without_training_again(tmp_path, model, say):
    def from_another_angle(clip):
        skewed = "perspective=20:0:W:20:0:H:W-20:H-20"
        return replace(clip, path=ffmpeg("-i", clip.path, "-vf", skewed, tmp_path / clip.path.name))

    new, later = (from_another_angle(say(PHRASES[2], seed)) for seed in (52, 80))
    after = updated(model, read_dataset("", [new], ReadOptions("av", model.mouth_source, None)))

    assert best(after, later, "visual").alternatives[0].score > best(model, later, "visual").alternatives[0].score
    assert (after.provenance.clips, after.calibration) == (13, model.calibration)


def test_a_mouth_alone_is_read_wherever_it_has_drifted(tmp_path, takes, say):
    def mouth(clip, left=62, top=118):
        path = ffmpeg("-i", clip.path, "-an", "-vf", f"crop=100:76:{left}:{top}", tmp_path / f"{left}{clip.path.name}")
        return replace(clip, path=path)

    model = speechread.train(list(map(mouth, takes)), tmp_path / "model", mouth_only=True).model
    drifted = [best(model, mouth(say(text, 50 + number), 52, 110)) for number, text in enumerate(PHRASES)]
    assert [utterance.text for utterance in drifted] == PHRASES
    assert np.mean([utterance.accepted for utterance in drifted]) >= 0.5
