"""Ranges of whole numbers in a grammar.

A small range is a word for each number. A large one would be too many, so its numbers are said in parts, which are
words too: 12,345 is "12___" and then "_345". Each "_" at the end stands for a digit to come.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from speechread.language.automaton import Automaton, GrammarError, Move, Tag

_BOUND = r"[-+−]?\d[\d,]{0,19}"
RANGE = rf"(?P<low>{_BOUND})\s*\.\.\s*(?P<high>{_BOUND})"
PART = re.compile(r"(?P<before>_|-?)(?P<digits>[0-9]{1,3})(?P<to_come>_*|(?:000)*)")
LARGEST = 10**12 - 1


def add_range(automaton: Automaton, bounds: re.Match[str], source: int, target: int) -> None:
    """`bounds` is a match of RANGE."""
    low, high = (_value(bounds[name]) for name in ("low", "high"))
    if low > high or max(-low, high) > LARGEST:
        raise GrammarError(f"the range {bounds[0]} must run upwards, between numbers of at most 12 digits.")
    automaton.add_move(end := automaton.add_state(), Move(target, tag=Tag("number")))
    if high - low < 1000:
        for value in range(low, high + 1):
            automaton.add_move(source, Move(end, str(value)))
        return
    states: dict[tuple[int, int, int], int] = {}

    def add_parts(state: int, before: str, first: int, last: int, digits: int, width: int = 0) -> None:
        """For the values from `first` to `last`, of which `digits` are left for later parts."""
        unit = 10**digits
        for head in range(first // unit, last // unit + 1):
            text, rest = f"{before}{head:0{width}}", (max(first - head * unit, 0), min(last - head * unit, unit - 1))
            if rest[0] == 0:
                automaton.add_move(state, Move(end, text + "0" * digits))
            if rest[1] > 0:
                automaton.add_move(state, Move(later(max(rest[0], 1), rest[1], digits), text + "_" * digits))

    def later(first: int, last: int, digits: int) -> int:
        if (key := (first, last, digits)) not in states:
            states[key] = automaton.add_state()
            # A part leaves out the groups of three before it that are zero.
            for left in range(0, digits, 3):
                if (lowest := max(first, 10**left)) <= (highest := min(last, 10 ** (left + 3) - 1)):
                    add_parts(states[key], "_", lowest, highest, left, min(digits, 3))
        return states[key]

    for sign, first, last in (("", max(low, 0), high), ("-", max(-high, 1), -low)):
        for digits in range(0, 12, 3):
            if (lowest := max(first, 10**digits * (digits > 0))) <= (highest := min(last, 10 ** (digits + 3) - 1)):
                add_parts(source, sign, lowest, highest, digits)
        # "Nineteen eighty-four" and "fifteen hundred".
        if max(first, 1100) <= min(last, 9999):
            add_parts(source, sign, max(first, 1100), min(last, 9999), 2)


def whole_words(words: Sequence[str]) -> Iterator[tuple[str, slice]]:
    """Each word as it is shown, with the parts of a number joined, and the words that it stands for."""
    for start, end in pairwise([*(at for at, word in enumerate(words) if word[0] != "_"), len(words)]):
        text = words[start]
        if text.endswith("_"):
            value = sum(int(part.lstrip("-_").replace("_", "0")) for part in words[start:end])
            text = f"{'-' * text.startswith('-')}{value}"
        yield text.replace("_", " "), slice(start, end)


def _value(bound: str) -> int:
    if "," in bound and not re.fullmatch(r"\D?\d{1,3}(,\d{3})+", bound):
        raise GrammarError(f"{bound} is not a whole number.")
    return int(bound.replace(",", "").replace("−", "-"))
