"""Using every core for many clips, and one thread for each."""

import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import cv2
import threadpoolctl

Item = TypeVar("Item")
Result = TypeVar("Result")

# Starting processes takes about as long as reading this many clips.
FEWEST_FOR_PROCESSES = 32
# Each process holds about 150 MB, and a container's memory limit does not grow with its host's cores.
MOST_WORKERS = 8


def core_count() -> int:
    """How many workers to start: the cores that this process may use, a container's quota included."""
    from joblib import cpu_count

    return min(int(cpu_count()), MOST_WORKERS)


def one_native_thread() -> Any:
    """Our matrices and patches are too small to gain from threads, and results must not depend on their number.

    Takes effect at once. Used as a context manager, it restores BLAS's setting afterwards.
    """
    cv2.setNumThreads(1)
    return _native_libraries("scipy.linalg" in sys.modules).limit(limits=1)


@cache
def _native_libraries(with_scipy: bool) -> Any:
    """Finding them takes milliseconds, so it is done again only once SciPy has brought its own BLAS."""
    return threadpoolctl.ThreadpoolController()


def map_in_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """For work that is mostly in NumPy or compiled loops."""
    if len(items) < 2 or (cores := core_count()) == 1:
        return list(map(function, items))
    with ThreadPoolExecutor(cores) as pool:
        return list(pool.map(function, items))


def map_in_processes(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """For reading clips, where Python's lock would leave cores idle. Results come in order, as they are ready."""
    if len(items) < FEWEST_FOR_PROCESSES or core_count() == 1:
        yield from map(function, items)
        return
    from joblib import Parallel, delayed, parallel_config

    with parallel_config("loky", inner_max_num_threads=1):
        parallel = Parallel(core_count(), return_as="generator", max_nbytes=None)
        yield from parallel(delayed(_alone)(function, item) for item in items)


def _alone(function: Callable[[Item], Result], item: Item) -> Result:
    cv2.setNumThreads(1)
    return function(item)
