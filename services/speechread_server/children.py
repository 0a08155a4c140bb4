"""Workers in child processes of a server that has no Redis. Run as a module, this is one of them."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import msgspec

from speechread_server.lifetimes import end_with_parent
from speechread_server.logs import set_up_logging
from speechread_server.memory import share_one_heap
from speechread_server.queue.bridge import Bridge, BridgedTransport
from speechread_server.queue.local import LocalTransport
from speechread_server.queue.messages import Role
from speechread_server.queue.worker import models_for, start_worker

RESTART_SECONDS = 0.5


class Child:
    """Is started again if it dies, and ends when its parent does."""

    def __init__(self, role: Role, transport: LocalTransport, models: str) -> None:
        self._stopping = threading.Event()
        self._process: subprocess.Popen[bytes] | None = None
        self._keeper = threading.Thread(target=self._keep, args=(role, transport, models), daemon=True)
        self._keeper.start()

    def stop(self) -> None:
        self._stopping.set()
        while self._keeper.is_alive():
            if self._process:
                self._process.kill()
            self._keeper.join(0.1)

    def _keep(self, role: Role, transport: LocalTransport, models: str) -> None:
        while not self._stopping.is_set():
            bridge = Bridge(transport)
            with subprocess.Popen(
                [sys.executable, "-P", "-m", __name__], stdin=subprocess.PIPE, bufsize=0
            ) as self._process:
                assert self._process.stdin is not None
                self._process.stdin.write(
                    msgspec.json.encode((role, bridge.address, bridge.key, models, os.getpid())) + b"\n"
                )
                self._process.wait()
            bridge.close()
            self._stopping.wait(RESTART_SECONDS)


def _work() -> None:
    # A terminal or a service manager signals the whole group, but the parent still has uploads to finish.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    # As bytes, because the locale's encoding need not be the UTF-8 in which the folder's name is sent.
    orders = sys.stdin.buffer.readline()
    role, address, key, models, parent_id = msgspec.json.decode(orders, type=tuple[Role, str, bytes, str, int])
    end_with_parent(parent_id)
    set_up_logging()
    share_one_heap()
    start_worker(role, BridgedTransport(address, key), models_for(role, Path(models)))
    threading.Event().wait()


if __name__ == "__main__":
    _work()
