"""The GRID corpus, as distributed -> manifests."""

import os
import re
import shutil
import string
import tempfile
import zipfile
import zlib
from pathlib import Path, PurePosixPath

import httpx

from speechread.corpus.manifest import write_manifest
from speechread.errors import SpeechreadError
from speechread.progress import Progress, no_progress

ZENODO = "https://zenodo.org/records/3625687/files"
CREDIT = "GRID is by Cooke, Barker, Cunningham and Shao (2006), under CC BY 4.0."
DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
# A clip's name spells its sentence, one character a slot. Many speakers' alignment folders are swapped in the
# distributed copy, so the names are the only safe source of transcripts.
SLOTS = {
    "command": {word[0]: word for word in ("bin", "lay", "place", "set")},
    "colour": {word[0]: word for word in ("blue", "green", "red", "white")},
    "preposition": {word[0]: word for word in ("at", "by", "in", "with")},
    "letter": {letter: letter for letter in string.ascii_lowercase if letter != "w"},
    "digit": dict(zip("z123456789", DIGITS, strict=True)),
    "adverb": {word[0]: word for word in ("again", "now", "please", "soon")},
}
VIDEO_SUFFIXES = {".mpg", ".mp4", ".mov"}
DEV_SHARE = 10
LARGEST_CLIP_BYTES = 64 * 2**20


def sentence(clip_name: str) -> list[str] | None:
    """The words that a file name such as "bbaf2n.mpg" spells, or None if it is no GRID video."""
    path = PurePosixPath(clip_name.lower())
    if path.suffix not in VIDEO_SUFFIXES or len(path.stem) != len(SLOTS):
        return None
    words = [slot.get(character, "") for slot, character in zip(SLOTS.values(), path.stem, strict=True)]
    return words if all(words) else None


def grammar(spoken: set[str]) -> str:
    """JSGF with a slot for each position, holding those words that are in `spoken`."""
    rules = ["public <sentence> = " + " ".join(f"<{name}> {{{name}}}" for name in SLOTS) + ";"]
    for name, slot in SLOTS.items():
        words = [
            f"{word} {{{DIGITS.index(word)}}}" if word in DIGITS else word for word in slot.values() if word in spoken
        ]
        rules.append(f"<{name}> = {' | '.join(words)};")
    return "#JSGF V1.0;\ngrammar grid;\n\n" + "\n".join(rules) + "\n"


def write_manifests(folder: Path, out: Path) -> dict[Path, int]:
    """Writes the manifests and the grammar, and returns each manifest's number of clips."""
    parts: dict[str, list[tuple[str, str, str]]] = {"all": [], "train": [], "dev": []}
    for path in sorted(folder.resolve().rglob("*")):
        if words := sentence(path.name):
            speaker = next((match[0] for part in reversed(path.parent.parts) if (match := re.match(r"s\d+", part))), "")
            row = Path(os.path.relpath(path, out.resolve())).as_posix(), " ".join(words), speaker
            # Split by sentence, so that a clip stays on its side when more speakers are added.
            for part in ("all", "train" if zlib.crc32(row[1].encode()) % DEV_SHARE else "dev"):
                parts[part].append(row)
    if not parts["all"]:
        raise SpeechreadError("invalid_manifest", f'"{folder}" holds no GRID videos, such as s1/bbaf2n.mpg.')
    for name, rows in parts.items():
        write_manifest(out / f"{name}.csv", rows)
    (out / "grid.jsgf").write_text(grammar({word for _, text, _ in parts["train"] for word in text.split()}), "utf-8")
    return {out / f"{name}.csv": len(rows) for name, rows in parts.items()}


def download_speaker(speaker: int, folder: Path, source: str = ZENODO, progress: Progress = no_progress) -> None:
    """Unpacks one speaker's videos into `folder`/sN. The folder appears only once it is complete."""
    target, url = folder / f"s{speaker}", f"{source.rstrip('/')}/s{speaker}.zip"
    if target.exists():
        return
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".") as scratch:
            archive, unpacked = Path(scratch, "speaker.zip"), Path(scratch, "videos")
            with httpx.stream("GET", url, follow_redirects=True, timeout=60) as response, archive.open("wb") as file:
                total = int(response.raise_for_status().headers.get("content-length", 0))
                for piece in response.iter_bytes():
                    file.write(piece)
                    progress(f"Downloading speaker {speaker}", response.num_bytes_downloaded, total)
            _unpack(archive, unpacked)
            unpacked.rename(target)
    except (httpx.HTTPError, httpx.InvalidURL, zipfile.BadZipFile, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise SpeechreadError("unavailable", f"Speaker {speaker} could not be fetched from {url}: {cause}") from None


def _unpack(archive: Path, folder: Path) -> None:
    folder.mkdir()
    with zipfile.ZipFile(archive) as contents:
        for entry in contents.infolist():
            # Only the last part of a name is used, so an archive cannot write outside the folder.
            name = PurePosixPath(entry.filename).name
            if sentence(name) and entry.file_size <= LARGEST_CLIP_BYTES:
                with contents.open(entry) as packed, (folder / name).open("wb") as file:
                    shutil.copyfileobj(packed, file)
