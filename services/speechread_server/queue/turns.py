"""Letting a process's jobs compute one at a time.

Stages make thousands of short native calls. When several run at once, Python's lock changes threads at each of them,
which costs more than the work itself.
"""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

# Longer than a stage takes for a short clip. A job that is still busy then goes on beside the others.
TURN_SECONDS = 0.04


class Turns:
    """First come, first served."""

    def __init__(self, seconds: float = TURN_SECONDS) -> None:
        self._seconds = seconds
        self._lock = threading.Lock()
        self._queue: deque[threading.Condition] = deque()
        self._holder: int | None = None
        self._expires = 0.0
        self._own = threading.local()

    @contextmanager
    def taking_part(self) -> Iterator[None]:
        self._take()
        self._own.takes_part = True
        try:
            yield
        finally:
            self._own.takes_part = False
            self._give_up()

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """Others have their turns meanwhile. It does nothing in a thread that takes no part."""
        self._give_up()
        try:
            yield
        finally:
            if getattr(self._own, "takes_part", False):
                self._take()

    def _take(self) -> None:
        with self._lock:
            self._queue.append(called := threading.Condition(self._lock))
            while (left := self._expires - time.monotonic() if self._queue[0] is called else self._seconds) > 0:
                called.wait(left)
            self._queue.popleft()
            self._holder, self._expires = threading.get_ident(), time.monotonic() + self._seconds

    def _give_up(self) -> None:
        with self._lock:
            if self._holder == threading.get_ident():
                self._holder, self._expires = None, 0.0
                if self._queue:
                    self._queue[0].notify()


TURNS = Turns()
