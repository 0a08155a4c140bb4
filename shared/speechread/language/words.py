"""Turning typed text into words, in any script."""

import unicodedata

# These belong to a word when they stand inside it: "don't", "x-ray", "3.5", and Persian's zero-width non-joiner.
JOINERS = "'-.\u200c\u200d"
SAME_MARKS = str.maketrans({"’": "'", "‘": "'", "ʼ": "'", "`": "'", "‐": "-", "‑": "-"})
# Punctuation that is read aloud.
SPOKEN_MARKS = "#%&@"
# Symbols that are never spoken, and that subtitles and spreadsheets would act on.
MARKUP = "<>|=^~"


def split_words(text: str) -> list[str]:
    """The words of a transcript, without capitals, punctuation or invisible marks."""
    # Scripts with wide punctuation put no spaces between words, so their commas must not become any.
    text = "".join(c for c in text if unicodedata.east_asian_width(c) not in "WF" or not _is_punctuation(c))
    text = unicodedata.normalize("NFKC", text).translate(SAME_MARKS).lower()
    kept = (_in_word(text, index) for index in range(len(text)))
    return [word for piece in "".join(kept).split() if (word := piece.strip(JOINERS))]


def _is_punctuation(character: str) -> bool:
    return unicodedata.category(character)[0] == "P"


def _in_word(text: str, index: int) -> str:
    character = text[index]
    if character == ".":
        return "." if text[index - 1 : index].isdigit() and text[index + 1 : index + 2].isdigit() else " "
    if character.isalnum() or character in JOINERS or character in SPOKEN_MARKS:
        return character
    category = unicodedata.category(character)
    if category == "Cf":
        return ""
    return " " if category[0] in "PC" or character in MARKUP else character
