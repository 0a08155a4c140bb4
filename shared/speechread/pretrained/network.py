"""Fetching the pretrained network, keeping its converted form, and running it. One copy serves every model."""

import hashlib
import json
import logging
import os
import threading
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from speechread.arrays import Floats
from speechread.atomic_files import write_atomically
from speechread.errors import SpeechreadError
from speechread.features.mfcc import HOP_SAMPLES
from speechread.folders import cache_folder

DEFAULT_SOURCE = "facebook/wav2vec2-base-960h"
FILES = ["config.json", "preprocessor_config.json", "vocab.json", "model.safetensors"]
CONVERSION_VERSION = 1
STEP_SAMPLES, WINDOW_SAMPLES = 2 * HOP_SAMPLES, 400
# Longer speech is heard in pieces, each with some of its neighbours, which bounds the memory.
PIECE_STEPS, CONTEXT_STEPS = 300, 40

_loading = threading.Lock()
# More runs at once than cores would only add their memory.
_running = threading.Semaphore(min(os.cpu_count() or 1, 4))


def source() -> str:
    """A name on Hugging Face, or a folder."""
    return os.environ.get("SPEECHREAD_ENGLISH") or DEFAULT_SOURCE


def pull() -> Path:
    """The converted network, which is downloaded and made if need be."""
    name, folder = source(), Path(source()).expanduser()
    weights = folder / FILES[-1]
    identity = (str(weights.resolve()), weights.stat().st_mtime_ns) if weights.is_file() else name
    path = (
        cache_folder()
        / "pretrained"
        / f"{hashlib.sha256(repr((identity, CONVERSION_VERSION)).encode()).hexdigest()[:16]}.onnx"
    )
    if not path.is_file():
        from joblib.externals.loky import ProcessPoolExecutor

        # Converting takes more memory than serving does, and a process of its own gives all of it back.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(_convert, folder if folder.is_dir() else _download(name), path).result()
    return path


def posteriors(samples: Floats, tokens: Sequence[str]) -> Floats:
    """(samples,) -> (steps, tokens). Step i is centred on the middle of the i-th fiftieth of a second."""
    with _loading:
        session, numbers = _session(source())
    steps = -(-len(samples) // STEP_SAMPLES)
    margin = (WINDOW_SAMPLES - STEP_SAMPLES) // 2
    samples = np.pad(samples, (margin, steps * STEP_SAMPLES - len(samples) + margin))
    pieces = []
    for own in np.array_split(np.arange(steps), -(-steps // PIECE_STEPS)):
        first, last = max(own[0] - CONTEXT_STEPS, 0), own[-1] + 1 + CONTEXT_STEPS
        with _running:
            (log_posteriors,) = session.run(
                None, {"samples": samples[np.newaxis, first * STEP_SAMPLES : last * STEP_SAMPLES + 2 * margin]}
            )
        pieces.append(np.exp(log_posteriors[0, own - first]))
    chances = np.concatenate(pieces)
    return np.column_stack([chances[:, numbers[token]] if token in numbers else np.zeros(steps) for token in tokens])


@lru_cache(maxsize=1)
def _session(source: str) -> tuple[Any, dict[str, int]]:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    # Every utterance has another length, so a plan of the memory would never be used twice.
    options.enable_mem_pattern = False
    path = pull()
    try:
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # The runtime's errors share no other base.
        raise SpeechreadError(
            "invalid_model", f'"{path}" cannot be loaded ({error}). Delete it to have it made again.', "model"
        ) from None
    return session, json.loads(session.get_modelmeta().custom_metadata_map["tokens"])


def _download(name: str) -> Path:
    from huggingface_hub import hf_hub_download

    # The hub draws its progress bars only on a terminal.
    logging.getLogger(__name__).warning('Fetching "%s" for the model "english". This happens once.', name)
    try:
        paths = [hf_hub_download(name, file) for file in FILES]
    except Exception as error:  # The hub raises its HTTP library's errors as well as its own.
        cause = str(error).strip().partition("\n")[0]
        message = (
            f'The model "english" needs "{name}" from Hugging Face, which could not be downloaded ({cause}). '
            'Run "speechread pull" while online, or set SPEECHREAD_ENGLISH to a folder that holds it.'
        )
        raise SpeechreadError("unavailable", message, "model") from None
    return Path(paths[-1]).parent


def _convert(folder: Path, path: Path) -> None:
    import safetensors

    from speechread.pretrained.conversion import convert

    try:
        content = convert(folder)
    except (OSError, ValueError, KeyError, TypeError, safetensors.SafetensorError) as error:
        raise SpeechreadError("invalid_model", f'"{folder}" cannot serve as "english": {error}.', "model") from None
    try:
        write_atomically(path, content)
    except OSError as error:
        raise SpeechreadError(
            "unavailable", f'"{path}" cannot be written: {error.strerror}. Run "speechread pull".', "model"
        ) from None
