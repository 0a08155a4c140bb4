"""The sound front end: log power and MFCCs, with Δ and ΔΔ."""

from functools import cache

import cv2
import numpy as np

from speechread.arrays import Floats, Ints
from speechread.blocks import FRAME_RATE_HZ, Features
from speechread.features.dynamics import Context, Dynamics
from speechread.media.sound import SAMPLE_RATE_HZ
from speechread.recipe import SoundRecipe

HOP_SAMPLES = SAMPLE_RATE_HZ // FRAME_RATE_HZ
WINDOW_SAMPLES = SAMPLE_RATE_HZ * 25 // 1000
FFT_SIZE = 512
LOWEST_HZ, HIGHEST_HZ = 60, 7600
PRE_EMPHASIS = 0.97
DELTA_HALF_WIDTH = 2
# A window that is quieter than the rounding of 16-bit samples holds digital silence.
SILENT_POWER = WINDOW_SAMPLES * (2.0**-15) ** 2 / 16
# Bands this far below the whole frame hold only what a codec or a resampler left there.
BAND_FLOOR = 1e-6
# Frames go through in runs whose intermediate results stay in the processor's cache.
RUN_FRAMES = 64


def _mel(hertz: Floats | float) -> Floats:
    return np.asarray(1127 * np.log1p(hertz / 700))


@cache
def _matrices(bands: int, cepstra: int) -> tuple[Floats, Ints, Floats]:
    """Triangles evenly spaced in mels, (bands, FFT_SIZE); each one's bounds; and cosines, (bands, cepstra − 1)."""
    edges, spacing = np.linspace(_mel(LOWEST_HZ), _mel(HIGHEST_HZ), bands + 2, retstep=True)
    # OpenCV packs each bin's real and imaginary parts side by side; the first and last bins have only a real one.
    bins = _mel(np.fft.rfftfreq(FFT_SIZE, 1 / SAMPLE_RATE_HZ).repeat(2)[1:-1])
    filters = np.maximum(0, 1 - np.abs(bins - edges[1:-1, np.newaxis]) / spacing)
    reaches = np.searchsorted(bins, np.column_stack([edges[:-2], edges[2:]]))
    cosines = np.sqrt(2 / bands) * np.cos(np.pi / bands * np.outer(np.arange(bands) + 0.5, np.arange(1, cepstra)))
    return filters, reaches, cosines


_TAPER = np.hamming(WINDOW_SAMPLES)


def mfcc(spans: Floats, recipe: SoundRecipe) -> Floats:
    """(frames, samples) -> (frames, cepstra) of each row's middle: log power, then cepstra from the first on."""
    from speechread.features.spectrum_loops import band_powers, taper

    filters, reaches, cosines = _matrices(recipe.bands, recipe.cepstra)
    margin, scratch = (spans.shape[1] - WINDOW_SAMPLES) // 2, np.empty((RUN_FRAMES, FFT_SIZE))
    powers, bands = np.empty(len(spans)), np.empty((len(spans), recipe.bands))
    for first in range(0, len(spans), RUN_FRAMES):
        run, spectra = slice(first, first + RUN_FRAMES), scratch[: len(spans) - first]
        powers[run] = taper(np.array(spans[run], np.float32), margin, PRE_EMPHASIS, _TAPER, spectra)
        cv2.dft(spectra, spectra, cv2.DFT_ROWS)
        bands[run] = band_powers(spectra, filters, reaches, BAND_FLOOR)
    return np.column_stack([np.log(np.maximum(powers, SILENT_POWER)), np.log(bands, out=bands) @ cosines])


class SoundFrontEnd:
    """Samples -> features. Frame i is centred on the middle of the i-th hundredth of a second."""

    def __init__(self, recipe: SoundRecipe, with_samples: bool = False) -> None:
        self._recipe, self._with_samples = recipe, with_samples
        self._leftover: Floats = np.zeros(0, np.float32)
        self._unsent: Floats = np.zeros((0, HOP_SAMPLES), np.float32)
        self._hops = Context(1, 1)
        self._dynamics = Dynamics(DELTA_HALF_WIDTH)

    def feed(self, samples: Floats, last: bool = False) -> Features:
        samples = np.concatenate([self._leftover, samples])
        whole = len(samples) - len(samples) % HOP_SAMPLES
        self._leftover = samples[whole:]
        spans = self._hops.windows(samples[:whole].reshape(-1, HOP_SAMPLES), last).reshape(-1, 3 * HOP_SAMPLES)
        statics = mfcc(spans, self._recipe)
        features = self._dynamics.append(statics, statics[:, 0] > np.log(SILENT_POWER), last)
        if not self._with_samples:
            return features
        sent, self._unsent = np.split(
            np.concatenate([self._unsent, samples[:whole].reshape(-1, HOP_SAMPLES)], dtype=np.float32), [len(features)]
        )
        return Features(features.values, features.present, samples=sent)

    def finish(self) -> Features:
        return self.feed(np.zeros(0, np.float32), last=True)
