"""Telling a caller how far long work has come."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")
Progress = Callable[[str, float, float], None]
"""Called with the step's name, the amount done and the total (0 if unknown)."""


def no_progress(step: str, done: float, total: float) -> None:
    """The default, for callers who do not watch."""


def counted(items: Iterable[Item], step: str, total: int, progress: Progress) -> Iterator[Item]:
    progress(step, 0, total)
    for done, item in enumerate(items, start=1):
        yield item
        progress(step, done, total)
