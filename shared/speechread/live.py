"""Reading a track from a container that is still being recorded, and placing a client's marks on its clock."""

import io
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import IO, cast

import msgspec

from speechread.blocks import TrackReport
from speechread.evidence import FLUSH, Mark, require_room_for_mark
from speechread.media.clip import Clip

STREAM_NAME = "stream"


class _Pieces(io.RawIOBase):
    """A file that cannot seek, and whose reads wait for the next piece."""

    def __init__(self, pieces: Iterable[bytes | Mark], on_flush: Callable[[], None]) -> None:
        self._pieces = iter(pieces)
        self._on_flush = on_flush
        self._piece = memoryview(b"")
        self._received = 0
        self.marks: deque[tuple[int, Mark]] = deque()
        """Each with the number of bytes that came before it."""

    def read(self, size: int = -1) -> bytes:
        while not self._piece and (piece := next(self._pieces, None)) is not None:
            if not isinstance(piece, Mark):
                self._piece = memoryview(piece)
                self._received += len(piece)
            elif piece == FLUSH:
                self._on_flush()
            else:
                require_room_for_mark(len(self.marks))
                self.marks.append((self._received, piece))
        taken, self._piece = self._piece[:size], self._piece[size:]
        return bytes(taken)

    def close(self) -> None:
        # A track that ends early must let go, or an `itertools.tee` would keep the whole stream for it.
        self._pieces, self._piece, self._on_flush = iter(()), memoryview(b""), lambda: None
        super().close()


def live_track[Item](
    pieces: Iterable[bytes | Mark],
    read_track: Callable[[Clip], Iterator[Item]],
    send_at_once: Callable[[Mark], None] | None = None,
) -> Iterator[Item | Mark]:
    """Yields a track's items, with each mark ahead of the frames that it concerns.

    A mark without a time gets that of the media before it, once a later packet shows that all of that has been read.
    FLUSH says that none will come for now; the marks then go to `send_at_once`, since a waiting read cannot yield.
    """
    placed: list[Mark] = []
    clip: Clip | None = None

    def place_marks(position: float) -> None:
        while clip and source.marks and source.marks[0][0] <= position:
            _, mark = source.marks.popleft()
            placed.append(msgspec.structs.replace(mark, seconds=clip.seconds_read) if mark.seconds is None else mark)

    def flush() -> None:
        if clip and send_at_once:
            place_marks(float("inf"))
            for mark in (*placed, Mark("flush", clip.seconds_read)):
                send_at_once(mark)
            placed.clear()

    source = _Pieces(pieces, flush)
    with source, (clip := Clip(cast(IO[bytes], source), STREAM_NAME, before_packet=place_marks)):
        for item in read_track(clip):
            if isinstance(item, TrackReport):
                place_marks(float("inf"))
            yield from placed
            placed.clear()
            yield item
