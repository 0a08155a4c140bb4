"""Running the pretrained network. One copy serves every model."""

import json
import os
import threading
from functools import cache
from typing import Any

import numpy as np
from cachetools import LRUCache, cached

from speechread.arrays import Floats
from speechread.errors import SpeechreadError
from speechread.features.mfcc import FFT_SIZE, HOP_SAMPLES, PRE_EMPHASIS, WINDOW_SAMPLES
from speechread.media.sound import SAMPLE_RATE_HZ
from speechread.pretrained import files

MEL_BANDS = 80
STEP_FRAMES = 8
# The network mishears a word with no quiet before and after it, so a clip that is cut closer than this is given some.
MARGIN_STEPS = np.array([1, 3])
# It also mishears one with much silence round it. Only this much is kept of what is so far below the loudest step.
SILENCE_DB, KEPT_SILENCE_STEPS = -35.0, 3
# So many of the loudest steps are passed over, lest a knock make the speech beside it silence.
KNOCK_STEPS = 2
POWER_FLOOR = 2.0**-24

# More runs at once than cores would only add their memory.
_running = threading.Semaphore(min(os.cpu_count() or 1, 4))


def pieces() -> list[str]:
    """What each column but the last, which is the blank, stands for. "▁" begins a word."""
    names: list[str] = json.loads((files.pull() / files.PIECES_FILE).read_bytes())
    return names


def log_posteriors(samples: Floats) -> Floats:
    """(samples,), of up to 32 s -> (steps, pieces + 1), with a step for each STEP_FRAMES begun."""
    step = STEP_FRAMES * HOP_SAMPLES
    wanted = -(-(len(samples) // HOP_SAMPLES) // STEP_FRAMES)
    powers = np.square(np.pad(samples, (0, step))[: wanted * step].reshape(wanted, step)).mean(axis=1)
    audible = np.flatnonzero(powers >= np.sort(powers)[-KNOCK_STEPS - 1 :][0] * 10 ** (SILENCE_DB / 10))
    first, last = max(audible[0] - KEPT_SILENCE_STEPS, 0), audible[-1] + 1 + KEPT_SILENCE_STEPS
    # Digital silence at the end would only skew the standardising.
    heard = samples[first * step : max(min(last * step, len(np.trim_zeros(samples, "b"))), (first + 1) * step)]
    steps = _with_margins(log_mels(heard), wanted - first)
    result = np.full((wanted, steps.shape[1]), -np.inf, np.float32)
    result[:, -1] = 0
    result[first : first + len(steps)] = steps
    return result


def _with_margins(features: Floats, most_steps: int) -> Floats:
    is_loud = features.mean(axis=1) > 0
    quiet_frames = np.array([is_loud.argmax(), is_loud[::-1].argmax()])
    before, after = (MARGIN_STEPS - quiet_frames // STEP_FRAMES).clip(0).tolist()
    if before or after:
        features = _standardised(np.pad(features, ((STEP_FRAMES * before, STEP_FRAMES * after), (0, 0)), "minimum"))
    session = _session(files.source())
    with _running:
        steps = _shortened(session.run(None, {"log_mels": features})[0], before)
    return _shortened(steps[::-1], max(len(steps) - most_steps, 0))[::-1]


def log_mels(samples: Floats) -> Floats:
    """(frames, MEL_BANDS), as the network was trained on them: each band standardised over the whole input."""
    emphasised = np.pad(np.append(samples[:1], samples[1:] - PRE_EMPHASIS * samples[:-1]), WINDOW_SAMPLES // 2)
    windows = np.lib.stride_tricks.sliding_window_view(emphasised, WINDOW_SAMPLES)[:-1:HOP_SAMPLES]
    spectrum = np.fft.rfft(windows * np.hanning(WINDOW_SAMPLES).astype(np.float32), FFT_SIZE)
    bands = np.log((spectrum.real**2 + spectrum.imag**2) @ _mel_filters() + POWER_FLOOR)
    return _standardised(bands)


def _shortened(steps: Floats, count: int) -> Floats:
    """Without that many of its first steps. A piece may have been written in the margin, so the blankest go."""
    return np.delete(steps, np.argsort(-steps[: 2 * count, -1], kind="stable")[:count], axis=0)


def _standardised(bands: Floats) -> Floats:
    standardised: Floats = (bands - bands.mean(axis=0)) / (bands.std(axis=0, ddof=len(bands) > 1) + 1e-5)
    return standardised.astype(np.float32)


@cache
def _mel_filters() -> Floats:
    """Triangles of equal area on Slaney's scale, linear to 1 kHz at 15 mels, then 27 mels to a factor of 6.4."""
    mels = np.linspace(0, 15 + 27 * np.log(SAMPLE_RATE_HZ / 2000) / np.log(6.4), MEL_BANDS + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * 6.4 ** ((mels - 15) / 27))
    hertz = np.fft.rfftfreq(FFT_SIZE, 1 / SAMPLE_RATE_HZ)
    triangles = [np.interp(hertz, edges[n : n + 3], [0, 2 / (edges[n + 2] - edges[n]), 0]) for n in range(MEL_BANDS)]
    return np.array(triangles, np.float32).T


@cached(LRUCache(1), condition=threading.Condition())
def _session(source: str) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    # Every window has another length, so a plan of the memory would never be used twice.
    options.enable_mem_pattern = False
    folder = files.pull()
    try:
        return onnxruntime.InferenceSession(folder / files.GRAPH_FILE, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # The runtime's errors share no other base.
        raise SpeechreadError(
            "invalid_model", f'"{folder}" cannot be loaded ({error}). Delete it to have it made again.', "model"
        ) from None
