"""What a new model can say: the units that form its words, and its grammar."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from speechread.arrays import Ints
from speechread.errors import SpeechreadError
from speechread.hmm.lexicon import spell
from speechread.hmm.topology import Topology
from speechread.language.grammar import Grammar, compile_grammar, phrase_list, require_known_words, word_loop
from speechread.language.pronunciations import ENGLISH_VISEMES, Dictionary, parse_visemes, pronunciations

STATES_PER_PHONE = 3
# Transcripts that repeat this often, on average, are taken to be all that will ever be said.
TAKES_OF_A_FIXED_PHRASE = 2


@dataclass(frozen=True)
class Units:
    """How words are divided into units."""

    kind: Literal["words", "phones", "visemes"]
    lexicon: Dictionary | None = None
    visemes: Mapping[str, str] = field(default_factory=lambda: parse_visemes(ENGLISH_VISEMES, "English"))

    def topology(self, transcripts: Sequence[Sequence[str]]) -> Topology:
        """A whole word has one state until it is aligned. Phones are those of each word's first pronunciation."""
        words = sorted({word for transcript in transcripts for word in transcript})
        if self.kind == "words":
            return Topology(words, [1] * len(words), np.full(1 + len(words), 0.5))
        if missing := [word for word in words if not pronunciations(word, self.lexicon)]:
            listed = ", ".join(f'"{word}"' for word in missing[:10])
            advice = "Give a lexicon of your own with --lexicon." if self.lexicon is None else ""
            raise SpeechreadError("invalid_request", f"The lexicon lacks {listed}. {advice}".strip(), "lexicon")
        phones = sorted({phone for word in words for phone in pronunciations(word, self.lexicon)[0]})
        stay = np.full(1 + STATES_PER_PHONE * len(phones), 0.5)
        return Topology(phones, [STATES_PER_PHONE] * len(phones), stay, spell(words, phones, self.lexicon))

    def tying(self, topology: Topology) -> Ints | None:
        """(states,): the matching state of the first phone that looks the same. Unlisted phones stand alone."""
        if self.kind != "visemes":
            return None
        if not self.visemes.keys() & set(topology.units):
            message = f"The viseme map has none of the lexicon's phones ({' '.join(topology.units[:8])} ...)."
            raise SpeechreadError("invalid_request", f"{message} Give one that does with --visemes.", "visemes")
        tying = np.arange(topology.state_count)
        firsts: dict[str, Ints] = {}
        for phone, states in zip(topology.units, topology.unit_states, strict=True):
            if phone in self.visemes:
                tying[states] = firsts.setdefault(self.visemes[phone], states)
        return tying


def check_grammar(
    text: str | None, name: str, transcripts: Sequence[Sequence[str]], units: Units, skipped: Sequence[str] = ()
) -> None:
    """Refuses words that the model would be unable to form, before any time is spent on it."""
    try:
        topology = units.topology(transcripts)
        units.tying(topology)
        if text is not None:
            grammar, known = compile_grammar(text, name), {word for transcript in transcripts for word in transcript}
            if topology.spelled is not None:
                known |= {entry.word for entry in spell(grammar.words, topology.units, units.lexicon)}
            require_known_words(grammar.words, known.__contains__, name)
    except SpeechreadError as error:
        raise SpeechreadError(error.code, "\n".join([error.message, *skipped[:5]]), error.param) from None


def says_only(grammar: Grammar, transcripts: Sequence[tuple[str, ...]]) -> bool:
    """Whether every sentence of the grammar is one of the transcripts."""
    sentences = set(transcripts)
    beginnings = {sentence[:length] for sentence in sentences for length in range(len(sentence) + 1)}
    reached: set[tuple[int, tuple[str, ...]]] = {(0, ())}
    while reached:
        for node, words in reached:
            if words not in (sentences if words and node in grammar.final_log_weights else beginnings):
                return False
        reached = {(arc.target, (*words, arc.word)) for node, words in reached for arc in grammar.arcs_from(node)}
    return True


def default_grammar(transcripts: Sequence[Sequence[str]]) -> tuple[str, str]:
    """The transcripts' own list of phrases if they repeat or share few words, otherwise a loop over their words."""
    phrases = [" ".join(transcript) for transcript in transcripts]
    distinct = sorted(set(phrases))
    words = sorted({word for transcript in transcripts for word in transcript})
    repeats = len(phrases) >= TAKES_OF_A_FIXED_PHRASE * len(distinct)
    if repeats or len(distinct) <= len(words):
        return phrase_list(distinct), f"the {len(distinct)} phrases in the transcripts"
    return word_loop(words), f"any string of the {len(words)} words in the transcripts"
