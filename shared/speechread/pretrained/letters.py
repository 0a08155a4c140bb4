"""CTC's letters as HMM states, so that the same search serves.

A letter has two states. The first is the letter itself, and the second is what may follow before the next: the letter
again, a blank or a space. The network gives 50 steps a second, which stand on the even frames. The odd frames cost
nothing but cannot hold a first state, so one step is enough for a letter and no letter can go unpaid.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from speechread.arrays import Floats, Ints
from speechread.blocks import Features
from speechread.features.mfcc import HOP_SAMPLES
from speechread.hmm.graph import GRAMMAR_SCALE
from speechread.hmm.topology import PAUSE, Entry, Topology
from speechread.pretrained import network
from speechread.pretrained.spelling import ALPHABET, spellings

BLANK, SPACE = len(ALPHABET), len(ALPHABET) + 1
LETTERS = Topology(list(ALPHABET), [2] * len(ALPHABET), np.array([0.97] + [0.5, 0.7] * len(ALPHABET), np.float32), [])
# Brings log posteriors to the size of other scorers' scores, which the grammar's weights are made for.
SCALE = GRAMMAR_SCALE
IMPOSSIBLE = -400.0
# Log odds for each letter of a word. The network leaves out what it is unsure of, which would favour short words.
LETTER_BONUS = 3.0
# The network writes a letter in one step, a little after it begins, however long it lasts.
LEAD_FRAMES, TAIL_FRAMES = 4, 12


def letter_topology(words: Iterable[str], as_written: bool = False) -> Topology:
    """With each word that English letters can spell."""
    bonus = 0 if as_written else LETTER_BONUS
    entries = [
        Entry(word, tuple(map(ALPHABET.index, text)), log_odds + bonus * len(text))
        for word in words
        for text, log_odds in ({word: 0.0} if as_written else spellings(word)).items()
        if text
    ]
    return replace(LETTERS, spelled=entries)


def is_letters(topology: Topology) -> bool:
    return topology.spelled is not None and topology.state_counts == LETTERS.state_counts


def whole_words(topology: Topology, spans: Ints, frames: int) -> Ints:
    """Aligned spans, (words, 2) -> from each word's beginning to its end. Only those of letters need widening."""
    if not is_letters(topology):
        return spans
    starts = np.maximum(spans[:, 0] - LEAD_FRAMES, np.append(0, spans[:-1, 0] + 1))
    return np.column_stack([starts, np.minimum(spans[:, 1] + TAIL_FRAMES, np.append(starts[1:], frames))])


class LetterScorer:
    """Needs the whole utterance, as samples or already `heard`."""

    def log_scores(self, features: Features) -> Floats:
        chances = chances_in(features)
        between = chances[:, BLANK:].sum(axis=1, keepdims=True)
        scores: Floats = np.empty((len(features), LETTERS.state_count), np.float32)
        scores[:, PAUSE], scores[:, 1::2], scores[:, 2::2] = (
            between[:, 0],
            chances[:, :BLANK],
            chances[:, :BLANK] + between,
        )
        scores = SCALE * np.log(np.maximum(scores, 1e-12))
        is_odd = ~chances.any(axis=1)
        scores[is_odd] = 0
        scores[is_odd, 1::2] = IMPOSSIBLE
        return scores


def heard(sound: Features) -> Features:
    """With the chance of each letter, a blank and a space in place of the samples. Odd frames have none."""
    assert sound.raw is not None
    chances = np.zeros((len(sound), SPACE + 1), np.float32)
    chances[::2] = network.posteriors(sound.raw.ravel(), [*ALPHABET, "", "|"])
    return Features(sound.values, sound.present, raw=chances)


def heard_nothing(sound: Features) -> Features:
    return Features(sound.values, sound.present, raw=np.eye(SPACE + 1, dtype=np.float32)[[BLANK] * len(sound)])


def chances_in(sound: Features) -> Floats:
    raw = heard(sound).raw if sound.raw is not None and sound.raw.shape[1] == HOP_SAMPLES else sound.raw
    assert raw is not None
    return raw
