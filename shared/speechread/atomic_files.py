"""Changing files so that a reader, or a crash, sees all of the old content or all of the new."""

import errno
import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cachetools.func import ttl_cache

from speechread.errors import SpeechreadError

# A file that is still half written after this long was left by a crash.
ABANDONED_SECONDS = 120
DISK_IS_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_PARTIALS = f".{'[0-9a-f]' * 32}.partial"


def write_atomically(path: Path, content: bytes, mode: int = 0o666, durable: bool = True) -> None:
    """`durable` waits for the disk, which a cache need not."""
    path.parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned(path.parent)
    with partial_file(path.parent) as partial:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)


def write_output(path: Path, content: bytes, param: str) -> None:
    """Writes a file that the user named with `param`."""
    try:
        write_atomically(path, content)
    except OSError as error:
        message = f'"{path}" cannot be written: {error.strerror}.'
        raise SpeechreadError(
            "unavailable" if error.errno in DISK_IS_FULL else "invalid_request", message, param
        ) from None


@contextmanager
def partial_file(folder: Path) -> Iterator[Path]:
    """A path whose file goes on exit or, after a crash, with `remove_partials`."""
    partial = folder / f".{uuid.uuid4().hex}.partial"
    try:
        yield partial
    finally:
        partial.unlink(missing_ok=True)


def remove_partials(folder: Path, older_than_seconds: float | None = None) -> None:
    with suppress(OSError):
        for path in folder.glob(_PARTIALS):
            with suppress(OSError):
                if older_than_seconds is None or time.time() - path.stat().st_mtime > older_than_seconds:
                    path.unlink()


# Listing a large folder before every write would make filling it quadratic.
@ttl_cache(ttl=ABANDONED_SECONDS)
def _remove_abandoned(folder: Path) -> None:
    remove_partials(folder, ABANDONED_SECONDS)


@contextmanager
def changing(folder: Path, what: str) -> Iterator[None]:
    """Lets one thread of one process change a store's folder at a time. It cannot be nested.

    A failure of the disk is told without its path, which a server's clients must not see.
    """
    from filelock import FileLock

    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock"):
            yield
    except OSError as error:
        raise SpeechreadError("unavailable", f"{what} cannot be changed on disk: {error.strerror}.") from None
