"""Small inputs that once gave wrong results, each with the model english."""

import pytest

from speechread import SpeechreadError

LIGHT = "turn on the kitchen light"


@pytest.fixture(scope="module")
def cases(data):
    if not (data.parent / "cases").is_dir():
        pytest.skip("needs the folder of cases beside the recordings")
    return data.parent / "cases"


@pytest.mark.parametrize(
    ("clip", "grammar", "accepted"),
    [
        ("sign-and-point-dropped/five-degrees.wav", "phrases.txt", []),
        ("sign-and-point-dropped/five-mg.wav", "phrases.txt", []),
        ("sign-and-point-dropped/minus-five-degrees.wav", "phrases.txt", ["set the freezer to -5 degrees"]),
        ("sign-and-point-dropped/point-five-mg.wav", "phrases.txt", ["give .5 milligrams"]),
        ("written-numbers/seven-oclock.wav", "phrases.txt", ["wake me at 7:00"]),
        ("written-numbers/seven-thirty.wav", "phrases.txt", ["wake me at 7:30"]),
        ("written-numbers/one-thousand.wav", "phrases.txt", ["set the volume to 1,000"]),
        ("written-numbers/half-a-cup.wav", "phrases.txt", ["add 1/2 a cup"]),
        ("written-numbers/half-a-cup.wav", "dollars.txt", []),
        *((f"near-miss-accepted/{n}.wav", "phrases.txt", []) for n in ("unlock", "fifty-minutes", "now", "shop")),
        ("right-phrase-rejected/dose.wav", "phrases.txt", ["give 2.5 milligrams"]),
        ("right-phrase-rejected/heating.wav", "phrases.txt", ["set the heating to 20.5 degrees"]),
        ("large-grammar/confirm.wav", "n999.jsgf", ["confirm"]),
        ("next-command-lost/part-then-confirm.wav", "pick.jsgf", ["part x seven k four two", "confirm"]),
        ("next-command-lost/chatter-then-command.wav", "pick.jsgf", ["part x seven k four two", "cancel"]),
        ("foreign-grammar-misread/light.wav", "brackets.txt", [LIGHT]),
        *((f"dictation-splits-words/{word}.wav", None, [word]) for word in ("stop", "no", "yes", "hello", "now")),
        ("noise-gives-words/tune.wav", None, []),
        ("two-speakers-two-channels/call.wav", None, []),
        ("speech-called-silent/channel-4-of-6.wav", None, [LIGHT]),
        ("speech-called-silent/inverted.wav", None, [LIGHT]),
        ("speech-called-silent/second-track.mp4", None, [LIGHT]),
        ("wav-header-too-short/short-header.wav", None, [LIGHT]),
        ("wav-header-too-short/two-joined.wav", None, [LIGHT, "lock the front door"]),
        ("sample-rate-change/joined.mp3", None, [LIGHT, "lock the front door"]),
        ("sample-rate-change/joined.aac", None, [LIGHT, "lock the front door"]),
    ],
)
def test_only_what_was_said_is_accepted(english, cases, clip, grammar, accepted):
    transcript = english.transcribe(cases / clip, grammar=grammar and (cases / clip).with_name(grammar))
    assert [each.text for each in transcript.utterances if each.accepted] == accepted


@pytest.mark.parametrize(("name", "cause"), [("json-list.txt", "JSON"), ("thresholds.txt", "threshold")])
def test_another_recogniser_s_grammar_is_refused(english, cases, name, cause):
    with pytest.raises(SpeechreadError, match=cause):
        english.transcribe(b"", grammar=cases / "foreign-grammar-misread" / name)


def test_a_range_fills_its_slot_with_a_number(english, cases):
    grammar = "set the freezer to {-30..250:heat} degrees\nset the volume to {1..99,999:level}"
    for clip, slots in (
        ("sign-and-point-dropped/minus-five-degrees.wav", {"heat": -5}),
        ("sign-and-point-dropped/five-degrees.wav", {"heat": 5}),
        ("written-numbers/one-thousand.wav", {"level": 1000}),
    ):
        (utterance,) = english.transcribe(cases / clip, grammar=grammar).utterances
        assert (utterance.accepted, utterance.slots) == (True, slots)


def test_dogs_babies_and_engines_give_no_text(english, data):
    assert {english.transcribe(path).text for path in data.glob("noise/train/esc10-*")} == {""}
