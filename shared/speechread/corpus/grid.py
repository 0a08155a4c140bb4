"""The GRID corpus, as distributed -> manifests."""

import hashlib
import os
import re
import shutil
import string
import tempfile
import zipfile
from pathlib import Path, PurePosixPath

import httpx

from speechread.atomic_files import write_output
from speechread.corpus.manifest import write_manifest
from speechread.errors import SpeechreadError
from speechread.progress import Progress, no_progress
from speechread.text_files import read_text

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
# In the order of their names' SHA-256, speaker 1's first 200 clips are for testing, the next 100 for development and
# the other 700 for training. Cutting at those clips' digests gives the same split for any part of the corpus, and
# keeps a sentence on one side for every speaker.
FIRST_DIGESTS = {"train": "46d5b73e719c", "dev": "2f3d2359ccc0", "test": ""}
# The benchmarks' speaker, whose alignments are among those that are not swapped.
TIMED_SPEAKER, ALIGN_RATE_HZ = "s1", 25_000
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
    files = sorted(folder.resolve().rglob("*"))
    parts: dict[str, list[tuple[str, str, str]]] = {"all": [], "train": [], "dev": [], "test": []}
    for path in sorted(files, key=_digest):
        if words := sentence(path.name):
            row = Path(os.path.relpath(path, out.resolve())).as_posix(), " ".join(words), _speaker(path)
            for part in ("all", next(name for name, first in FIRST_DIGESTS.items() if _digest(path) >= first)):
                parts[part].append(row)
    if not parts["all"]:
        raise SpeechreadError("invalid_manifest", f'"{folder}" holds no GRID videos, such as s1/bbaf2n.mpg.')
    parts["all"].sort()
    parts["train100"] = parts["train"][:100]
    for name, rows in parts.items():
        write_manifest(out / f"{name}.csv", rows)
    spoken = {word for _, text, _ in parts["train"] or parts["all"] for word in text.split()}
    write_output(out / "grid.jsgf", grammar(spoken).encode(), "out")
    timed = {path.stem: path for path in files if path.suffix == ".align" and _speaker(path) == TIMED_SPEAKER}
    names = (PurePosixPath(path).stem for path, _, speaker in parts["dev"] if speaker == TIMED_SPEAKER)
    if lines := [line for name in names if name in timed for line in _word_times(timed[name])]:
        write_output(out / "word-times.csv", "".join(["clip,start,end,word\n", *lines]).encode(), "out")
    return {out / f"{name}.csv": len(rows) for name, rows in parts.items()}


def _digest(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path.stem.lower())).hexdigest()


def _speaker(path: Path) -> str:
    return next((match[0] for part in reversed(path.parent.parts) if (match := re.match(r"s\d+", part))), "")


def _word_times(path: Path) -> list[str]:
    """Rows of CSV, in seconds, from the corpus's alignment of one clip."""
    spans = re.findall(r"(?m)^(\d{1,9}) (\d{1,9}) ([a-z]+)\s*$", read_text(path, "invalid_manifest"))
    return [
        f"{path.stem},{int(start) / ALIGN_RATE_HZ:g},{int(end) / ALIGN_RATE_HZ:g},{word}\n"
        for start, end, word in spans
        if word not in ("sil", "sp")
    ]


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
