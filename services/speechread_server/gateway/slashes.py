"""Names that hold a slash. A client sends it as %2F, which the web server decodes before any route is matched."""

from typing import Annotated
from urllib.parse import unquote

from pydantic import AfterValidator
from starlette.types import ASGIApp, Receive, Scope, Send

# No name may hold a control character.
STAND_IN = "\x1f"


class SlashMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        raw_path = (scope.get("raw_path") or b"").decode("latin-1")
        if "%2f" in raw_path.lower() and raw_path.startswith(("/v1/models/", "/v1/lessons/")):
            scope["path"] = "/".join(unquote(part).replace("/", STAND_IN) for part in raw_path.split("/"))
        await self._app(scope, receive, send)


Name = Annotated[str, AfterValidator(lambda name: name.replace(STAND_IN, "/"))]
"""A model's or a lesson's, as a route's path parameter."""
