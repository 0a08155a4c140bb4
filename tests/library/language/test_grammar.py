import itertools
import math
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechread.errors import SpeechreadError
from speechread.language.grammar import compile_grammar, word_loop
from speechread.language.words import split_words


def weight(grammar, sentence):
    """The best weight with which the compiled network reads the sentence, or 0."""
    reached = {0: 0.0}
    for word in sentence.split():
        steps = [
            (a.target, reached[a.source] + a.log_weight) for a in grammar.arcs if a.source in reached and a.word == word
        ]
        reached = dict(sorted(steps, key=lambda step: step[1]))
    return max((math.exp(reached[n] + w) for n, w in grammar.final_log_weights.items() if n in reached), default=0)


# Pairs of the same expression in JSGF and as a regular expression.
expressions = st.recursive(
    st.sampled_from([("a", "a"), ("b", "b"), ("c", "c")]),
    lambda inner: st.one_of(
        st.builds(lambda x, y: (f"({x[0]} {y[0]})", f"(?:{x[1]}{y[1]})"), inner, inner),
        st.builds(lambda x, y: (f"({x[0]} | {y[0]})", f"(?:{x[1]}|{y[1]})"), inner, inner),
        st.builds(lambda x: (f"[{x[0]}]", f"(?:{x[1]})?"), inner),
        st.builds(lambda x, mark: (f"({x[0]}){mark}", f"(?:{x[1]}){mark}"), inner, st.sampled_from("*+")),
        st.builds(lambda x: (f"{x[0]} {{tag}}", x[1]), inner),
    ),
    max_leaves=7,
)


@given(expressions)
def test_jsgf_allows_what_the_same_regular_expression_does(pair):
    grammar = compile_grammar(f"#JSGF V1.0; grammar g; public <s> = {pair[0]};")
    for letters in itertools.chain.from_iterable(itertools.product("abc", repeat=n) for n in range(1, 5)):
        assert bool(weight(grammar, " ".join(letters))) == bool(re.fullmatch(pair[1], "".join(letters)))


def test_rules_weights_comments_and_recursion():
    grammar = compile_grammar("""\ufeff#JSGF V1.0 UTF-8 en;
        grammar com.example.lights; /* public <no> = no; */
        public <order> = (/4/ "Switch On" | /1/ dim | /0/ burn) <lights.rooms>; // the rest
        public <stop> = stop <NULL> | never <VOID>;
        <rooms> = hall [and <rooms>];""")
    assert weight(grammar, "switch on hall and hall and hall") == 1
    assert weight(grammar, "dim hall") == pytest.approx(0.25)
    assert weight(grammar, "stop") == 1
    assert [weight(grammar, text) for text in ("burn hall", "never", "hall", "dim hall and")] == [0] * 4


def test_phrases_are_never_mixed():
    grammar = compile_grammar("# doors\r\nOpen the door!\r\n\r\n  close my window \r\nopen the window")
    assert weight(grammar, "open the door") == weight(grammar, "close my window") == 1
    assert weight(grammar, "open my window") == weight(grammar, "doors") == 0
    assert [arc.word for arc in grammar.arcs].count("open") == 1


def test_a_word_loop_takes_any_length():
    assert weight(compile_grammar(word_loop(["one", "public"])), "one public public one " * 20) == 1


@pytest.mark.parametrize(
    ("rules", "sentence", "slots"),
    [
        ("public <s> = <c> {colour} <d> {digit}; <c> = red | blue; <d> = one {1} | two {2};", "blue two", {"colour": "blue", "digit": "2"}),
        ("public <s> = blue {colour=blue} two { digit = '2' };", "blue two", {"colour": "blue", "digit": "2"}),
        ("public <s> = <colour> <digit>; <colour> = blue {blue}; <digit> = two {2};", "blue two", {"colour": "blue", "digit": "2"}),
        ("public <s> = <colour>; <colour> = red {colour} | blue {colour};", "blue", {"colour": "blue"}),
        ("public <s> = (light blue {cyan} | dark red) {colour};", "light blue", {"colour": "cyan"}),
        ("public <s> = (light blue {cyan} | dark red) {colour};", "dark red", {"colour": "dark red"}),
        ("public <s> = dial (one {1} | two {2})+ {number};", "dial two one two", {"number": "2 1 2"}),
        ("public <s> = go [fast | slow] {speed};", "go", {}),
    ],
)  # fmt: skip
def test_tags_fill_slots(rules, sentence, slots):
    assert compile_grammar(rules).slots(sentence.split()) == slots


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("public <s> = a (b;", 'line 1, column 18: ";"'),
        ("#JSGF V1.0;\npublic <s> = a", "ends early"),
        ("public <s> = a\n<t> = b;", "line 2"),
        ("public <s> = <t>;", "<t> is not defined"),
        ("public <s> = a; <s> = b;", "defined twice"),
        ("<s> = a;", "no rule is public"),
        ("public <s> = <s> a | a;", "only at its very end"),
        ("public <s> = /x/ a | /1/ b;", "weight"),
        ("#JSGF V1.0; import <other.*>; public <s> = a;", "imports"),
        ("public <s> = " + "(" * 5000 + "a" + ")" * 5000 + ";", "nested too deeply"),
        ("public <s> = <VOID>;", "no phrase"),
        (" \n...\n", "no phrase"),
        ("a" * 1_000_001, "the limit is"),
        ("public <r0> = <r1> <r1>;" + "".join(f"<r{n}> = <r{n + 1}> <r{n + 1}>;" for n in range(1, 40)) + "<r40> = a;", "too large"),
        ("public <s> = (a | b)* a " + "(a | b) " * 30 + ";", "too large"),
    ],
    ids=lambda value: value[:30],
)  # fmt: skip
def test_a_broken_grammar_is_refused_with_its_cause(text, cause):
    with pytest.raises(SpeechreadError, match=f"mine.jsgf.*{re.escape(cause)}"):
        compile_grammar(text, "mine.jsgf")


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ('  "Open,the DOOR." ', ["open", "the", "door"]),
        ("Don’t X-ray 3.5 - no...now", ["don't", "x-ray", "3.5", "no", "now"]),
        ("cafe\u0301\u00a0ＡＢ\u200b", ["café", "ab"]),
        ("ドアを、開けて。", ["ドアを開けて"]),
        ("می\u200cروم، خانه؟", ["می\u200cروم", "خانه"]),
        ("नमस्ते।", ["नमस्ते"]),
        ("<b>a-->b</b>", ["b", "a", "b", "b"]),
    ],
)
def test_typed_text_becomes_words(typed, words):
    assert split_words(typed) == words


@given(st.text(max_size=30))
def test_any_words_can_be_put_in_a_grammar(text):
    words = split_words(f"x {text}")
    assert compile_grammar(word_loop(words)).words == compile_grammar(" ".join(words)).words == sorted(set(words))
