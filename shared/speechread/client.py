"""A small client for a speechread server."""

import json
import os
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Literal
from urllib.parse import quote

import httpx
import msgspec
from anyio.from_thread import BlockingPortal, start_blocking_portal
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, WebSocketException

from speechread.errors import Error, SpeechreadError, refuse_unknown
from speechread.language.grammar import grammar_text
from speechread.progress import Progress, no_progress
from speechread.transcript import Partial, Transcript, Utterance

LARGEST_MESSAGE_BYTES = 2**20
_OPTIONS = (
    "model",
    "modality",
    "grammar",
    "audio_weight",
    "min_confidence",
    "require_lips",
    "added_noise_db",
    "outlines",
)
UPLOAD_OPTIONS, STREAM_OPTIONS = (*_OPTIONS, "timeout"), (*_OPTIONS, "push_to_talk", "pcm", "api_key")
SHORTEST_POLL_SECONDS, LONGEST_POLL_SECONDS = 0.05, 1.0

type FileSource = str | os.PathLike[str] | bytes | IO[bytes]
type Option = str | float | Path | Mapping[str, int] | None
type Json = dict[str, Any]
"""An answer just as the HTTP API gives it, so that it has whatever fields the server's version has."""


@dataclass(frozen=True)
class Job:
    id: str
    state: Literal["queued", "running", "done", "failed", "cancelled"]
    progress: float
    result: Transcript | None
    error: Error | None


class Client:
    """Options are those of the HTTP API: `model`, `modality`, `grammar` (its text, or a Path) and so on."""

    def __init__(self, url: str = "http://127.0.0.1:8000", api_key: str | None = None) -> None:
        if api_key and not (api_key.isascii() and api_key.isprintable()):
            raise SpeechreadError("invalid_request", "A key has only ASCII letters, digits and punctuation.")
        self._url = (url if "://" in url else f"http://{url}").rstrip("/")
        self._headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        # The server sets the deadline; a long clip may rightly take many minutes.
        self._http = httpx.Client(headers=self._headers, timeout=httpx.Timeout(None, connect=10))

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *details: object) -> None:
        self._http.close()

    def transcribe(self, clip: FileSource, **options: Option) -> Transcript:
        return self._typed(self._upload("transcriptions", clip, options), Transcript)

    def submit(self, clip: FileSource, **options: Option) -> str:
        """Queues a clip without waiting for it, and returns the job's id."""
        return self._typed(self._upload("jobs", clip, options), Job).id

    def job(self, id: str) -> Job:
        return self._typed(self._request("GET", "jobs", id), Job)

    def wait(self, id: str, timeout: float | None = None, progress: Progress = no_progress) -> Transcript:
        """The job's result, or its failure raised. If `timeout` seconds pass first, the job goes on."""
        return self._typed(self._awaited("jobs", id, timeout, progress)["result"], Transcript)

    def cancel(self, id: str) -> None:
        """Stops the job, and deletes it with its result."""
        self._request("DELETE", "jobs", id)

    def models(self) -> list[Json]:
        return list(self._object("GET", "models")["data"])

    def model(self, name: str) -> Json:
        return self._object("GET", "models", name)

    def import_model(self, name: str, file: FileSource) -> Json:
        return self._object("PUT", "models", name, file=file)

    def export_model(self, name: str) -> bytes:
        return self._content("GET", "models", name, "file")

    def choose_default(self, name: str) -> Json:
        return self._object("POST", "models", name, "default")

    def roll_back(self, name: str) -> Json:
        return self._object("POST", "models", name, "rollback")

    def delete_model(self, name: str) -> None:
        self._request("DELETE", "models", name)

    def lessons(self) -> list[Json]:
        return list(self._request("GET", "lessons"))

    def lesson(self, name: str) -> Json:
        return self._object("GET", "lessons", name)

    def put_lesson(self, name: str, *, voice: bool = True, **fields: object) -> Json:
        """Begins or changes a lesson, given `phrases` or a `grammar`. Its `script` says what to record."""
        return self._object("PUT", "lessons", name, json={"voice": voice, **_given(fields)})

    def add_take(self, name: str, clip: FileSource, text: str, **fields: Option) -> Json:
        """`fields` are such as `start` and `end`. A take with `problems` is not learnt from unless it is kept."""
        return self._object("POST", "lessons", name, "takes", file=clip, data=_given({"text": text, **fields}))

    def keep_take(self, name: str, id: str) -> Json:
        return self._object("POST", "lessons", name, "takes", id, "keep")

    def recording(self, name: str, id: str) -> bytes:
        """Of a take."""
        return self._content("GET", "lessons", name, "takes", id)

    def delete_take(self, name: str, id: str) -> None:
        self._request("DELETE", "lessons", name, "takes", id)

    def import_lesson(self, name: str, archive: FileSource) -> Json:
        return self._object("POST", "lessons", name, "archive", file=archive)

    def export_lesson(self, name: str) -> bytes:
        return self._content("GET", "lessons", name, "archive")

    def delete_lesson(self, name: str) -> None:
        self._request("DELETE", "lessons", name)

    def train(self, name: str, timeout: float | None = None, progress: Progress = no_progress) -> Json:
        """Trains the lesson's model and waits. Returns the training, with its `model` and `remarks`."""
        return self._awaited("trainings", self.start_training(name), timeout, progress)

    def start_training(self, name: str) -> str:
        """Returns the training's id."""
        return str(self._object("POST", "lessons", name, "trainings")["id"])

    def training(self, id: str) -> Json:
        return self._object("GET", "trainings", id)

    def cancel_training(self, id: str) -> None:
        self._request("DELETE", "trainings", id)

    def stream(self, pieces: Iterable[bytes | dict[str, Any]], **options: Option) -> Iterator[Partial | Utterance]:
        """Sends the pieces of one container, or with `pcm` raw samples, cut anywhere, while yielding what comes back.

        A dictionary among the pieces is sent as a message, such as `{"type": "utterance_end"}`.
        """
        refuse_unknown(options, STREAM_OPTIONS, "option")
        failures: list[Exception] = []
        start = {"type": "start"} | _given(options)
        # While the server holds the sender back, results must still be read, which the blocking client cannot do;
        # and a pong may rightly be late.
        try:
            connection = connect(f"ws{self._url[4:]}/v1/stream", additional_headers=self._headers, ping_interval=None)
            with start_blocking_portal() as portal, portal.wrap_async_context_manager(connection) as socket:
                portal.call(socket.send, json.dumps(start))
                threading.Thread(target=_send, args=(portal, socket, pieces, failures), daemon=True).start()
                while (message := json.loads(portal.call(socket.recv)))["type"] != "done":
                    if message["type"] == "partial":
                        yield Partial(message["text"])
                    elif message["type"] == "final":
                        yield msgspec.convert(message["utterance"], Utterance)
                    elif message["type"] == "error":
                        raise _error(message["error"])
        except (WebSocketException, OSError, ValueError) as error:
            raise (failures[0] if failures else self._unreachable(error)) from None

    def _upload(self, route: str, clip: FileSource, options: Mapping[str, Option]) -> Any:
        refuse_unknown(options, UPLOAD_OPTIONS, "option")
        return self._request("POST", route, file=clip, data={key: str(value) for key, value in _given(options).items()})

    def _awaited(self, route: str, id: str, timeout: float | None, progress: Progress) -> Json:
        started, pause = time.monotonic(), SHORTEST_POLL_SECONDS
        while (status := self._object("GET", route, id))["state"] in ("queued", "running"):
            progress(status["state"], status["progress"], 1)
            if timeout is not None and time.monotonic() - started >= timeout:
                raise SpeechreadError("deadline_exceeded", f"{id} is still {status['state']} after {timeout:g} s.")
            time.sleep(pause)
            pause = min(2 * pause, LONGEST_POLL_SECONDS)
        if status["state"] != "done":
            raise _error(status["error"])
        return status

    def _typed[Answer](self, answer: Any, kind: type[Answer]) -> Answer:
        try:
            return msgspec.convert(answer, kind)
        except msgspec.ValidationError as error:
            raise self._unreachable(error) from None

    def _object(self, method: str, *route: str, **body: Any) -> Json:
        return self._typed(self._request(method, *route, **body), dict)

    def _request(self, method: str, *route: str, **body: Any) -> Any:
        try:
            return json.loads(self._content(method, *route, **body) or "null")
        except ValueError as error:
            raise self._unreachable(error) from None

    def _content(self, method: str, *route: str, file: FileSource | None = None, **body: Any) -> bytes:
        url = "/".join([self._url, "v1", *map(_segment, route)])
        with ExitStack() as stack:
            if isinstance(file, str | os.PathLike):
                try:
                    file = stack.enter_context(Path(file).open("rb"))
                except OSError as error:
                    message = f'"{file}" cannot be read: {error.strerror}.'
                    raise SpeechreadError("invalid_media", message, "file") from None
            if file is not None:
                name = Path(str(getattr(file, "name", "upload"))).name.encode(errors="replace").decode()
                body["files"] = {"file": (name, file)}
            try:
                response = self._http.request(method, url, **body)
                if not response.is_success:
                    raise _error(response.json()["error"])
            except (httpx.HTTPError, httpx.InvalidURL, ValueError, KeyError, TypeError) as error:
                raise self._unreachable(error) from None
        return response.content

    def _unreachable(self, error: Exception) -> SpeechreadError:
        return SpeechreadError("unavailable", f"No speechread server answers at {self._url} ({error}).")


