"""Opening a container safely, and decoding one of its tracks with times on the clip's clock."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import TracebackType
from typing import IO, Any, Literal, Self

import av
from av.stream import Discard, Disposition, Stream

from speechread.errors import ErrorCode, SpeechreadError
from speechread.limits import MAX_CLIP_SECONDS, MAX_PICTURE_PIXELS
from speechread.media.clock import Clock

# Self-contained formats only, and no protocols: a playlist or concat list would make FFmpeg open other files.
CONTAINER_OPTIONS = {
    "format_whitelist": "mov,matroska,mpegts,mpeg,avi,asf,flv,ogg,wav,w64,aiff,caf,amr,mp3,flac,aac",
    "protocol_whitelist": "none",
    # Guessing the frame rate would hold a live stream back, and times come from packets anyway.
    "fpsprobesize": "0",
}
DECODER_OPTIONS = {"max_pixels": str(MAX_PICTURE_PIXELS), "threads": "1"}
# Before version 19, which needs Python 3.12, PyAV refuses a file whose tags are not UTF-8 unless told otherwise.
_ANY_METADATA: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__.startswith("18.") else {}
# An MP4's index says all that we need, so FFmpeg need not decode its first frames to find out.
MP4_OPTIONS = {"codec_whitelist": "none"}
# Bytes that are no container are refused after this many, not after FFmpeg's megabyte.
LIVE_OPTIONS = {"formatprobesize": "16384"}
# A live track that lags the other by this much has stalled. MP4 lays each fragment's tracks one after the other.
STALLED_TRACK_SECONDS, STALLED_MP4_TRACK_SECONDS = 2.0, 30.0
# Enough to hold the header of a fragmented MP4, which has no index.
HEAD_BYTES = 8192
CUT_OFF_SECONDS = 0.5
# Decoding starts this long before an excerpt, so that the sound decoder has settled.
SETTLING_SECONDS = 1.0


@dataclass(frozen=True)
class Excerpt:
    """The part of a clip to read, in seconds. Times are then counted from `start`."""

    start: float = 0.0
    end: float = float("inf")


WHOLE_CLIP = Excerpt()


def open_file(path: Path) -> IO[bytes]:
    try:
        return path.open("rb")
    except OSError as error:
        raise SpeechreadError("invalid_media", f'"{path}" cannot be read: {error.strerror}.', "file") from None


class _Unnamed:
    """Hides a file's name, from which FFmpeg would guess: the same bytes must read the same by every route."""

    def __init__(self, file: IO[bytes]) -> None:
        self.read = file.read
        if file.seekable():
            self.seek, self.tell = file.seek, file.tell


