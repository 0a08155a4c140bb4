"""Which states make up each word, and how long each state lasts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from speechread.arrays import Floats, Ints

PAUSE = 0


class Chains(NamedTuple):
    """The topology as the compiled loops take it. Word w runs through `states[offsets[w]:offsets[w + 1]]`."""

    offsets: Ints
    states: Ints
    log_stay: Floats
    log_leave: Floats


@dataclass(frozen=True, eq=False)
class Topology:
    """Left-to-right whole words, and one state for the pauses that may come before, between and after them."""

    words: Sequence[str]
    state_counts: Sequence[int]
    stay_probabilities: Floats
    """(states,), the pause first and then each word's states in order."""

    @property
    def state_count(self) -> int:
        return len(self.stay_probabilities)

    @cached_property
    def word_numbers(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.words)}

    @cached_property
    def chains(self) -> Chains:
        stay = self.stay_probabilities.astype(np.float64)
        offsets = np.concatenate([[0], np.cumsum(self.state_counts)]).astype(np.int64)
        return Chains(offsets, np.arange(1, self.state_count, dtype=np.int64), np.log(stay), np.log1p(-stay))

    def states_of(self, word: int) -> Ints:
        return self.chains.states[self.chains.offsets[word] : self.chains.offsets[word + 1]]
