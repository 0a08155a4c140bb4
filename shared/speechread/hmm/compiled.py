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


def start_lean() -> None:
    """For a short command, before it starts any thread. Numba loads these libraries if it finds them, which takes a
    fifth of the time for one clip, and no loop here needs them.
    """
    hidden = [name for name in ("scipy.linalg", "cffi", "yaml") if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        import numba.core.typing.cffi_utils
        import numba.np.arraymath  # noqa: F401 (they look when imported)
    finally:
        for name in hidden:
            del sys.modules[name]
