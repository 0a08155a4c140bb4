"""Using every core for many clips, and one thread for each."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache
from typing import Any

import cv2
import threadpoolctl

from speechread.errors import SpeechreadError

# Starting new processes, or forking this one, takes about as long as reading this many clips.
FEWEST_FOR_PROCESSES, FEWEST_FOR_FORKS = 32, 3
# Each process holds about 150 MB, and a container's memory limit does not grow with its host's cores.
MOST_WORKERS = 8

_inherited: list[Callable[[Any], Any]] = []
"""In a fork, the function that it maps. It is never pickled, so its model is not copied."""


def core_count() -> int:
    """How many workers to start: the cores that this process may use, a container's quota included."""
    from joblib import cpu_count

    return min(int(cpu_count()), MOST_WORKERS)


def one_native_thread() -> ExitStack:
    """Our matrices and patches are too small to gain from threads, and results must not depend on their number.

    Takes effect at once. Used as a context manager, it restores BLAS's setting afterwards.
    """
    cv2.setNumThreads(1)
    restoring = ExitStack()
    # threadpoolctl's own limiter first describes each library, which costs a thirtieth of recognising a short sound.
    for library in _native_libraries("scipy.linalg" in sys.modules).lib_controllers:
        restoring.callback(library.set_num_threads, library.num_threads)
        library.set_num_threads(1)
    return restoring


@cache
def _native_libraries(with_scipy: bool) -> Any:
    """Finding them takes milliseconds, so it is done again only once SciPy has brought its own BLAS."""
    return threadpoolctl.ThreadpoolController()


def map_in_threads[Item, Result](function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """For work that is mostly in NumPy or compiled loops."""
    if len(items) < 2 or (cores := core_count()) == 1:
        return list(map(function, items))
    with ThreadPoolExecutor(cores) as pool:
        return list(pool.map(function, items))


def map_in_processes[Item, Result](function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """For reading clips, where Python's lock would leave cores idle. Results come in order, as they are ready."""
    if len(items) > FEWEST_FOR_FORKS and _may_fork() and core_count() > 1:
        # The first item loads the model and the compiled loops, which the forks then share.
        yield function(items[0])
        items = items[1:]
        if _may_fork():
            yield from _map_in_forks(function, items)
            return
    if len(items) < FEWEST_FOR_PROCESSES or core_count() == 1:
        yield from map(function, items)
        return
    from joblib import Parallel, delayed, parallel_config

    with parallel_config("loky", inner_max_num_threads=1):
        parallel = Parallel(core_count(), return_as="generator", max_nbytes=None)
        yield from parallel(delayed(_alone)(function, item) for item in items)


def _alone[Item, Result](function: Callable[[Item], Result], item: Item) -> Result:
    cv2.setNumThreads(1)
    return function(item)


def _may_fork() -> bool:
    """A fork would inherit the locks that other threads hold, native ones included. Other systems have no safe fork."""
    from multiprocessing import current_process

    import psutil

    # A worker of the caller's own pool may have no children.
    return sys.platform == "linux" and not current_process().daemon and int(psutil.Process().num_threads()) == 1


def _map_in_forks[Item, Result](function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    from concurrent.futures import ProcessPoolExecutor
    from concurrent.futures.process import BrokenProcessPool
    from multiprocessing import get_context

    with ProcessPoolExecutor(min(core_count(), len(items)), get_context("fork"), _begin_fork, (function,)) as pool:
        try:
            yield from pool.map(_run_inherited, items)
        except BrokenProcessPool:
            raise SpeechreadError("unavailable", "A worker was killed, perhaps because memory ran out.") from None


def _begin_fork(function: Callable[[Any], Any]) -> None:
    from multiprocessing import parent_process

    def end_with_parent() -> None:
        parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    _inherited.append(function)
    # Ctrl-C reaches every process, and only the parent should answer it. A fork ends at once if the parent will.
    is_fatal = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    signal.signal(signal.SIGINT, signal.SIG_DFL if is_fatal else signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()


def _run_inherited(item: Any) -> Any:
    return _alone(_inherited[-1], item)
