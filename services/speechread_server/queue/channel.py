"""One job's logs and upload, as iterators and files."""

import io
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import IO, Any, cast

from speechread.blocks import Features, Motion, Mouths, TrackReport
from speechread.evidence import Mark, Summary
from speechread.live import live_track
from speechread.media.clip import Clip
from speechread_server.queue.messages import Job, Log, Message, Piece, Remarks, decode_message, encode
from speechread_server.queue.transport import CHUNK_BYTES, WorkerTransport

END_OF_STREAM = Piece(b"")
POLL_SECONDS = 1.0
MOST_HELD_BLOCKS = 25


class Channel[AnyJob: Job]:
    def __init__(self, transport: WorkerTransport, job: AnyJob) -> None:
        self.transport, self.job = transport, job
        self.bytes_sent = 0
        self._sent: Counter[Log] = Counter()
        self._received: Counter[Log] = Counter()

    def send(self, log: Log, message: Message) -> None:
        payload = encode(message)
        self.transport.append(self.job, log, self._sent[log] + 1, payload)
        self._sent[log] += 1
        self.bytes_sent += len(payload)

    def poll(self, log: Log, timeout: float) -> list[Message]:
        payloads = self.transport.read(self.job, log, self._received[log], timeout)
        self._received[log] += len(payloads)
        return list(map(decode_message, payloads))

    def receive(self, log: Log) -> Iterator[Any]:
        """Every message, up to and including the one that ends the log."""
        while True:
            messages = self.poll(log, POLL_SECONDS)
            for message in _joined(messages) if self.job.live else messages:
                yield message
                if isinstance(message, TrackReport | Summary | Remarks) or message == END_OF_STREAM:
                    return

    def relay_track[Item: Message](
        self, source: Log, read_track: Callable[[Clip], Iterator[Item]], target: Log
    ) -> None:
        """Reads one track from the upload, or from the stream on `source`, and sends it on."""
        if self.job.live:
            self._relay_stream(source, read_track, target)
            return
        with Clip(cast(IO[bytes], _Upload(self.transport, self.job)), self.job.subject) as clip:
            if self.job.kind == "detached":
                self.transport.note_progress(self.job, "seconds_total", clip.stated_seconds)
            for block in read_track(clip):
                self.send(target, block)

    def _relay_stream[Item: Message](
        self, source: Log, read_track: Callable[[Clip], Iterator[Item]], target: Log
    ) -> None:
        """All that one piece yields is sent as one block, just before the next piece is awaited."""
        messages = self.receive(source)
        held: list[Message] = []

        def send_held(*more: Message) -> None:
            for message in _joined([*held, *more]):
                self.send(target, message)
            held.clear()

        def pieces() -> Iterator[bytes | Mark]:
            for message in messages:
                yield message if isinstance(message, Mark) else message.content
                send_held()

        for item in live_track(pieces(), read_track, send_held):
            held.append(item)
            if len(held) >= MOST_HELD_BLOCKS:
                send_held()
        send_held()
        # The track may be missing or over, but the gateway would stall if its pieces were left unread.
        for _ in messages:
            pass


def _joined(messages: list[Message]) -> Iterator[Message]:
    """A stream's consecutive blocks as one, which costs less to handle."""
    # Motion only has to come before its frames, and would otherwise part every two blocks of them.
    for kind, group in groupby(sorted(messages, key=lambda message: not isinstance(message, Motion)), type):
        run: list[Any] = list(group)
        yield from [kind.join(run)] if kind in (Motion, Mouths, Features) and len(run) > 1 else run


class _Upload(io.RawIOBase):
    """A seekable file that fetches the upload a chunk at a time."""

    def __init__(self, transport: WorkerTransport, job: Job) -> None:
        self._transport, self._job = transport, job
        self._position = 0
        self._chunks: dict[int, bytes] = {}

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._job.size_bytes)[whence])
        return self._position

    def read(self, size: int = -1) -> bytes:
        if self._position >= self._job.size_bytes:
            return b""
        index, offset = divmod(self._position, CHUNK_BYTES)
        chunk = self._chunks.pop(index, None) or self._transport.chunk(self._job, index)
        # Two are kept, because a badly interleaved file is read at two places in turn.
        self._chunks = dict([*self._chunks.items(), (index, chunk)][-2:])
        content = chunk[offset : offset + size]
        self._position += len(content)
        return content
