"""Reading the text files that people type and save."""

import re
from contextlib import suppress
from pathlib import Path

from speechread.errors import ErrorCode, SpeechreadError

MAX_TEXT_FILE_BYTES = 64 * 2**20
UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]
# What editors and spreadsheets on Windows save, in each part of the world.
WINDOWS = ["cp874", "cp932", "cp949", "gb18030", "big5", *(f"cp{page}" for page in range(1250, 1259))]
# How many times likelier than any other encoding the likeliest must be. In a few words, wrong ones lead by up to 1.7.
LEAST_LEAD = 2.0
_JSGF_ENCODING = re.compile(rb"\s*#JSGF[ \t]+[^\s;]+[ \t]+([\w-]+)", re.IGNORECASE)


def read_text(path: Path, code: ErrorCode) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_TEXT_FILE_BYTES + 1)
    except OSError as error:
        raise SpeechreadError(code, f'"{path}" cannot be read: {error.strerror}.') from None
    if len(content) > MAX_TEXT_FILE_BYTES:
        raise SpeechreadError("too_large", f'"{path}" is larger than {MAX_TEXT_FILE_BYTES // 2**20} MB.')
    return decode_text(content, str(path), code)


def decode_text(content: bytes, name: str, code: ErrorCode) -> str:
    """Refuses text that could as well be in two encodings, because the wrong one gives other letters silently."""
    import chardet
    from chardet.registry import lookup_encoding

    header = _JSGF_ENCODING.match(content)
    declared = lookup_encoding(header[1].decode()) if header else None
    # Unicode stays possible, because an editor that saves a grammar as UTF-8 does not change its header.
    encodings = [*UNICODE, *([declared] if declared else WINDOWS)]
    best, *others = chardet.detect_all(
        content,
        ignore_threshold=True,
        max_bytes=len(content) + 1,
        include_encodings=encodings,
        no_match_encoding=declared,
    )
    rivals = (each["encoding"] for each in others if LEAST_LEAD * each["confidence"] > best["confidence"])
    if best["encoding"]:
        with suppress(UnicodeError):
            text = content.decode(best["encoding"])
            if all(content.decode(rival, "replace") == text for rival in rivals if rival):
                return text
    cause = "is not in the encoding that its header names" if declared else "is in an encoding that cannot be told"
    raise SpeechreadError(code, f'"{name}" {cause}. Save it as UTF-8, which spreadsheets call "CSV UTF-8".')
