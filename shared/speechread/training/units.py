"""Phones and visemes as the units of a model."""

from collections.abc import Iterable, Mapping

import numpy as np

from speechread.arrays import Ints
from speechread.errors import SpeechreadError
from speechread.hmm.topology import Topology
from speechread.language.lexicon import Lexicon, pronunciations
from speechread.model.model import spell

STATES_PER_PHONE = 3


def phone_topology(words: Iterable[str], lexicon: Lexicon | None) -> Topology:
    """The phones of each word's first pronunciation, and every pronunciation that they can spell."""
    words = sorted(set(words))
    if missing := [word for word in words if not pronunciations(word, lexicon)]:
        listed = ", ".join(f'"{word}"' for word in missing[:10])
        advice = "Give a lexicon of your own with --lexicon." if lexicon is None else ""
        raise SpeechreadError("invalid_request", f"The lexicon lacks {listed}. {advice}".strip(), "lexicon")
    phones = sorted({phone for word in words for phone in pronunciations(word, lexicon)[0]})
    stay = np.full(1 + STATES_PER_PHONE * len(phones), 0.5)
    return Topology(phones, [STATES_PER_PHONE] * len(phones), stay, spell(words, phones, lexicon))


def viseme_tying(topology: Topology, visemes: Mapping[str, str]) -> Ints:
    """For each state, the matching state of the first phone that looks the same. Unlisted phones stand alone."""
    if not visemes.keys() & set(topology.units):
        message = f"The viseme map has none of the lexicon's phones ({' '.join(topology.units[:8])} ...)."
        raise SpeechreadError("invalid_request", f"{message} Give one that does with --visemes.", "visemes")
    tying = np.arange(topology.state_count)
    firsts: dict[str, Ints] = {}
    for phone, states in zip(topology.units, topology.unit_states, strict=True):
        if phone in visemes:
            tying[states] = firsts.setdefault(visemes[phone], states)
    return tying
