"""Where lessons are kept: a folder for each, with a description, and two files for each take.

A take exists while its recording does. The recording is written last and deleted first, so that a crash never leaves
someone's face on the disk unlisted. Changes take turns under one lock; reading needs none.
"""

import hashlib
import re
import shutil
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path
from typing import Annotated, Literal, get_args

import msgspec

from speechread.atomic_files import ABANDONED_SECONDS, changing, remove_partials, write_atomically
from speechread.errors import SpeechreadError
from speechread.language.upgrading import texts_with_marks, usable_grammar
from speechread.language.words import split_words
from speechread.limits import MAX_PHRASE_CHARACTERS, MAX_TAKE_BYTES, MAX_TAKES
from speechread.store.models import ModelStore
from speechread.store.names import entry_named, is_valid_name, name_in, normal_name
from speechread.training.cache import forget, keep_only

FORMAT_VERSION = 1
PRIVATE = 0o600
UNCHECKED = "It has not been checked."
NO_FACE = "No face was seen. Face the camera, with light on your face."

Container = Literal["webm", "mp4", "mov", "mkv", "avi", "mpg", "ts", "wav", "m4a", "mp3", "ogg", "flac"]
Seconds = Annotated[float, msgspec.Meta(ge=0, le=1e6)]


class Plan(msgspec.Struct, frozen=True):
    """What a person wants to be able to say: phrases as they typed them, or a grammar."""

    voice: bool
    phrases: list[str] = []
    grammar: str | None = None
    format_version: int = FORMAT_VERSION
    start_from: str | None = None
    """The name of a model that knows the words already, and is only adapted to this person."""

    @property
    def revision(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self)).hexdigest()[:16]


class Take(msgspec.Struct, frozen=True):
    id: Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{32}\Z")]
    text: Annotated[str, msgspec.Meta(max_length=MAX_PHRASE_CHARACTERS)]
    """Its words, without capitals or punctuation. Empty for free talk, and for "none of these"."""
    container: Container
    created: float
    start: Seconds = 0.0
    end: Seconds | None = None
    problems: list[str] = []
    kept: bool = False
    """Someone wants it learnt from in spite of its problems."""
    has_marks: bool = False
    """False for a take from a release that dropped signs and the like from `text`."""
    none_of_these: bool = False
    """It says something that is none of the lesson's phrases."""
    correction: bool = False
    """It was labelled in use, after it had been misread or refused."""

    def with_marks(self, plan: Plan) -> Take:
        """`plan` is the one that it was recorded for."""
        texts = [] if self.has_marks else texts_with_marks(self.text, plan.phrases, plan.grammar)
        if len(texts) > 1:
            problem = f'It was stored without its signs, so it may say "{texts[0]}" or "{texts[1]}".'
            return msgspec.structs.replace(self, problems=[*self.problems, problem], kept=False, has_marks=True)
        return msgspec.structs.replace(self, text=next(iter(texts), self.text), has_marks=True)

    @property
    def usable(self) -> bool:
        return self.kept or not self.problems

    @property
    def has_face(self) -> bool:
        return not any(problem.startswith(NO_FACE.partition(".")[0]) for problem in self.problems)

    @property
    def is_excerpt(self) -> bool:
        """Whether its recording has yet to be cut down to `start` and `end`."""
        return bool(self.start or self.end)


