"""Reading the text files that people type and save."""

from pathlib import Path

from speechread.errors import ErrorCode, SpeechreadError

MAX_TEXT_FILE_BYTES = 64 * 2**20
# What editors and spreadsheets save. A few words are too little to tell other encodings from these.
ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "cp1251", "cp1252", "cp1256", "cp932", "cp949", "gb18030"]
LEAST_CONFIDENCE = 0.05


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
    import chardet

    guess = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=ENCODINGS)
    # Western text with few accents looks faintly like any other script, whereas those are recognised firmly.
    encoding = guess["encoding"] if guess["confidence"] >= LEAST_CONFIDENCE else "cp1252"
    try:
        return content.decode(encoding or "")
    except (LookupError, UnicodeError):
        raise SpeechreadError(code, f'"{name}" is not text in a known encoding. Save it as UTF-8.') from None
