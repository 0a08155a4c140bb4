"""Turning typed text into words, in any script."""

import re
import unicodedata

# These belong to a word when they stand inside it: "don't", "x-ray", "3.5", and Persian's zero-width non-joiner.
JOINERS = "'-.\u200c\u200d"
SAME_MARKS = str.maketrans({"’": "'", "‘": "'", "ʼ": "'", "`": "'", "‐": "-", "‑": "-"})
# Punctuation that is read aloud.
SPOKEN_MARKS = "#%&@"
# Symbols that are spoken only beside a number, and that subtitles and spreadsheets would act on.
MARKUP = "<>|=^~"
# Normalising would run these into the digits before them: 1½ is not 11/2, nor 10³ 103.
_FRACTION, _SUPERSCRIPTS = re.compile("[¼-¾⅐-⅞]"), re.compile("([²³¹⁰⁴-⁹⁻]+)")
_MEANINGFUL = re.compile(
    r"""( (?<![\w.-]) (?: [<>]=? | [=~] )? -? (?=[$€£]?\.?\d) (?: [$€£]?\. )?  # "<5", "-5" and ".5"
        | (?<=\d) [:,*^] (?=\d)                                                # "7:30", "1,000" and "10^3"
        | (?<=\d) _ (?=\d+/\d|thousand|[mb]illion)                             # the compounds below
        | (?<=\b[abo]) - (?![\w-]) | (?<=\bab) - (?![\w-])                     # the blood group "O-"
        | (?<=[^\W_]) / (?=[^\W_])                                             # "1/2" and "km/h"
    )""",
    re.VERBOSE,
)
_WIDE_MARK = re.compile(r"(?<=\d)[：，／](?=\d)|[－．](?=．?\d)|(?<=\d)％")
# These are said as one number, and so are one word, with "_" for the space: "1 1/2" is not "one half".
_COMPOUND = re.compile(r"((?<![\d.,/:])\d+(?= +\d+/\d)|[$€£][\d.]+(?= +(?:thousand|[mb]illion)\b)) +")
COMPOUND_END = r"\d+/\d|thousand|[mb]illion"
# Marks that would be dropped, though they may carry the meaning.
_AMBIGUOUS = re.compile(
    r"(?<!\S)[-–‒](?=\s+[$€£]?\.?\d)|(?<![^\W_])/|/(?![^\W_])|!=|(?<=\d)(?:\.\.(?=\d)|[‰′″])|^[^'\"]*\d['\"](?![^\s.,])[^'\"]*$"
)
# A comparison joins the number after it, and a product both of its numbers.
_SPACED = re.compile(r"(?<![<>=~-])([<>]=?|[=~]) *(?=-?[$€£]?\.?\d)|(?<=\d) *([*^]) *(?=\d)")


def split_words(text: str) -> list[str]:
    """The words of a transcript, without capitals, invisible marks, or punctuation that has no meaning."""
    if _is_plain(text):
        return text.lower().split()
    text = _WIDE_MARK.sub(lambda found: _folded(found[0]), re.sub(r"(?<=\d)·(?=\d)", ".", text))
    text = _FRACTION.sub(lambda found: " " + unicodedata.normalize("NFKC", found[0]).replace("⁄", "/"), text)
    text = "".join(part if odd % 2 else _folded(part) for odd, part in enumerate(_SUPERSCRIPTS.split(_narrow(text))))
    text = re.sub(r"<([^\W\d]+)>", r" \1 ", text)
    text = _SPACED.sub(lambda found: found[2] or f" {found[1]}", re.sub(r"[−–‒](?=[$€£]?\.?\d)", "-", text))
    text = _COMPOUND.sub(r"\1_", text)
    kept = {index for found in _MEANINGFUL.finditer(text) for index in range(*found.span())}
    # A stand-in keeps a mark from being stripped with the other joiners.
    marked = "".join(f"\0{c}\0" if index in kept else _in_word(text, index) for index, c in enumerate(text))
    return [word for piece in marked.split() if (word := piece.strip(JOINERS).replace("\0", ""))]


def kept_apart(words: str) -> str:
    """With a comma between any two of them that would be read back as one number."""
    return re.sub(rf"(?<=\d) (?={COMPOUND_END})", ", ", words)


def lost_mark(text: str, before_number: bool = False) -> str | None:
    """A mark that `split_words` would drop from a grammar's text, though it may change the meaning."""
    if _is_plain(text):
        return None
    if found := _AMBIGUOUS.search(f"{text}5" if before_number else text):
        return re.sub(r"[\w\s]", "", found[0])[-2:]
    if before_number and (found := re.search(r"(?:[-−.:,$€£]|(?<!\w)[-−]\s+)$", text)):
        return found[0].strip()
    kept = "".join(split_words(text))
    return next((mark for mark in f"{MARKUP}*\\" if text.count(mark) > kept.count(mark)), None)


def words_without_marks(text: str) -> list[str]:
    """As the first format of models and lessons holds them: "-5" is "5" there, and "7:30" is two words."""
    if _is_plain(text):
        return text.lower().split()
    text = _folded(_narrow(text))
    kept = (_in_word(text, index) for index in range(len(text)))
    return [word for piece in "".join(kept).split() if (word := piece.strip(JOINERS))]


def _is_plain(text: str) -> bool:
    return text.isascii() and text.replace(" ", "").isalnum()


def _narrow(text: str) -> str:
    """Scripts with wide punctuation put no spaces between words, so their commas must not become any."""
    return "".join(c for c in text if unicodedata.east_asian_width(c) not in "WF" or unicodedata.category(c)[0] != "P")


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).translate(SAME_MARKS).lower()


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
