"""CTC's word pieces as HMM units, so that the same search serves.

A piece has two states. The first is the step at which the network writes it, and the second is what follows until the
next piece: blanks, or the same piece held. Each step is two rows of scores. The second row cannot hold a first state,
so one step is enough for a piece and no piece goes unpaid. The last unit is the filler, which is any whole word.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import islice, pairwise

import numpy as np

from speechread.arrays import Floats, Ints
from speechread.hmm.graph import GRAMMAR_SCALE
from speechread.hmm.topology import FILLER, PAUSE, Entry, Topology
from speechread.language.numbers import number_words
from speechread.language.pronunciations import is_english
from speechread.pretrained.spelling import best_of, can_spell, spellings

WORD_START = "▁"
ROWS_PER_STEP = 2
# In nats, as all that follow.
IMPOSSIBLE = -70.0
# The network writes a piece in one step, however long it lasts. It is taken to last this many, and more a letter.
PIECE_STEPS, LETTER_STEPS = 1.0, 0.6
# For each row: a pause while a piece lasts, a pause between two pieces of a word, and a word that outlasts its pieces.
EARLY_PAUSE, PAUSE_IN_WORD, LATE_END = -0.1, -0.4, -0.02
# Against the division of a word that the network was trained on.
OTHER_DIVISION, DIVISIONS = -0.5, 4
# Speech has no spaces, so the network may write a word on to the one before it.
RUN_ON = -1.5
# A large vocabulary gives each word fewer entries, which keeps its graph quick to build.
MOST_ENTRIES, MOST_FOR_A_WORD = 25_000, 60
MOST_RIVALS = 24
# Against a string that the dictionary lacks.
NO_WORD = -3.0
# The network falls back on these when it is unsure, and no command turns on them. Hearing one says as little.
WEAK_WORDS = frozenset(["an", "the", "of", "if", "is", "it", "and", "uh", "um"])
# Numbers sound alike, and a wrong one does the most harm. So hearing another counts for more.
NUMBER_WORD = 2.0
# It writes these for barks, cries and engines. Alone, they are no dictation.
CRIES = frozenset(["ah", "aw", "eh", "er", "h", "ha", "hm", "hmm", "huh", "m", "mm", "oh", "ooh", "ow", "uh", "um"])


class PieceLexicon:
    """Forms any English word or number. It needs the network's `pieces` only to spell them."""

    words: Sequence[str] = ()
    has_phones = False

    def __init__(self, pieces: Callable[[], list[str]]) -> None:
        self._load_pieces = pieces
        self._merged, self._short_divisions = lru_cache(50_000)(self._merge), lru_cache(10_000)(self._divide)

    def forms(self, word: str) -> bool:
        return can_spell(word)

    def topology(self, words: Sequence[str] = ()) -> Topology:
        if not words:
            return self._units
        most = min(MOST_ENTRIES // len(words), MOST_FOR_A_WORD)
        entries = [entry for word in dict.fromkeys(words) for entry in self._entries(word, most)]
        return replace(self._units, spelled=[*entries, *self._units.entries])

    def scores(self, log_posteriors: Floats) -> Floats:
        """(steps, pieces + 1) -> (rows, states + 1). The last column is certainty, against which words fall short."""
        steps, best = np.arange(len(log_posteriors)), log_posteriors.argmax(axis=1)
        written, blank = np.maximum(log_posteriors[:, :-1], IMPOSSIBLE), log_posteriors[:, -1:]
        before = np.vstack([np.full_like(written[:1], IMPOSSIBLE), written[:-1]])
        # CTC reads a piece at two steps running as one. So that can only be the piece held, and nothing else can.
        repeated = steps[1:][best[:-1] < written.shape[1]], best[:-1][best[:-1] < written.shape[1]]
        before[repeated] = 0
        held = np.maximum(blank, written + before)
        written[repeated] = IMPOSSIBLE
        scores: Floats = np.zeros((len(steps), ROWS_PER_STEP, self._units.state_count + 1), np.float32)
        scores[:, 0, PAUSE], scores[:, 0, 1:-3:2], scores[:, 0, 2:-3:2] = blank[:, 0], written, held
        scores[:, 0, -3] = written[:, self._starts_word].max(axis=1)
        scores[:, 0, -2] = np.maximum(held.max(axis=1), written[:, ~self._starts_word].max(axis=1))
        scores[:, 1, 1:-1:2] = IMPOSSIBLE
        scores = scores.reshape(-1, scores.shape[2])
        # A blank is no silence. This tells them apart, which gives words their ends and pauses their true length.
        pausing = self._pause_costs(best, np.exp(log_posteriors.max(axis=1)))
        scores[:, PAUSE] += pausing
        scores[pausing == 0, 2:-1:2] += LATE_END
        scores *= GRAMMAR_SCALE
        return scores

    def dictated(self, log_scores: Floats) -> list[list[Entry]]:
        """The best path with its misspellings mended, then rivals that differ at one of the least sure steps."""
        written, held = log_scores[:, 1:-3:2], log_scores[:, 2:-3:2]
        rows = np.flatnonzero(written.max(axis=1, initial=-math.inf) > GRAMMAR_SCALE * IMPOSSIBLE / 2)
        choices = np.column_stack([written[rows], held[rows].max(axis=1)]) / GRAMMAR_SCALE
        best, steps = choices.argmax(axis=1), np.arange(len(rows))
        if all(entry.word in CRIES for entry in self._words_of(best)):
            return []
        starts = np.flatnonzero(np.append(self._starts_word, False)[best])
        for word in np.split(steps, starts[starts > 0]):
            best[word] = self._mended(best[word], choices[word])
        choices[steps, best] = -np.inf
        second, doubtful = choices.argmax(axis=1), np.argsort(-choices.max(axis=1), kind="stable")[:MOST_RIVALS]
        paths = [best, *(np.where(steps == step, second, best) for step in doubtful)]
        return list(filter(None, map(self._words_of, paths)))

    def rival(self, log_scores: Floats) -> list[Entry]:
        heard = next(iter(self.dictated(log_scores)), [])
        weights = dict.fromkeys(WEAK_WORDS, NO_WORD) | dict.fromkeys(number_words(), NUMBER_WORD)
        return [each._replace(log_weight=weights.get(each.word, each.log_weight)) for each in heard]

    @cached_property
    def _pieces(self) -> list[str]:
        return self._load_pieces()

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {piece: number for number, piece in enumerate(self._pieces)}

    @cached_property
    def _starts_word(self) -> Ints:
        return np.char.startswith(self._pieces, WORD_START)  # type: ignore[return-value]

    @cached_property
    def _units(self) -> Topology:
        """Staying and leaving cost the same everywhere, so only the network's scores choose between paths."""
        units = [*self._pieces, FILLER]
        stay = np.full(1 + 2 * len(units), 0.5, np.float32)
        return Topology(units, [2] * len(units), stay, [Entry(FILLER, (len(self._pieces),))])

    def _pause_costs(self, best: Ints, posteriors: Floats) -> Floats:
        costs, last = np.zeros(ROWS_PER_STEP * len(best), np.float32), None
        for step in np.flatnonzero(best < len(self._pieces)).tolist():
            row, piece = ROWS_PER_STEP * step, self._pieces[best[step]]
            if last is not None and not piece.startswith(WORD_START):
                costs[max(last, row - 6 * ROWS_PER_STEP) : row] = PAUSE_IN_WORD
            if not step or best[step] != best[step - 1]:
                length = round(ROWS_PER_STEP * (PIECE_STEPS + LETTER_STEPS * len(piece.lstrip(WORD_START))))
                costs[row : row + length] = EARLY_PAUSE * posteriors[step]
            last = row
        return costs

    def _mended(self, path: Ints, choices: Floats) -> Ints:
        """The likeliest path through one word's steps that gives words of the dictionary, if any is likely enough."""
        if not any(entry.log_weight for entry in self._words_of(path)):
            return path
        paths: dict[tuple[int, ...], float] = {(): 0.0}
        for row in choices - choices.max(axis=1, keepdims=True):
            likely = [(piece, float(row[piece])) for piece in np.flatnonzero(row > NO_WORD).tolist()]
            longer = {(*start, piece): own + more for start, own in paths.items() for piece, more in likely}
            paths = best_of({each: odds for each, odds in longer.items() if odds > NO_WORD}, MOST_RIVALS)
        for each in map(np.array, sorted(paths, key=lambda each: -paths[each])):
            if (words := self._words_of(each)) and not any(entry.log_weight for entry in words):
                return each
        return path

    def _words_of(self, path: Ints) -> list[Entry]:
        """A path has a piece, or the blank, for each step."""
        pieces = path[path < len(self._pieces)]
        starts = np.flatnonzero(self._starts_word[pieces][1:]) + 1
        words = [tuple(word.tolist()) for word in np.split(pieces, starts)]
        texts = (
            "".join(self._pieces[piece] for piece in word).replace("<unk>", "").strip(WORD_START) for word in words
        )
        pairs = zip(texts, words, strict=True)
        return [Entry(text, word, NO_WORD * (not is_english(text))) for text, word in pairs if text.strip("'")]

    def _entries(self, word: str, most: int) -> Iterator[Entry]:
        """`most` bounds the other spellings and divisions, but every way to say a number has an entry."""
        spelled = spellings(word, most * 2 // 3)
        ways = {self._encoded(text): log_odds for text, log_odds in reversed(spelled.items())}
        for text, log_odds in islice(spelled.items(), most // 4):
            ways.setdefault(self._encoded(text, run_on=True), log_odds + RUN_ON)
            parts = [self._merged(WORD_START + each) for each in text.split()]
            for at, each in enumerate(text.split()):
                for other in self._short_divisions(WORD_START + each):
                    ways.setdefault(sum([*parts[:at], other, *parts[at + 1 :]], ()), log_odds + OTHER_DIVISION)
        for units, log_odds in best_of(ways, max(most, len(spelled))).items():
            yield Entry(word, units, log_odds)

    def _encoded(self, text: str, run_on: bool = False) -> tuple[int, ...]:
        first, *others = text.split()
        head = self._merged(first if run_on else WORD_START + first)
        return sum((self._merged(WORD_START + each) for each in others), head)

    def _merge(self, text: str) -> tuple[int, ...]:
        """Byte-pair encoding, in which the earliest piece is merged first. The network was trained on this division."""
        parts, numbers = list(text), self._numbers
        while merges := [(numbers[a + b], at) for at, (a, b) in enumerate(pairwise(parts)) if a + b in numbers]:
            at = min(merges)[1]
            parts[at : at + 2] = [parts[at] + parts[at + 1]]
        return tuple(map(numbers.__getitem__, parts))

    def _divide(self, text: str) -> list[tuple[int, ...]]:
        endings: dict[int, list[tuple[int, ...]]] = {len(text): [()]}
        for at in reversed(range(len(text))):
            heads = [(self._numbers.get(text[at:end]), end) for end in range(at + 1, len(text) + 1)]
            longer = [(head, *rest) for head, end in heads if head is not None for rest in endings[end]]
            endings[at] = sorted(longer, key=len)[:DIVISIONS]
        return [each for each in endings[0] if len(each) <= len(self._merged(text)) + 1]
