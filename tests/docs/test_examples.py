"""The manual's code blocks, by their labels. test_shell_examples.py has those labelled "sh"."""

import json
import re
from pathlib import Path
from textwrap import indent

import msgspec
import numpy as np
import pytest
from websockets.sync.client import connect

from speechread.corpus.manifest import read_manifest
from speechread.language.grammar import compile_grammar
from speechread.language.pronunciations import parse_lexicon, parse_visemes
from speechread.media.sound import SAMPLE_RATE_HZ, load_sound
from speechread.recipe import load_recipe
from tests.conftest import ROOT
from tests.docs.manual import EXAMPLES, SERVER_IN_EXAMPLES, prose_of

LABELS = {"sh", "text diagram"}
# A browser runs the first such block of each page, in tests/server/gateway/test_browser.py and tests/server/page.
PAGES_WITH_JAVASCRIPT = ["api.md", "javascript.md"]


def for_each(*labels):
    """Runs a test on every block with one of these labels, and counts the labels as tested."""
    LABELS.update(labels)
    chosen = [example for example in EXAMPLES if example.label in labels]
    assert chosen, f"No example is labelled {labels}."
    return pytest.mark.parametrize("example", chosen, ids=str)


def shape(value):
    """The keys and types of some JSON, with a list's first item standing for all."""
    if isinstance(value, dict):
        return {key: shape(each) for key, each in value.items()}
    return [shape(each) for each in value[:1]] if isinstance(value, list) else type(value).__name__


def test_no_block_goes_untested():
    assert [f"{each}: {each.label!r}" for each in EXAMPLES if each.label not in {*LABELS, "js"}] == []
    assert [each.page.name for each in EXAMPLES if each.label == "js"] == PAGES_WITH_JAVASCRIPT


@for_each("python")
def test_python_prints_what_its_comments_say(example, folder, server):
    promised, printed = re.findall(r"# prints: (.*)", example.text), []
    # Blank lines in front make a traceback name the page's own line.
    source = "\n" * example.line + example.text.replace(SERVER_IN_EXAMPLES, server.url)

    exec(compile(source, example.page, "exec"), {"print": lambda value: printed.append(str(value))})

    assert promised and list(dict.fromkeys(printed)) == list(dict.fromkeys(promised))


@for_each("python excerpt", "toml excerpt")
def test_an_excerpt_is_from_an_example_program(example):
    """Those programs have tests of their own, in tests/server and tests/library."""
    programs = [path.read_text("utf-8") for kind in ("py", "toml") for path in ROOT.glob(f"docs/examples/**/*.{kind}")]
    assert any(indent(example.text, margin) in program for program in programs for margin in ("", "    "))


@for_each("json transcript")
def test_the_transcript_has_the_servers_shape(example, server, clip):
    answer = server.post("/v1/transcriptions", files={"file": clip.content}).json()
    assert shape(json.loads(example.text)) == shape(answer)


@for_each("json alignment")
def test_the_alignment_has_the_real_shape(example, recognizer, clip):
    assert shape(json.loads(example.text)) == shape(msgspec.to_builtins(recognizer.align(clip.path, clip.text)))


@for_each("json error")
def test_the_error_is_what_the_server_answers(example, server):
    shown, answer = json.loads(example.text)["error"], server.get("/v1/models/nope").json()["error"]
    assert answer.pop("message").startswith(shown.pop("message"))
    assert shown == answer


@for_each("json start")
def test_the_start_message_opens_a_session_of_raw_sound(example, server, clip):
    assert json.loads(example.text)["pcm"] == {"sample_rate": SAMPLE_RATE_HZ, "channels": 1}
    with connect(f"{server.url.replace('http', 'ws')}/v1/stream", proxy=None) as socket:
        for message in (
            example.text,
            np.round(32767 * load_sound(clip.path)).astype("<i2").tobytes(),
            '{"type": "end"}',
        ):
            socket.send(message)
        finals = [each["utterance"]["text"] for each in map(json.loads, socket) if each["type"] == "final"]
    assert finals == [clip.text]


@for_each("text phrases", "jsgf")
def test_the_server_takes_a_grammar_for_a_lesson(example, server):
    answer = server.put("/v1/lessons/Grammar", json={"voice": True, "grammar": example.text})
    assert answer.is_success and answer.json()["script"], answer.text


@for_each("jsgf")
def test_a_grammar_fills_the_slots_that_its_page_says(example):
    said, slots = re.search(r'"([a-z\s]+)"\s+gives\s+`(\{[^`]*\})`', prose_of(example.page)).groups()
    assert compile_grammar(example.text).slots(said.split()) == json.loads(slots)


@for_each("csv")
def test_a_manifest_is_read_row_by_row(example, folder):
    Path("shown.csv").write_text(example.text)
    clips = read_manifest(Path("shown.csv"))
    assert [f"{each.path.name},{' '.join(each.words)},{each.speaker}" for each in clips] == example.text.splitlines()[
        1:
    ]


@for_each("toml recipe")
def test_a_recipe_changes_the_settings_that_it_names(example, tmp_path):
    (tmp_path / "recipe.toml").write_text(example.text)
    assert load_recipe(tmp_path / "recipe.toml") == load_recipe("lda").changed(msgspec.toml.decode(example.text))
    assert load_recipe(tmp_path / "recipe.toml") != load_recipe("lda")


@for_each("text lexicon")
def test_a_lexicon_gives_each_word_its_phones(example):
    lines = map(str.split, example.text.splitlines())
    assert parse_lexicon(example.text, "lexicon") == {word: [phones] for word, *phones in lines}


@for_each("text visemes")
def test_a_viseme_map_gives_each_phone_its_group(example):
    lines = [line.split(": ") for line in example.text.splitlines()]
    assert parse_visemes(example.text, "visemes") == {phone: name for name, phones in lines for phone in phones.split()}


@for_each("promql")
def test_a_query_names_metrics_that_the_server_has(example, server, clip):
    server.post("/v1/transcriptions", files={"file": clip.content}).raise_for_status()
    served = set(re.findall(r"^\w+", server.get("/metrics").text, re.MULTILINE))
    named = set(re.findall(r"speechread_\w+", example.text))
    assert named and named <= served
