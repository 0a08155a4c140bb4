"""Putting services together into a process: the whole server, the gateway alone, or one worker."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import structlog

from speechread.parallel import core_count
from speechread.store.models import ModelStore
from speechread_server.children import Child
from speechread_server.logs import set_up_logging
from speechread_server.memory import share_one_heap
from speechread_server.queue.local import LocalTransport
from speechread_server.queue.messages import ROLES, Role
from speechread_server.queue.transport import FORGOTTEN, Transport
from speechread_server.queue.worker import HEARTBEAT_SECONDS, models_for, start_worker
from speechread_server.settings import Settings

MOST_TRACKERS = 3

log = structlog.get_logger()


def serve(settings: Settings) -> None:
    """Runs the gateway until it is told to stop, with every worker beside it unless there is a Redis."""
    from speechread_server.gateway.server import gateway_server

    set_up_logging()
    share_one_heap()
    with open_transport(settings) as transport:
        gateway_server(settings, transport).run()


@contextmanager
def open_transport(settings: Settings) -> Iterator[Transport]:
    if settings.redis:
        yield _redis_transport(settings)
        return
    transport = LocalTransport()
    models = ModelStore(settings.models)
    # Decoding and tracking the picture is over half of the work.
    trackers = (
        min(core_count() - 1, MOST_TRACKERS) if settings.tracker_processes is None else settings.tracker_processes
    )
    children = [Child("tracker", transport, str(models.folder)) for _ in range(trackers)]
    workers = [start_worker(role, transport, models) for role in ROLES if role != "tracker" or not children]
    try:
        yield transport
    finally:
        for worker in workers:
            worker.stop_taking()
        # With the gateway gone, nobody can fetch a result.
        for worker in workers:
            for job in worker.drain(0):
                transport.end(job, FORGOTTEN)
        for child in children:
            child.stop()


def work(role: Role, settings: Settings) -> None:
    """Runs one worker until SIGTERM or SIGINT, then finishes the jobs in hand."""
    set_up_logging()
    share_one_heap()
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    worker = start_worker(role, _redis_transport(settings), models_for(role, settings.models))
    log.info("worker started", stage=role)
    while not stop.wait(HEARTBEAT_SECONDS):
        if settings.heartbeat_file and time.monotonic() - worker.last_heartbeat < 2 * HEARTBEAT_SECONDS:
            settings.heartbeat_file.touch()
    left = worker.drain(settings.drain_seconds)
    log.info("worker stopped", stage=role, jobs_left_to_others=len(left))
    if left:
        # A normal exit would wait for their threads. Their leases run out, as they would after a crash.
        os._exit(0)


def _redis_transport(settings: Settings) -> Transport:
    from speechread_server.queue.redis_streams import RedisTransport

    assert settings.redis is not None
    return RedisTransport(settings.redis.get_secret_value(), settings.compact_seconds)
