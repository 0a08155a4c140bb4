"""Augmentation: the same clip as other rooms, microphones, cameras and light would have given it."""

import cv2
import numpy as np
import scipy.fft

from speechread.arrays import Floats, Ints
from speechread.blocks import Mouths
from speechread.features.mfcc import HOP_SAMPLES
from speechread.hmm.topology import PAUSE
from speechread.media.noise import mix
from speechread.media.sound import SAMPLE_RATE_HZ
from speechread.training.noises import Noises, uneven_response

# At least this much pause is put at each end, so that tightly trimmed clips still teach what a pause is.
PADDING_FRAMES = 20
ECHO_SHARE, NARROW_SHARE, CLIPPED_SHARE, QUIET_SHARE = 0.2, 0.12, 0.1, 0.12

SHIFT_SHARE = 0.025
ZOOM = 0.04
TURN_DEGREES = 2.0
MIRRORED_SHARE, BLURRED_SHARE, SLOW_CAMERA_SHARE, INTRUDED_SHARE = 0.4, 0.2, 0.15, 0.15


def augment_sound(
    samples: Floats, states: Ints, noises: Noises, lowest_snr_db: float, random: np.random.Generator, pace: float = 0.05
) -> tuple[Floats, Ints]:
    """(samples,) and each frame's state -> the same for a noisy copy. `pace` is the spread of its log length."""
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


def augment_mouths(mouths: Mouths, random: np.random.Generator, strength: float = 1.0) -> Mouths:
    """Crops of (pictures, side, side) -> a jittered copy with the same timing."""
    side = mouths.views.shape[1]
    middle = (side - 1) / 2
    turn, zoom = random.normal(0, strength * TURN_DEGREES), np.exp(random.normal(0, strength * ZOOM))
    warp = cv2.getRotationMatrix2D((middle, middle), turn, zoom)
    warp[:, 2] = warp[:, 2] + random.normal(0, strength * SHIFT_SHARE * side, 2)
    crops: Floats = (mouths.views[:, :, ::-1] if random.random() < MIRRORED_SHARE else mouths.views).astype(np.float32)
    # The tracker also wanders a little during a clip.
    drift = np.linspace(-1, 1, len(crops))[:, np.newaxis] * random.normal(0, 0.2 * strength * SHIFT_SHARE * side, 2)
    blur = random.uniform(0.3, 0.8) * side / 32 if random.random() < BLURRED_SHARE else 0
    for crop, offset in zip(crops, drift, strict=True):
        moved = cv2.warpAffine(crop, warp + np.outer(offset, [0, 0, 1]), (side, side), borderMode=cv2.BORDER_REPLICATE)
        crop[:] = cv2.GaussianBlur(moved, (3, 3), blur) if blur else moved
    if random.random() < SLOW_CAMERA_SHARE and mouths.found.all():
        crops = _from_slower_camera(crops, random)
    if random.random() < INTRUDED_SHARE:
        # The background, a collar or a hand reaches into the edge of the crop.
        edge, radius = middle * (1 + 1j + 1.35 * np.exp(2j * np.pi * random.random())), random.uniform(0.1, 0.35) * side
        crops[:, np.abs(np.arange(side) + 1j * np.arange(side)[:, np.newaxis] - edge) < radius] = random.uniform(0, 220)
    across = np.linspace(-1, 1, side, dtype=np.float32)
    light = 1 + strength * (random.normal(0, 0.06) * across + random.normal(0, 0.04) * across[:, np.newaxis])
    crops = 255 * (crops / 255) ** float(np.exp(random.normal(0, 0.15 * strength))) * light * random.uniform(0.5, 1)
    crops += random.uniform(0, 4) * (random.random(crops.shape, np.float32) - 0.5)
    return Mouths(crops.round().clip(0, 255).astype(np.uint8), mouths.found)


def _from_slower_camera(crops: Floats, random: np.random.Generator) -> Floats:
    """Keeps some of the pictures, at slightly wrong times, and fills in between them as the tracker does."""
    times = np.arange(-random.random(), len(crops) + 2, random.uniform(1.1, 2))
    kept = crops[times.round().astype(np.int64).clip(0, len(crops) - 1)]
    places = np.interp(np.arange(len(crops)), times, np.arange(len(times)))
    before, share = places.astype(np.int64), (places % 1).astype(np.float32)[:, np.newaxis, np.newaxis]
    blended: Floats = kept[before] * (1 - share) + kept[np.minimum(before + 1, len(kept) - 1)] * share
    return blended
