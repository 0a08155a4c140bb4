"""Text in the first format of models and lessons, which dropped signs, points and brackets from its words."""

import re
from collections.abc import Iterator
from itertools import islice

from speechread.errors import SpeechreadError
from speechread.language.grammar import compile_grammar, phrase_list
from speechread.language.jsgf import is_jsgf
from speechread.language.phrases import COMMENT_MARKS
from speechread.language.words import kept_apart, split_words, words_without_marks

MOST_GUESSES = 1024
# JSGF as that format's releases read it: all that is not a word, or else a word or a quotation.
_TOKEN = re.compile(
    r"""\#JSGF[^;\n]*|\bgrammar\s+[^;<\n]+;|//[^\n]*|/\*.*?\*/|/[^/*\n]+/|<[^<>\s;=|]+>|\{(?:\\.|[^\\}])*\}
        |(?P<typed>"(?:\\.|[^\\"])*"|[^\s;=|*+<>()\[\]{}/"]+)|(?P<repeat>\+)""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)


def grammar_without_marks(text: str) -> str:
    """Allows the sentences that `text` allowed then, which are those that its model was taught."""
    if not is_jsgf(text):
        lines = (line for line in text.splitlines() if not line.lstrip().startswith(COMMENT_MARKS))
        return phrase_list(" ".join(words) for line in lines if (words := words_without_marks(line)))

    def rewritten(token: re.Match[str]) -> str:
        if token["typed"] and not token[0].lstrip("\ufeff").isalnum() and token[0] != "\ufeff":
            return f'"{kept_apart(" ".join(words_without_marks(token[0])))}"'
        return "+ " if token["repeat"] and token.string[token.end() : token.end() + 1].isdigit() else token[0]

    return _TOKEN.sub(rewritten, text)


def usable_grammar(text: str) -> str:
    """A lesson's grammar as it was typed, unless it has marks that are now refused."""
    try:
        compile_grammar(text)
    except SpeechreadError:
        return grammar_without_marks(text)
    return text


def respelled(word: str) -> str:
    """A model's word as a grammar now gives it. Only a typographic minus makes them differ."""
    return words[0] if len(words := split_words(word)) == 1 else word


def texts_with_marks(text: str, phrases: list[str], grammar: str | None) -> list[str]:
    """The phrases or sentences, as they are spelled now, for which a take with these words may have been recorded."""
    if grammar is None or not is_jsgf(grammar):
        lines = phrases if grammar is None else grammar.splitlines()
        # Phrases that had the same words were one line of the script, and the first was shown.
        return [" ".join(split_words(line)) for line in lines if words_without_marks(line) == text.split()][:1]
    typed = {token[0] for token in _TOKEN.finditer(grammar) if token["typed"]}
    changes = [(old, new) for each in sorted(typed) if (old := words_without_marks(each)) != (new := split_words(each))]

    def guesses(words: list[str]) -> Iterator[list[str]]:
        if not words:
            yield []
        for old, new in [(words[:1], words[:1]), *changes] if words else ():
            if old and words[: len(old)] == old:
                yield from (new + rest for rest in guesses(words[len(old) :]))

    allowed = filter(compile_grammar(grammar).allows, islice(guesses(text.split()), MOST_GUESSES)) if changes else ()
    return list(dict.fromkeys(map(" ".join, allowed)))
