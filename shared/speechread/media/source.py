"""The bytes that FFmpeg reads: a stretch of a file, and the stretches that a WAV file really holds."""

import os
import struct
from collections.abc import Iterator
from typing import IO

RIFF_HEADER_BYTES, CHUNK_HEADER_BYTES = 12, 8
# No writer makes more, and a file of nothing but empty chunks must not take minutes.
MOST_CHUNKS = 10_000


class Source:
    """It has no name, from which FFmpeg would guess: the same bytes must read the same by every route.

    Several may share a file that can seek, for each keeps its own place.
    """

    def __init__(self, file: IO[bytes], start: int = 0, end: int | None = None) -> None:
        self._file, self._start, self._position = file, start, 0
        self._error: BaseException | None = None
        self._peeked = b""
        self.seekable = file.seekable
        self.size = (file.seek(0, os.SEEK_END) if end is None else end) - start if file.seekable() else 0

    def peek(self, size: int) -> bytes:
        """The first bytes, which `read` will give again."""
        head = b""
        while len(head) < size and (more := self.read(size - len(head))):
            head += more
        self._peeked, self._position = (b"", 0) if self.seekable() else (head, self._position)
        return head

    def read(self, size: int) -> bytes:
        if self._peeked:
            content, self._peeked = self._peeked[:size], self._peeked[size:]
            return content
        if self._error:
            return b""
        try:
            if self.seekable():
                self._file.seek(self._start + self._position)
                size = max(0, min(size, self.size - self._position))
            content = self._file.read(size)
        # FFmpeg is the caller and would take any error for damage, so it is raised once control is back with us.
        except BaseException as error:
            self._error = error
            return b""
        self._position += len(content)
        return content

    def raise_error(self) -> None:
        """The one that ended the reading, if any did."""
        try:
            if self._error:
                raise self._error
        finally:
            # Its traceback leads back here, and that cycle would keep the decoders alive.
            self._error = None

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self.size)[whence])
        return self._position

    def tell(self) -> int:
        return self._position


def wav_parts(file: IO[bytes]) -> Iterator[tuple[int, int]]:
    """The bounds in bytes of each recording in a WAV file, from its header to its last sample.

    A recorder that is stopped abruptly leaves too small a size in its header, and files get joined end to end. So
    the samples end at the stated place only if tags, another recording or nothing follows there.
    """
    size = file.seek(0, os.SEEK_END)

    def chunk_at(position: int) -> tuple[bytes, int]:
        """Its name and its end. The name is empty if there is no chunk here."""
        file.seek(position)
        name, length = struct.unpack("<4sI", file.read(CHUNK_HEADER_BYTES).ljust(CHUNK_HEADER_BYTES, b"\0"))
        end = position + (RIFF_HEADER_BYTES if name == b"RIFF" else CHUNK_HEADER_BYTES + length)
        if name[:3] in (b"ID3", b"TAG"):
            return name, size
        is_chunk = name.rstrip().replace(b"_", b"").isalnum() and (end <= size or name == b"data")
        return name * is_chunk, min(end, size)

    start = position = 0
    for _ in range(MOST_CHUNKS):
        name, end = chunk_at(position)
        if not name:
            return
        # A chunk of odd length is followed by a zero, unless its writer forgot.
        following = end if chunk_at(end)[0] else end + (end - position) % 2
        if name == b"RIFF":
            start = position
        elif name == b"data":
            if not chunk_at(following)[0] and following < size:
                end = following = size
            yield start, end
        position = following
