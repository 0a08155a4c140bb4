"""Telling a caller how far long work has come."""

from collections.abc import Callable, Iterable, Iterator
from typing import Literal, Self

Progress = Callable[[str, float, float], None]
"""Called with the step's name, the amount done and the total (0 if unknown)."""
Stage = Literal["label", "read", "align", "cross_validate", "fit"]


class TrainingStep(str):
    """A step's name, which is only for display, with the stage of training that the step belongs to."""

    stage: Stage

    @classmethod
    def of(cls, stage: Stage, name: str) -> Self:
        step = cls(name)
        step.stage = stage
        return step


def in_stage(stage: Stage, progress: Progress) -> Progress:
    return lambda name, done, total: progress(TrainingStep.of(stage, name), done, total)


def no_progress(step: str, done: float, total: float) -> None:
    """The default, for callers who do not watch."""


def counted[Item](items: Iterable[Item], step: str, total: int, progress: Progress) -> Iterator[Item]:
    progress(step, 0, total)
    for done, item in enumerate(items, start=1):
        yield item
        progress(step, done, total)
