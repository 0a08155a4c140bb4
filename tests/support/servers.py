"""Real servers on free loopback ports, for tests and benchmarks."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import redis

from speechread.store.models import ModelStore
from speechread_server import processes
from speechread_server.gateway.server import gateway_server
from speechread_server.queue.messages import ROLES
from speechread_server.queue.worker import start_worker
from speechread_server.settings import Settings

SPEECHREAD = str(Path(sys.executable).with_name("speechread"))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(condition, seconds=60):
    """Waits until `condition()` is true, and returns it. The limit only keeps a failing test from hanging."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError, redis.ConnectionError):
            if result := condition():
                return result
        time.sleep(0.02)
    raise AssertionError("the condition never came true")


def wait_until_ready(url):
    with httpx.Client() as client:
        eventually(lambda: client.get(f"{url}/readyz").is_success, 120)


class RedisServer:
    """With the persistence that docker-compose.yml sets."""

    def __init__(self, folder):
        self.folder, self.port = Path(folder), free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.client = redis.Redis(port=self.port, retry=None)

    def __enter__(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--dir", self.folder, "--save", ""]
        command = ["redis-server", *options, "--appendonly", "yes", "--appendfsync", "everysec"]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        eventually(self.client.ping)
        return self

    def __exit__(self, *details):
        self.process.kill()
        self.process.wait()

    def crash_and_restart(self):
        self.__exit__()
        self.__enter__()

    def media_keys(self):
        parts = (b":upload", b"-input", b":mouths", b":lips", b":sound")
        return [key for key in self.client.scan_iter(count=1000) if key.endswith(parts)]


class Processes:
    """speechread's own commands as child processes, all ended on exit."""

    def __init__(self, folder, **settings):
        self.log = Path(folder) / "processes.log"
        self.environment = os.environ | {f"SPEECHREAD_{name.upper()}": str(value) for name, value in settings.items()}
        self.children = []

    def __enter__(self):
        return self

    def __exit__(self, *details):
        for child in self.children:
            child.kill()
            child.wait()

    def run(self, *command, **options):
        with self.log.open("ab") as log:
            options = {"env": self.environment, "stdout": log, "stderr": log} | options
            self.children.append(subprocess.Popen(command, **options))
        return self.children[-1]

    def worker(self, role):
        return self.run(SPEECHREAD, "worker", role)

    def gateway(self, port=None):
        port = port or free_port()
        return self.run(SPEECHREAD, "serve", "--port", str(port)), f"http://127.0.0.1:{port}"

    def alive(self):
        return [child for child in self.children if child.poll() is None]


@contextmanager
def frozen(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


@contextmanager
def server_in_threads(roles=ROLES, **settings):
    """A gateway and its workers inside this process, which start at once. Yields an HTTP client for it.

    `roles` applies with Redis, where the workers are separate from the gateway.
    """
    settings = Settings(**{"port": free_port(), "drain_seconds": 1, "tracker_processes": 0, **settings})
    with ExitStack() as stack:
        transport = stack.enter_context(processes.open_transport(settings))
        workers = [start_worker(role, transport, ModelStore(settings.models)) for role in roles if settings.redis]
        server = gateway_server(settings, transport)
        thread = threading.Thread(target=server.run)
        thread.start()
        client = stack.enter_context(httpx.Client(base_url=f"http://127.0.0.1:{settings.port}", timeout=60))
        client.transport, client.url = transport, f"http://127.0.0.1:{settings.port}"
        try:
            eventually(lambda: server.started)
            yield client
        finally:
            server.should_exit = True
            for worker in workers:
                worker.stop_taking()
            thread.join()
            for worker in workers:
                worker.drain(0)
