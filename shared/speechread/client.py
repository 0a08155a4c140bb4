"""A small client for a speechread server."""

import json
import os
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import httpx
import msgspec
from anyio.from_thread import BlockingPortal, start_blocking_portal
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, WebSocketException

from speechread.errors import SpeechreadError, refuse_unknown
from speechread.transcript import Partial, Transcript, Utterance

LARGEST_MESSAGE_BYTES = 2**20
_OPTIONS = ("model", "modality", "grammar", "audio_weight", "min_confidence", "added_noise_db", "outlines")
UPLOAD_OPTIONS, STREAM_OPTIONS = (*_OPTIONS, "timeout"), (*_OPTIONS, "push_to_talk", "api_key")


class Client:
    """Options are those of the HTTP API: `model`, `modality`, `grammar` (its text), `min_confidence` and so on."""

    def __init__(self, url: str = "http://127.0.0.1:8000", api_key: str | None = None) -> None:
        if api_key and not (api_key.isascii() and api_key.isprintable()):
            raise SpeechreadError("invalid_request", "A key has only ASCII letters, digits and punctuation.")
        self._url = (url if "://" in url else f"http://{url}").rstrip("/")
        self._headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        # The server sets the deadline; a long clip may rightly take many minutes.
        self._http = httpx.Client(headers=self._headers, timeout=httpx.Timeout(None, connect=10))

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *details: object) -> None:
        self._http.close()

    def transcribe(self, clip: str | os.PathLike[str] | bytes | IO[bytes], **options: str | float | None) -> Transcript:
        refuse_unknown(options, UPLOAD_OPTIONS, "option")
        if isinstance(clip, str | os.PathLike):
            try:
                file = Path(clip).open("rb")  # noqa: SIM115 (only the opening belongs in this try)
            except OSError as error:
                raise SpeechreadError("invalid_media", f'"{clip}" cannot be read: {error.strerror}.', "file") from None
            with file:
                return self.transcribe(file, **options)
        fields = {name: str(value) for name, value in options.items() if value is not None}
        name = Path(str(getattr(clip, "name", "upload"))).name.encode(errors="replace").decode()
        try:
            response = self._http.post(f"{self._url}/v1/transcriptions", files={"file": (name, clip)}, data=fields)
            if response.is_error:
                raise _error(response.json()["error"])
            return msgspec.json.decode(response.content, type=Transcript)
        except (httpx.HTTPError, httpx.InvalidURL, ValueError, KeyError) as error:
            raise self._unreachable(error) from None

    def stream(
        self, pieces: Iterable[bytes | dict[str, Any]], **options: str | float | None
    ) -> Iterator[Partial | Utterance]:
        """Sends the pieces of one container, cut anywhere, while yielding what comes back.

        A dictionary among the pieces is sent as a message, such as `{"type": "utterance_end"}`.
        """
        refuse_unknown(options, STREAM_OPTIONS, "option")
        failures: list[Exception] = []
        start = {"type": "start"} | {name: value for name, value in options.items() if value is not None}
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

    def _unreachable(self, error: Exception) -> SpeechreadError:
        return SpeechreadError("unavailable", f"No speechread server answers at {self._url} ({error}).")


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
                yield json.dumps(piece)
            else:
                yield from (
                    piece[at : at + LARGEST_MESSAGE_BYTES] for at in range(0, len(piece), LARGEST_MESSAGE_BYTES)
                )
    except Exception as error:
        failures.append(error)


def _error(body: dict[str, Any]) -> SpeechreadError:
    return SpeechreadError(body["code"], body["message"], body["param"])
