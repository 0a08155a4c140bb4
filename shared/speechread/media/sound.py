"""A clip's sound as mono samples at one rate, with sample 0 at time 0."""

import gc
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import av
import av.filter
import numpy as np

from speechread.arrays import Floats
from speechread.errors import SpeechreadError
from speechread.media.channels import ChannelMixer
from speechread.media.clip import WHOLE_CLIP, Clip, Excerpt, open_file

SAMPLE_RATE_HZ = 16_000
# Containers round their timestamps and recorders jitter; only a larger step is a real gap or overlap.
CLOCK_TOLERANCE_SECONDS = 0.04
LOWEST_SOURCE_RATE_HZ = 1000
HIGHEST_SOURCE_RATE_HZ = 768_000
# Float samples may exceed ±1, but only damage takes them this far, and their squares would overflow.
LOUDEST_SAMPLE = 1e5
# A track whose samples all stay below this, against full scale, is an input with nothing plugged in.
FAINTEST_SOUND = 1e-3
SAMPLE_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}


def read_sound(clip: Clip, piece_seconds: float = 1.0) -> Iterator[Floats]:
    """Yields consecutive pieces, (samples,). Gaps in the track are filled with zeros."""
    if clip.sound_track_count > 1 and not clip.live:
        clip.choose_sound_track(next((n for n in range(clip.sound_track_count) if _is_audible(clip, n)), 0))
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
            yield samples


def load_sound(path: Path, excerpt: Excerpt = WHOLE_CLIP) -> Floats:
    """All of a file's sound, (samples,); empty if it has no sound track."""
    with open_file(path) as file, Clip(file, str(path), excerpt) as clip:
        return np.concatenate([np.zeros(0, np.float32), *read_sound(clip)])


def _is_audible(clip: Clip, track_number: int) -> bool:
    with clip.reopened() as trial:
        trial.choose_sound_track(track_number)
        return any((np.abs(samples) > FAINTEST_SOUND).any() for _, samples in _placed_pieces(trial, 1.0))


def _placed_pieces(clip: Clip, piece_seconds: float) -> Iterator[tuple[int, Floats]]:
    """Yields (position of the first sample, samples). A new run starts where the clock jumps or the format changes."""
    run: _Run | None = None
    for seconds, frame in clip.frames("audio"):
        if seconds is None:
            seconds = run.expected_seconds if run else 0.0
        if run and not (frame and run.goes_on_with(seconds, frame)):
            yield run.take(last=True)
            run = None
        if frame is None:
            yield round(seconds * SAMPLE_RATE_HZ), np.zeros(0, np.float32)
            continue
        run = run or _Run(clip, seconds, frame)
        if run.add(frame) >= piece_seconds:
            yield run.take()
    if run:
        yield run.take(last=True)


class _Run:
    """Consecutive frames of one format. They are gathered before resampling, which costs much for each call."""

    def __init__(self, clip: Clip, seconds: float, first: av.AudioFrame) -> None:
        if not LOWEST_SOURCE_RATE_HZ <= first.sample_rate <= HIGHEST_SOURCE_RATE_HZ:
            message = f'"{clip.name}" has sound at {first.sample_rate} Hz, which is no real sample rate.'
            raise SpeechreadError("invalid_media", message, "file")
        self.expected_seconds = seconds
        self._format, self._position = _format_of(first), round(seconds * SAMPLE_RATE_HZ)
        self._gathered = av.AudioFifo()
        self._resampler = None if first.sample_rate == SAMPLE_RATE_HZ else _Resampler(first.sample_rate)
        self._mixer = ChannelMixer(first.layout.nb_channels, first.sample_rate)
        self._crosstalk, self._start, self._taken = clip.crosstalk, seconds, 0

    def goes_on_with(self, seconds: float, frame: av.AudioFrame) -> bool:
        return abs(seconds - self.expected_seconds) <= CLOCK_TOLERANCE_SECONDS and _format_of(frame) == self._format

    def add(self, frame: av.AudioFrame) -> float:
        """Returns how many seconds are gathered."""
        self.expected_seconds += frame.samples / frame.sample_rate
        frame.pts = None
        self._gathered.write(frame)
        return self._gathered.samples / frame.sample_rate

    def take(self, last: bool = False) -> tuple[int, Floats]:
        block, rate_hz = self._mixer.block_samples, self._format[0]
        samples: Floats = np.zeros(0, np.float32)
        if count := self._gathered.samples - (0 if last else self._gathered.samples % block):
            samples, crosstalk = self._mixer.feed(_channels_of(self._gathered.read(count)))
            starts = (self._start + (self._taken + block * number) / rate_hz for number in crosstalk.tolist())
            self._crosstalk += [(start, block / rate_hz) for start in starts]
            self._taken += count
        if self._resampler:
            samples = self._resampler.feed(samples, last)
        self._position += len(samples)
        return self._position - len(samples), samples


class _Resampler:
    def __init__(self, rate_hz: int) -> None:
        self._rate_hz, self._graph = rate_hz, av.filter.Graph()
        self._graph.threads = 1
        source = self._graph.add_abuffer(sample_rate=rate_hz, format="fltp", layout="mono")
        filters = self._graph.add("aresample", str(SAMPLE_RATE_HZ)), self._graph.add("abuffersink")
        self._graph.link_nodes(source, *filters).configure()

    def __del__(self) -> None:
        """PyAV's graph and its filters hold each other, and it has no way to close. This lets go of the filters."""
        for held in gc.get_referents(self._graph):
            if isinstance(held, list | dict):
                held.clear()

    def feed(self, samples: Floats, last: bool) -> Floats:
        if len(samples):
            frame = av.AudioFrame.from_ndarray(samples[np.newaxis], "fltp", "mono")
            frame.sample_rate = self._rate_hz
            self._graph.push(frame)
        if last:
            self._graph.push(None)
        pieces = [samples[:0]]
        with suppress(BlockingIOError, EOFError):
            while True:
                pieces.append(_channels_of(self._graph.pull())[0])
        return np.concatenate(pieces)


def _channels_of(frame: Any) -> Floats:
    """(channels, samples), against full scale."""
    kind = np.dtype(SAMPLE_TYPES[frame.format.packed.name])
    count = frame.samples * (1 if frame.format.is_planar else frame.layout.nb_channels)
    planes = np.array([np.frombuffer(plane, kind, count) for plane in frame.planes])
    samples = planes if frame.format.is_planar else planes.reshape(frame.samples, -1).T
    if kind.kind == "f":
        # A NaN fails both comparisons.
        if not -LOUDEST_SAMPLE < samples.min(initial=0) <= samples.max(initial=0) < LOUDEST_SAMPLE:
            samples = np.where(np.abs(samples) < LOUDEST_SAMPLE, samples, 0)
        return np.ascontiguousarray(samples, np.float32)
    scaled: Floats = samples.astype(np.float32, order="C")
    scaled *= 2.0 ** (1 - 8 * kind.itemsize)
    return scaled - 1 if kind.kind == "u" else scaled


def _format_of(frame: av.AudioFrame) -> tuple[int, str, str]:
    return frame.sample_rate, frame.format.name, frame.layout.name
