"""What a model and its lesson may be called, and finding the file or folder that has such a name."""

import unicodedata
from contextlib import suppress
from pathlib import Path

from speechread.errors import SpeechreadError

SUFFIX = ".speechread"
LONGEST_NAME = 100
# A name is also a file's, of which file systems allow 255 bytes.
LONGEST_NAME_BYTES = 255 - len(SUFFIX)
# Persian and the scripts of India spell words with the zero-width joiners.
_INNER_SIGNS = "_ .-\u200c\u200d"


def normal_name(name: str) -> str:
    """Keyboards and file systems differ in whether an accent is a character of its own."""
    return unicodedata.normalize("NFC", name)


def is_valid_name(name: str) -> bool:
    name = normal_name(name)
    return (
        0 < len(name) <= LONGEST_NAME
        and (name[0].isalnum() or name[0] == "_")
        and all(each.isalnum() or each in _INNER_SIGNS or unicodedata.category(each)[0] == "M" for each in name)
    )


def entry_named(folder: Path, name: str, suffix: str = "") -> Path:
    """The folder's entry for this name, however its accents are stored, or else the path for a new one."""
    if not is_valid_name(name):
        message = (
            f"A model's name has at most {LONGEST_NAME} letters, digits, spaces, dots and dashes, "
            "and starts with a letter or a digit."
        )
        raise SpeechreadError("invalid_request", message, "model")
    wanted = normal_name(name) + suffix
    with suppress(OSError):
        for path in sorted(folder.iterdir()):
            if normal_name(path.name) == wanted:
                return path
    if (size := len(normal_name(name).encode())) > LONGEST_NAME_BYTES:
        message = (
            f"The name takes {size} bytes, and a file's name has room for {LONGEST_NAME_BYTES}, "
            f"which is {LONGEST_NAME_BYTES // 3} characters of most Asian scripts. Choose a shorter one."
        )
        raise SpeechreadError("invalid_request", message, "model")
    return folder / wanted
