"""Noise to train in: synthetic, made from the training speech, and the user's own recordings."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import scipy.fft

from speechread.arrays import Floats
from speechread.corpus.manifest import MEDIA_SUFFIXES
from speechread.errors import SpeechreadError
from speechread.media.noise import coloured_noise, excerpt_of
from speechread.media.sound import SAMPLE_RATE_HZ, load_sound

STOCK_SAMPLES = 4 * SAMPLE_RATE_HZ
MOST_STOCK = 200


def load_noises(folder: Path) -> list[Floats]:
    paths = [path for path in sorted(folder.rglob("*")) if path.suffix.lower() in MEDIA_SUFFIXES]
    noises = [sound for sound in map(load_sound, paths or [folder] * folder.is_file()) if sound.any()]
    if not noises:
        raise SpeechreadError("invalid_request", f'"{folder}" holds no sound files to use as noise.', "noise")
    return noises


class Noises:
    """Keeps a stock of each kind, so that drawing a noise costs next to nothing."""

    def __init__(
        self, speech: Sequence[Floats], folders: Sequence[Sequence[Floats]], random: np.random.Generator
    ) -> None:
        size = min(len(speech) + 8, MOST_STOCK)
        self._voices = [
            _levelled(_other_voice(speech[int(random.integers(len(speech)))], random)) for _ in range(2 * size)
        ]
        self._machines = [_levelled(_machine(random)) for _ in range(size)]
        self._folders = [list(map(_levelled, recordings)) for recordings in folders]

    def draw(self, length: int, random: np.random.Generator) -> Floats:
        """A machine, babble, a rival talker or some of the user's recordings."""
        kinds = [(self._machines, 1), (self._machines, 2), (self._voices, 12), (self._voices, 5), (self._voices, 1)]
        kinds += [(recordings, count) for recordings in self._folders for count in (1, 10)]
        stock, count = kinds[random.integers(len(kinds))]
        noise: Floats = np.sum(
            [excerpt_of(stock[n], length, random) for n in random.integers(len(stock), size=count)], axis=0
        )
        return noise


def uneven_response(bins: int, spread_db: float, random: np.random.Generator) -> Floats:
    """Gains for a spectrum's bins that wander smoothly, most quickly at the low end, as hearing does."""
    knots = np.linspace(0, 1, random.integers(3, 12)) ** 2
    gains: Floats = np.interp(np.linspace(0, 1, bins), knots, 10 ** (random.normal(0, spread_db / 20, len(knots))))
    return gains.astype(np.float32)


def _levelled(sound: Floats) -> Floats:
    levelled: Floats = sound / (np.sqrt(np.mean(np.square(sound))) + np.float32(1e-9))
    return levelled


def _other_voice(samples: Floats, random: np.random.Generator) -> Floats:
    """Played faster or slower, which moves pitch and formants; and often backwards, which makes other words."""
    length = scipy.fft.next_fast_len(len(samples), real=True)
    spectrum = scipy.fft.rfft(samples.astype(np.float32)[:: random.choice([1, -1])], length)
    spectrum *= uneven_response(len(spectrum), 4, random)
    voice: Floats = scipy.fft.irfft(
        spectrum, scipy.fft.next_fast_len(int(length / random.uniform(0.8, 1.5)), real=True)
    )
    return voice


def _machine(random: np.random.Generator) -> Floats:
    """Coloured noise, which may also throb, clang or hum."""

    def hiss(spread_db: float) -> Floats:
        spectrum = scipy.fft.rfft(coloured_noise(STOCK_SAMPLES, random.uniform(-0.3, 2.0), random))
        return _levelled(scipy.fft.irfft(spectrum * uneven_response(len(spectrum), spread_db, random)))

    noise, seconds = hiss(random.uniform(0, 6)), np.arange(STOCK_SAMPLES, dtype=np.float32) / SAMPLE_RATE_HZ
    if random.random() < 0.3:
        noise *= 1 + random.random() * np.sin(2 * np.pi * random.uniform(0.5, 20) * seconds)
    if random.random() < 0.4:
        blows = sum(
            np.exp(-((seconds - start) % seconds[-1]) / random.uniform(0.01, 0.15))
            for start in random.uniform(0, 4, random.integers(2, 12)).tolist()
        )
        noise += random.uniform(1, 5) * blows * hiss(8)
    if random.random() < 0.25:
        hertz = random.uniform(50, 700)
        noise += sum(
            random.exponential(0.5) * np.sin(2 * np.pi * overtone * hertz * seconds) for overtone in range(1, 8)
        )
    return noise
