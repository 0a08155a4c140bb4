"""A grammar as it was written: an automaton whose moves read a word, or nothing, and may carry a tag."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from speechread.language.words import lost_mark, split_words
from speechread.limits import MAX_GRAMMAR_ARCS

START, END = 0, 1


class GrammarError(ValueError):
    pass


def spoken_words(text: str, before_number: bool = False) -> list[str]:
    """The words of a piece of a grammar. `before_number` says that a range follows it directly."""
    if mark := "-" if text == "-" else lost_mark(text, before_number):
        advice = "Join it to the number if it is a minus" if mark in "-−–‒" else "Write it as a word"
        raise GrammarError(f'"{mark}" cannot be said here. {advice}, or remove it.')
    return split_words(text)


class Tag(NamedTuple):
    """`open` and `close` bracket the words that a slot captures, and `set` gives a slot a value.

    `value` closes an `open` too, and stands in for those words in the captures around it. With none, it sets a slot.
    `number` follows a number from a range.
    """

    kind: Literal["open", "close", "set", "value", "number"]
    name: str = ""
    value: str = ""


class Move(NamedTuple):
    target: int
    word: str | None = None
    log_weight: float = 0.0
    tag: Tag | None = None


@dataclass
class Automaton:
    """Growing past what `most_arcs` word positions could need raises OverflowError."""

    most_arcs: int = MAX_GRAMMAR_ARCS
    moves: list[list[Move]] = field(default_factory=lambda: [[], []])
    """The moves that leave each state. Sentences run from START to END."""
    size: int = 0
    characters: int = 0
    tagged: bool = False

    def add_state(self) -> int:
        self.moves.append([])
        return len(self.moves) - 1

    def add_move(self, source: int, move: Move) -> None:
        self.moves[source].append(move)
        self.size += 1
        self.characters += len(move.word or "") + sum(map(len, move.tag or ()))
        self.tagged |= move.tag is not None
        # Silent moves outnumber words.
        if self.size > 5 * self.most_arcs or self.characters > 100 * self.most_arcs:
            raise OverflowError

    def add_words(self, source: int, target: int, words: list[str]) -> None:
        for word in words[:-1]:
            self.add_move(source, Move(following := self.add_state(), word))
            source = following
        self.add_move(source, Move(target, words[-1] if words else None))
