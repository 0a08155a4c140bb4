"""speechread transcribe."""

import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from speechread.errors import SpeechreadError
from speechread.progress import Progress, counted, no_progress
from speechread.transcript import Partial, Transcript, Utterance
from speechread_server.cli.console import (
    ConfidenceOption,
    GrammarOption,
    LipsOption,
    Modality,
    ModelOption,
    ModelsOption,
    WeightOption,
    complain,
    remark,
    showing_progress,
)

if TYPE_CHECKING:
    from speechread.recognizer import Recognizer

Format = Literal["text", "json", "srt", "vtt"]
STANDARD_INPUT = Path("-")


def transcribe(
    clips: Annotated[
        list[Path], typer.Argument(help='Video or sound files, or "-" for a live stream on standard input.')
    ],
    model: ModelOption = None,
    modality: Modality = "av",
    grammar: GrammarOption = None,
    audio_weight: WeightOption = None,
    min_confidence: ConfidenceOption = None,
    require_lips: LipsOption = False,
    format: Annotated[Format, typer.Option(help="text and json give one line for each clip, in order.")] = "text",
    models: ModelsOption = None,
    server: Annotated[str | None, typer.Option(metavar="URL", help="Let this server do the work.")] = None,
    api_key: Annotated[str | None, typer.Option(envvar="SPEECHREAD_API_KEY", help="For --server.")] = None,
) -> None:
    """Print the words in clips."""
    if len(clips) > 1 and (format in ("srt", "vtt") or STANDARD_INPUT in clips):
        raise SpeechreadError("invalid_request", "Subtitles and standard input take one clip at a time.")
    options: dict[str, Any] = {"modality": modality, "audio_weight": audio_weight, "min_confidence": min_confidence}
    # A server of an earlier version refuses a field that it does not know.
    options |= {"require_lips": True} if require_lips else {}
    source: _Local | _Remote
    if server:
        from speechread.text_files import read_text

        text = grammar and read_text(grammar, "invalid_grammar")
        source = _Remote(server, api_key, options | {"model": model, "grammar": text})
    else:
        source = _Local(model, models, options)
        options["grammar"] = source.recognizer().options(modality, grammar, audio_weight, None, require_lips).grammar
    if clips == [STANDARD_INPUT]:
        _print_live(source.stream(iter(partial(os.read, sys.stdin.fileno(), 2**16), b"")), format)
        return
    with showing_progress() as progress:
        succeeded = [
            _print(clip, result, format) for clip, result in zip(clips, source.results(clips, progress), strict=True)
        ]
    if not all(succeeded):
        raise typer.Exit(1)


@dataclass(frozen=True)
class _Local:
    model: str | None
    models: Path | None
    options: dict[str, Any]

    def recognizer(self) -> Recognizer:
        from speechread.recognizer import load

        return load(self.model, self.models)

    def stream(self, pieces: Iterator[bytes]) -> Iterator[Partial | Utterance]:
        return self.recognizer().stream(pieces, **self.options)

    def results(self, clips: list[Path], progress: Progress) -> Iterator[Transcript | SpeechreadError]:
        from speechread.parallel import map_in_processes

        if len(clips) == 1:
            return iter([self._result(clips[0], progress)])
        return counted(map_in_processes(self._result, clips), "Recognising", len(clips), progress)

    def _result(self, clip: Path, progress: Progress = no_progress) -> Transcript | SpeechreadError:
        try:
            return self.recognizer().transcribe(clip, progress=progress, **self.options)
        except SpeechreadError as error:
            return error


class _Remote:
    def __init__(self, url: str, api_key: str | None, options: dict[str, Any]) -> None:
        from speechread.client import Client

        self._client, self._options = Client(url, api_key), options

    def stream(self, pieces: Iterator[bytes]) -> Iterator[Partial | Utterance]:
        return self._client.stream(pieces, **self._options)

    def results(self, clips: list[Path], progress: Progress) -> Iterator[Transcript | SpeechreadError]:
        for clip in counted(clips, "Recognising", len(clips), progress):
            try:
                yield self._client.transcribe(clip, **self._options)
            except SpeechreadError as error:
                yield error


def _print(clip: Path, result: Transcript | SpeechreadError, format: Format) -> bool:
    import msgspec

    from speechread.formats import formatted

    if isinstance(result, SpeechreadError):
        complain(result.message)
        # A failed clip keeps its line, so that the others still match their files.
        if format == "json":
            print(msgspec.json.encode({"error": result.body()}).decode(), flush=True)
        elif format == "text":
            print(flush=True)
        return False
    print(formatted(result, format), end="", flush=True)
    if format != "json":
        for note in (*result.warnings, *(_rejection(u) for u in result.utterances if not u.accepted)):
            remark(f"{clip}: {note}")
    return True


def _print_live(events: Iterator[Partial | Utterance], format: Format) -> None:
    """Prints each final as it comes; as JSON, one Utterance a line. A terminal also shows the partials."""
    import msgspec

    from speechread.formats import Subtitles

    subtitles = Subtitles(format) if format in ("srt", "vtt") else None
    print(subtitles.header if subtitles else "", end="")
    for event in events:
        if sys.stderr.isatty():
            print(f"\r\x1b[K{event.text if isinstance(event, Partial) else ''}", end="", file=sys.stderr, flush=True)
        if isinstance(event, Partial):
            continue
        if format == "json":
            print(msgspec.json.encode(event).decode(), flush=True)
        elif not event.accepted:
            remark(_rejection(event))
        else:
            print(subtitles.cues(event) if subtitles else f"{event.text}\n", end="", flush=True)


def _rejection(utterance: Utterance) -> str:
    return f'"{utterance.text}" at {utterance.start:.1f} s was not accepted. {utterance.reason}'
