"""Listening for the gateway's clients."""

import socket

import structlog
import uvicorn

from speechread_server.gateway.access import with_keys
from speechread_server.gateway.app import create_app
from speechread_server.queue.transport import Transport
from speechread_server.settings import MEGABYTE, Settings

LARGEST_SOCKET_MESSAGE_BYTES = 16 * MEGABYTE
# Longer than a proxy keeps an idle connection, so that it never sends a request down one that is being closed.
KEEP_ALIVE_SECONDS = 75


class _Server(uvicorn.Server):
    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        host, port = self.servers[0].sockets[0].getsockname()[:2]
        structlog.get_logger().info("listening", url=f"http://{f'[{host}]' if ':' in host else host}:{port}")


def gateway_server(settings: Settings, transport: Transport) -> uvicorn.Server:
    config = uvicorn.Config(
        create_app(with_keys(settings), transport),
        settings.host,
        settings.port,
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
    return _Server(config)
