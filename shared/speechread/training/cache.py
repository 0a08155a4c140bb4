"""Keeping what was read from clips, so that training on them again skips the tracker."""

import hashlib
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

import safetensors
import safetensors.numpy

from speechread.arrays import Arrays
from speechread.atomic_files import write_atomically
from speechread.folders import cache_folder

MAX_CACHE_BYTES = 2 * 2**30
PREFIX_LENGTH = 16


def default_cache_folder() -> Path:
    return cache_folder() / "clips"


@cache
def _code_digest() -> str:
    """Any change to the code that fills the cache makes its old entries unreachable."""
    package = Path(__file__).parent.parent
    sources = sorted(
        path for folder in ("media", "face", "aam", "features") for path in (package / folder).glob("*.py")
    )
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def cached(folder: Path | None, source: Path, settings: object, compute: Callable[[], Arrays]) -> Arrays:
    """`compute()`, or what it gave for this file and these settings before. No folder means no cache."""
    if folder is None or not os.path.isfile(source):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        return compute()
    status = source.stat()
    identity = (str(source.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    entry = folder / (_prefix(source) + hashlib.sha256(repr((identity, settings, _code_digest())).encode()).hexdigest())
    with suppress(OSError, safetensors.SafetensorError):
        arrays: Arrays = safetensors.numpy.load(entry.read_bytes())
        entry.touch()
        return arrays
    arrays = compute()
    # A full or read-only disk costs time, not the result. Entries show people's mouths, so only the owner reads them.
    with suppress(OSError):
        write_atomically(entry, safetensors.numpy.save(dict(arrays)), mode=0o600, durable=False)
    return arrays


def forget(folder: Path, source: Path) -> None:
    """Removes all that was read from this file."""
    for entry in folder.glob(f"{_prefix(source)}*"):
        entry.unlink(missing_ok=True)


def keep_only(folder: Path, sources: Iterable[Path]) -> None:
    """Removes all that was read from any other file."""
    prefixes = set(map(_prefix, sources))
    for entry in list(folder.glob("*")):
        if entry.name[:PREFIX_LENGTH] not in prefixes and entry.suffix != ".partial":
            entry.unlink(missing_ok=True)


def _prefix(source: Path) -> str:
    return hashlib.sha256(os.fsencode(source.name)).hexdigest()[:PREFIX_LENGTH]


def trim(folder: Path) -> None:
    """Removes the least recently used entries past the size limit."""
    with suppress(OSError):
        entries = sorted(((path.stat(), path) for path in folder.iterdir()), key=lambda entry: -entry[0].st_mtime)
        kept = 0
        for status, path in entries:
            kept += status.st_size
            if kept > MAX_CACHE_BYTES:
                path.unlink()
