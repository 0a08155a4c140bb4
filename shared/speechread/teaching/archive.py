"""A lesson as one ZIP file: its own folder, and a manifest so that `speechread train` can read it once unpacked."""

import zipfile
import zlib
from typing import IO

import msgspec

from speechread.corpus.manifest import manifest_text
from speechread.errors import SpeechreadError
from speechread.limits import MAX_GRAMMAR_CHARACTERS, MAX_TAKE_BYTES, MAX_TAKES
from speechread.teaching.lessons import Lesson, Take, decode_plan
from speechread.teaching.script import script

MAX_DESCRIPTION_BYTES = 8 * MAX_GRAMMAR_CHARACTERS
# Recordings are compressed already, so an archive that swells by more than this holds something else.
MOST_SWELLING = 4


def export_lesson(lesson: Lesson, file: IO[bytes]) -> None:
    plan, takes = lesson.plan(), lesson.takes()
    with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
        archive.writestr("lesson.json", msgspec.json.encode(plan))
        rows = [(_entry(take), take.text, "", "", take.start, take.end or "") for take in takes]
        archive.writestr("manifest.csv", manifest_text(rows))
        for take in takes:
            archive.writestr(f"takes/{take.id}.json", msgspec.json.encode(take))
            archive.write(lesson.recording(take), _entry(take))


def import_lesson(lesson: Lesson, file: IO[bytes]) -> None:
    """Adds to a lesson that exists, and never replaces a take. Nothing is written unless the whole archive is sound."""
    size = file.seek(0, 2)
    try:
        with zipfile.ZipFile(file) as archive:
            entries = archive.infolist()
            if (
                len(entries) > 5 * MAX_TAKES
                or sum(each.file_size for each in entries) > MOST_SWELLING * size + MAX_DESCRIPTION_BYTES
            ):
                raise SpeechreadError("too_large", "The archive holds more than a lesson can.", "file")
            # Unpacking and packing again often puts everything into one more folder.
            root = min(
                (name for name in archive.namelist() if name.rpartition("/")[2] == "lesson.json"), key=len, default=""
            )[: -len("lesson.json")]
            plan = decode_plan(_read(archive, f"{root}lesson.json", MAX_DESCRIPTION_BYTES), "The archive's lesson")
            described = (
                name
                for name in archive.namelist()
                if name.startswith(f"{root}takes/") and name.endswith(".json") and "/." not in name
            )
            takes = [msgspec.json.decode(_read(archive, name, MAX_DESCRIPTION_BYTES), type=Take) for name in described]
            for take in takes:
                _read(archive, root + _entry(take), MAX_TAKE_BYTES)
            if lesson.exists:
                own = lesson.plan()
                phrases = [*own.phrases, *plan.phrases] if own.grammar is None else []
                plan = msgspec.structs.replace(own, phrases=list(dict.fromkeys(phrases)))
            script(plan)
            lesson.save_plan(plan)
            for take in takes:
                if not lesson.recording(take).exists():
                    lesson.add_take(take, archive.read(root + _entry(take)))
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, RuntimeError, ValueError, OSError) as error:
        raise SpeechreadError(
            "invalid_request", f"This is not an exported lesson, or is damaged ({error}).", "file"
        ) from None


def _entry(take: Take) -> str:
    return f"takes/{take.id}.{take.container}"


def _read(archive: zipfile.ZipFile, name: str, most_bytes: int) -> bytes:
    if archive.getinfo(name).file_size > most_bytes:
        raise SpeechreadError("too_large", f'"{name}" in the archive is over {most_bytes // 2**20} MB.', "file")
    return archive.read(name)
