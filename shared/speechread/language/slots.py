"""Reading the slots that a sentence fills by the tags along its path."""

from collections.abc import Sequence

from speechread.language.automaton import END, START, Automaton, Tag
from speechread.language.ranges import whole_words
from speechread.transcript import Slots

# A path as a linked list, newest step first, so that paths share their beginnings.
_Path = tuple[Tag | str, "_Path"] | None


def fill_slots(automaton: Automaton, words: Sequence[str]) -> Slots:
    """A slot that holds just a number from a range is a number. Several values are joined by spaces."""
    if not automaton.tagged:
        return {}
    slots: dict[str, list[str | int]] = {}
    captures: list[list[str | int]] = []
    said: list[str] = []

    def replace_last(count: int, value: str | int) -> None:
        for capture in captures:
            capture[len(capture) - count :] = [value]

    for step in _steps(automaton, words):
        if isinstance(step, str):
            said = [*said, step] if step.startswith("_") else [step]
            replace_last(0, step.replace("_", " "))
        elif step.kind == "number":
            replace_last(len(said), int(next(whole_words(said))[0]))
        elif step.kind == "open":
            captures.append([])
        elif step.kind == "close":
            if (captured := captures.pop()) and step.name:
                slots.setdefault(step.name, []).extend(captured)
        elif step.kind == "value":
            replace_last(len(captures.pop()), step.value)
            if not captures:
                slots.setdefault(step.name, []).append(step.value)
        else:
            slots.setdefault(step.name, []).append(step.value)
    return {name: values[0] if len(values) == 1 else " ".join(map(str, values)) for name, values in slots.items()}


def _steps(automaton: Automaton, words: Sequence[str]) -> list[Tag | str]:
    """The words and tags of the first path, in the order the grammar was written, that reads `words`."""
    seen = set()
    stack: list[tuple[int, int, _Path]] = [(START, 0, None)]
    while stack:
        state, position, path = stack.pop()
        if state == END and position == len(words):
            steps = []
            while path:
                step, path = path
                steps.append(step)
            return steps[::-1]
        if (state, position) in seen:
            continue
        seen.add((state, position))
        for move in reversed(automaton.moves[state]):
            if move.word is None:
                stack.append((move.target, position, (move.tag, path) if move.tag else path))
            elif position < len(words) and move.word == words[position]:
                stack.append((move.target, position + 1, (move.word, path)))
    return []
