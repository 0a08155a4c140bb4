"""Reading the text files that people type and save."""

from pathlib import Path

import charset_normalizer

from speechread.errors import ErrorCode, SpeechreadError

MAX_TEXT_FILE_BYTES = 64 * 2**20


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
    match = charset_normalizer.from_bytes(content).best()
    if match is None:
        raise SpeechreadError(code, f'"{name}" is not a text file.')
    return str(match)
