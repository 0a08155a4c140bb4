"""Listening for the gateway's clients."""

import socket

import structlog
import uvicorn

from speechread.errors import SpeechreadError
from speechread_server.gateway.access import with_keys
from speechread_server.gateway.app import create_app
from speechread_server.queue.transport import Transport
from speechread_server.settings import MEGABYTE, Settings

LARGEST_SOCKET_MESSAGE_BYTES = 16 * MEGABYTE
# Longer than a proxy keeps an idle connection, so that it never sends a request down one that is being closed.
KEEP_ALIVE_SECONDS = 75


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, settings: Settings) -> None:
        super().__init__(config)
        self._settings = settings

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        host, port = self.servers[0].sockets[0].getsockname()[:2]
        scheme = "https" if self.config.is_ssl else "http"
        structlog.get_logger().info("listening", url=f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}")
        if self._settings.lan:
            from speechread_server.gateway.lan import show_pairing

            show_pairing(self._settings, port)


def gateway_server(settings: Settings, transport: Transport) -> uvicorn.Server:
    if settings.lan:
        from speechread_server.gateway.lan import for_the_network

        settings = for_the_network(settings)
    settings = with_keys(settings)
    config = uvicorn.Config(
        create_app(settings, transport),
        settings.host,
        settings.port,
        ssl_certfile=settings.certificate,
        ssl_keyfile=settings.certificate_key,
        log_config=None,
        access_log=False,
        ws_max_size=LARGEST_SOCKET_MESSAGE_BYTES,
        # Media is compressed already.
        ws_per_message_deflate=False,
        # A pong queues behind unread media, so under back-pressure it is late. The idle time-out finds dead clients.
        ws_ping_timeout=None,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=round(settings.drain_seconds),
    )
    try:
        config.load()
    except OSError as error:
        raise SpeechreadError(
            "invalid_request", f'"{settings.certificate}" and its key cannot be used for HTTPS: {error}.'
        ) from None
    return _Server(config, settings)
