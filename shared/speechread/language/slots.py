"""Reading the slots that a sentence fills by the tags along its path."""

from collections.abc import Sequence

from speechread.language.automaton import END, START, Automaton, Tag

# A path as a linked list, newest step first, so that paths share their beginnings.
_Path = tuple[Tag | str, "_Path"] | None


def fill_slots(automaton: Automaton, words: Sequence[str]) -> dict[str, str]:
    """A slot that is filled more than once gets its values joined by spaces."""
    if not automaton.tagged:
        return {}
    slots: dict[str, list[str]] = {}
    captures: list[list[str]] = []
    for step in _steps(automaton, words):
        if isinstance(step, str):
            for capture in captures:
                capture.append(step)
        elif step.kind == "open":
            captures.append([])
        elif step.kind == "close":
            if captured := captures.pop():
                slots.setdefault(step.name, []).append(" ".join(captured))
        elif step.kind == "value":
            replaced = len(captures.pop())
            for capture in captures:
                capture[len(capture) - replaced :] = [step.value]
            if not captures:
                slots.setdefault(step.name, []).append(step.value)
        else:
            slots.setdefault(step.name, []).append(step.value)
    return {name: " ".join(values) for name, values in slots.items()}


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
