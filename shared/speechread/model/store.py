"""Finding models by name: in a folder of the user's, then among those that come with speechread."""

import os
import re
from functools import lru_cache
from pathlib import Path

import platformdirs

from speechread.errors import SpeechreadError
from speechread.model.bundle import load_model
from speechread.model.model import Model

DEFAULT_MODEL = "grid-demo"
SUFFIX = ".speechread"
BUNDLED = Path(__file__).parent / "bundled"
_NAME = re.compile(r"\w[\w .-]{0,99}")


def default_folder() -> Path:
    return Path(os.environ.get("SPEECHREAD_MODELS") or platformdirs.user_data_path("speechread") / "models")


class ModelStore:
    """A model's name is its file's name without the suffix. Names are only ever matched against a listing."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or default_folder()

    def paths(self) -> dict[str, Path]:
        files = [path for folder in (BUNDLED, self.folder) for path in sorted(folder.glob("*")) if path.is_file()]
        # Where stems collide, the user's folder wins, and in it the file with our suffix.
        files.sort(key=lambda path: (path.parent != BUNDLED, path.suffix == SUFFIX))
        ours = (path for path in files if path.suffix == SUFFIX or _looks_like_a_bundle(path))
        return {path.stem: path for path in ours if _NAME.fullmatch(path.stem)}

    def path(self, name: str) -> Path:
        paths = self.paths()
        path = paths.get(name) or next((path for path in paths.values() if path.name == name), None)
        if path is None:
            message = f'There is no model named "{name[:100]}". Available: {", ".join(sorted(paths))}.'
            raise SpeechreadError("model_not_found", message, "model")
        return path

    def get(self, name: str) -> Model:
        return _load_once(self.path(name))

    def path_for(self, name: str) -> Path:
        """Where a new model of this name belongs."""
        if not _NAME.fullmatch(name):
            message = "A model's name has at most 100 letters, digits, spaces, dots and dashes, and starts with no dot."
            raise SpeechreadError("invalid_request", message, "model")
        return self.folder / (name + SUFFIX)


def find_model(name_or_path: str | Path, folder: Path | None = None) -> Model:
    """For the command line and Python, whose users may also give a path."""
    path = Path(name_or_path)
    if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        return _load_once(path)
    return ModelStore(folder).get(str(name_or_path))


def _looks_like_a_bundle(path: Path) -> bool:
    """`train --out` takes any file name, so the suffix is no requirement."""
    try:
        with path.open("rb") as file:
            return file.read(10)[8:] == b'{"'
    except OSError:
        return False


def _load_once(path: Path) -> Model:
    try:
        status = path.stat()
    except OSError:
        raise SpeechreadError("model_not_found", f'The model "{path.stem}" has been removed.', "model") from None
    return _load_version(path.absolute(), status.st_ino, status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=64)
def _load_version(path: Path, *file_identity: int) -> Model:
    return load_model(path)
