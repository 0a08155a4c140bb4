"""Putting services together into a process: everything in one, the gateway alone, or one worker."""

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

import structlog

from speechread.hmm.warm_up import warm_up
from speechread.model.store import ModelStore
from speechread.parallel import one_native_thread
from speechread_server.queue.local import LocalTransport
from speechread_server.queue.messages import ROLES, Role
from speechread_server.queue.transport import FORGOTTEN, Transport
from speechread_server.queue.worker import HEARTBEAT_SECONDS, Worker
from speechread_server.settings import Settings

log = structlog.get_logger()


def serve(settings: Settings) -> None:
    """Runs the gateway until it is told to stop, with every worker beside it unless there is a Redis."""
    from speechread_server.gateway.server import gateway_server

    _set_up_logging()
    with open_transport(settings) as transport:
        gateway_server(settings, transport).run()


@contextmanager
def open_transport(settings: Settings) -> Iterator[Transport]:
    if settings.redis:
        yield _redis_transport(settings)
        return
    transport = LocalTransport()
    workers = [start_worker(role, transport, settings) for role in ROLES]
    try:
        yield transport
    finally:
        for worker in workers:
            worker.stop_taking()
        # With the gateway gone, nobody can fetch a result.
        for worker in workers:
            for job in worker.drain(0):
                transport.end(job, FORGOTTEN)


def work(role: Role, settings: Settings) -> None:
    """Runs one worker until SIGTERM or SIGINT, then finishes the jobs in hand."""
    _set_up_logging()
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    worker = start_worker(role, _redis_transport(settings), settings)
    log.info("worker started", stage=role)
    while not stop.wait(HEARTBEAT_SECONDS):
        if settings.heartbeat_file and time.monotonic() - worker.last_heartbeat < 2 * HEARTBEAT_SECONDS:
            settings.heartbeat_file.touch()
    left = worker.drain(settings.drain_seconds)
    log.info("worker stopped", stage=role, jobs_left_to_others=len(left))
    if left:
        # A normal exit would wait for their threads. Their leases run out, as they would after a crash.
        os._exit(0)


def start_worker(role: Role, transport: Transport, settings: Settings) -> Worker:
    service = import_module(f"speechread_server.{role}").serve
    if role == "decoder":
        warm_up()
    one_native_thread()
    worker = Worker(role, service, transport, ModelStore(settings.models))
    worker.start()
    return worker


def _redis_transport(settings: Settings) -> Transport:
    from speechread_server.queue.redis_streams import RedisTransport

    assert settings.redis is not None
    return RedisTransport(settings.redis.get_secret_value(), settings.compact_seconds)


def _set_up_logging() -> None:
    """JSON lines, or plain ones on a terminal. Tracebacks never show variables, which could hold media or words."""
    stamps: list[structlog.typing.Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("iso"),
        structlog.processors.format_exc_info,
    ]
    renderer: structlog.typing.Processor = structlog.processors.JSONRenderer()
    if sys.stderr.isatty():
        renderer = structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
    factory = structlog.WriteLoggerFactory(sys.stderr)
    structlog.configure([*stamps, renderer], logger_factory=factory, cache_logger_on_first_use=True)
    handler = logging.StreamHandler()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(renderer, foreign_pre_chain=stamps))
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
