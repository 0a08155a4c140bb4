"""The entry point, and the list of commands."""

import atexit
import gc
import os
import sys

import typer

from speechread.errors import SpeechreadError
from speechread_server.cli import align, corpus, demo, evaluate, export, inspect, pull, serve, train, transcribe
from speechread_server.cli.console import Command, complain

app = typer.Typer(
    help="Speech recognition from sound and lips together.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    serve.serve,
    serve.worker,
    transcribe.transcribe,
    train.train,
    align.align,
    export.export,
    inspect.inspect,
    demo.demo,
    pull.pull,
):
    app.command(cls=Command)(command)
app.command(cls=Command, context_settings=evaluate.CONTEXT)(evaluate.evaluate)
app.add_typer(corpus.app, name="corpus")


def main() -> None:
    # Set before NumPy loads, so that it does not start threads that would never be used.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and no garbage. Collecting seldom, and not at exit, saves a fifth of a short run.
    # A service runs for months, and needs its collector.
    if sys.argv[1:2] not in (["serve"], ["worker"]):
        gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Words in any script must survive a pipe, whatever the locale.
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    try:
        app()
    except SpeechreadError as error:
        complain(error.message)
        sys.exit(1)