class Lesson:
    """The lesson for the model of this name. It need not exist yet."""

    def __init__(self, models: ModelStore, name: str) -> None:
        self.name, self.folder = normal_name(name), entry_named(models.lessons_folder, name)
        self.cache_folder = self.folder / "cache"

    @property
    def exists(self) -> bool:
        return (self.folder / "lesson.json").is_file()

    def plan(self) -> Plan:
        try:
            return decode_plan((self.folder / "lesson.json").read_bytes(), f'The lesson "{self.name}"')
        except FileNotFoundError, NotADirectoryError:
            raise SpeechreadError("not_found", f'There is no lesson named "{self.name}".', "name") from None

    def save_plan(self, plan: Plan, revision: str | None = None, reworded: Mapping[str, str] = {}) -> None:
        """`revision` is that of the plan that was edited, or empty if there was none. Any other is not replaced.

        Takes whose text is a key of `reworded` get its value as their text.
        """
        with self._changing():
            present = self.plan().revision if self.exists else ""
            # Sending the same change twice loses nothing.
            if revision is not None and present not in (revision, plan.revision):
                change = "deleted" if not present else "changed" if revision else "begun"
                message = f'Someone else has {change} the lesson "{self.name}" meanwhile, so nothing was saved.'
                raise SpeechreadError("lesson_changed", message, "revision")
            moved = [take for take in self.takes() if take.text in reworded] if present != plan.revision else []
            with ExitStack() as on_failure:
                for take in moved:
                    self._write_description(msgspec.structs.replace(take, text=reworded[take.text]))
                    on_failure.callback(self._write_description, take)
                self._write_plan(plan)
                on_failure.pop_all()

    def takes(self) -> list[Take]:
        """The oldest first."""
        remove_partials(self.folder / "takes", ABANDONED_SECONDS)
        takes = []
        for path in self._recordings():
            with suppress(FileNotFoundError):
                takes.append(self._describe(path))
        return sorted(takes, key=lambda take: (take.created, take.id))

    def take(self, take_id: str) -> Take:
        for path in self._recordings(take_id) if re.fullmatch("[0-9a-f]{32}", take_id) else ():
            with suppress(FileNotFoundError):
                return self._describe(path)
        raise SpeechreadError("not_found", "There is no such take.", "id")

    def recording(self, take: Take) -> Path:
        return self.folder / "takes" / f"{take.id}.{take.container}"

    def add_take(self, take: Take, content: bytes) -> None:
        self.merge(lambda _: self.plan(), [take], lambda _: content)

    def merge(
        self, planned: Callable[[Plan | None], Plan], takes: Sequence[Take], content: Callable[[Take], bytes]
    ) -> None:
        """Adds those of the takes that are new, and saves what `planned` makes of the present plan: all or nothing."""
        with self._changing():
            before = self.plan() if self.exists else None
            plan = planned(before)
            present = {path.stem for path in self._recordings()}
            new = [take for take in takes if take.id not in present]
            _require_room(len(present) + len(new))
            try:
                # A new lesson must be listed before it holds recordings.
                if before is None:
                    self._write_plan(plan)
                for take in new:
                    self._write_take(take, content(take))
                if before not in (None, plan):
                    self._write_plan(plan)
            except BaseException:
                for take in new:
                    self._remove(take)
                if before is None:
                    (self.folder / "lesson.json").unlink(missing_ok=True)
                    self._tidy()
                raise

    def announce_excerpt(self, take: Take) -> None:
        """Describes a take whose recording is stored only once it has been cut down, by `store_excerpt`."""
        with self._changing():
            self.plan()
            _require_room(len(self._recordings()) + 1)
            self._write_description(take)

    def announced(self, take_id: str) -> Take:
        try:
            return msgspec.json.decode((self.folder / "takes" / f"{take_id}.json").read_bytes(), type=Take)
        except FileNotFoundError:
            raise SpeechreadError("unavailable", "Saving the take was interrupted. Send it again.") from None

    def store_excerpt(self, take_id: str, content: bytes) -> Take:
        with self._changing():
            take = msgspec.structs.replace(self.announced(take_id), start=0.0, end=None)
            self._write_take(take, content)
        return take

    def amend_take(self, take_id: str, **changes: object) -> Take:
        with self._changing():
            self._write_description(take := msgspec.structs.replace(self.take(take_id), **changes))
        return take

    def keep_take(self, take_id: str) -> Take:
        """Has it learnt from in spite of its problems."""
        if not (self.take(take_id).has_face or self.plan().voice):
            raise SpeechreadError("invalid_request", "This take shows no face, so it cannot teach the lips.", "id")
        return self.amend_take(take_id, kept=True)

    def delete_take(self, take: Take) -> None:
        with self._changing():
            self._remove(take)

    def forget_deleted(self) -> None:
        """A take or lesson that was deleted while it was being read may have got into the cache afterwards."""
        with self._changing():
            if self.exists:
                keep_only(self.cache_folder, self._recordings())
            else:
                self._tidy()

    def delete(self) -> None:
        self.plan()
        with self._changing():
            self.plan()
            # The description goes last, so that a deletion that was cut short can be repeated.
            for folder in filter(Path.is_dir, list(self.folder.iterdir())):
                shutil.rmtree(folder)
            shutil.rmtree(self.folder)

    def tidy(self) -> None:
        """Removes what a crash has left. It never removes a recording."""
        with self._changing():
            self._tidy()

    def _tidy(self) -> None:
        recordings = self._recordings()
        ids = {path.stem for path in recordings}
        for path in list(self.folder.glob(f"takes/{'[0-9a-f]' * 32}.json")):
            if path.stem not in ids:
                path.unlink()
        keep_only(self.cache_folder, recordings)
        for folder in (self.cache_folder, self.folder / "takes", self.folder):
            remove_partials(folder)
            if not self.exists:
                with suppress(OSError):
                    folder.rmdir()

    def _recordings(self, take_id: str = "*") -> list[Path]:
        try:
            return [path for path in self.folder.glob(f"takes/{take_id}.*") if path.suffix[1:] in get_args(Container)]
        except FileNotFoundError:
            return []

    def _remove(self, take: Take) -> None:
        self.recording(take).unlink(missing_ok=True)
        # The cache holds mouth crops and sound, so it must not outlive the take, nor may a half-written copy of either.
        forget(self.cache_folder, self.recording(take))
        for folder in (self.cache_folder, self.folder / "takes"):
            remove_partials(folder)
        self.recording(take).with_suffix(".json").unlink(missing_ok=True)

    def _describe(self, recording: Path) -> Take:
        try:
            take = msgspec.json.decode(recording.with_suffix(".json").read_bytes(), type=Take)
            return take if take.has_marks or not self.exists else take.with_marks(self.plan())
        except FileNotFoundError, msgspec.DecodeError:
            # It stays listed, so that it can still be watched and deleted.
            found = {
                "id": recording.stem,
                "text": "",
                "container": recording.suffix[1:],
                "created": recording.stat().st_mtime,
            }
            return Take(**found, problems=["Its description is lost, so nobody knows what it says."])  # type: ignore[arg-type]

    def _write_plan(self, plan: Plan) -> None:
        # An old take's text is spelled by the plan that it was recorded for, which is about to go.
        for path in self._recordings():
            with suppress(FileNotFoundError, msgspec.DecodeError):
                if not msgspec.json.decode(path.with_suffix(".json").read_bytes(), type=Take).has_marks:
                    self._write_description(self._describe(path))
        write_atomically(self.folder / "lesson.json", msgspec.json.encode(plan), PRIVATE)

    def _write_description(self, take: Take) -> None:
        write_atomically(self.recording(take).with_suffix(".json"), msgspec.json.encode(take), PRIVATE)

    def _write_take(self, take: Take, content: bytes) -> None:
        check_take_size(len(content))
        self._write_description(take)
        write_atomically(self.recording(take), content, PRIVATE)

    def _changing(self) -> AbstractContextManager[None]:
        return changing(self.folder.parent, "The lesson")