class Clip:
    """An open container. A file that cannot seek is taken to be a live stream, which may last for ever."""

    def __init__(
        self,
        file: IO[bytes],
        name: str,
        excerpt: Excerpt = WHOLE_CLIP,
        before_packet: Callable[[int], None] | None = None,
    ) -> None:
        """`before_packet` is told each packet's position in bytes, before it counts towards `seconds_read`."""
        self.name = name
        self._before_packet = before_packet
        self.live = not file.seekable()
        self.warnings: list[str] = []
        self._excerpt = excerpt
        self._damaged = False
        head = b""
        if not self.live:
            file.seek(0)
            if not (head := file.read(HEAD_BYTES)):
                raise self._error("is empty")
            file.seek(0)
        self._is_fragmented = b"mvex" in head
        self._is_indexed = head[4:8] == b"ftyp" and not self._is_fragmented
        try:
            options = CONTAINER_OPTIONS | (LIVE_OPTIONS if self.live else MP4_OPTIONS if self._is_indexed else {})
            self._container = av.open(
                _Unnamed(file), "r", container_options=options, options=DECODER_OPTIONS, **_ANY_METADATA
            )
        except (av.FFmpegError, OSError):
            raise self._error(
                "is not a video or sound file, or lacks its header: it may be cut off, a later piece of a recording, "
                "or raw samples with no container"
            ) from None
        self._stated_seconds = (self._container.duration or 0) / av.time_base
        streams = [stream for stream in self._container.streams if stream.codec_context is not None]
        streams.sort(key=lambda stream: Disposition.default not in stream.disposition)
        self._tracks = {
            stream.type: stream
            for stream in reversed(streams)
            if stream.type in ("audio", "video") and Disposition.attached_pic not in stream.disposition
        }
        start = (self._container.start_time or 0) / av.time_base
        self._clock = Clock(self._tracks.values(), start, excerpt.start)
        try:
            self._check_header()
        except SpeechreadError:
            self._container.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._container.close()

    @property
    def seconds_read(self) -> float:
        return self._clock.seconds_read

    @property
    def stated_seconds(self) -> float:
        """The length that the header claims, or 0: good for a progress bar, never for timing."""
        return self._stated_seconds

    @property
    def states_picture_size(self) -> bool:
        """An MP4 need not. An MPEG stream that is joined midway shows its size only at the next key frame."""
        return not (self._is_indexed or self._is_mpeg_stream)

    def track(self, kind: Literal["audio", "video"]) -> Any:
        return self._tracks.get(kind)

    def frames(self, kind: Literal["audio", "video"]) -> Iterator[tuple[float | None, Any]]:
        """Yields (seconds, frame). The time is None where the container gives none.

        The frame is None when a live track has stalled up to that time while the other one goes on.
        """
        track = self._tracks.get(kind)
        if track is None:
            return
        # Smoothing the blocks of a picture that no other is built from hardly changes a mouth crop.
        track.codec_context.options = DECODER_OPTIONS | {"skip_loop_filter": "noref"}
        track.codec_context.thread_count = 1
        reached = 0.0
        stalled = STALLED_MP4_TRACK_SECONDS if "mp4" in self._container.format.name else STALLED_TRACK_SECONDS
        decoded = False
        undecoded: deque[Any] = deque()
        for packet in self._packets(track):
            if self._before_packet and packet.pos is not None:
                self._before_packet(packet.pos)
            if packet.pts is not None:
                packet = self._clock.placed(packet)
                self._check_length(self.seconds_read - (reached if self.live else 0))
            if packet.stream is not track:
                if self.live and self.seconds_read - reached > stalled:
                    reached = self.seconds_read - stalled
                    yield reached, None
                continue
            # Of all that lies before an excerpt, only the packets since the last key frame are needed.
            if self.seconds_read < -SETTLING_SECONDS and packet.is_keyframe:
                undecoded.clear()
            undecoded.append(packet)
            if self.seconds_read < -SETTLING_SECONDS:
                continue
            for frame in self._decoded(undecoded):
                stamp = frame.pts if frame.pts is not None else frame.dts
                seconds = None if stamp is None else self._clock.seconds(stamp, track.index)
                if seconds is not None:
                    if seconds >= self.seconds_wanted:
                        return
                    self._check_length(seconds - (reached if self.live else 0))
                    reached = max(reached, seconds)
                decoded = True
                yield seconds, frame
        if self._damaged:
            share = "Part" if decoded else "All"
            self.warnings.append(f"{share} of the {'sound' if kind == 'audio' else 'picture'} is damaged.")
        # With an index, only this track has been read. Otherwise the other one keeps the clock going.
        end = (track.duration or 0) * track.time_base if self._is_indexed else self._header_end()
        if not self.live and self.seconds_read + self._excerpt.start < end - CUT_OFF_SECONDS:
            self.warnings.append("The file is cut off: it ends sooner than its header says.")

    @property
    def seconds_wanted(self) -> float:
        return self._excerpt.end - self._excerpt.start

    @property
    def _is_mpeg_stream(self) -> bool:
        return str(self._container.format.name).startswith("mpeg")

    def _header_end(self) -> float:
        # Matroska counts its duration from time 0 and the others from their first packet; the smaller is safe.
        return self._stated_seconds - max(self._clock.origin - self._excerpt.start, 0)

    def _packets(self, track: Stream) -> Iterator[Any]:
        try:
            # Streams are often joined end to end, and a time then stands for several places.
            if self._excerpt.start > SETTLING_SECONDS and not (self._is_mpeg_stream or self._is_fragmented):
                self._container.seek(int((self._clock.origin - SETTLING_SECONDS) * av.time_base))
            for stream in self._container.streams:
                if self._is_indexed and stream is not track:
                    stream.discard = Discard.all
            yield from self._container.demux([track] if self._is_indexed else list(self._tracks.values()))
        # PyAV raises IndexError when a damaged container announces a new stream midway.
        except (av.FFmpegError, OSError, IndexError):
            self.warnings.append("The file is damaged, and was read only up to the damage.")
            flush = av.Packet()
            flush.stream = track
            yield flush

    def _decoded(self, packets: deque[Any]) -> Iterator[Any]:
        """Uses the packets up."""
        while packets:
            try:
                frames = packets.popleft().decode()
            except av.FFmpegError:
                self._damaged = True
            else:
                yield from frames

    def _check_header(self) -> None:
        if not self._tracks:
            raise self._error("holds no sound or picture that can be decoded")
        if not self.live:
            self._check_length(min(self._header_end(), self.seconds_wanted))

    def _check_length(self, seconds: float) -> None:
        if seconds > MAX_CLIP_SECONDS and self.seconds_wanted > MAX_CLIP_SECONDS:
            verb = "skips" if self.live else "lasts"
            raise self._error(
                f"{verb} {seconds / 3600:.1f} hours; the limit is {MAX_CLIP_SECONDS // 3600}", "too_large"
            )

    def _error(self, cause: str, code: ErrorCode = "invalid_media") -> SpeechreadError:
        return SpeechreadError(code, f'"{self.name}" {cause}.', "file")
