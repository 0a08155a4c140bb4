import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechread.errors import SpeechreadError
from speechread.language import grammar as grammars
from speechread.language.grammar import compile_grammar, phrase_list
from speechread.language.numbers import cardinal, spoken_word
from speechread.language.ranges import whole_words
from speechread.language.upgrading import grammar_without_marks, respelled, texts_with_marks, usable_grammar
from speechread.language.words import split_words, words_without_marks


def sentences(grammar):
    """Of a grammar with no loop."""
    paths = {0: [()]}
    for arc in grammar.arcs * 4:
        paths[arc.target] = {*paths.get(arc.target, ()), *((*path, arc.word) for path in paths.get(arc.source, ()))}
    return {path for node in grammar.final_log_weights for path in paths[node]}


def texts(grammar):
    return {" ".join(word for word, _ in whole_words(words)) for words in sentences(compile_grammar(grammar))}


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("Set -5, −18 or –7.", "set -5 -18 or -7"),
        ("give .5 or 2.5, no.5", "give .5 or 2.5 no 5"),
        ("7:30, 1,000, 1/2, 2nd", "7:30 1,000 1/2 2nd"),
        ("1½ cups, 10³, 5 m²", "1_1/2 cups 10³ 5 m²"),
        ("-$5.50 at 30 km/h", "-$5.50 at 30 km/h"),
        ("pain < 5, 2 * 3, 5–10", "pain <5 2*3 5-10"),
        ("５．５ mg, －5, 50％, 0·5, type O-", "5.5 mg -5 50% 0.5 type o-"),
        ("- <unk> 5, 6", "unk 5 6"),
    ],
)
def test_marks_that_give_a_number_its_meaning_stay(typed, words):
    assert split_words(typed) == words.split()


@given(st.text("15a -−.,:/<>=~*^$½²+()", max_size=12))
def test_words_are_read_back_as_themselves(text):
    for words in (split_words(f"x {text}"), list(map(respelled, words_without_marks(f"x {text}")))):
        assert compile_grammar(phrase_list([" ".join(words)])).allows(words)


def test_alternatives_and_optionals():
    assert texts("turn (on | off) [the [red]] light\nyes | sure\nstop (please)") == {
        *(f"turn {state} {which}light" for state in ("on", "off") for which in ("", "the ", "the red ")),
        *("yes", "sure", "stop please"),
    }


def test_a_mixed_number_is_one_word_in_either_kind_of_grammar():
    for grammar in ("add 1 1/2 cups", "public <s> = add 1 1/2 cups;", "public <s> = add 1 1/2 cups {x};"):
        assert sentences(compile_grammar(grammar)) == {("add", "1_1/2", "cups")}
    assert compile_grammar(grammar_without_marks("pay $5 million")).allows(["pay", "$5", "million"])


def test_lists_as_people_type_them():
    for typed in ("1) Lights on\n2) Add 1 1/2", "1. lights on\r\n\r\n2. add 1½.", '* "Lights on"\n- "add 1 1/2"'):
        assert texts(typed) == {"lights on", "add 1 1/2"}


def test_an_old_lesson_s_grammar_with_marks_that_are_now_refused_still_works():
    assert texts(usable_grammar("thanks :)\ngo -> left")) == {"thanks", "go left"}
    assert texts_with_marks("5 mg", [], "public <s> = (.5 | 5) mg;") == ["5 mg", ".5 mg"]


def test_jsgf_keeps_fractions_and_signs_beside_weights_and_repeats():
    assert texts("public <s> = /3/ add 1/2 | /1/ (+5 | -5) | /2/7:30;") == {"add 1/2", "+5", "-5", "7:30"}


@given(st.integers(-2100, 2100), st.integers(0, 2500), st.sampled_from([0, 0, 999_000, 4_000_000]))
def test_a_range_allows_just_its_numbers_and_gives_each_as_a_number(low, count, offset):
    low += offset
    grammar = compile_grammar(f"{{{low}..{low + count}:n}}")
    found = {words: int(next(whole_words(words))[0]) for words in sentences(grammar)}
    assert set(found.values()) == set(range(low, low + count + 1))
    assert all(grammar.slots(words) == {"n": value} for words, value in list(found.items())[::97])


