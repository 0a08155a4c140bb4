"""Pronunciations, and which phones look alike."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files

from speechread.errors import SpeechreadError
from speechread.language.words import split_words

Dictionary = Mapping[str, list[list[str]]]
"""Each word's pronunciations, as lists of phones."""

ENGLISH_VISEMES = """
p: P B M
f: F V
th: TH DH
t: T D N
s: S Z
sh: SH ZH CH JH
k: K G NG HH
l: L
r: R ER
w: W
y: Y
i: IY IH
e: EH AE EY
a: AA AH AY
o: AO OW OY AW
u: UW UH
"""
_VARIANT_NUMBER = re.compile(r"\(\d+\)$")
_STRESS = re.compile(r"(?<=^[A-Z]{2})[012]$")
_SEPARATORS = re.compile(r"[\s,;]+")


def parse_lexicon(text: str, name: str) -> dict[str, list[list[str]]]:
    """A word and its phones on each line, as in the CMU dictionary. Repeating a word adds a pronunciation."""
    lexicon: dict[str, list[list[str]]] = {}
    for number, line in enumerate(text.splitlines(), start=1):
        typed, *phones = _fields(line) or [""]
        if not typed:
            continue
        if not phones:
            raise SpeechreadError("invalid_request", f'{name}, line {number}: "{typed}" has no phones.', "lexicon")
        phones = [_STRESS.sub("", phone) for phone in phones]
        words = split_words(_VARIANT_NUMBER.sub("", typed))
        if len(words) == 1 and phones not in lexicon.setdefault(words[0], []):
            lexicon[words[0]].append(phones)
    return lexicon


def pronunciations(word: str, lexicon: Dictionary | None) -> list[list[str]]:
    """None stands for the English lexicon."""
    if lexicon is None:
        lexicon = parse_lexicon(_english_lines().get(word, ""), "the English lexicon")
    return lexicon.get(word, [])


def is_english(word: str) -> bool:
    return word.removesuffix("'s") in _english_lines()


def homophones(phones: Sequence[str]) -> list[str]:
    """The English words that can be said so."""
    return _english_by_sound().get(" ".join(phones), "").split()


@cache
def _english_by_sound() -> dict[str, str]:
    words: dict[str, str] = {}
    unstressed = str.maketrans("", "", "012")
    for word, lines in _english_lines().items():
        for line in lines.translate(unstressed).splitlines():
            sound = line.partition(" #")[0].partition(" ")[2]
            words[sound] = f"{words[sound]} {word}" if sound in words else word
    return words


@cache
def _english_lines() -> dict[str, str]:
    """Lines are parsed only when their word is asked for, which is many times quicker than parsing them all."""
    source = files("speechread.language") / "english" / "cmudict.dict"
    if not source.is_file():
        raise SpeechreadError(
            "invalid_request", "This build has no English lexicon; give one with --lexicon.", "lexicon"
        )
    lines: dict[str, str] = {}
    for line in source.read_text("utf-8").splitlines(keepends=True):
        word = line.partition(" ")[0].partition("(")[0]
        lines[word] = lines.get(word, "") + line
    return lines


def parse_visemes(text: str, name: str) -> dict[str, str]:
    """A viseme and its phones on each line -> each phone's viseme."""
    visemes: dict[str, str] = {}
    for number, line in enumerate(text.splitlines(), start=1):
        viseme, *phones = _fields(line) or [""]
        for phone in phones:
            if visemes.setdefault(_STRESS.sub("", phone), viseme.rstrip(":")) != viseme.rstrip(":"):
                raise SpeechreadError(
                    "invalid_request", f'{name}, line {number}: "{phone}" has two visemes.', "visemes"
                )
    return visemes


def _fields(line: str) -> list[str]:
    if line.startswith((";;;", "#")):
        return []
    return [field for field in _SEPARATORS.split(line.partition(" #")[0].replace('"', "")) if field]
