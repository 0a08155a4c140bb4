"""A lesson as one ZIP file: its own folder, and a manifest so that `speechread train` can read it once unpacked."""

import zipfile
import zlib
from contextlib import suppress
from functools import partial
from typing import IO, cast

import msgspec

from speechread.corpus.manifest import manifest_text
from speechread.errors import SpeechreadError
from speechread.limits import MAX_GRAMMAR_CHARACTERS, MAX_TAKE_BYTES, MAX_TAKES
from speechread.teaching.lessons import Lesson, Plan, Take, decode_plan
from speechread.teaching.script import require_distinct, script

MAX_DESCRIPTION_BYTES = 8 * MAX_GRAMMAR_CHARACTERS
MAX_TAKE_DESCRIPTION_BYTES = 8 * 2**10
# The list of entries of the largest lesson is a third of this.
LARGEST_READ_BYTES = 8 * 2**20
# Recordings are compressed already, so an archive that swells by more than this holds something else.
MOST_SWELLING = 4


def export_lesson(lesson: Lesson, file: IO[bytes]) -> None:
    plan, rows = lesson.plan(), []
    with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
        archive.writestr("lesson.json", msgspec.json.encode(plan))
        for take in lesson.takes():
            # It may have been deleted since it was listed.
            with suppress(FileNotFoundError):
                archive.write(lesson.recording(take), _entry(take))
                archive.writestr(f"takes/{take.id}.json", msgspec.json.encode(take))
                # A row with no text would be transcribed and learnt as free talk.
                if take.usable and not take.none_of_these:
                    rows.append((_entry(take), take.text, "", "", take.start, take.end or ""))
        archive.writestr("manifest.csv", manifest_text(rows))


def import_lesson(lesson: Lesson, file: IO[bytes]) -> None:
    """Adds to a lesson that exists, and never replaces a take. Nothing is written unless the whole archive is sound."""
    size = file.seek(0, 2)
    try:
        with zipfile.ZipFile(cast(IO[bytes], _SmallReads(file))) as archive:
            entries = archive.infolist()
            if (
                len(entries) > 5 * MAX_TAKES
                or sum(each.file_size for each in entries) > MOST_SWELLING * size + MAX_DESCRIPTION_BYTES
            ):
                raise _too_much()
            names = dict.fromkeys(archive.namelist())
            # Unpacking and packing again often puts everything into one more folder.
            plans = (name for name in names if name.rpartition("/")[2] == "lesson.json")
            root = min(plans, key=len, default="").removesuffix("lesson.json")
            plan = decode_plan(_read(archive, f"{root}lesson.json", MAX_DESCRIPTION_BYTES), "The archive's lesson")
            described = (
                msgspec.json.decode(_read(archive, name, MAX_TAKE_DESCRIPTION_BYTES), type=Take)
                for name in names
                if name.startswith(f"{root}takes/") and name.endswith(".json") and "/." not in name
            )
            takes = list({take.id: take.with_marks(plan) for take in described}.values())

            def recording(take: Take) -> bytes:
                return _read(archive, root + _entry(take), MAX_TAKE_BYTES)

            for take in takes:
                recording(take)
            # Compiling a grammar can be slow, so it is first done while other lessons can still be changed.
            script(plan)
            lesson.merge(partial(_joined, plan), takes, recording)
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, RuntimeError, ValueError, OSError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise SpeechreadError(
            "invalid_request", f"This is not an exported lesson, or is damaged ({cause}).", "file"
        ) from None


def _joined(imported: Plan, own: Plan | None) -> Plan:
    if own is None:
        return imported
    if own.grammar != imported.grammar:
        ours = "phrases" if own.grammar is None else "a grammar"
        theirs = "phrases" if imported.grammar is None else "a different grammar" if own.grammar else "a grammar"
        message = f"This lesson has {ours} and the archive has {theirs}. Import it under another name."
        raise SpeechreadError("invalid_request", message, "file")
    script(plan := msgspec.structs.replace(own, phrases=list(dict.fromkeys([*own.phrases, *imported.phrases]))))
    require_distinct(plan.phrases, own.phrases, imported.phrases)
    return plan


def _entry(take: Take) -> str:
    return f"takes/{take.id}.{take.container}"


def _read(archive: zipfile.ZipFile, name: str, most_bytes: int) -> bytes:
    """Inflates no more than the entry says that it holds. If it holds more, its checksum fails."""
    entry = archive.getinfo(name)
    if entry.file_size > most_bytes:
        raise SpeechreadError("too_large", f'"{name}" in the archive is over {most_bytes // 2**10:,} kB.', "file")
    # With the other methods, zipfile inflates all that it has read, however little it is asked for.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        message = f'"{name}" in the archive is compressed in an unusual way. Pack it as an ordinary ZIP file.'
        raise SpeechreadError("invalid_request", message, "file")
    with archive.open(entry) as packed:
        return b"".join(iter(partial(packed.read, 2**20), b""))


def _too_much() -> SpeechreadError:
    return SpeechreadError("too_large", "The archive holds more than a lesson can.", "file")


class _SmallReads:
    """zipfile reads the list of entries in one piece, and builds an object for each before they can be counted."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.seek, self.tell, self.seekable = file, file.seek, file.tell, file.seekable

    def read(self, size: int = -1) -> bytes:
        if size > LARGEST_READ_BYTES:
            raise _too_much()
        return self._file.read(size)
