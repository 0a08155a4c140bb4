"""Finding models by name: in a folder of the user's, then among those that come with speechread."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from speechread.atomic_files import changing, remove_partials, write_atomically
from speechread.errors import SpeechreadError
from speechread.folders import models_folder
from speechread.model.model import Model
from speechread.pretrained import english
from speechread.store.bundle import decode_model, load_model
from speechread.store.names import SUFFIX, entry_named, is_valid_name, name_in, normal_name

KEPT_VERSIONS = 5
BUNDLED = Path(__file__).parent / "bundled"
CHOSEN_DEFAULT = ".chosen-default"
# Version 0.1.0 wrote this file when a default was chosen, but also whenever a model was taught.
OLD_DEFAULT = ".default"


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
        self.lessons_folder = self.folder / "lessons"

    def paths(self) -> dict[str, Path]:
        files = [path for folder in (BUNDLED, self.folder) for path in sorted(folder.glob("*")) if path.is_file()]
        # Where stems collide, the user's folder wins, and in it the file with our suffix.
        files.sort(key=lambda path: (path.parent != BUNDLED, path.suffix == SUFFIX))
        ours = (path for path in files if path.suffix == SUFFIX or _looks_like_a_bundle(path))
        return {name_in(path.stem): path for path in ours if is_valid_name(name_in(path.stem))}

    def names(self) -> list[str]:
        return sorted({*self.paths(), english.NAME})

    def is_ours(self, name: str) -> bool:
        """Whether the model of this name comes with speechread."""
        return name == english.NAME or ((path := self._own_file(name)) is not None and path.parent == BUNDLED)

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
        paths, name = self.paths(), normal_name(name)
        path = paths.get(name) or next((path for path in paths.values() if name_in(path.name) == name), None)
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

    def find(self, name: str) -> Model | None:
        """The model of just this name, if there is one and it loads."""
        with suppress(SpeechreadError):
            return _load_once(self._file_to_change(name), self._scorers)
        return None

    def path_for(self, name: str) -> Path:
        """Where a new model of this name belongs."""
        return entry_named(self.folder, name, SUFFIX)

    def install(self, name: str, content: bytes) -> None:
        """Makes these bytes the model. The one they replace is kept, for jobs in flight and for rolling back."""
        if name == english.NAME:
            raise SpeechreadError("invalid_request", f'The name "{name}" is taken. Choose another.', "model")
        self.path_for(name)
        model = decode_model(content, name)
        model.compiled_grammar()
        with changing(self.folder, "The model"):
            self._replace(name, content, model.version)

    def roll_back(self, name: str, from_version: str | None = None) -> None:
        """Doing it again returns to the newer version. With `from_version`, no other version is undone."""
        with changing(self.folder, "The model"):
            stored = self._stored(None if name == english.NAME else self._file_to_change(name))
            if from_version not in (None, stored.model.version):
                message = f'The model "{name}" has been replaced meanwhile, so nothing was undone.'
                raise SpeechreadError("model_changed", message, "version")
            if (previous := stored.previous) is None:
                raise SpeechreadError("not_found", f'The model "{name}" has no earlier version.', "name")
            self._replace(name, previous.read_bytes(), _load_once(previous).version)

    def delete(self, name: str) -> None:
        if self.is_ours(name):
            raise SpeechreadError("forbidden", f'"{name}" comes with speechread and cannot be deleted.', "name")
        path = self._file_to_change(name)
        with changing(self.folder, "The model"):
            # Otherwise the next model to get this name would be the default without being chosen.
            for marker in (CHOSEN_DEFAULT, OLD_DEFAULT):
                if self._name_in(marker) == normal_name(name):
                    (self.folder / marker).unlink()
            # The model goes last, so that a deletion that was cut short can be repeated.
            with suppress(FileNotFoundError):
                shutil.rmtree(self._versions(name))
            path.unlink(missing_ok=True)

    def default_name(self) -> str:
        """The model that was last chosen, if it is still there."""
        if fixed := os.environ.get("SPEECHREAD_DEFAULT_MODEL"):
            return fixed
        name = self._chosen()
        return name if name and name in self.names() else english.NAME

    def choose_default(self, name: str) -> None:
        chosen = self.get(name).name
        with changing(self.folder, "The default model"):
            write_atomically(self.folder / CHOSEN_DEFAULT, chosen.encode())

    def tidy(self) -> None:
        """Removes what a crash has left, and settles whether the default of version 0.1.0 stands."""
        if not self.folder.is_dir():
            return
        with changing(self.folder, "The models"):
            remove_partials(self.folder)
            for versions in list(self.folder.glob(".versions/*/")):
                if self._own_file(name_in(versions.name)):
                    _prune(versions)
                else:
                    shutil.rmtree(versions)
            if (self.folder / OLD_DEFAULT).exists():
                if chosen := self._chosen():
                    write_atomically(self.folder / CHOSEN_DEFAULT, chosen.encode())
                (self.folder / OLD_DEFAULT).unlink()

    def _chosen(self) -> str | None:
        if chosen := self._name_in(CHOSEN_DEFAULT):
            return chosen
        # A model with a lesson was taught, which is all it took to be named there.
        old = self._name_in(OLD_DEFAULT)
        lessons = (name_in(path.parent.name) for path in self.lessons_folder.glob("*/lesson.json"))
        return old if old and old not in lessons else None

    def _name_in(self, marker: str) -> str | None:
        try:
            return normal_name((self.folder / marker).read_text("utf-8", "replace"))
        except OSError:
            return None

    def _own_file(self, name: str) -> Path | None:
        """Reading also takes a file's name, but "anna.speechread" may then be the model "anna"."""
        return self.paths().get(normal_name(name))

    def _file_to_change(self, name: str) -> Path:
        if (path := self._own_file(name)) is None:
            raise SpeechreadError("model_not_found", f'There is no model named "{name[:100]}".', "name")
        return path

    def _replace(self, name: str, content: bytes, version: str) -> None:
        target, versions, retired = self.path_for(name), self._versions(name), None
        try:
            if current := self._own_file(name):
                # A file that does not load is not worth returning to.
                with suppress(SpeechreadError):
                    if (old := _load_once(current).version) != version:
                        write_atomically(retired := versions / old / target.name, current.read_bytes())
            else:
                shutil.rmtree(versions, ignore_errors=True)
            write_atomically(target, content)
        except OSError:
            if retired:
                retired.unlink(missing_ok=True)
            raise
        finally:
            _prune(versions)

    def _stored(self, path: Path | None) -> Stored:
        if path is None:
            return Stored(english.english(), 0, True, None)
        model = _load_once(path)
        earlier = (each for each in self._retired(model.name) if each.parent.name != model.version)
        return Stored(model, int(path.stat().st_mtime), path.parent == BUNDLED, next(earlier, None))

    def _versions(self, name: str) -> Path:
        return entry_named(self.folder / ".versions", name)

    def _retired(self, name: str) -> list[Path]:
        try:
            return _latest_first(self._versions(name))
        except SpeechreadError, FileNotFoundError:
            # The name is too long to have versions, or they are being deleted.
            return []


def _latest_first(versions: Path) -> list[Path]:
    return sorted(versions.glob(f"*/*{SUFFIX}"), key=lambda path: -path.stat().st_mtime_ns)


def _prune(versions: Path) -> None:
    """Leaves only the latest whole versions."""
    kept = {path.parent for path in _latest_first(versions)[:KEPT_VERSIONS]}
    for folder in list(versions.glob("*")):
        if folder in kept:
            remove_partials(folder)
        else:
            shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        versions.rmdir()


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
    model = load_model(path)
    return replace(model if scorers else model.for_front_ends(), name=name_in(model.name))
