"""Refusing request bodies that are too large, too many or too slow, before they take up room."""

import asyncio

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from speechread.errors import SpeechreadError
from speechread_server.gateway.errors import error_response
from speechread_server.queue.transport import refusal
from speechread_server.settings import MEGABYTE, Settings


class IntakeMiddleware:
    """Counts this gateway's own requests. The transport admits jobs for all gateways together, once they are read."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings = app, settings
        self._requests = self._bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] not in ("POST", "PUT"):
            await self._app(scope, receive, send)
            return
        received, finished = 0, False

        async def counted_receive() -> Message:
            nonlocal received, finished
            try:
                async with asyncio.timeout(None if finished else self._settings.idle_seconds):
                    message = await receive()
            except TimeoutError:
                raise SpeechreadError("idle_timeout", "The upload stopped before its end.") from None
            size, finished = len(message.get("body", b"")), not message.get("more_body", False)
            self._require_room(received + size, size)
            received += size
            self._bytes += size
            return message

        stated = Headers(scope=scope).get("content-length", "")
        stated_bytes = int(stated) if stated.isdecimal() else 0
        try:
            self._require_room(stated_bytes, stated_bytes)
            if self._requests >= self._settings.max_jobs:
                raise refusal("jobs")
        except SpeechreadError as error:
            await error_response(error)(scope, receive, send)
            return
        self._requests += 1
        try:
            await self._app(scope, counted_receive, send)
        finally:
            self._requests -= 1
            self._bytes -= received

    def _require_room(self, request_bytes: int, new_bytes: int) -> None:
        limit = min(self._settings.max_upload_mb, self._settings.max_in_flight_mb)
        if request_bytes > limit * MEGABYTE:
            raise SpeechreadError("too_large", f"The upload is larger than the limit of {limit} MB.", "file")
        if self._bytes + new_bytes > self._settings.max_in_flight_mb * MEGABYTE:
            raise refusal("bytes")
