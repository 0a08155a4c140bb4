"""Writing one .npz file for each clip."""

import io
import os
import unicodedata
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from speechread.atomic_files import write_output
from speechread.corpus.digests import digest_of
from speechread.corpus.manifest import TABLE_SUFFIXES, LabelledClip, read_manifest
from speechread.errors import SpeechreadError
from speechread.exporting.extraction import extract
from speechread.media.clip import WHOLE_CLIP
from speechread.parallel import map_in_processes, one_native_thread
from speechread.progress import Progress, counted, no_progress
from speechread.recognizer import GrammarSource, Recognizer, load
from speechread.side_views import USUAL_CROP, Crop

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Exported:
    clip: Path
    file: Path | None
    """None if the clip failed, for the reason in `problem`."""
    problem: str | None
    warnings: list[str]


def export(
    clips: PathLike | Sequence[PathLike],
    model: PathLike | Recognizer | None,
    out: PathLike,
    *,
    crop_size: int = USUAL_CROP,
    square: bool = False,
    landmarks: bool = True,
    grammar: GrammarSource = None,
    progress: Progress = no_progress,
) -> list[Exported]:
    """Writes `out`/<clip>.npz for each of the clips, which may also be given by manifests and folders.

    A clip that fails does not stop the others.
    """
    recognizer, crop = model if isinstance(model, Recognizer) else load(model), Crop(crop_size, square)
    options = recognizer.options("av", grammar, None)
    paths = map(Path, [clips] if isinstance(clips, str | os.PathLike) else clips)
    listed = list({_source(clip): clip for path in paths for clip in _listed(path)}.values())
    tasks = list(zip(listed, _targets(listed, Path(out)), strict=True))
    with one_native_thread():
        results = map_in_processes(
            partial(_write, partial(extract, recognizer, crop=crop, options=options, landmarks=landmarks)), tasks
        )
        return list(counted(results, "Exporting", len(tasks), progress))


def _listed(path: Path) -> list[LabelledClip]:
    if os.path.isdir(path) or path.suffix.lower() in TABLE_SUFFIXES:  # noqa: PTH112 (never raises)
        return read_manifest(path, needs_text=False)
    return [LabelledClip(path, (), str(path))]


def _source(clip: LabelledClip) -> str:
    """What tells one clip from another."""
    part = "" if clip.excerpt == WHOLE_CLIP else f"#t={clip.excerpt.start},{clip.excerpt.end}"
    return os.path.realpath(clip.path) + part + (f" + {os.path.realpath(clip.audio)}" if clip.audio else "")


def _targets(clips: Sequence[LabelledClip], out: Path) -> list[Path]:
    """A name that another clip has, in this export or an earlier one, gets a digest of the clip's path."""
    targets, taken = [], set()
    for clip in clips:
        target = out / f"{clip.path.stem}.npz"
        # Some file systems do not tell these apart.
        name = unicodedata.normalize("NFC", target.name).casefold()
        if name not in taken and _is_free_for(target, _source(clip)):
            taken.add(name)
        else:
            target = out / f"{clip.path.stem}-{digest_of(_source(clip))}.npz"
        targets.append(target)
    return targets


def _is_free_for(target: Path, source: str) -> bool:
    try:
        with zipfile.ZipFile(target) as arrays, arrays.open("source.npy") as file:
            return str(np.load(file)) == source
    except OSError, KeyError, ValueError, EOFError, zipfile.BadZipFile:
        return not os.path.lexists(target)


def _write(arrays_of: Callable[[LabelledClip], dict[str, Any]], task: tuple[LabelledClip, Path]) -> Exported:
    clip, target = task
    try:
        arrays, content = arrays_of(clip), io.BytesIO()
        np.savez(content, source=_source(clip), **arrays)
        write_output(target, content.getvalue(), "out")
    except SpeechreadError as error:
        return Exported(clip.path, None, error.message, [])
    return Exported(clip.path, target, None, arrays["warnings"].tolist())
