"""Which states make up each word, and how long each state lasts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from speechread.arrays import Floats, Ints, ranges

# An index without a sign spares the compiled search its test for a negative one, at every look-up.
INDEX = np.uint32
PAUSE = 0
FILLER = "<filler>"
"""A word that stands for any word at all. No text can spell it."""
UNTAUGHT = "<none "
"""Begins the name of a unit that was learnt from a take of none of the phrases. No grammar has it."""


def untaught_words(number: int) -> tuple[str]:
    """The transcript of a take of none of the phrases. Each such take has its own number."""
    return (f"{UNTAUGHT}{number}>",)


class Chains(NamedTuple):
    """The topology as the compiled loops take it. Entry w runs through `states[offsets[w]:offsets[w + 1]]`."""

    offsets: Ints
    states: Ints
    log_stay: Floats
    log_leave: Floats
    log_weights: Floats
    """Each entry's."""
    first_state: Ints
    """(units + 1,): each unit's states are consecutive."""


class Entry(NamedTuple):
    """One way to say a word."""

    word: str
    units: tuple[int, ...]
    log_weight: float = 0.0


@dataclass(frozen=True, eq=False)
class Topology:
    """Left-to-right units, such as whole words or phones, and one state for pauses before, between and after words.

    The search numbers words by their entries, so a word with two pronunciations has two numbers.
    """

    units: Sequence[str]
    state_counts: Sequence[int]
    stay_probabilities: Floats
    """(states,), the pause first and then each unit's states in order."""
    spelled: Sequence[Entry] | None = None
    """None if each unit is a word."""

    @property
    def state_count(self) -> int:
        return len(self.stay_probabilities)

    @cached_property
    def entries(self) -> Sequence[Entry]:
        return (
            [Entry(unit, (number,)) for number, unit in enumerate(self.units)] if self.spelled is None else self.spelled
        )

    @cached_property
    def words(self) -> list[str]:
        """Each entry's word."""
        return [entry.word for entry in self.entries]

    @cached_property
    def word_numbers(self) -> dict[str, list[int]]:
        numbers: dict[str, list[int]] = {}
        for number, word in enumerate(self.words):
            numbers.setdefault(word, []).append(number)
        return numbers

    @cached_property
    def untaught(self) -> list[int]:
        return [number for number, word in enumerate(self.words) if word.startswith(UNTAUGHT)]

    @cached_property
    def unit_states(self) -> list[Ints]:
        return np.split(np.arange(1, self.state_count, dtype=np.int64), np.cumsum(self.state_counts)[:-1])

    @cached_property
    def spellings(self) -> tuple[Ints, Ints, Floats]:
        """The entries as arrays: where each one's units begin, (entries + 1,); all those units; and the log weights."""
        _, units, log_weights = zip(*self.entries, strict=True)
        offsets = np.cumsum([0, *map(len, units)], dtype=np.int64)
        return offsets, np.fromiter(chain.from_iterable(units), np.int64), np.array(log_weights, np.float64)

    @cached_property
    def chains(self) -> Chains:
        stay, (offsets, units, log_weights) = self.stay_probabilities.astype(np.float64), self.spellings
        first_state = np.cumsum([1, *self.state_counts], dtype=np.int64)
        counts = np.diff(first_state)[units]
        offsets = np.append(0, np.cumsum(counts))[offsets]
        states = ranges(first_state[units], counts)
        return Chains(offsets, states, np.log(stay), np.log1p(-stay), log_weights, first_state.astype(INDEX))

    def states_of(self, entry: int) -> Ints:
        return self.chains.states[self.chains.offsets[entry] : self.chains.offsets[entry + 1]]
