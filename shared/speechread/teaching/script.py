"""What a person is asked to record: each phrase a few times, or a few sentences that cover a grammar's words."""

from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from speechread.errors import SpeechreadError
from speechread.language.grammar import Arc, Grammar, compile_grammar, phrase_list
from speechread.language.words import split_words
from speechread.limits import MAX_PHRASE_CHARACTERS, MAX_TAUGHT_WORDS
from speechread.teaching.lessons import Plan, take_text

TAKES_OF_EACH = 3
# About two minutes of recording. Words that they lack are adapted with the rest.
MOST_ADAPTING_LINES = 24
# More would not be read on a board.
MOST_LISTED_PHRASES = 200


class Line(NamedTuple):
    shown: str
    """As it was typed."""
    text: str
    """As a take or a transcript has it."""
    wanted: int


def grammar_of(plan: Plan) -> str:
    return phrase_list(line.text for line in _phrases(plan.phrases)) if plan.grammar is None else plan.grammar


def script(plan: Plan, recorded: Sequence[str] = ()) -> list[Line]:
    """`recorded` holds the takes' texts. Raises if the plan cannot be taught."""
    if plan.grammar is not None and plan.phrases:
        raise SpeechreadError("invalid_request", "Give phrases or a grammar, not both.", "grammar")
    grammar = _compiled(grammar_of(plan), "The list of phrases" if plan.grammar is None else "The grammar")
    if len(words := set(grammar.words)) > MAX_TAUGHT_WORDS:
        raise SpeechreadError("too_large", f"A lesson may have at most {MAX_TAUGHT_WORDS} different words.", "grammar")
    if plan.grammar is None:
        return [line._replace(wanted=1) if plan.start_from else line for line in _phrases(plan.phrases)]
    recorded = [text for text in recorded if set(text.split()) <= words]
    said = Counter(word for text in recorded for word in text.split())
    if plan.start_from:
        needed = _covering(grammar, said, 1)[: max(MOST_ADAPTING_LINES - len(recorded), 0)]
    else:
        needed = _covering(grammar, said, TAKES_OF_EACH)
    sentences = Counter([*recorded, *needed])
    return [Line(text, text, count) for text, count in sentences.items() if text]


def require_distinct(phrases: Iterable[str], *earlier_lists: Collection[str]) -> None:
    """Refuses two phrases that only punctuation tells apart, unless one of the earlier lists already had both."""
    firsts: dict[str, str] = {}
    for phrase in phrases:
        first = firsts.setdefault(" ".join(split_words(phrase)), phrase)
        differs = first.casefold().split() != phrase.casefold().split()
        if differs and not any(first in earlier and phrase in earlier for earlier in earlier_lists):
            message = f'"{first.strip()}" and "{phrase.strip()}" are said alike. Reword one of them, or leave it out.'
            raise SpeechreadError("invalid_request", message, "phrases")


def reworded_texts(reworded: Mapping[str, str], plan: Plan) -> dict[str, str]:
    """From old and new phrases as they were typed, to the texts of their takes. `plan` is the new one."""
    texts = {take_text(old): take_text(new) for old, new in reworded.items()}
    if "" in texts or not set(texts.values()) <= {line.text for line in _phrases(plan.phrases)}:
        message = "Each of these must lead from an old phrase to one of the new phrases."
        raise SpeechreadError("invalid_request", message, "reworded")
    return texts


@lru_cache(maxsize=64)
def listed_phrases(grammar_text: str) -> tuple[str, ...]:
    """All that a grammar allows, or nothing if that is too much to list."""
    grammar = compile_grammar(grammar_text)
    paths = [(0, "")]
    phrases: list[str] = []
    while paths and len(paths) + len(phrases) <= MOST_LISTED_PHRASES:
        phrases += [said.strip() for node, said in paths if said and node in grammar.final_log_weights]
        paths = [(arc.target, f"{said} {arc.word}") for node, said in paths for arc in grammar.arcs_from(node)]
    return () if paths else tuple(sorted(set(phrases)))


_compiled = lru_cache(maxsize=8)(compile_grammar)


def _phrases(typed: Iterable[str]) -> list[Line]:
    lines: dict[str, Line] = {}
    for phrase in filter(None, map(str.strip, typed)):
        if len(phrase) > MAX_PHRASE_CHARACTERS:
            raise SpeechreadError(
                "too_large", f"A phrase may have at most {MAX_PHRASE_CHARACTERS} characters.", "phrases"
            )
        if not (text := " ".join(split_words(phrase))):
            raise SpeechreadError("invalid_request", f'The phrase "{phrase}" has no words.', "phrases")
        lines.setdefault(text, Line(phrase, text, TAKES_OF_EACH))
    return list(lines.values())


def _covering(grammar: Grammar, said: Counter[str], times: int) -> list[str]:
    """Each sentence goes through the word that has been said least, by way of others that are still needed."""
    arriving: dict[int, list[Arc]] = {}
    by_word: dict[str, list[Arc]] = {}
    for arc in grammar.arcs:
        arriving.setdefault(arc.target, []).append(arc)
    to_end = _distances(grammar.final_log_weights, lambda node: (arc.source for arc in arriving.get(node, ())))
    from_start = _distances([0], lambda node: (arc.target for arc in grammar.arcs_from(node)))
    for arc in grammar.arcs:
        if arc.target in to_end:
            by_word.setdefault(arc.word, []).append(arc)
    neighbours: Counter[tuple[str, str]] = Counter()
    sentences = []
    while said[rarest := min(by_word, key=said.__getitem__)] < times:
        # Among equally needed words, one that has not yet stood beside this one teaches more.
        path = deque([min(by_word[rarest], key=lambda arc: from_start[arc.source] + to_end[arc.target])])
        while node := path[0].source:
            earlier = (arc for arc in arriving[node] if from_start[arc.source] < from_start[node])
            path.appendleft(min(earlier, key=lambda arc: (said[arc.word], neighbours[arc.word, path[0].word])))
        while left := to_end[path[-1].target]:
            later = (arc for arc in grammar.arcs_from(path[-1].target) if to_end.get(arc.target, left) < left)
            path.append(min(later, key=lambda arc: (said[arc.word], neighbours[path[-1].word, arc.word])))
        words = [arc.word for arc in path]
        said.update(words)
        neighbours.update(pairwise(words))
        sentences.append(" ".join(words))
    return sentences


def _distances(starts: Iterable[int], onward: Callable[[int], Iterable[int]]) -> dict[int, int]:
    distances = dict.fromkeys(starts, 0)
    for node in (frontier := list(distances)):
        for other in onward(node):
            if other not in distances:
                distances[other] = distances[node] + 1
                frontier.append(other)
    return distances
