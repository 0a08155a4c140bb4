"""Getting the pretrained network onto this machine: downloading it, converting it and keeping only the result."""

import hashlib
import logging
import os
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from speechread.errors import SpeechreadError
from speechread.folders import cache_folder

DEFAULT_SOURCE = "nvidia/parakeet-ctc-0.6b"
REVISION = "ad09ba1cc62743fbc9814de5d2016fca9096485a"
WEIGHTS_SHA256, WEIGHTS_BYTES = "a1f5b1d2bc66d4a812a1c8ea48a9aa8678f863e1bd3ecbec3c75abd720897fda", 2_435_506_188
SOURCE_FILES = ("config.json", "tokenizer.json", "model.safetensors")
GRAPH_FILE, PIECES_FILE = "graph.onnx", "pieces.json"
CONVERSION_VERSION = 2
REPORT_EVERY_SECONDS = 3.0

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Download:
    """What the network's first use has to fetch. `progress` reaches 1 while it is being converted."""

    megabytes: int
    progress: float
    active: bool


def source() -> str:
    """A name on Hugging Face, or a folder."""
    return os.environ.get("SPEECHREAD_ENGLISH") or DEFAULT_SOURCE


def pending_download() -> Download | None:
    """None once it is ready. This reads the disk, so it also sees another process's download."""
    target = _target()
    if target.is_dir() or source() != DEFAULT_SOURCE:
        return None
    size = changed = 0.0
    with suppress(OSError):
        for status in (path.stat() for path in target.with_suffix(".partial").rglob("*") if path.is_file()):
            size, changed = size + status.st_size, max(changed, status.st_mtime)
    is_active = time.time() - changed < 10 * REPORT_EVERY_SECONDS
    return Download(round(WEIGHTS_BYTES / 1e6), round(min(size / WEIGHTS_BYTES, 1), 3), is_active)


def pull() -> Path:
    """The folder of the converted network, which is downloaded and made if need be."""
    if (target := _target()).is_dir():
        return target
    from filelock import FileLock

    scratch, folder = target.with_suffix(".partial"), Path(source()).expanduser()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_suffix(".lock")):
            if not target.is_dir():
                (converted := scratch / "converted").mkdir(parents=True, exist_ok=True)
                _convert(folder if folder.is_dir() else _download(source(), scratch), converted)
                converted.rename(target)
                shutil.rmtree(scratch)
                # Earlier releases kept their network in one file.
                for path in target.parent.glob("*.onnx"):
                    path.unlink()
    except OSError as error:
        message = f'The model "english" cannot be stored: {error.strerror}. Run "speechread pull" with 3.2 GB free.'
        raise SpeechreadError("unavailable", message, "model") from None
    return target


def _target() -> Path:
    weights = Path(source()).expanduser() / SOURCE_FILES[-1]
    identity = (str(weights.resolve()), weights.stat().st_mtime_ns) if weights.is_file() else source()
    digest = hashlib.sha256(repr((identity, REVISION, CONVERSION_VERSION)).encode()).hexdigest()
    return cache_folder() / "pretrained" / digest[:16]


def _download(name: str, folder: Path) -> Path:
    """The hub's own downloader would keep the files in its cache, and starts a broken download again from nothing."""
    from huggingface_hub import hf_hub_url, try_to_load_from_cache

    revision = REVISION if name == DEFAULT_SOURCE else None
    size = f" ({WEIGHTS_BYTES / 1e9:.1f} GB)" if revision else ""
    try:
        cached = [try_to_load_from_cache(name, file, revision=revision) for file in SOURCE_FILES]
        if all(isinstance(path, str) for path in cached):
            return Path(str(cached[0])).parent
        log.warning('Downloading "%s"%s for the model "english". This happens once, and can be resumed.', name, size)
        for file in SOURCE_FILES:
            _fetch(hf_hub_url(name, file, revision=revision), folder / file)
    except Exception as error:  # The hub raises its HTTP library's errors as well as its own.
        if isinstance(error, OSError) and error.filename:
            raise
        cause = str(error).strip().partition("\n")[0]
        message = (
            f'The model "english" needs "{name}"{size} from Hugging Face, which could not be downloaded ({cause}). '
            'Run "speechread pull" while online, or set SPEECHREAD_ENGLISH to a folder that holds it.'
        )
        raise SpeechreadError("unavailable", message, "model") from None
    with (folder / SOURCE_FILES[-1]).open("rb") as weights:
        is_whole = not revision or hashlib.file_digest(weights, "sha256").hexdigest() == WEIGHTS_SHA256
    if not is_whole:
        shutil.rmtree(folder)
        raise SpeechreadError("unavailable", f'"{name}" was damaged on the way. Run "speechread pull" again.', "model")
    return folder


def _fetch(url: str, path: Path) -> None:
    from huggingface_hub.utils import build_hf_headers, get_session  # type: ignore[attr-defined]

    with path.open("ab") as file:
        headers = build_hf_headers() | {"Range": f"bytes={file.tell()}-", "Accept-Encoding": "identity"}
        with get_session().stream("GET", url, headers=headers, follow_redirects=True, timeout=60) as response:
            # Nothing lies past what we have.
            if response.status_code == 416:
                return
            if response.raise_for_status().status_code != 206:
                file.truncate(file.seek(0))
            total, due = file.tell() + int(response.headers.get("content-length", 0)), 0.0
            for piece in response.iter_bytes():
                file.write(piece)
                if total > 1e7 and time.monotonic() >= due:
                    due = time.monotonic() + REPORT_EVERY_SECONDS
                    log.warning("Downloaded %.0f of %.0f MB.", file.tell() / 1e6, total / 1e6)


def _convert(folder: Path, target: Path) -> None:
    import safetensors

    from speechread.pretrained.conversion import convert

    log.warning('Converting the model "english" to 8 bits.')
    try:
        convert(folder, target / GRAPH_FILE, target / PIECES_FILE)
    except (FileNotFoundError, ValueError, KeyError, TypeError, safetensors.SafetensorError) as error:
        raise SpeechreadError("invalid_model", f'"{source()}" cannot serve as "english": {error}.', "model") from None
