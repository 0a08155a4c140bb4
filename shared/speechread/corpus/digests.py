"""What a model keeps of its training clips and speakers: enough to know them again, and no path or name."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from speechread.corpus.manifest import LabelledClip

DIGEST_CHARACTERS = 12


def clip_digests(clips: Sequence[LabelledClip]) -> list[str]:
    """Of each one's bytes and excerpt, so that a copy under another name has the same. Empty if it cannot be read."""
    contents = {path: _of_file(path) for path in {clip.path for clip in clips}}
    return [
        contents[clip.path] and digest_of(f"{contents[clip.path]} {clip.excerpt.start:.3f} {clip.excerpt.end:.3f}")
        for clip in clips
    ]


def speaker_digests(clips: Sequence[LabelledClip]) -> list[str]:
    """Of each one's speaker. Empty if it names none."""
    return [clip.speaker and digest_of(clip.speaker.casefold()) for clip in clips]


def digest_of(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:DIGEST_CHARACTERS]


def _of_file(path: Path) -> str:
    # Reading a pipe would use it up.
    if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        with suppress(OSError), path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    return ""
