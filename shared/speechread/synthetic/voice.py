"""The synthetic talker's voice: a buzz and a hiss, shaped by formants."""

import numpy as np

from speechread.arrays import Floats
from speechread.media.sound import SAMPLE_RATE_HZ
from speechread.synthetic.speech import STEPS_PER_SECOND, Performance

HOP = SAMPLE_RATE_HZ // STEPS_PER_SECOND
OVERLAP = 4
ROOM_NOISE = 3e-4


def speak(performance: Performance, random: np.random.Generator) -> Floats:
    """Mono samples."""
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
