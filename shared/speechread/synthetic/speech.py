"""How the synthetic talker's mouth and voice move through a sentence, and the sound that they make."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from speechread.arrays import Floats
from speechread.media.sound import SAMPLE_RATE_HZ

STEPS_PER_SECOND = 200
HOP = SAMPLE_RATE_HZ // STEPS_PER_SECOND
OVERLAP = 4
ROOM_NOISE = 3e-4


class Sound(NamedTuple):
    seconds: float
    opening: float
    width: float
    teeth: float
    voicing: float
    hiss: float
    first_formant_hz: float
    second_formant_hz: float
    hiss_hz: float = 4000


REST = Sound(0.0, 0.03, 0.5, 0.0, 0.0, 0.0, 500, 1500)
SOUNDS = {
    "a": Sound(0.14, 1.0, 0.6, 0.3, 1.0, 0.0, 750, 1250),
    "e": Sound(0.11, 0.55, 0.8, 0.6, 1.0, 0.0, 530, 1850),
    "i": Sound(0.12, 0.25, 1.0, 1.0, 0.9, 0.0, 290, 2300),
    "o": Sound(0.14, 0.7, 0.2, 0.0, 1.0, 0.0, 480, 850),
    "u": Sound(0.13, 0.25, 0.0, 0.0, 0.8, 0.0, 310, 800),
    "b": Sound(0.07, 0.0, 0.45, 0.0, 0.2, 0.02, 220, 900, 800),
    "p": Sound(0.08, 0.0, 0.45, 0.0, 0.0, 0.08, 300, 900, 900),
    "f": Sound(0.10, 0.1, 0.6, 1.0, 0.0, 0.1, 350, 1100, 6500),
    "s": Sound(0.11, 0.18, 0.85, 1.0, 0.0, 0.35, 350, 1700, 5500),
    "t": Sound(0.07, 0.25, 0.7, 0.9, 0.0, 0.2, 350, 1750, 3800),
    "d": Sound(0.06, 0.25, 0.7, 0.8, 0.3, 0.05, 260, 1750, 3200),
    "n": Sound(0.08, 0.28, 0.65, 0.7, 0.45, 0.0, 250, 1450),
    "g": Sound(0.07, 0.4, 0.55, 0.3, 0.3, 0.06, 260, 2000, 2000),
    "l": Sound(0.08, 0.45, 0.6, 0.5, 0.6, 0.0, 360, 1150),
    "r": Sound(0.08, 0.3, 0.25, 0.4, 0.7, 0.0, 420, 1250),
    "w": Sound(0.08, 0.12, 0.0, 0.0, 0.6, 0.0, 300, 620),
}
PRONUNCIATIONS = {
    "go": "gou",
    "stop": "stop",
    "lift": "lift",
    "red": "red",
    "green": "grin",
    "blue": "blu",
    "one": "wan",
    "two": "tu",
    "three": "fri",
    "four": "for",
}


class Performance(NamedTuple):
    controls: Floats
    """(steps, 8): the fields of Sound after `seconds`, at STEPS_PER_SECOND."""
    word_spans: list[tuple[float, float]]

    @property
    def seconds(self) -> float:
        return len(self.controls) / STEPS_PER_SECOND


def perform(words: Sequence[str], random: np.random.Generator) -> Performance:
    """Each performance differs a little in pace, in each sound's length and in how clearly it is formed.

    A word with no pronunciation is said as it is spelled.
    """
    pace = random.uniform(0.85, 1.15)
    rows, spans = [], []

    def hold(sound: Sound, seconds: float) -> None:
        rows.extend([np.array(sound[1:]) * random.normal(1, 0.04, 8)] * round(seconds * STEPS_PER_SECOND))

    hold(REST, random.uniform(0.3, 0.6))
    for word in words:
        start = len(rows) / STEPS_PER_SECOND
        for sound in map(SOUNDS.__getitem__, PRONUNCIATIONS.get(word, word)):
            hold(sound, sound.seconds * pace * random.uniform(0.85, 1.15))
        spans.append((start, len(rows) / STEPS_PER_SECOND))
        hold(REST, float(random.choice([0, 0, 0.08])))
    hold(REST, random.uniform(0.5, 0.7))
    # The lips are slower than the voice.
    lips, voice = np.split(np.array(rows), [3], axis=1)
    return Performance(np.hstack([gaussian_filter1d(lips, 4.5, 0), gaussian_filter1d(voice, 2, 0)]), spans)


def speak(performance: Performance, random: np.random.Generator) -> Floats:
    """Mono samples: a buzz and a hiss, shaped by formants."""
    voicing, hiss, first, second, hiss_hz = performance.controls.T[3:, :, np.newaxis]
    steps = len(voicing)
    length = (steps + OVERLAP - 1) * HOP
    pitch_hz = random.uniform(105, 135) * np.linspace(1.1, 0.9, length)
    buzz = np.diff(np.floor(np.cumsum(pitch_hz) / SAMPLE_RATE_HZ), prepend=0)
    hertz = np.fft.rfftfreq(OVERLAP * HOP, 1 / SAMPLE_RATE_HZ)

    def peak(centre_hz: Floats | float, width_hz: float) -> Floats:
        return np.asarray(1 / (1 + ((hertz - centre_hz) / width_hz) ** 2))

    def spectra(source: Floats) -> Floats:
        windows = np.lib.stride_tricks.sliding_window_view(source, OVERLAP * HOP)[::HOP]
        return np.fft.rfft(windows * np.hanning(OVERLAP * HOP))  # type: ignore[return-value]

    formants = peak(first, 90) + 0.5 * peak(second, 120) + 0.15 * peak(2700, 200)
    shaped = 3 * voicing * formants * spectra(buzz) + 0.1 * hiss * peak(hiss_hz, 900) * spectra(
        random.normal(size=length)
    )
    pieces = np.fft.irfft(shaped).reshape(steps, OVERLAP, HOP)
    hops = np.zeros((steps + OVERLAP - 1, HOP))
    for part in range(OVERLAP):
        hops[part : part + steps] += pieces[:, part]
    samples = hops.ravel()[(OVERLAP - 1) * HOP // 2 :][: steps * HOP]
    return (0.5 * samples + random.normal(0, ROOM_NOISE, len(samples))).astype(np.float32)