def _given(fields: Mapping[str, Any]) -> Json:
    """Without those that are None, and with a grammar's text in place of its Path."""
    return {
        name: grammar_text(value)[0] if name == "grammar" and isinstance(value, Path) else value
        for name, value in fields.items()
        if value is not None
    }


def _segment(name: str) -> str:
    # A URL would resolve these to another route: deleting the take ".." would delete its lesson.
    if not name.strip("."):
        raise SpeechreadError("invalid_request", f'"{name}" is not a valid name or id.', "name")
    return quote(name, safe="", errors="replace")


def _send(
    portal: BlockingPortal,
    socket: ClientConnection,
    pieces: Iterable[bytes | dict[str, Any]],
    failures: list[Exception],
) -> None:
    # If the socket or the portal has closed, the reading side has the reason, or has lost interest.
    with suppress(ConnectionClosed, RuntimeError, CancelledError):
        for message in _messages(pieces, failures):
            portal.call(socket.send, message)
        if failures:
            portal.call(socket.close)
        else:
            portal.call(socket.send, json.dumps({"type": "end"}))


def _messages(pieces: Iterable[bytes | dict[str, Any]], failures: list[Exception]) -> Iterator[bytes | str]:
    try:
        for piece in pieces:
            if isinstance(piece, dict):
                yield json.dumps(piece | _given(piece))
            else:
                yield from (
                    piece[at : at + LARGEST_MESSAGE_BYTES] for at in range(0, len(piece), LARGEST_MESSAGE_BYTES)
                )
    except Exception as error:
        failures.append(error)


def _error(body: dict[str, Any]) -> SpeechreadError:
    return SpeechreadError(body["code"], body["message"], body["param"])
