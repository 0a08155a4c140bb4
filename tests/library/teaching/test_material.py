from types import SimpleNamespace

import msgspec
import pytest

from speechread.teaching.lessons import Plan, new_take
from speechread.teaching.material import Material, recorded_part
from speechread.teaching.script import listed_phrases


def take(text, problems=(), **marks):
    return msgspec.structs.replace(new_take(text, "take.mp4", **marks), problems=list(problems))


@pytest.mark.parametrize("voice", [True, False])
def test_none_of_these_is_kept_apart_from_the_phrases_and_from_free_talk(voice):
    said, other, dark = take("yes"), take("", none_of_these=True), take("", ["Dark."], none_of_these=True)
    material = Material.of(Plan(voice, ["Yes", "No"]), [said, take("dropped"), other, dark])
    assert (material.takes, material.none_of_these, material.faulty) == ([said], [other], [dark])
    assert material.missing_words == ["no"] and not material.has_free_talk


def test_a_grammar_with_unrecorded_words_gives_way_to_the_model_s_own():
    present = SimpleNamespace(grammar="public <a> = go | stop;")
    plan = Plan(False, grammar="public <a> = go | stop | wait;")
    assert recorded_part(plan, [take("go"), take("stop")], present).grammar == present.grammar
    assert recorded_part(plan, [take("go"), take("stop"), take("wait")], present) == plan


def test_phrases_that_free_talk_has_taught_stay():
    present = SimpleNamespace(lexicon=SimpleNamespace(words=["go", "stop"]))
    assert recorded_part(Plan(True, ["Go", "Stop", "Wait"]), [take(""), take("go")], present).phrases == ["Go", "Stop"]


def test_only_a_small_grammar_s_phrases_are_listed():
    assert listed_phrases("go [up | down]") == ("go", "go down", "go up")
    assert listed_phrases("public <a> = go+;") == listed_phrases("set {0..500:level}") == ()
