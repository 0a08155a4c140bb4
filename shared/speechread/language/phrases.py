"""Phrase lists, with their alternatives, optionals and ranges: text -> automaton."""

import re
from collections.abc import Iterator
from itertools import pairwise

from speechread.language.automaton import END, START, Automaton, GrammarError, Move, Tag, spoken_words
from speechread.language.ranges import RANGE, add_range
from speechread.language.words import split_words

COMMENT_MARKS = ("# ", "##", "//")
BRACKETS = {"(": ")", "[": "]"}
_TOKEN = re.compile(r"(\{[^{}]*\}|[()\[\]{}|])")
_SLOT = re.compile(rf"\{{\s*{RANGE}\s*(?::\s*(?P<slot>[^\s:]+)\s*)?\}}")
# Other recognisers' grammars, which would otherwise be read as odd phrases.
_JSON = re.compile(r'\s*(\[\s*"[^"\n]*"\s*(,|\]\s*\Z)|\{\s*"[^"\n]*"\s*:)')
_THRESHOLD = re.compile(r"(?<!\S)/\s*[-+.\d][-+.\deE]*\s*/")
_BULLET, _NUMBERING = re.compile(r"\s*[*>]\s+(?![-.\d])"), re.compile(r"\s*\d+[.)]\s+")


def parse_phrases(text: str, most_arcs: int) -> Automaton:
    if _JSON.match(text):
        raise GrammarError("it is JSON. Write one phrase on each line, with no quotes or list round them.")
    automaton = Automaton(most_arcs)
    for number, line in _lines(text):
        try:
            _add_line(automaton, line)
        except GrammarError as error:
            raise GrammarError(f"line {number}: {error}") from None
    return automaton


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """With their numbers, and without a list's bullets or numbering."""
    lines = enumerate(text.splitlines(), start=1)
    said = {number: line for number, line in lines if line.strip() and not line.lstrip().startswith(COMMENT_MARKS)}
    marker = _NUMBERING if len(said) > 1 and all(map(_NUMBERING.match, said.values())) else _BULLET
    for number, line in said.items():
        yield number, line[found.end() :] if (found := marker.match(line)) else line


def _add_line(automaton: Automaton, line: str) -> None:
    if line.replace(" ", "").isalnum():
        automaton.add_words(START, END, split_words(line))
        return
    if found := _THRESHOLD.search(line):
        raise GrammarError(f"{found[0]} is a threshold or weight, which phrase lists do not have. Use min_confidence.")
    if not any(map(str.isalnum, line)) and not split_words(line):
        return
    # For each open group: the bracket that will close it, and the states between which its alternatives lie.
    groups, state = [("", START, END)], START
    for token, following in pairwise([*_TOKEN.split(line), ""]):
        if token in BRACKETS:
            groups.append((BRACKETS[token], state, automaton.add_state()))
        elif token in ("|", ")", "]"):
            closer, source, target = groups[-1]
            if token not in ("|", closer):
                raise GrammarError(f'"{token}" closes no bracket.')
            automaton.add_move(state, Move(target))
            if token == "]":
                automaton.add_move(source, Move(target))
            state = source if token == "|" else groups.pop()[2]
        elif found := _SLOT.fullmatch(token):
            automaton.add_move(state, Move(source := automaton.add_state(), tag=Tag("open")))
            add_range(automaton, found, source, target := automaton.add_state())
            automaton.add_move(target, Move(state := automaton.add_state(), tag=Tag("close", found["slot"] or "")))
        elif token.startswith(("{", "}")):
            raise GrammarError(f"{token} is not a range of whole numbers, such as {{-30..250:heat}}.")
        elif words := spoken_words(token if following.startswith("{") else token.strip(), following.startswith("{")):
            automaton.add_words(state, state := automaton.add_state(), words)
    if len(groups) > 1:
        raise GrammarError(f'a "{groups[-1][0]}" is missing.')
    automaton.add_move(state, Move(END))
