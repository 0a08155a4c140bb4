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
    piece_samples = round(piece_seconds * SAMPLE_RATE_HZ)
    wanted = clip.seconds_wanted * SAMPLE_RATE_HZ
    written = 0
    for position, samples in _placed_pieces(clip, piece_samples):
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


def _placed_pieces(clip: Clip, piece_samples: int) -> Iterator[tuple[int, Floats]]:
    """Yields (position of the first sample, samples). A new run starts where the clock jumps or the format changes."""
    resampler: av.AudioResampler | None = None
    run_format = None
    position = 0
    expected_seconds = 0.0

    def resampled(frame: av.AudioFrame | None) -> Iterator[tuple[int, Floats]]:
        nonlocal position
        try:
            pieces = resampler.resample(frame) if resampler else []
        except (av.FFmpegError, ValueError):
            raise SpeechreadError("invalid_media", f'"{clip.name}" has sound in a broken format.', "file") from None
        for piece in pieces:
            yield position, np.frombuffer(piece.planes[0], np.float32, piece.samples)  # type: ignore[call-overload]
            position += piece.samples

    for seconds, frame in clip.frames("audio"):
        if seconds is None:
            seconds = expected_seconds
        if frame is None:
            yield from resampled(None)
            resampler = run_format = None
            yield round(seconds * SAMPLE_RATE_HZ), np.zeros(0, np.float32)
            continue
        frame_format = (frame.sample_rate, frame.format.name, frame.layout.name)
        if frame_format != run_format or abs(seconds - expected_seconds) > CLOCK_TOLERANCE_SECONDS:
            if not LOWEST_SOURCE_RATE_HZ <= frame.sample_rate <= HIGHEST_SOURCE_RATE_HZ:
                message = f'"{clip.name}" has sound at {frame.sample_rate} Hz, which is no real sample rate.'
                raise SpeechreadError("invalid_media", message, "file")
            yield from resampled(None)
            resampler = av.AudioResampler("flt", "mono", SAMPLE_RATE_HZ, frame_size=piece_samples)
            run_format, expected_seconds = frame_format, seconds
            position = round(seconds * SAMPLE_RATE_HZ)
        expected_seconds += frame.samples / frame.sample_rate
        frame.pts = None
        yield from resampled(frame)
    yield from resampled(None)
