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
from speechread.media.source import Source, wav_parts
from speechread.parallel import core_count

# Self-contained formats only, and no protocols: a playlist or concat list would make FFmpeg open other files.
CONTAINER_OPTIONS = {
    "format_whitelist": "mov,matroska,mpegts,mpeg,avi,asf,flv,ogg,wav,w64,aiff,caf,amr,mp3,flac,aac",
    "protocol_whitelist": "none",
    # Guessing the frame rate would hold a live stream back, and times come from packets anyway.
    "fpsprobesize": "0",
}
DECODER_OPTIONS = {"max_pixels": str(MAX_PICTURE_PIXELS), "threads": "1"}
# FFmpeg's first choice for this codec works in integers, and takes twice as long.
FASTER_DECODERS = {"mp2": "mp2float"}
# Decoding a phone's large pictures is nearly all of the work, so it is shared between cores, in bounded memory.
LEAST_PIXELS_FOR_THREADS, MOST_THREADS, MOST_PIXELS_IN_THREADS = 1_500_000, 4, 18_000_000
# An MP4's index says all that we need, so FFmpeg need not decode its first frames to find out.
MP4_OPTIONS = {"codec_whitelist": "none"}
# `wav_parts` says where the samples end, and those of a stream go on as long as it does.
ENDLESS_WAV_OPTIONS = {"ignore_length": "1"}
# Bytes that are no container are refused after this many, not after FFmpeg's megabyte.
LIVE_OPTIONS = {"formatprobesize": "16384"}
# A WAV's header says all. FFmpeg would search its first seconds for other formats, which costs more than our own work.
WAV_OPTIONS = {"probesize": "32"}
# A live track that lags the other by this much has stalled. MP4 lays each fragment's tracks one after the other.
STALLED_TRACK_SECONDS, STALLED_MP4_TRACK_SECONDS = 2.0, 30.0
# Enough to hold the header of a fragmented MP4, which has no index.
HEAD_BYTES = 8192
# These are bare runs of sound frames. FFmpeg makes their times up from the first frame's sample rate.
UNTIMED_FORMATS = ("mp3", "aac")
NO_CONTAINER = (
    "is not a video or sound file, or lacks its header: it may be cut off, a later piece of a recording, "
    'or raw samples, which a stream must announce with "pcm"'
)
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
        self.live = not file.seekable()
        self.warnings: list[str] = []
        self.crosstalk: list[tuple[float, float]] = []
        """The start and length in seconds of each moment, read so far, at which two channels had different voices."""
        self._file, self._excerpt, self._before_packet = file, excerpt, before_packet
        self._damaged = False
        self._source = Source(file)
        head = b"" if self.live else self._source.read(HEAD_BYTES)
        self._source.raise_error()
        if not (head or self.live):
            raise self._error("is empty")
        self._is_fragmented = b"mvex" in head
        self._is_indexed = head[4:8] == b"ftyp" and not self._is_fragmented
        self._wav_parts = deque(wav_parts(file) if (head[:4], head[8:12]) == (b"RIFF", b"WAVE") else ())
        self._open(excerpt.start)
        try:
            self._check_header()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self.close()

    def close(self) -> None:
        """Frees the decoders now, whoever still refers to this clip."""
        self._container.close()
        self._streams.clear()
        self._tracks.clear()
        self._before_packet = None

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

    @property
    def sound_track_count(self) -> int:
        return sum(stream.type == "audio" for stream in self._streams)

    def choose_sound_track(self, number: int) -> None:
        """Before any reading. They are numbered from 0 in the order of preference, which the file states."""
        self._tracks["audio"] = [stream for stream in self._streams if stream.type == "audio"][number]

    def reopened(self) -> Clip:
        """The same file, to be read from its start without disturbing this one."""
        return Clip(self._file, self.name, self._excerpt)

    def track(self, kind: Literal["audio", "video"]) -> Any:
        return self._tracks.get(kind)

    def frames(self, kind: Literal["audio", "video"]) -> Iterator[tuple[float | None, Any]]:
        """Yields (seconds, frame). The time is None where the container gives none.

        The frame is None when a live track has stalled up to that time while the other one goes on.
        """
        while kind in self._tracks:
            yield from self._frames(self._tracks[kind])
            if not self._wav_parts or self.seconds_read >= self.seconds_wanted:
                return
            self._container.close()
            self._open(-self.seconds_read)

    def _open(self, skipped_seconds: float) -> None:
        options = CONTAINER_OPTIONS | (LIVE_OPTIONS if self.live else MP4_OPTIONS if self._is_indexed else {})
        bounds = self._wav_parts.popleft() if self._wav_parts else ()
        self._source = Source(self._file, *bounds)
        if self._source.peek(12)[8:] == b"WAVE":
            options |= WAV_OPTIONS | (ENDLESS_WAV_OPTIONS if bounds or self.live else {})
        try:
            self._container = av.open(self._source, "r", container_options=options, options=DECODER_OPTIONS)
        except av.FFmpegError, OSError:
            self._source.raise_error()
            raise self._error(NO_CONTAINER) from None
        self._stated_seconds = (self._container.duration or 0) / av.time_base
        self._streams: list[Any] = [
            stream
            for stream in sorted(self._container.streams, key=lambda each: Disposition.default not in each.disposition)
            if stream.cctx is not None
            and stream.type in ("audio", "video")
            and Disposition.attached_pic not in stream.disposition
        ]
        self._tracks: dict[str, Any] = {stream.type: stream for stream in reversed(self._streams)}
        self._clock = Clock(self._streams, (self._container.start_time or 0) / av.time_base, skipped_seconds)

    def _frames(self, track: Any) -> Iterator[tuple[float | None, Any]]:
        decoder = track.cctx
        if faster := FASTER_DECODERS.get(decoder.name):
            decoder = av.CodecContext.create(faster, "r")
            decoder.pkt_timebase = track.time_base
        # Smoothing the blocks of a picture that no other is built from hardly changes a mouth crop.
        decoder.options = DECODER_OPTIONS | {"skip_loop_filter": "noref", "threads": str(self._threads_for(track))}
        decoder.thread_type = "FRAME"
        is_mp4, is_untimed = "mp4" in self._container.format.name, self._is_untimed
        stalled = STALLED_MP4_TRACK_SECONDS if is_mp4 else STALLED_TRACK_SECONDS
        reached, decoded, clock, wanted = 0.0, False, self._clock, self.seconds_wanted
        counted: float | None = None
        undecoded: deque[Any] = deque()
        for packet in self._packets(track):
            self._source.raise_error()
            if self._before_packet and packet.pos is not None:
                self._before_packet(packet.pos)
            if packet.pts is not None:
                packet = clock.placed(packet)
                if clock.seconds_read > MAX_CLIP_SECONDS:
                    self._check_length(clock.seconds_read - (reached if self.live else 0))
            if packet.stream is not track:
                if self.live and self.seconds_read - reached > stalled:
                    reached = self.seconds_read - stalled
                    yield reached, None
                continue
            # Of all that lies before an excerpt, only the packets since the last key frame are needed.
            is_early = clock.seconds_read < -SETTLING_SECONDS and not is_untimed
            if is_early and packet.is_keyframe:
                undecoded.clear()
            undecoded.append(packet)
            for frame in () if is_early else self._decoded(decoder, undecoded):
                stamp = frame.pts if frame.pts is not None else frame.dts
                seconds = None if stamp is None else clock.seconds(stamp, track.index)
                if is_untimed:
                    seconds = seconds or 0.0 if counted is None else counted
                    counted = seconds + frame.samples / frame.sample_rate
                if seconds is not None:
                    if seconds >= wanted:
                        return
                    if seconds > MAX_CLIP_SECONDS:
                        self._check_length(seconds - (reached if self.live else 0))
                    reached = max(reached, seconds)
                decoded = True
                yield seconds, frame
        self._source.raise_error()
        if self.live and is_mp4 and not decoded and self._stated_seconds:
            raise self._error("is an MP4 that is not fragmented, which cannot be read as it arrives")
        if self._damaged:
            share = "Part" if decoded else "All"
            self.warnings.append(f"{share} of the {'sound' if track.type == 'audio' else 'picture'} is damaged.")
        # With an index, only this track has been read. Otherwise the other one keeps the clock going.
        end = (track.duration or 0) * track.time_base if self._is_indexed else self._header_end()
        if not self.live and self.seconds_read + self._excerpt.start < end - CUT_OFF_SECONDS:
            self.warnings.append("The file is cut off: it ends sooner than its header says.")

    def _threads_for(self, track: Any) -> int:
        """Each further thread holds a picture back, which a live stream cannot afford."""
        pixels = track.cctx.width * track.cctx.height if track.type == "video" else 0
        if self.live or pixels < LEAST_PIXELS_FOR_THREADS:
            return 1
        return max(1, min(core_count(), MOST_THREADS, MOST_PIXELS_IN_THREADS // pixels))

    @property
    def seconds_wanted(self) -> float:
        return self._excerpt.end - self._excerpt.start

    @property
    def _is_mpeg_stream(self) -> bool:
        return str(self._container.format.name).startswith("mpeg")

    @property
    def _is_untimed(self) -> bool:
        return self._container.format.name in UNTIMED_FORMATS

    def _header_end(self) -> float:
        # With no header, FFmpeg guesses the length from the size and the first frames' bit rate.
        bit_rate = self._is_untimed and self._tracks["audio"].cctx.bit_rate
        if bit_rate and self._stated_seconds < 8 * self._source.size / bit_rate + CUT_OFF_SECONDS:
            return 0.0
        # Matroska counts its duration from time 0 and the others from their first packet; the smaller is safe.
        return self._stated_seconds - max(self._clock.origin - self._excerpt.start, 0)

    def _packets(self, track: Stream) -> Iterator[Any]:
        try:
            # Streams are often joined end to end, and a time then stands for several places.
            is_joinable = self._is_mpeg_stream or self._is_fragmented or self._is_untimed or self._wav_parts
            if self.seconds_read < -SETTLING_SECONDS and not is_joinable:
                self._container.seek(int((self._clock.origin - SETTLING_SECONDS) * av.time_base))
            for stream in self._container.streams:
                if self._is_indexed and stream is not track:
                    stream.discard = Discard.all
            yield from self._container.demux([track] if self._is_indexed else list(self._tracks.values()))
        # PyAV raises IndexError when a damaged container announces a new stream midway.
        except av.FFmpegError, OSError, IndexError:
            self.warnings.append("The file is damaged, and was read only up to the damage.")
            flush = av.Packet()
            flush.stream = track
            yield flush

    def _decoded(self, decoder: Any, packets: deque[Any]) -> Iterator[Any]:
        """Uses the packets up."""
        while packets:
            packet = packets.popleft()
            # Threads would report a cut-off last packet only while they are drained, and lose the pictures before it.
            if packet.is_corrupt and decoder.thread_count > 1:
                self._damaged = True
                continue
            try:
                frames = decoder.decode(packet)
            except av.FFmpegError:
                # Files that were joined end to end have their tags between their frames.
                self._damaged |= bytes(packet)[:3] not in (b"ID3", b"TAG")
            else:
                yield from frames

    def _check_header(self) -> None:
        self._source.raise_error()
        # Any bytes look a little like bare sound frames.
        if self._is_untimed and not ("audio" in self._tracks and self._tracks["audio"].cctx.sample_rate):
            raise self._error(NO_CONTAINER)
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
