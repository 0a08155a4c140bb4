"""Reducing the densities of each state's components. Only a process that scores imports this, for numba is large."""

import numpy as np
from numba import njit

from speechread.arrays import Floats, Ints


@njit(cache=True, nogil=True)
def state_peaks(densities: Floats, offsets: Ints) -> Floats:
    """Each state's largest density: (components, frames) -> (states, frames)."""
    peaks = np.full((len(offsets) - 1, densities.shape[1]), -np.inf, np.float32)
    for state in range(len(peaks)):
        peak = peaks[state]
        for component in range(offsets[state], offsets[state + 1]):
            row = densities[component]
            for frame in range(len(row)):
                peak[frame] = max(peak[frame], row[frame])
    return peaks


@njit(cache=True, nogil=True)
def subtract_peaks(densities: Floats, offsets: Ints) -> Floats:
    """Takes them from the densities, in place, and returns them."""
    peaks = state_peaks(densities, offsets)
    for state in range(len(peaks)):
        peak = peaks[state]
        for component in range(offsets[state], offsets[state + 1]):
            row = densities[component]
            for frame in range(len(row)):
                # The floor keeps the exponentials clear of denormal numbers, which are slow.
                row[frame] = max(row[frame] - peak[frame], np.float32(-40))
    return peaks


@njit(cache=True, nogil=True)
def state_sums(values: Floats, offsets: Ints) -> Floats:
    totals = np.zeros((len(offsets) - 1, values.shape[1]), np.float32)
    for state in range(len(totals)):
        total = totals[state]
        for component in range(offsets[state], offsets[state + 1]):
            row = values[component]
            for frame in range(len(row)):
                total[frame] += row[frame]
    return totals
