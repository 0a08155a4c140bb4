"""A clip's sound as mono samples at one rate, with sample 0 at time 0."""

from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np

from speechread.arrays import Floats
from speechread.errors import SpeechreadError
from speechread.media.clip import WHOLE_CLIP, Clip, Excerpt, open_file

SAMPLE_RATE_HZ = 16_000
# Containers round their timestamps and recorders jitter; only a larger step is a real gap or overlap.
CLOCK_TOLERANCE_SECONDS = 0.04
LOWEST_SOURCE_RATE_HZ = 1000
HIGHEST_SOURCE_RATE_HZ = 768_000
# Float samples may exceed ±1, but only damage takes them this far, and their squares would overflow.
LOUDEST_SAMPLE = 1e5


def read_sound(clip: Clip, piece_seconds: float = 1.0) -> Iterator[Floats]:
    """Yields consecutive pieces, (samples,). Gaps in the track are filled with zeros."""
    wanted = clip.seconds_wanted * SAMPLE_RATE_HZ
    written = 0
    for position, samples in _placed_pieces(clip, piece_seconds):
        position = round(min(position, wanted))
        while written < position:
            gap = min(position - written, SAMPLE_RATE_HZ)
            written += gap
            yield np.zeros(gap, np.float32)
        samples = samples[written - position : max(0, round(min(len(samples), wanted - position)))]
        if len(samples):
            written += len(samples)
            yield np.where(np.abs(samples) < LOUDEST_SAMPLE, samples, np.float32(0))


def load_sound(path: Path, excerpt: Excerpt = WHOLE_CLIP) -> Floats:
    """All of a file's sound, (samples,); empty if it has no sound track."""
    with open_file(path) as file, Clip(file, str(path), excerpt) as clip:
        return np.concatenate([np.zeros(0, np.float32), *read_sound(clip)])


def _placed_pieces(clip: Clip, piece_seconds: float) -> Iterator[tuple[int, Floats]]:
    """Yields (position of the first sample, samples). A new run starts where the clock jumps or the format changes."""
    run: _Run | None = None
    for seconds, frame in clip.frames("audio"):
        if seconds is None:
            seconds = run.expected_seconds if run else 0.0
        if run and not (frame and run.goes_on_with(seconds, frame)):
            yield from run.finish()
            run = None
        if frame is None:
            yield round(seconds * SAMPLE_RATE_HZ), np.zeros(0, np.float32)
            continue
        run = run or _Run(clip.name, seconds, frame)
        if run.add(frame) >= piece_seconds:
            yield from run.take()
    if run:
        yield from run.finish()


class _Run:
    """Consecutive frames of one format. They are gathered before resampling, which costs much for each call."""

    def __init__(self, name: str, seconds: float, first: av.AudioFrame) -> None:
        if not LOWEST_SOURCE_RATE_HZ <= first.sample_rate <= HIGHEST_SOURCE_RATE_HZ:
            message = f'"{name}" has sound at {first.sample_rate} Hz, which is no real sample rate.'
            raise SpeechreadError("invalid_media", message, "file")
        self.expected_seconds = seconds
        self._name, self._format, self._position = name, _format_of(first), round(seconds * SAMPLE_RATE_HZ)
        self._gathered, self._resampler = av.AudioFifo(), av.AudioResampler("fltp", "mono", SAMPLE_RATE_HZ)

    def goes_on_with(self, seconds: float, frame: av.AudioFrame) -> bool:
        return abs(seconds - self.expected_seconds) <= CLOCK_TOLERANCE_SECONDS and _format_of(frame) == self._format

    def add(self, frame: av.AudioFrame) -> float:
        """Returns how many seconds are gathered."""
        self.expected_seconds += frame.samples / frame.sample_rate
        frame.pts = None
        self._gathered.write(frame)
        return self._gathered.samples / frame.sample_rate

    def take(self) -> Iterator[tuple[int, Floats]]:
        if frame := self._gathered.read():
            yield from self._resampled(frame)

    def finish(self) -> Iterator[tuple[int, Floats]]:
        yield from self.take()
        yield from self._resampled(None)

    def _resampled(self, frame: av.AudioFrame | None) -> Iterator[tuple[int, Floats]]:
        try:
            pieces = self._resampler.resample(frame)
        except (av.FFmpegError, ValueError):
            message = f'"{self._name}" has sound that cannot be mixed to one channel: {self._format[2]}.'
            raise SpeechreadError("invalid_media", f"{message} Save it as mono or stereo.", "file") from None
        for piece in filter(None, pieces):
            yield self._position, np.frombuffer(piece.planes[0], np.float32, piece.samples)  # type: ignore[call-overload]
            self._position += piece.samples


def _format_of(frame: av.AudioFrame) -> tuple[int, str, str]:
    return frame.sample_rate, frame.format.name, frame.layout.name
