"""Grammars compiled for search: a network of words with no silent moves, in which sentences share their beginnings."""

import hashlib
import heapq
import math
import os
import re
import threading
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from cachetools import LRUCache, cached

from speechread.errors import ErrorCode, SpeechreadError
from speechread.language.automaton import END, START, Automaton, GrammarError
from speechread.language.jsgf import is_jsgf, parse_jsgf
from speechread.language.phrases import parse_phrases
from speechread.language.slots import fill_slots
from speechread.language.words import kept_apart
from speechread.limits import MAX_GRAMMAR_ARCS, MAX_GRAMMAR_CHARACTERS
from speechread.text_files import read_text
from speechread.transcript import Slots

# A grammar of up to this many word positions compiles in milliseconds, and never waits for a large one.
SMALL_ARCS = 3000
# In the units of `Grammar.size`: about 150 MB.
CACHED_SIZE = 800_000
_PATH = re.compile(r"(\.{0,2}/|~/|[a-z]:\\)\S*|[^\n;]{0,300}\S\.(jsgf|jgram|gram|grammar|txt|csv)", re.IGNORECASE)
_IS_A_PATH = " is a file's path, not a grammar. Give the file's text, or in Python a pathlib.Path."

_one_large_at_a_time = threading.Lock()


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
    automaton: Automaton = field(default_factory=Automaton)

    @cached_property
    def words(self) -> list[str]:
        return sorted({arc.word for arc in self.arcs})

    @property
    def size(self) -> int:
        """Its memory, in units of about 200 bytes."""
        return 100 + self.automaton.size + len(self.arcs) + self.automaton.characters // 50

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

    def arcs_from(self, node: int) -> list[Arc]:
        first, last = (bisect_left(self.arcs, each, key=lambda arc: arc.source) for each in (node, node + 1))
        return self.arcs[first:last]

    def allows(self, words: Sequence[str]) -> bool:
        return self.log_weight(words) > -math.inf

    def slots(self, words: Sequence[str]) -> Slots:
        return fill_slots(self.automaton, words)


def compile_grammar(text: str, name: str = "grammar") -> Grammar:
    """Compiles JSGF, or plain text with one phrase a line. `name` is what error messages call it."""
    if len(text) > MAX_GRAMMAR_CHARACTERS:
        message = f"{name} has {len(text):,} characters; the limit is {MAX_GRAMMAR_CHARACTERS:,}."
        raise SpeechreadError("too_large", message, "grammar")
    if isinstance(outcome := _compiled(text), Grammar):
        return outcome
    raise SpeechreadError(outcome[0], name + outcome[1], "grammar")


def grammar_text(source: str | Path | None) -> tuple[str | None, str]:
    """What a Python caller gave as `grammar`: its text, and its name for messages."""
    if isinstance(source, Path):
        return read_text(source, "invalid_grammar"), str(source)
    if source and os.sep in source and os.path.isfile(source):  # noqa: PTH113 (Path.is_file raises on a long name)
        raise SpeechreadError("invalid_grammar", f"grammar{_IS_A_PATH}", "grammar")
    return source, "grammar"


def grammar_from(sentences: Iterable[list[str]]) -> Grammar:
    """Of words that need no reading."""
    automaton = Automaton()
    for words in sentences:
        automaton.add_words(START, END, words)
    return _determinise(automaton)


def require_known_words(words: Iterable[str], is_known: Callable[[str], bool], name: str) -> None:
    if unknown := [word for word in words if not is_known(word)]:
        listed = ", ".join(f'"{word[:100]}"' for word in [word.strip("_") for word in unknown[:10]])
        more = f" and {len(unknown) - 10} more" if len(unknown) > 10 else ""
        message = f"{name} has words that the model cannot form: {listed}{more}."
        raise SpeechreadError("invalid_grammar", message, "grammar")


def phrase_list(phrases: Iterable[str]) -> str:
    """The grammar of these phrases. A dash is no word, and keeps one that starts with "#" from being a comment."""
    text = "".join(f"- {phrase}\n" if phrase.startswith("#") else f"{phrase}\n" for phrase in phrases)
    return kept_apart(text)


def word_loop(words: Iterable[str]) -> str:
    """JSGF for any string of these words."""
    choices = " | ".join(f'"{word}"' for word in words)
    return f"#JSGF V1.0;\ngrammar loop;\npublic <words> = ({choices})+;\n"


# Keyed by a digest, so that no text is kept. Refusals are kept too, and callers wait for one compilation of a text.
@cached(
    LRUCache(CACHED_SIZE, lambda outcome: outcome.size if isinstance(outcome, Grammar) else 100),
    lambda text: hashlib.sha256(text.encode(errors="surrogatepass")).digest(),
    condition=threading.Condition(),
)
def _compiled(text: str) -> Grammar | tuple[ErrorCode, str]:
    text = text.lstrip("\ufeff")
    if _PATH.fullmatch(text.strip()):
        return "invalid_grammar", _IS_A_PATH

    def within(most_arcs: int) -> Grammar:
        return _determinise((parse_jsgf if is_jsgf(text) else parse_phrases)(text, most_arcs))

    try:
        grammar = None
        with suppress(OverflowError):
            grammar = within(SMALL_ARCS) if len(text) < 10 * SMALL_ARCS else None
        if grammar is None:
            with _one_large_at_a_time:
                grammar = within(MAX_GRAMMAR_ARCS)
    except GrammarError as error:
        return "invalid_grammar", f": {str(error)[:500]}"
    except OverflowError:
        return "too_large", f" is too large: it expands past the limit of {MAX_GRAMMAR_ARCS:,} word positions."
    if not any(arc.target in grammar.final_log_weights for arc in grammar.arcs):
        return "invalid_grammar", " allows no phrase at all."
    return grammar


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
        if len(arcs) > automaton.most_arcs or steps > 10 * automaton.most_arcs:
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
