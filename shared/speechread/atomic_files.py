"""Writing a file so that a reader, or a crash, sees all of the old content or all of the new."""

import os
import uuid
from pathlib import Path

from speechread.errors import SpeechreadError


def write_atomically(path: Path, content: bytes, mode: int = 0o666, durable: bool = True) -> None:
    """`durable` waits for the disk, which a cache need not."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_output(path: Path, content: bytes, param: str) -> None:
    """Writes a file that the user named with `param`."""
    try:
        write_atomically(path, content)
    except OSError as error:
        raise SpeechreadError("invalid_request", f'"{path}" cannot be written: {error.strerror}.', param) from None
