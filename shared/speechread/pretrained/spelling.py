"""The ways in which a network that knows no grammar may spell a word that it hears."""

import math
import re
import unicodedata
from collections.abc import Hashable
from functools import lru_cache
from itertools import product

from speechread.language import numbers
from speechread.language.pronunciations import homophones, is_english, pronunciations

LONGEST_WORD = 64
MOST_BY_SOUND, MOST_SPOKEN_FORMS = 12, 16
# Log odds against a word's own spelling.
OTHER_SPELLING = -1.0
# In running speech, a word that ends in two consonants often loses the last, as in "iced coffee".
SWALLOWED = -2.0
# How English writes each phone, with the odds against its commonest spelling. "th" is often said as "f" or "v".
GRAPHEMES: dict[str, dict[str, float]] = {
    "AA": {"a": 1, "o": 1, "ah": 0.2},
    "AE": {"a": 1},
    "AH": {"u": 1, "o": 0.8, "a": 0.8, "e": 0.8, "i": 0.6, "er": 0.2},
    "AO": {"o": 1, "a": 0.3, "au": 0.15, "aw": 0.15, "ou": 0.15},
    "AW": {"ou": 1, "ow": 0.8},
    "AY": {"i": 1, "y": 0.5, "igh": 0.15, "ie": 0.15, "ye": 0.1},
    "EH": {"e": 1, "a": 0.1, "ea": 0.1, "ai": 0.05},
    "ER": {"er": 1, "ur": 0.3, "ir": 0.3, "or": 0.3, "a": 0.1},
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
# Marks and abbreviations. An abbreviation can also be said as it is written.
SAID_AS = {
    "&": ["and"], "%": ["percent", "per cent"], "@": ["at"], "+": ["plus", "positive"], "#": ["number", "hash"],
    "×": ["times", "by"], "°": ["degrees", "degree"], "°c": ["degrees celsius", "degrees c", "degrees"],
    "°f": ["degrees fahrenheit", "degrees f", "degrees"], "z": ["zed"], "ok": ["okay"], "mr": ["mister"],
    "mrs": ["missus"], "dr": ["doctor", "drive"], "st": ["street", "saint"], "am": ["a m"], "ft": ["feet", "foot"],
    "km/h": ["kilometers per hour", "kilometers an hour"], "mph": ["miles per hour", "miles an hour"],
    "<": ["less than", "under", "below"], ">": ["greater than", "more than", "over", "above"], "/": ["per", "a"],
    "<=": ["at most", "less than or equal to"], ">=": ["at least", "greater than or equal to"], "=": ["equals"],
    "~": ["about"], "*": ["times", "by"], "^": ["to the power of"], "²": ["squared"], "³": ["cubed"],
    "$": ["dollars", "dollar"], "€": ["euros", "euro"], "£": ["pounds", "pound"], "±": ["plus or minus"],
}  # fmt: skip
UNITS = {
    "mg": "milligram", "mcg": "microgram", "μg": "microgram", "kg": "kilogram kilo", "ml": "milliliter millilitre",
    "mm": "millimeter millimetre", "cm": "centimeter centimetre", "km": "kilometer kilometre", "lb": "pound",
    "lbs": "pound", "oz": "ounce", "min": "minute", "sec": "second", "hr": "hour", "hrs": "hour", "tsp": "teaspoon",
    "tbsp": "tablespoon", "kw": "kilowatt", "gb": "gigabyte", "mb": "megabyte",
}  # fmt: skip
# These are units only when they are joined to a number. Alone, they are letters.
JOINED_UNITS = {
    "g": "gram",
    "l": "liter litre",
    "m": "meter metre",
    "h": "hour",
    "s": "second",
    "v": "volt",
    "w": "watt",
}
LETTERS = str.maketrans({"ß": "ss", "æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "th", "þ": "th", "ı": "i"})
# A slash is "per" before a unit. Elsewhere it may mean "or", and is not guessed at.
_MARK = rf"[-&%@+\#×°<>=~*^²³±$€£]|/(?=(?:{'|'.join([*UNITS, *JOINED_UNITS, 'day', 'hour', 'minute', 'second'])})\b)"
_PART = re.compile(rf"{numbers.NUMBER.pattern}|km/h|μg|°[cf](?![a-z])|[a-z']+|[<>]=|{_MARK}", re.VERBOSE | re.ASCII)

Spellings = dict[str, float]
"""In small letters, apostrophes and spaces, with their log odds."""


def can_spell(word: str) -> bool:
    """Whether it is written in Latin letters, numbers and marks that have a name."""
    if "_" in word:
        return bool(numbers.spoken_word(word))
    return (
        len(word) <= LONGEST_WORD
        and not _PART.sub("", _plain(word))
        and any(map(str.isalnum, word)) | (word in SAID_AS)
    )


def spellings(word: str, most: int) -> Spellings:
    """Every way to read it, and then other spellings of those, up to `most` in all."""
    forms = numbers.spoken_word(word) if "_" in word else [""]
    for part in () if "_" in word else _PART.finditer(_plain(word)):
        forms = numbers.in_turn(forms, _spoken_forms(part))[:MOST_SPOKEN_FORMS]
    ways = dict.fromkeys(forms, 0.0)
    for form in forms if len(forms) < most else ():
        said = form.split()
        for at, each in enumerate(said):
            for text, log_odds in _other_spellings(each).items():
                ways.setdefault(" ".join([*said[:at], text, *said[at + 1 :]]), log_odds)
    return best_of(ways, max(most, len(forms)))


def best_of[Key: Hashable](log_odds: dict[Key, float], most: int) -> dict[Key, float]:
    return log_odds if len(log_odds) <= most else dict(sorted(log_odds.items(), key=lambda pair: -pair[1])[:most])


def _plain(word: str) -> str:
    if word.isascii():
        return word
    # Only letters lose their accents, for "≠" is no "=".
    letters = "".join(unicodedata.normalize("NFD", c) if c.isalpha() else c for c in word)
    return "".join(c for c in letters.translate(LETTERS) if not unicodedata.combining(c))


def _spoken_forms(part: re.Match[str]) -> list[str]:
    text, before, after = part[0], part.string[: part.start()], part.string[part.end() :]
    if re.search("[0-9]", text):
        # The groups of a telephone or part number are most often said digit by digit, which otherwise comes last.
        is_group = len(text) > 2 and "-" in before[-1:] + after[:1]
        return numbers.spoken(part)[:: -1 if is_group else 1]
    if text == "-" and not after:
        return ["negative", "minus"]
    if text == "-":
        return ["", "to", "dash"] if before[-1:].isdigit() and after[:1].isdigit() else [""]
    units = (UNITS | JOINED_UNITS if before[-1:].isdigit() or before[-1:] == "/" else UNITS).get(text, "").split()
    forms = [*SAID_AS.get(text, ()), *(unit + ending for unit in units for ending in ("s", ""))]
    if re.fullmatch("[a-z']+", text):
        # Short strings may be read out letter by letter, unless they are said as words.
        is_initials = 1 < len(text) <= 5 and text.isalpha() and _may_be_initials(text)
        return [text, *forms, *[" ".join(text)] * is_initials]
    return forms


def _may_be_initials(text: str) -> bool:
    letter_names = [phone for letter in text for phone in pronunciations(letter, None)[-1]]
    return letter_names in (said := pronunciations(text, None)) or not said


def _is_another_word(text: str, word: str) -> bool:
    said = pronunciations(text, None)
    return bool(said) and not any(phones in said for phones in pronunciations(word, None))


@lru_cache(maxsize=20_000)
def _other_spellings(word: str) -> Spellings:
    """Its homophones, and its sounds written with their usual letters."""
    ways: Spellings = {}
    for phones in pronunciations(word, None):
        by_sound = {"": 0.0}
        for phone in phones:
            letters = product(by_sound.items(), GRAPHEMES.get(phone, {phone.lower(): 1}).items())
            by_sound = best_of(
                {start + end: own + math.log(odds) for (start, own), (end, odds) in letters}, MOST_BY_SOUND
            )
        # "Now" is no way to spell "no".
        by_sound = {text: odds for text, odds in by_sound.items() if not _is_another_word(text, word)}
        ways = by_sound | ways | dict.fromkeys(homophones(phones), 0.0)
        if len(phones) > 2 and phones[-1] in ("T", "D", "P") and phones[-2][0] not in "AEIOUR":
            # Only a participle may become another word so: "can" is no "can't".
            shorter = [word[:-1], word[:-2]] if word.endswith("ed") else [word[:-1]] * (not is_english(word[:-1]))
            ways = dict.fromkeys([] if "'" in word else shorter, SWALLOWED) | ways
    return {text: odds + OTHER_SPELLING for text, odds in ways.items() if re.fullmatch("[a-z']+", text)}
