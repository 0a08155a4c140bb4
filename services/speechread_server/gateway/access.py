"""Who may use the server: keys, and the Origin and Host checks that keep foreign web pages out."""

import ipaddress
import secrets
import sys
from collections.abc import Callable, Coroutine
from typing import Any
from urllib.parse import urlsplit

import msgspec
import platformdirs
from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic import SecretStr
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from speechread.atomic_files import write_atomically
from speechread.errors import SpeechreadError
from speechread_server.gateway.errors import error_response
from speechread_server.settings import Settings

OPEN_PATHS = {"/", "/healthz", "/readyz", "/docs", "/openapi.json", "/speechread.js", "/authority.crt"}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def with_keys(settings: Settings) -> Settings:
    """Off loopback a key is required. If none is set, two are made, shown once and kept for later starts."""
    if settings.api_key or settings.admin_key or (is_loopback(settings.host) and not settings.lan):
        return settings
    path = platformdirs.user_config_path("speechread") / "keys.json"
    try:
        if not path.exists():
            made = {name: secrets.token_urlsafe(32) for name in ("api_key", "admin_key")}
            write_atomically(path, msgspec.json.encode(made), mode=0o600)
            print(f"Key to recognise: {made['api_key']}\nKey to manage models: {made['admin_key']}", file=sys.stderr)
        keys = msgspec.json.decode(path.read_bytes(), type=dict[str, str])
        update = {name: [SecretStr(keys[name])] for name in ("api_key", "admin_key")}
    except (OSError, msgspec.DecodeError, KeyError) as error:
        raise SpeechreadError(
            "invalid_request", f"{path} cannot hold keys ({error}). Set SPEECHREAD_API_KEY."
        ) from None
    print(f"Requests need a key. The keys are in {path}.", file=sys.stderr)
    return settings.model_copy(update=update)


def bearer_key(headers: Headers) -> str | None:
    scheme, _, key = headers.get("authorization", "").partition(" ")
    return key.strip() if scheme.lower() == "bearer" else None


def require_key(settings: Settings, key: str | None, manages: bool = False) -> None:
    if not (settings.api_key or settings.admin_key) or _is_among(key, settings.admin_key):
        return
    if not _is_among(key, settings.api_key):
        raise SpeechreadError("unauthorized", 'This server needs a key: send "Authorization: Bearer KEY".')
    if manages:
        raise SpeechreadError("forbidden", "This key only recognises. Teaching and managing models need the admin key.")


def _is_among(key: str | None, keys: list[SecretStr]) -> bool:
    given = (key or "").encode(errors="replace")
    return bool(given) and any(secrets.compare_digest(given, known.get_secret_value().encode()) for known in keys)


class AdminRoute(APIRoute):
    """A route that needs the admin key. A dependency would not do, for FastAPI reads the body before it runs those."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def for_admins(request: Request) -> Response:
            require_key(request.app.state.dispatcher.settings, bearer_key(request.headers), manages=True)
            return await handler(request)

        return for_admins


class AccessMiddleware:
    """Refuses before any body is read. A socket's key may come in its first message, so the route checks that."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings = app, settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            if scope["type"] != "lifespan":
                self._check(scope)
        except SpeechreadError as error:
            await error_response(error)(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    def _check(self, scope: Scope) -> None:
        settings, headers = self._settings, Headers(scope=scope)
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        # A foreign name that resolves to this machine would make a foreign page same-origin. It still has no key.
        if not (settings.api_key or settings.admin_key):
            name = _host_name(host)
            if not is_loopback(name) and name not in settings.allowed_hosts:
                raise SpeechreadError("forbidden", "This host name is not among SPEECHREAD_ALLOWED_HOSTS.")
        if (
            origin is not None
            and origin.lower().partition("://")[2] != host
            and origin not in allowed_origins(settings)
        ):
            raise SpeechreadError("forbidden", "This page's origin is not among SPEECHREAD_ALLOWED_ORIGINS.")
        if scope["type"] == "http" and scope["path"] not in OPEN_PATHS and not scope["path"].startswith("/page/"):
            require_key(settings, bearer_key(headers))


def allowed_origins(settings: Settings) -> list[str]:
    return [origin.lower().rstrip("/") for origin in settings.allowed_origins]


def _host_name(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""
