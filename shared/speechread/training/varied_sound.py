"""The same speech at another pace, in another room, through another microphone, in noise."""

import numpy as np
import scipy.fft

from speechread.arrays import Floats, Ints
from speechread.features.mfcc import HOP_SAMPLES
from speechread.hmm.topology import PAUSE
from speechread.media.noise import mix
from speechread.media.sound import SAMPLE_RATE_HZ
from speechread.training.noises import Noises, uneven_response

# At least this much pause is put at each end, so that tightly trimmed clips still teach what a pause is.
PADDING_FRAMES = 20
ECHO_SHARE, NARROW_SHARE, CLIPPED_SHARE, QUIET_SHARE = 0.2, 0.12, 0.1, 0.12


def varied_sound(
    samples: Floats, states: Ints, noises: Noises, lowest_snr_db: float, random: np.random.Generator, pace: float = 0.05
) -> tuple[Floats, Ints]:
    """(samples,) and each frame's state -> the same for a varied copy. `pace` is the spread of its log length."""
    frames = scipy.fft.next_fast_len(len(states) + 2 * PADDING_FRAMES, real=True)
    states = np.pad(states, (PADDING_FRAMES, frames - len(states) - PADDING_FRAMES), constant_values=PAUSE)
    padded = np.pad(samples.astype(np.float32), (PADDING_FRAMES * HOP_SAMPLES, 0))
    spectrum = scipy.fft.rfft(padded, frames * HOP_SAMPLES)
    if random.random() < ECHO_SHARE:
        spectrum *= scipy.fft.rfft(_room(random), frames * HOP_SAMPLES)
    paced = scipy.fft.next_fast_len(round(frames * np.exp(random.normal(-pace / 3, pace))))
    sound = scipy.fft.irfft(spectrum * uneven_response(len(spectrum), 2.5, random), paced * HOP_SAMPLES)
    snr_db = (
        random.uniform(25, 60)
        if random.random() < QUIET_SHARE
        else random.triangular(lowest_snr_db, lowest_snr_db + 8, 25)
    )
    sound = mix(sound, noises.draw(len(sound), random), snr_db)
    if random.random() < CLIPPED_SHARE:
        ceiling = np.abs(sound).max() * 10 ** random.uniform(-1.1, -0.2)
        sound = sound.clip(-ceiling, ceiling)
    if random.random() < NARROW_SHARE:
        hertz = np.linspace(1, SAMPLE_RATE_HZ / 2, len(sound) // 2 + 1, dtype=np.float32)
        gains = (
            1
            / (1 + (random.uniform(20, 350) / hertz) ** 4)
            / (1 + (hertz / random.choice([3400, 3900, 3900, 5500]).item()) ** 50)
        )
        sound = scipy.fft.irfft(scipy.fft.rfft(sound) * gains)
    # Rounding to 16 bits at a random level leaves the noise that quiet recordings have.
    peak = 10 ** random.uniform(2.3, 4.5)
    sound = np.round(sound * np.float32(peak / (np.abs(sound).max() + 1e-12))) / np.float32(2**15)
    return sound, states[((np.arange(paced) + 0.5) * frames / paced).astype(np.int64)]


def _room(random: np.random.Generator) -> Floats:
    """An impulse response: the direct sound, a few distinct echoes and a dying tail."""
    seconds = np.arange(SAMPLE_RATE_HZ // 4) / SAMPLE_RATE_HZ
    response = random.standard_normal(len(seconds)) * np.exp(-seconds / random.uniform(0.01, 0.09))
    response *= random.random() / np.linalg.norm(response)
    echoes = random.integers(50, len(seconds) // 2, random.integers(6))
    response[echoes] += random.uniform(0.1, 0.6, len(echoes))
    response[0] = 1
    return response.astype(np.float32)