def lessons_in(models: ModelStore) -> list[Lesson]:
    return [lesson for lesson in _folders_in(models) if lesson.exists]


def tidy_lessons(models: ModelStore) -> None:
    for lesson in _folders_in(models):
        lesson.tidy()


def check_take_size(size_bytes: int) -> None:
    if size_bytes > MAX_TAKE_BYTES:
        raise SpeechreadError("too_large", f"A take may have at most {MAX_TAKE_BYTES // 2**20} MB.", "file")


def take_text(text: str, none_of_these: bool = False) -> str:
    """What was typed, as a take holds it."""
    if len(text) > MAX_PHRASE_CHARACTERS:
        raise SpeechreadError("too_large", f"A phrase may have at most {MAX_PHRASE_CHARACTERS} characters.", "text")
    if text.strip() and not split_words(text):
        raise SpeechreadError("invalid_request", "The text has no words.", "text")
    if text.strip() and none_of_these:
        raise SpeechreadError("invalid_request", 'A take that is "none of these" has no text.', "text")
    return " ".join(split_words(text))


def new_take(
    text: str,
    file_name: str,
    start: float = 0.0,
    end: float | None = None,
    *,
    none_of_these: bool = False,
    correction: bool = False,
) -> Take:
    """The file's name only tells a browser how to play the recording again. Readers look at its bytes."""
    text = take_text(text, none_of_these)
    if end is not None and end <= start:
        raise SpeechreadError("invalid_request", "The end is not after the start.", "end")
    # An excerpt is cut out and encoded anew before it is stored.
    suffix = "mp4" if start or end else file_name.rpartition(".")[2].lower()
    container: Container = next((known for known in get_args(Container) if known == suffix), "webm")
    marks = {"has_marks": True, "none_of_these": none_of_these, "correction": correction}
    return Take(uuid.uuid4().hex, text, container, time.time(), start, end, [UNCHECKED], **marks)


def decode_plan(content: bytes, name: str) -> Plan:
    try:
        version = msgspec.json.decode(content, type=dict[str, object]).get("format_version")
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise SpeechreadError("invalid_request", f"{name} has format {version}, which needs a newer speechread.")
        plan = msgspec.json.decode(content, type=Plan)
        return msgspec.structs.replace(plan, grammar=plan.grammar and usable_grammar(plan.grammar))
    except msgspec.DecodeError as error:
        raise SpeechreadError("invalid_request", f"{name} is damaged ({error}).") from None


def _folders_in(models: ModelStore) -> list[Lesson]:
    names = sorted(name_in(path.name) for path in models.lessons_folder.glob("*/"))
    return [Lesson(models, name) for name in filter(is_valid_name, names)]


def _require_room(takes: int) -> None:
    if takes > MAX_TAKES:
        raise SpeechreadError("too_large", f"A lesson may have at most {MAX_TAKES:,} takes.", "file")
