"""How a word becomes a path through a scorer's columns."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from speechread.arrays import Floats
from speechread.hmm.topology import UNTAUGHT, Entry, Topology
from speechread.language.numbers import spoken_word
from speechread.language.pronunciations import Dictionary, pronunciations


class Lexicon(Hashable, Protocol):
    @property
    def words(self) -> Sequence[str]:
        """Those that it was taught."""

    @property
    def has_phones(self) -> bool: ...

    def forms(self, word: str) -> bool:
        """The gateway asks this of every word of a grammar, so it must be cheap."""

    def topology(self, words: Sequence[str] = ()) -> Topology:
        """With entries for those of these words that it forms. One with a FILLER can tell chatter from sentences."""

    def dictated(self, log_scores: Floats) -> list[list[Entry]]:
        """What may have been said if there is no grammar, the likeliest first."""

    def rival(self, log_scores: Floats) -> list[Entry]:
        """What a grammar's sentence is measured against, weighted by how far to believe each word.

        With none, it is measured against any string of units.
        """


@dataclass(frozen=True, eq=False)
class TrainedLexicon:
    """Whole words; or phones, for which new words are looked up in a dictionary. None is the English one."""

    trained: Topology
    dictionary: Dictionary | None = None

    @property
    def words(self) -> Sequence[str]:
        return [word for word in self.trained.word_numbers if not word.startswith(UNTAUGHT)]

    @property
    def has_phones(self) -> bool:
        return self.trained.spelled is not None

    def forms(self, word: str) -> bool:
        return word in self.trained.word_numbers or bool(self._new_entries([word]))

    def topology(self, words: Sequence[str] = ()) -> Topology:
        new = self._new_entries(dict.fromkeys(word for word in words if word not in self.trained.word_numbers))
        return replace(self.trained, spelled=[*self.trained.entries, *new]) if new else self.trained

    def dictated(self, log_scores: Floats) -> list[list[Entry]]:
        """A trained model always has a grammar."""
        return []

    def rival(self, log_scores: Floats) -> list[Entry]:
        return []

    def _new_entries(self, words: Iterable[str]) -> list[Entry]:
        """A number is said in the English words for it, if those can be formed."""
        entries = []
        for word in words:
            entries += self._spelled(word)
            for reading in spoken_word(word):
                parts = [self._taught(part) or self._spelled(part) for part in reading.split()]
                entries += [Entry(word, sum((part[0].units for part in parts), ()))] if all(parts) else []
        return entries

    def _taught(self, word: str) -> list[Entry]:
        return [self.trained.entries[number] for number in self.trained.word_numbers.get(word, ())]

    def _spelled(self, word: str) -> list[Entry]:
        return spell([word], self.trained.units, self.dictionary) if self.has_phones else []


def spell(words: Iterable[str], phones: Sequence[str], dictionary: Dictionary | None) -> list[Entry]:
    """An entry for each pronunciation that needs only these phones."""
    numbers = {phone: number for number, phone in enumerate(phones)}
    return [
        Entry(word, tuple(numbers[phone] for phone in said))
        for word in words
        for said in pronunciations(word, dictionary)
        if all(phone in numbers for phone in said)
    ]
