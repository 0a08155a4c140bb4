"""Free dictation: a grammar made for each utterance, from what the network may have heard in it."""

from collections.abc import Iterator
from functools import cache
from itertools import groupby

import numpy as np

from speechread.arrays import Ints
from speechread.blocks import Features
from speechread.hmm.graph import build_graph
from speechread.language.grammar import compile_grammar, phrase_list, word_loop
from speechread.model.language import Language
from speechread.pretrained.letters import chances_in, letter_topology
from speechread.pretrained.spelling import ALPHABET

MOST_RIVALS = 24
LETTER_PENALTY = 2.0


@cache
def any_letters() -> Language:
    """Finds the utterances."""
    return _as_written(word_loop(filter(str.isalpha, ALPHABET)), LETTER_PENALTY)


def language_for(sound: Features) -> Language | None:
    """None if the network heard no letters."""
    sentences = list(dictated(sound))
    return _as_written(phrase_list(sentences), 0.0) if any(map(str.isalpha, sentences[0])) else None


def dictated(sound: Features, rivals: int = MOST_RIVALS) -> Iterator[str]:
    """The likeliest text, then those that differ from it at the steps where the network was least sure."""
    chances = chances_in(sound)
    chances = chances[chances.any(axis=1)]
    second, best = np.argsort(chances, axis=1)[:, -2:].T
    yield _text(best)
    for step in np.argsort(-chances[np.arange(len(chances)), second], kind="stable")[:rivals]:
        yield _text(np.where(np.arange(len(best)) == step, second, best))


def _as_written(text: str, word_penalty: float) -> Language:
    grammar = compile_grammar(text)
    topology = letter_topology(grammar.words, as_written=True)
    return Language(grammar, build_graph(grammar, topology, word_penalty), topology)


def _text(tokens: Ints) -> str:
    return " ".join("".join([*ALPHABET, "", " "][token] for token, _ in groupby(tokens.tolist())).split())
