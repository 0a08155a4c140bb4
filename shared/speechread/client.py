"""A small client for a speechread server."""

import json
import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import httpx
import msgspec
from websockets.exceptions import ConnectionClosed, WebSocketException
from websockets.sync.client import ClientConnection, connect

from speechread.errors import SpeechreadError
from speechread.transcript import Partial, Transcript, Utterance

LARGEST_MESSAGE_BYTES = 2**20


class Client:
    """Options are those of the HTTP API: `model`, `modality`, `grammar` (its text) and `audio_weight`."""

    def __init__(self, url: str = "http://127.0.0.1:8000", api_key: str | None = None) -> None:
        self._url = (url if "://" in url else f"http://{url}").rstrip("/")
        self._headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        # The server sets the deadline; a long clip may rightly take many minutes.
        self._http = httpx.Client(headers=self._headers, timeout=httpx.Timeout(None, connect=10))

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *details: object) -> None:
        self._http.close()

    def transcribe(self, clip: str | os.PathLike[str] | bytes | IO[bytes], **options: str | float | None) -> Transcript:
        if isinstance(clip, str | os.PathLike):
            try:
                file = Path(clip).open("rb")  # noqa: SIM115 (only the opening belongs in this try)
            except OSError as error:
                raise SpeechreadError("invalid_media", f'"{clip}" cannot be read: {error.strerror}.', "file") from None
            with file:
                return self.transcribe(file, **options)
        fields = {name: str(value) for name, value in options.items() if value is not None}
        try:
            response = self._http.post(f"{self._url}/v1/transcriptions", files={"file": clip}, data=fields)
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
        failures: list[Exception] = []
        try:
            with connect(f"ws{self._url.removeprefix('http')}/v1/stream", additional_headers=self._headers) as socket:
                socket.send(json.dumps({"type": "start"} | {k: v for k, v in options.items() if v is not None}))
                threading.Thread(target=_send, args=(socket, pieces, failures), daemon=True).start()
                while (message := json.loads(socket.recv()))["type"] != "done":
                    if message["type"] == "partial":
                        yield Partial(message["text"])
                    elif message["type"] == "final":
                        yield msgspec.convert(message["utterance"], Utterance)
                    elif message["type"] == "error":
                        raise _error(message["error"])
        except (WebSocketException, OSError) as error:
            raise (failures[0] if failures else self._unreachable(error)) from None

    def _unreachable(self, error: Exception) -> SpeechreadError:
        return SpeechreadError("unavailable", f"No speechread server answers at {self._url} ({error}).")


def _send(socket: ClientConnection, pieces: Iterable[bytes | dict[str, Any]], failures: list[Exception]) -> None:
    try:
        # If the server has closed the socket, the reading side has the reason.
        with suppress(ConnectionClosed):
            for piece in pieces:
                if isinstance(piece, dict):
                    socket.send(json.dumps(piece))
                    continue
                for first in range(0, len(piece), LARGEST_MESSAGE_BYTES):
                    socket.send(piece[first : first + LARGEST_MESSAGE_BYTES])
            socket.send(json.dumps({"type": "end"}))
    except Exception as error:
        failures.append(error)
        socket.close()


def _error(body: dict[str, Any]) -> SpeechreadError:
    return SpeechreadError(body["code"], body["message"], body["param"])
