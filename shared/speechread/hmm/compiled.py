"""Compiling the loops that NumPy cannot vectorise."""

import sys
import threading
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_waiting: list[Any] = []
_lock = threading.Lock()


def compiled(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Turns a module's private function into machine code, kept on disk, that lets other threads run meanwhile.

    Numba is large and slow to import, and only the decoder needs it. So a stand-in holds the function's name until
    the first call, when every waiting function is replaced; they can then call each other.
    """

    @wraps(function)
    def stand_in(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        import numba

        with _lock:
            while _waiting:
                waiting = _waiting.pop()
                waiting.__globals__[waiting.__name__] = numba.njit(cache=True, nogil=True)(waiting)
        result: Result = function.__globals__[function.__name__](*args, **kwargs)
        return result

    _waiting.append(function)
    return stand_in


def start_without_blas() -> None:
    """For a short command, before it starts any thread. Numba looks for SciPy's BLAS, which takes a sixth of the time
    for one clip, and which no loop here uses.
    """
    if "scipy.linalg" not in sys.modules:
        sys.modules["scipy.linalg"] = None  # type: ignore[assignment]
        try:
            import numba.np.arraymath  # noqa: F401 (it looks when imported)
        finally:
            del sys.modules["scipy.linalg"]
