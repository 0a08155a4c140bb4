"""Which states make up each word, and how long each state lasts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from speechread.arrays import Floats, Ints

PAUSE = 0


class Chains(NamedTuple):
    """The topology as the compiled loops take it. Entry w runs through `states[offsets[w]:offsets[w + 1]]`."""

    offsets: Ints
    states: Ints
    log_stay: Floats
    log_leave: Floats


class Entry(NamedTuple):
    """One way to say a word."""

    word: str
    units: tuple[int, ...]
    log_weight: float = 0.0


@dataclass(frozen=True, eq=False)
class Topology:
    """Left-to-right units, either whole words or phones, and one state for pauses before, between and after words.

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
    def unit_states(self) -> list[Ints]:
        return np.split(np.arange(1, self.state_count, dtype=np.int64), np.cumsum(self.state_counts)[:-1])

    @cached_property
    def chains(self) -> Chains:
        stay = self.stay_probabilities.astype(np.float64)
        chains = [np.concatenate([self.unit_states[unit] for unit in entry.units]) for entry in self.entries]
        offsets = np.cumsum([0, *map(len, chains)], dtype=np.int64)
        return Chains(offsets, np.concatenate(chains), np.log(stay), np.log1p(-stay))

    def states_of(self, entry: int) -> Ints:
        return self.chains.states[self.chains.offsets[entry] : self.chains.offsets[entry + 1]]
