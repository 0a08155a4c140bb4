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
POWER_FLOOR = 2.0**-24

# More runs at once than cores would only add their memory.
_running = threading.Semaphore(min(os.cpu_count() or 1, 4))


def pieces() -> list[str]:
    """What each column but the last, which is the blank, stands for. "▁" begins a word."""
    names: list[str] = json.loads((files.pull() / files.PIECES_FILE).read_bytes())
    return names


def log_posteriors(samples: Floats) -> Floats:
    """(samples,), of up to 32 s -> (steps, pieces + 1), with a step for each STEP_FRAMES begun."""
    session, features = _session(files.source()), log_mels(samples)
    with _running:
        result: Floats = session.run(None, {"log_mels": features})[0]
    return result


def log_mels(samples: Floats) -> Floats:
    """(frames, MEL_BANDS), as the network was trained on them: each band standardised over the whole input."""
    emphasised = np.pad(np.append(samples[:1], samples[1:] - PRE_EMPHASIS * samples[:-1]), WINDOW_SAMPLES // 2)
    windows = np.lib.stride_tricks.sliding_window_view(emphasised, WINDOW_SAMPLES)[:-1:HOP_SAMPLES]
    spectrum = np.fft.rfft(windows * np.hanning(WINDOW_SAMPLES).astype(np.float32), FFT_SIZE)
    bands = np.log((spectrum.real**2 + spectrum.imag**2) @ _mel_filters() + POWER_FLOOR)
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
    # Every window has another length, so a plan of the memory would never be used twice, and a pool would only grow.
    options.enable_mem_pattern = options.enable_cpu_mem_arena = False
    folder = files.pull()
    try:
        return onnxruntime.InferenceSession(folder / files.GRAPH_FILE, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # The runtime's errors share no other base.
        raise SpeechreadError(
            "invalid_model", f'"{folder}" cannot be loaded ({error}). Delete it to have it made again.', "model"
        ) from None
