"""What the commands share: options, messages and progress bars. Only results go to standard output."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperCommand

from speechread.progress import Progress

Modality = Literal["av", "audio", "visual"]
GrammarOption = Annotated[Path | None, typer.Option(metavar="FILE", help="JSGF, or one phrase a line.")]
ModelOption = Annotated[
    str | None, typer.Option(metavar="NAME|PATH", help="By default, the one chosen as the default, or else english.")
]
ModelsOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The folder in which model names are looked up.")
]
WeightOption = Annotated[float | None, typer.Option(min=0, max=1, help="The sound's share. Automatic by default.")]
ConfidenceOption = Annotated[
    float | None,
    typer.Option(min=0, max=1, show_default="0.5", help="Under a grammar, the least that is accepted."),
]
LipsOption = Annotated[bool, typer.Option("--require-lips", help="Accept only speech that a face in view is saying.")]
ManifestArgument = Annotated[
    Path, typer.Argument(help='A table with "path" and "text" columns, or a folder of labelled clips.')
]
QUIET_SECONDS, REDRAW_SECONDS = 1.0, 0.1
LOG_EVERY_SECONDS = 5.0


class Command(TyperCommand):
    """Refuses a second value for an option that takes one, of which the parser would silently keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given: list[Any] = self.make_parser(ctx).parse_args(list(args))[2]
        for option in given:
            is_switch = getattr(option, "is_flag", False) and not option.secondary_opts
            if given.count(option) > 1 and not option.multiple and not is_switch:
                ctx.fail(f"{option.opts[0]} is given {given.count(option)} times. Give it once.")
        return super().parse_args(ctx, args)


def complain(message: str) -> None:
    print(f"Error: {message}", file=sys.stderr)


def remark(message: str) -> None:
    print(message, file=sys.stderr)


@contextmanager
def showing_progress() -> Iterator[Progress]:
    """Bars on a terminal, and a line now and then in a log. Work that is over within a second shows nothing."""
    if not sys.stderr.isatty():
        due = time.monotonic() + LOG_EVERY_SECONDS

        def line(step: str, done: float, total: float) -> None:
            nonlocal due
            if time.monotonic() >= due:
                due = time.monotonic() + LOG_EVERY_SECONDS
                remark(f"{step}: {min(done / total, 1):.0%}" if total else f"{step}: {done:.0f}")

        yield line
        return

    from rich.console import Console
    from rich.progress import Progress as Bars
    from rich.progress import TaskID

    # A thread that redrew the bars would keep the workers from being forked, and new ones start slowly.
    bars = Bars(console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=sys.stdout.isatty())
    tasks: dict[str, TaskID] = {}
    due = time.monotonic() + QUIET_SECONDS

    def bar(step: str, done: float, total: float) -> None:
        nonlocal due
        if step not in tasks:
            tasks[step] = bars.add_task(step)
        bars.update(tasks[step], completed=done, total=total or None)
        if time.monotonic() >= due or (bars.live.is_started and done in (0, total)):
            due = time.monotonic() + REDRAW_SECONDS
            bars.start()
            bars.refresh()

    try:
        yield bar
    finally:
        bars.stop()
