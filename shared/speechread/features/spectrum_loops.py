"""The loops before and after the sound's Fourier transform. Only a process that hears imports this: numba is large."""

import numpy as np
from numba import njit

from speechread.arrays import Floats, Ints


@njit(cache=True, nogil=True, fastmath=True)
def taper(spans: Floats, margin: int, emphasis: float, weights: Floats, tapered: Floats) -> Floats:
    """Fills each row of `tapered` with a span's middle: less its mean, pre-emphasised, weighted and padded with zeros.

    Returns the power of each, less its mean.
    """
    powers, length = np.empty(len(spans)), len(weights)
    for frame in range(len(spans)):
        window, row = spans[frame, margin : margin + length], tapered[frame]
        mean = power = 0.0
        for at in range(length):
            mean += window[at]
        mean /= length
        for at in range(length):
            power += (window[at] - mean) ** 2
        powers[frame], row[0] = power, (1 - emphasis) * (window[0] - mean) * weights[0]
        for at in range(length - 1):
            row[at + 1] = (window[at + 1] - mean - emphasis * (window[at] - mean)) * weights[at + 1]
        for at in range(length, len(row)):
            row[at] = 0
    return powers


@njit(cache=True, nogil=True, fastmath=True)
def band_powers(spectra: Floats, filters: Floats, reaches: Ints, floor_share: float) -> Floats:
    """(frames, values) -> (frames, bands), none below this share of the frame's total.

    `filters` is (bands, values), and each is 0 outside its row of `reaches`.
    """
    bands = np.empty((len(spectra), len(filters)))
    for frame in range(len(spectra)):
        total = 0.0
        for band in range(len(filters)):
            power = 0.0
            for at in range(np.uint64(reaches[band, 0]), np.uint64(reaches[band, 1])):
                power += filters[band, at] * spectra[frame, at] ** 2
            bands[frame, band], total = power, total + power
        for band in range(len(filters)):
            bands[frame, band] = max(bands[frame, band], floor_share * total + 1e-20)
    return bands
