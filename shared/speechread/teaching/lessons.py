"""Where lessons are kept: a folder for each, with a description, and two files for each take.

A take exists while its recording does. The recording is written last and deleted first, so that a crash never leaves
someone's face on the disk unlisted.
"""

import re
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Literal, get_args

import msgspec

from speechread.atomic_files import write_atomically
from speechread.errors import SpeechreadError
from speechread.language.words import split_words
from speechread.limits import MAX_PHRASE_CHARACTERS, MAX_TAKE_BYTES, MAX_TAKES
from speechread.model.store import ModelStore, is_valid_name
from speechread.training.cache import forget

FORMAT_VERSION = 1
# A file that is still half written after this long was left by a crash.
ABANDONED_SECONDS = 120
PRIVATE = 0o600

Container = Literal["webm", "mp4", "mov", "mkv", "avi", "mpg", "ts", "wav", "m4a", "mp3", "ogg", "flac"]
Seconds = Annotated[float, msgspec.Meta(ge=0, le=1e6)]


class Plan(msgspec.Struct, frozen=True):
    """What a person wants to be able to say: phrases as they typed them, or a grammar."""

    voice: bool
    phrases: list[str] = []
    grammar: str | None = None
    format_version: int = FORMAT_VERSION


class Take(msgspec.Struct, frozen=True):
    id: Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{32}\Z")]
    text: Annotated[str, msgspec.Meta(max_length=MAX_PHRASE_CHARACTERS)]
    """Its words, without capitals or punctuation. Empty for free talk, which `english` will transcribe."""
    container: Container
    created: float
    start: Seconds = 0.0
    end: Seconds | None = None
    problems: list[str] = []


class Lesson:
    """The lesson for the model of this name. It need not exist yet."""

    def __init__(self, models: ModelStore, name: str) -> None:
        self.name, self.folder = name, _folder(models) / models.path_for(name).stem
        self.cache_folder = self.folder / "cache"

    @property
    def exists(self) -> bool:
        return (self.folder / "lesson.json").is_file()

    def plan(self) -> Plan:
        if not self.exists:
            raise SpeechreadError("not_found", f'There is no lesson named "{self.name}".', "name")
        return decode_plan((self.folder / "lesson.json").read_bytes(), f'The lesson "{self.name}"')

    def save_plan(self, plan: Plan) -> None:
        if self.exists:
            self.plan()
        self._write(self.folder / "lesson.json", msgspec.json.encode(plan))

    def takes(self) -> list[Take]:
        """The oldest first."""
        takes = []
        for path in self.folder.glob("takes/*"):
            with suppress(FileNotFoundError):
                if path.suffix == ".partial":
                    if time.time() - path.stat().st_mtime > ABANDONED_SECONDS:
                        path.unlink()
                elif path.suffix[1:] in get_args(Container):
                    takes.append(self._describe(path))
        return sorted(takes, key=lambda take: (take.created, take.id))

    def take(self, take_id: str) -> Take:
        for path in self.folder.glob(f"takes/{take_id}.*") if re.fullmatch("[0-9a-f]{32}", take_id) else ():
            if path.suffix[1:] in get_args(Container):
                return self._describe(path)
        raise SpeechreadError("not_found", "There is no such take.", "id")

    def recording(self, take: Take) -> Path:
        return self.folder / "takes" / f"{take.id}.{take.container}"

    def add_take(self, take: Take, content: bytes) -> None:
        self.plan()
        if len(content) > MAX_TAKE_BYTES:
            raise SpeechreadError("too_large", f"A take may have at most {MAX_TAKE_BYTES // 2**20} MB.", "file")
        if sum(1 for _ in self.folder.glob("takes/*.json")) >= MAX_TAKES:
            raise SpeechreadError("too_large", f"A lesson may have at most {MAX_TAKES:,} takes.", "file")
        self.describe_take(take)
        self._write(self.recording(take), content)

    def describe_take(self, take: Take) -> None:
        self._write(self.recording(take).with_suffix(".json"), msgspec.json.encode(take))

    def delete_take(self, take: Take) -> None:
        with _writing():
            self.recording(take).unlink(missing_ok=True)
            self.recording(take).with_suffix(".json").unlink(missing_ok=True)
        self.forget_readings(take)

    def forget_readings(self, take: Take) -> None:
        """The cache holds mouth crops and sound, so it must not outlive the take."""
        with _writing():
            forget(self.cache_folder, self.recording(take))

    def replace_recording(self, take: Take, content: bytes) -> None:
        self._write(self.recording(take), content)
        self.describe_take(take)

    def delete(self) -> None:
        self.plan()
        with _writing():
            # The description goes last, so that a deletion that was cut short can be repeated.
            for folder in filter(Path.is_dir, list(self.folder.iterdir())):
                shutil.rmtree(folder)
            shutil.rmtree(self.folder)

    def _describe(self, recording: Path) -> Take:
        try:
            return msgspec.json.decode(recording.with_suffix(".json").read_bytes(), type=Take)
        except (FileNotFoundError, msgspec.DecodeError):
            # It stays listed, so that it can still be watched and deleted.
            found = {
                "id": recording.stem,
                "text": "",
                "container": recording.suffix[1:],
                "created": recording.stat().st_mtime,
            }
            return Take(**found, problems=["Its description is lost, so nobody knows what it says."])  # type: ignore[arg-type]

    def _write(self, path: Path, content: bytes) -> None:
        with _writing():
            write_atomically(path, content, PRIVATE)


def lessons_in(models: ModelStore) -> list[Lesson]:
    names = sorted(path.parent.name for path in _folder(models).glob("*/lesson.json"))
    return [Lesson(models, name) for name in filter(is_valid_name, names)]


def new_take(text: str, file_name: str, start: float = 0.0, end: float | None = None) -> Take:
    """The file's name only tells a browser how to play the recording again. Readers look at its bytes."""
    if len(text) > MAX_PHRASE_CHARACTERS:
        raise SpeechreadError("too_large", f"A phrase may have at most {MAX_PHRASE_CHARACTERS} characters.", "text")
    if text.strip() and not split_words(text):
        raise SpeechreadError("invalid_request", "The text has no words.", "text")
    if end is not None and end <= start:
        raise SpeechreadError("invalid_request", "The end is not after the start.", "end")
    # An excerpt is cut out and saved anew when it is checked.
    suffix = "mp4" if start or end else file_name.rpartition(".")[2].lower()
    container: Container = next((known for known in get_args(Container) if known == suffix), "webm")
    return Take(uuid.uuid4().hex, " ".join(split_words(text)), container, time.time(), start, end)


def decode_plan(content: bytes, name: str) -> Plan:
    try:
        version = msgspec.json.decode(content, type=dict[str, object]).get("format_version")
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise SpeechreadError("invalid_request", f"{name} has format {version}, which needs a newer speechread.")
        return msgspec.json.decode(content, type=Plan)
    except msgspec.DecodeError as error:
        raise SpeechreadError("invalid_request", f"{name} is damaged ({error}).") from None


def _folder(models: ModelStore) -> Path:
    return models.folder / "lessons"


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SpeechreadError("unavailable", f"The lesson cannot be changed on disk: {error.strerror}.") from None
