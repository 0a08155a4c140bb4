"""Finding models by name: in a folder of the user's, then among those that come with speechread."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from speechread.atomic_files import write_output
from speechread.errors import SpeechreadError
from speechread.folders import models_folder
from speechread.model.bundle import decode_model, load_model
from speechread.model.model import Model
from speechread.pretrained import english

SUFFIX = ".speechread"
KEPT_VERSIONS = 5
BUNDLED = Path(__file__).parent / "bundled"
_NAME = re.compile(r"\w[\w .-]{0,99}")


def is_valid_name(name: str) -> bool:
    return _NAME.fullmatch(name) is not None


class Stored(NamedTuple):
    model: Model
    created: int
    """Unix time."""
    is_bundled: bool
    previous: Path | None
    """The version that rolling back would restore."""


class ModelStore:
    """A model's name is its file's name without the suffix. Names are only ever matched against a listing."""

    def __init__(self, folder: Path | None = None, scorers: bool = True) -> None:
        """Without their `scorers`, which only decoding needs, models take a twentieth of the memory."""
        self.folder, self._scorers = folder or models_folder(), scorers

    def paths(self) -> dict[str, Path]:
        files = [path for folder in (BUNDLED, self.folder) for path in sorted(folder.glob("*")) if path.is_file()]
        # Where stems collide, the user's folder wins, and in it the file with our suffix.
        files.sort(key=lambda path: (path.parent != BUNDLED, path.suffix == SUFFIX))
        ours = (path for path in files if path.suffix == SUFFIX or _looks_like_a_bundle(path))
        return {path.stem: path for path in ours if is_valid_name(path.stem)}

    def names(self) -> list[str]:
        return sorted({*self.paths(), english.NAME})

    def is_ours(self, name: str) -> bool:
        """Whether the model of this name comes with speechread."""
        return name == english.NAME or ((path := self.paths().get(name)) is not None and path.parent == BUNDLED)

    def stored(self, name: str) -> Stored:
        return self._stored(None if name == english.NAME else self.path(name))

    def everything(self) -> Iterator[Stored]:
        """Each model that loads, by name."""
        for _, path in sorted({**self.paths(), english.NAME: None}.items()):
            with suppress(SpeechreadError):
                yield self._stored(path)

    def path(self, name: str) -> Path:
        if name == english.NAME:
            raise SpeechreadError("not_found", f'"{name}" is pretrained, and has no file of ours.', "model")
        paths = self.paths()
        path = paths.get(name) or next((path for path in paths.values() if path.name == name), None)
        if path is None:
            message = f'There is no model named "{name[:100]}". Available: {", ".join(self.names())}.'
            raise SpeechreadError("model_not_found", message, "model")
        return path

    def get(self, name: str, version: str | None = None) -> Model:
        """`version` may be one that has since been replaced."""
        if name == english.NAME:
            return english.english()
        model = _load_once(self.path(name), self._scorers)
        if version in (None, model.version):
            return model
        for path in self._retired(name):
            if path.parent.name == version:
                return _load_once(path, self._scorers)
        raise SpeechreadError("model_changed", f'The model "{name}" has been replaced. Send the clip again.')

    def path_for(self, name: str) -> Path:
        """Where a new model of this name belongs."""
        if not is_valid_name(name):
            message = "A model's name has at most 100 letters, digits, spaces, dots and dashes, and starts with no dot."
            raise SpeechreadError("invalid_request", message, "model")
        return self.folder / (name + SUFFIX)

    def install(self, name: str, content: bytes) -> None:
        """Makes these bytes the model. The one they replace is kept, for jobs in flight and for rolling back."""
        if name == english.NAME:
            raise SpeechreadError("invalid_request", f'The name "{name}" is taken. Choose another.', "model")
        target = self.path_for(name)
        model = decode_model(content, name)
        model.language()
        with suppress(SpeechreadError):
            current = self.path(name)
            if (version := _load_once(current).version) != model.version:
                write_output(self._versions(name) / version / target.name, current.read_bytes(), "model")
        write_output(target, content, "model")
        for path in self._retired(name)[KEPT_VERSIONS:]:
            shutil.rmtree(path.parent, ignore_errors=True)

    def roll_back(self, name: str) -> None:
        """Doing it again returns to the newer version."""
        model, _, _, previous = self.stored(name)
        if previous is None:
            raise SpeechreadError("not_found", f'The model "{name}" has no earlier version.', "name")
        self.install(model.name, previous.read_bytes())

    def delete(self, name: str) -> None:
        if self.is_ours(name):
            raise SpeechreadError("forbidden", f'"{name}" comes with speechread and cannot be deleted.', "name")
        # Reading also takes a file's name, but that may be some other model's.
        if (path := self.paths().get(name)) is None:
            raise SpeechreadError("model_not_found", f'There is no model named "{name[:100]}".', "name")
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            raise SpeechreadError("forbidden", f"The model cannot be deleted: {error.strerror}.", "name") from None
        shutil.rmtree(self._versions(path.stem), ignore_errors=True)

    def default_name(self) -> str:
        """The model that was last chosen or taught, if it is still there."""
        if fixed := os.environ.get("SPEECHREAD_DEFAULT_MODEL"):
            return fixed
        with suppress(OSError):
            if (name := (self.folder / ".default").read_text("utf-8", "replace")) in self.names():
                return name
        return english.NAME

    def choose_default(self, name: str) -> None:
        write_output(self.folder / ".default", self.get(name).name.encode(), "model")

    def _stored(self, path: Path | None) -> Stored:
        if path is None:
            return Stored(english.english(), 0, True, None)
        model = _load_once(path)
        earlier = (each for each in self._retired(model.name) if each.parent.name != model.version)
        return Stored(model, int(path.stat().st_mtime), path.parent == BUNDLED, next(earlier, None))

    def _versions(self, name: str) -> Path:
        return self.folder / ".versions" / self.path_for(name).stem

    def _retired(self, name: str) -> list[Path]:
        """The latest first."""
        return sorted(self._versions(name).glob(f"*/*{SUFFIX}"), key=lambda path: -path.stat().st_mtime_ns)


def find_model(name_or_path: str | None, folder: Path | None = None) -> Model:
    """For the command line and Python, whose users may also give a path."""
    store = ModelStore(folder)
    if name_or_path and os.path.isfile(name_or_path):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        return _load_once(Path(name_or_path))
    return store.get(name_or_path or store.default_name())


def _looks_like_a_bundle(path: Path) -> bool:
    """`train --out` takes any file name, so the suffix is no requirement."""
    try:
        with path.open("rb") as file:
            return file.read(10)[8:] == b'{"'
    except OSError:
        return False


def _load_once(path: Path, scorers: bool = True) -> Model:
    try:
        status = path.stat()
    except OSError:
        raise SpeechreadError("model_not_found", f'The model "{path.stem}" has been removed.', "model") from None
    return _load_version(path.absolute(), scorers, status.st_ino, status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=64)
def _load_version(path: Path, scorers: bool, *file_identity: int) -> Model:
    return load_model(path) if scorers else replace(load_model(path), scorers={})
