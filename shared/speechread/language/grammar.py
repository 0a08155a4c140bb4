"""Grammars compiled for search: a network of words with no silent moves, in which sentences share their beginnings."""

import heapq
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from speechread.errors import SpeechreadError
from speechread.language.automaton import END, START, Automaton
from speechread.language.jsgf import JsgfError, is_jsgf, parse_jsgf
from speechread.language.slots import fill_slots
from speechread.language.words import split_words
from speechread.limits import MAX_GRAMMAR_ARCS, MAX_GRAMMAR_CHARACTERS

COMMENT_MARKS = ("# ", "##", "//")
MAX_COMPILING_STEPS = 10 * MAX_GRAMMAR_ARCS


class Arc(NamedTuple):
    source: int
    target: int
    word: str
    log_weight: float


@dataclass(frozen=True, eq=False)
class Grammar:
    """Node 0 starts every sentence. Arcs are in order of their source."""

    arcs: list[Arc]
    node_count: int
    final_log_weights: dict[int, float]
    automaton: Automaton

    @property
    def words(self) -> list[str]:
        return sorted({arc.word for arc in self.arcs})

    def log_weight(self, words: Sequence[str]) -> float:
        """-inf if the sentence is not allowed."""
        reached = {0: 0.0}
        for word in words:
            onward = (
                (arc.target, so_far + arc.log_weight)
                for node, so_far in reached.items()
                for arc in self._leaving.get((node, word), ())
            )
            reached = dict(sorted(onward))
        return max(
            (so_far + self.final_log_weights.get(node, -math.inf) for node, so_far in reached.items()),
            default=-math.inf,
        )

    @cached_property
    def _leaving(self) -> dict[tuple[int, str], list[Arc]]:
        leaving: dict[tuple[int, str], list[Arc]] = {}
        for arc in self.arcs:
            leaving.setdefault((arc.source, arc.word), []).append(arc)
        return leaving

    def slots(self, words: Sequence[str]) -> dict[str, str]:
        return fill_slots(self.automaton, words)


def compile_grammar(text: str, name: str = "grammar") -> Grammar:
    """Compiles JSGF, or plain text with one phrase a line. `name` is what error messages call it."""
    if len(text) > MAX_GRAMMAR_CHARACTERS:
        message = f"{name} has {len(text):,} characters; the limit is {MAX_GRAMMAR_CHARACTERS:,}."
        raise SpeechreadError("too_large", message, "grammar")
    text = text.lstrip("\ufeff")
    try:
        grammar = _determinise(parse_jsgf(text) if is_jsgf(text) else _phrase_automaton(text))
    except JsgfError as error:
        raise SpeechreadError("invalid_grammar", f"{name}: {error}", "grammar") from None
    except OverflowError:
        message = f"{name} is too large: it expands past the limit of {MAX_GRAMMAR_ARCS:,} word positions."
        raise SpeechreadError("too_large", message, "grammar") from None
    if not any(arc.target in grammar.final_log_weights for arc in grammar.arcs):
        raise SpeechreadError("invalid_grammar", f"{name} allows no phrase at all.", "grammar")
    return grammar


def phrase_list(phrases: Iterable[str]) -> str:
    """The grammar of these phrases. A dash is no word, and keeps one that starts with "#" from being a comment."""
    return "".join(f"- {phrase}\n" if phrase.startswith("#") else f"{phrase}\n" for phrase in phrases)


def word_loop(words: Iterable[str]) -> str:
    """JSGF for any string of these words."""
    choices = " | ".join(f'"{word}"' for word in words)
    return f"#JSGF V1.0;\ngrammar loop;\npublic <words> = ({choices})+;\n"


def _phrase_automaton(text: str) -> Automaton:
    automaton = Automaton()
    for line in text.splitlines():
        if not line.lstrip().startswith(COMMENT_MARKS) and (words := split_words(line)):
            automaton.add_words(START, END, words)
    return automaton


def _determinise(automaton: Automaton) -> Grammar:
    """The subset construction. A word and its weight together make a label, so that it always ends."""
    nodes = {frozenset([START]): 0}
    subsets = list(nodes)
    arcs: list[Arc] = []
    finals = {}
    steps = 0
    for node, subset in enumerate(subsets):
        targets: dict[tuple[str, float], set[int]] = {}
        for state, log_weight in _silently_reached(automaton, subset).items():
            steps += 1 + len(automaton.moves[state])
            if state == END:
                finals[node] = log_weight
            for move in automaton.moves[state]:
                if move.word is not None:
                    targets.setdefault((move.word, log_weight), set()).add(_past_tags(automaton, move.target))
        for (word, log_weight), states in sorted(targets.items()):
            target = nodes.setdefault(following := frozenset(states), len(nodes))
            if target == len(subsets):
                subsets.append(following)
            arcs.append(Arc(node, target, word, log_weight))
        if len(arcs) > MAX_GRAMMAR_ARCS or steps > MAX_COMPILING_STEPS:
            raise OverflowError
    return Grammar(arcs, len(subsets), finals, automaton)


def _past_tags(automaton: Automaton, state: int) -> int:
    """Skips states that only carry a tag, so that differently tagged words still meet at one node."""
    while len(moves := automaton.moves[state]) == 1 and moves[0].tag is not None:
        state = moves[0].target
    return state


def _silently_reached(automaton: Automaton, states: Iterable[int]) -> dict[int, float]:
    """The best log weight of each state that can be reached without a word."""
    reached: dict[int, float] = {}
    frontier = sorted((0.0, state) for state in states)
    while frontier:
        cost, state = heapq.heappop(frontier)
        if state not in reached:
            reached[state] = -cost
            for move in automaton.moves[state]:
                if move.word is None:
                    heapq.heappush(frontier, (cost - move.log_weight, move.target))
    return reached
