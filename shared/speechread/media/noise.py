"""Noise for training and measuring."""

from collections.abc import Iterable, Iterator

import numpy as np

from speechread.arrays import Floats


def mix(speech: Floats, noise: Floats, snr_db: float) -> Floats:
    """Adds noise of the same length. The ratio compares mean power over the whole clip."""
    noise_power = float(np.mean(np.square(noise), dtype=np.float64)) if len(noise) else 0.0
    if noise_power == 0:
        return speech
    gain = np.sqrt(np.mean(np.square(speech), dtype=np.float64) / noise_power / 10 ** (snr_db / 10))
    mixed: Floats = (speech + gain * noise).astype(np.float32)
    return mixed


def with_hiss(pieces: Iterable[Floats], level_db: float) -> Iterator[Floats]:
    """Adds white noise at a level against full scale. It is the same noise however the sound is cut."""
    random = np.random.default_rng(0)
    return (piece + 10 ** (level_db / 20) * random.standard_normal(len(piece), np.float32) for piece in pieces)


def excerpt_of(recording: Floats, length: int, random: np.random.Generator) -> Floats:
    """`length` samples from a random place, wrapping round at the end."""
    start = int(random.integers(len(recording)))
    return (
        np.tile(recording, -(-(start + length) // len(recording)))[start : start + length]
        if start + length > len(recording)
        else recording[start : start + length]
    )


def coloured_noise(length: int, slope: float, random: np.random.Generator) -> Floats:
    """Noise whose power falls as frequency ** -slope: 0 is white, 1 pink and 2 brown."""
    spectrum = np.fft.rfft(random.standard_normal(length))
    # The spectrum levels off at the bottom, or rumble below hearing would take all the power.
    spectrum *= (np.linspace(0, 1, len(spectrum)) + 0.01) ** (-slope / 2)
    return np.fft.irfft(spectrum, length).astype(np.float32)
