"""What a model and its lesson may be called, and finding the file or folder that has such a name."""

import unicodedata
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from speechread.errors import SpeechreadError

SUFFIX = ".speechread"
LONGEST_NAME = 100
# A name is also a file's, of which file systems allow 255 bytes.
LONGEST_NAME_BYTES = 255 - len(SUFFIX)
# Persian and the scripts of India spell words with the zero-width joiners.
_JOINERS = "\u200c\u200d"
# Some file system refuses each of these, so a file's name has them as a URL does.
_ESCAPES = str.maketrans({sign: f"%{ord(sign):02X}" for sign in '%/\\:*?"<>|'})


def normal_name(name: str) -> str:
    """Keyboards and file systems differ in whether an accent is a character of its own."""
    return unicodedata.normalize("NFC", name)


def name_in(file_stem: str) -> str:
    """The name that a file or folder stands for."""
    return normal_name(unquote(file_stem))


def is_valid_name(name: str) -> bool:
    """Files that start with a dot are the store's own, and invisible characters could disguise a name."""
    name = normal_name(name)
    return (
        0 < len(name) <= LONGEST_NAME
        and name[0] not in f". {_JOINERS}"
        and all(each.isprintable() or each in _JOINERS for each in name)
    )


def entry_named(folder: Path, name: str, suffix: str = "") -> Path:
    """The folder's entry for this name, however its accents are stored, or else the path for a new one."""
    if not is_valid_name(name):
        message = f"A name has 1 to {LONGEST_NAME} visible characters, and does not start with a dot or a space."
        raise SpeechreadError("invalid_request", message, "model")
    with suppress(OSError):
        for path in sorted(folder.iterdir()):
            if name_in(path.name) == normal_name(name) + suffix:
                return path
    stem = normal_name(name).translate(_ESCAPES)
    if (size := len(stem.encode())) > LONGEST_NAME_BYTES:
        message = (
            f"The name takes {size} bytes, and a file's name has room for {LONGEST_NAME_BYTES}, "
            f"which is {LONGEST_NAME_BYTES // 3} characters of most Asian scripts. Choose a shorter one."
        )
        raise SpeechreadError("invalid_request", message, "model")
    return folder / (stem + suffix)
