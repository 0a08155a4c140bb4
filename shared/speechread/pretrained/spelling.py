"""The ways in which a network that writes letters may spell a word that it hears without knowing the grammar."""

import math
import re
import unicodedata
from functools import lru_cache
from itertools import product
from typing import Any

from speechread.language.lexicon import homophones, pronunciations

ALPHABET = "abcdefghijklmnopqrstuvwxyz'"
MOST_BY_SOUND, MOST_SPELLINGS = 12, 20
# Log odds against a word's own spelling.
OTHER_SPELLING = -1.0
# How English writes each phone, with the odds against its commonest spelling. "th" is often said as "f" or "v".
GRAPHEMES: dict[str, dict[str, float]] = {
    "AA": {"a": 1, "o": 1, "ah": 0.2},
    "AE": {"a": 1},
    "AH": {"u": 1, "o": 0.8, "a": 0.8, "e": 0.8, "i": 0.6},
    "AO": {"o": 1, "a": 0.3, "au": 0.15, "aw": 0.15, "ou": 0.15},
    "AW": {"ou": 1, "ow": 0.8},
    "AY": {"i": 1, "y": 0.5, "igh": 0.15, "ie": 0.15, "ye": 0.1},
    "EH": {"e": 1, "a": 0.1, "ea": 0.1, "ai": 0.05},
    "ER": {"er": 1, "ur": 0.3, "ir": 0.3, "or": 0.3},
    "EY": {"a": 1, "ay": 0.5, "ai": 0.3, "ey": 0.15, "eigh": 0.1},
    "IH": {"i": 1, "e": 0.3, "y": 0.1},
    "IY": {"e": 1, "ee": 0.8, "ea": 0.6, "y": 0.6, "i": 0.4, "ie": 0.2},
    "OW": {"o": 1, "ow": 0.2, "oa": 0.1, "oh": 0.1},
    "OY": {"oi": 1, "oy": 1},
    "UH": {"oo": 1, "u": 1, "ou": 0.4},
    "UW": {"u": 1, "oo": 0.8, "o": 0.6, "ue": 0.4, "ew": 0.4, "ou": 0.4},
    "CH": {"ch": 1, "tch": 0.2},
    "DH": {"th": 1, "v": 0.1, "d": 0.05},
    "F": {"f": 1, "ff": 0.2, "ph": 0.1},
    "HH": {"h": 1},
    "JH": {"j": 1, "g": 0.8, "dg": 0.15},
    "K": {"c": 1, "k": 1, "ck": 0.3, "q": 0.15},
    "L": {"l": 1, "ll": 0.3},
    "NG": {"ng": 1, "n": 0.3},
    "S": {"s": 1, "c": 0.3, "ss": 0.2},
    "SH": {"sh": 1, "ti": 0.2, "ch": 0.1},
    "TH": {"th": 1, "f": 0.1, "t": 0.05},
    "W": {"w": 1, "wh": 0.2},
    "Y": {"y": 1, "": 0.3},
    "Z": {"s": 1, "z": 1},
    "ZH": {"s": 1, "g": 0.4},
}
# What the American lexicon does not list.
ALSO_SAID = {
    "z": ["zed"],
    "0": ["oh"],
    "&": ["and"],
    "%": ["percent"],
    "@": ["at"],
    "+": ["plus"],
    "#": ["number", "hash"],
}
MOST_DIGITS = 15
_PARTS = re.compile(r"\d+(?:\.\d+|st|nd|rd|th)?|[a-z']+|[^-\u0300-\u036f]", re.ASCII)

Spellings = dict[str, float]
"""With their log odds."""


@lru_cache(maxsize=50_000)
def spellings(word: str) -> Spellings:
    """Empty if the word is not written in Latin letters and digits."""
    parts = _PARTS.findall(unicodedata.normalize("NFKD", word))
    return _joined([_best([_joined(list(map(_of_word, reading))) for reading in _readings(part)]) for part in parts])


def _readings(part: str) -> list[list[str]]:
    """The plain words that it may be read as."""
    readings = [[word] for word in ALSO_SAID.get(part, ())]
    if set(part) <= set(ALPHABET):
        # Short strings that are no words are read out letter by letter.
        return [[part], *readings, *[list(part)] * (1 < len(part) <= 4 and not pronunciations(part, None))]
    if part.isascii() and part[0].isdigit() and len(part) <= MOST_DIGITS:
        import inflect

        english = inflect.engine()
        ways: list[dict[str, Any]] = [
            {},
            {"andword": ""},
            {"group": 1},
            {"group": 1, "zero": "oh"},
            {"group": 2, "zero": "oh"},
        ]
        readings += [
            re.findall("[a-z]+", str(english.number_to_words(part, **way)))
            for way in (ways if part.isdigit() else ways[:1])
        ]
    return readings


def _of_word(word: str) -> Spellings:
    others = []
    for phones in pronunciations(word, None):
        letters = (
            {text: math.log(odds) for text, odds in GRAPHEMES.get(phone, {phone.lower(): 1}).items()}
            for phone in phones
        )
        others += [dict.fromkeys(homophones(phones), 0.0), _joined(list(letters), MOST_BY_SOUND)]
    return _best(
        [
            {word: 0.0},
            *({text: odds + OTHER_SPELLING for text, odds in each.items() if text.isalpha()} for each in others),
        ]
    )


def _joined(parts: list[Spellings], most: int = MOST_SPELLINGS) -> Spellings:
    whole = {"": 0.0}
    for part in parts:
        whole = _best(
            [{start + end: one + other} for (start, one), (end, other) in product(whole.items(), part.items())], most
        )
    return whole


def _best(groups: list[Spellings], most: int = MOST_SPELLINGS) -> Spellings:
    best: Spellings = {}
    for text, odds in sorted((pair for group in groups for pair in group.items()), key=lambda pair: -pair[1]):
        if len(best) < most:
            best.setdefault(text, odds)
    return best