def test_no_way_to_say_a_number_of_a_range_means_two():
    meanings = {}
    for words in sentences(compile_grammar("{1..3000}")):
        forms = [""]
        for word in words:
            forms = [f"{start} {form}".strip() for start in forms for form in spoken_word(word)]
        value = int(next(whole_words(words))[0])
        assert cardinal(value)[0] in forms or words[0].endswith("__")
        for form in forms:
            assert meanings.setdefault(form, value) == value, form
    assert meanings["nineteen eighty four"] == meanings["one thousand nine hundred and eighty four"] == 1984


def test_only_a_range_s_slot_is_a_number():
    grammar = compile_grammar("public <s> = <t> {heat} (5 | 6) {room} (<1..9> kg) {load}; <t> = <-30..1,250>;")
    assert grammar.slots(["-7", "5", "2", "kg"]) == {"heat": -7, "room": "5", "load": "2 kg"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('["on", "off", "[unk]"]', "JSON"),
        ("ok\nlight on /1e-20/", "line 2: /1e-20/ is a threshold"),
        ("turn (on | off", '")" is missing'),
        ("turn [on)", '")" closes no bracket'),
        ("play {song}", "{song} is not a range"),
        ("give {0.5..2:dose}", "is not a range"),
        ("give {9..1}", "must run upwards"),
        *((text, '"-" cannot be said') for text in ("set to - 5", "- 5 degrees", "[-]{1..9}", "to -{1..9}")),
        ("public <s> = [-] <1..9>;", 'line 1: "-" cannot'),
        ("public <s> = <1..9>.<0..9>;", '"." cannot'),
        ('public <s> = "a > b";', '">" cannot'),
        ("{1..12}:{0..59}", '":" cannot'),
        ("1 / 2 cup", '"/" cannot'),
        ("x != 5", '"!=" cannot'),
        ('cut 5" off', "cannot be said"),
        ("left > right", '">" cannot be said'),
        ("play *", '"*" cannot be said'),
        ("commands.jsgf", "is a file's path"),
        ("~/grammars/kitchen", "is a file's path"),
    ],
)
def test_marks_that_cannot_be_honoured_are_refused(text, cause):
    with pytest.raises(SpeechreadError, match=re.escape(cause)):
        compile_grammar(text)


def test_a_grammar_that_many_ask_for_at_once_is_compiled_once():
    text, together = "public <s> = " + "<w> " * 300 + "; <w> = a | b | c | d | once;", threading.Barrier(6)
    with ThreadPoolExecutor(6) as pool:
        compiled = list(pool.map(lambda _: (together.wait(), compile_grammar(text))[1], range(6)))
    assert all(each is compiled[0] for each in compiled)


def test_the_cache_keeps_no_comments():
    grammar = compile_grammar(f"/* {'x' * 900_000} */\npublic <s> = yes | no;")
    assert grammar.size < 200
    assert all(len(key) == 32 for key in grammars._compiled.cache)


@pytest.mark.parametrize(
    ("old", "then", "now"),
    [
        ("Wake me at 7:30\nset [it] to -5", ["wake me at 7 30", "set it to 5"], ["wake me at 7:30", "set it to -5"]),
        ('public <s> = up (-5 {t} | "7:30") | 5 down;', ["up 5", "up 7 30", "5 down"], ["up -5", "up 7:30", "5 down"]),
        ("public <s> = set -5 for 5;", ["set 5 for 5"], ["set -5 for 5"]),
    ],
)
def test_the_first_format_s_grammars_and_takes_keep_their_words(old, then, now):
    assert texts(grammar_without_marks(old)) == set(then)
    assert [texts_with_marks(text, [], old) for text in then] == [[text] for text in now]
