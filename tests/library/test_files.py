import os

import pytest

from speechread import SpeechreadError
from speechread.atomic_files import write_atomically
from speechread.text_files import decode_text

POLISH, GREEK = "włącz światło | zamknij drzwi | proszę o wodę", "άνοιξε την πόρτα | ευχαριστώ"


def decoded(text, encoding):
    return decode_text(text.encode(encoding), "a.jsgf", "invalid_grammar")


@pytest.mark.parametrize(
    ("text", "encoding"), [(POLISH, "cp1250"), (GREEK, "cp1253"), ("kapıyı aç\nteşekkürler", "cp1254"), ("", "ascii")]
)
def test_windows_encodings_do_not_become_other_letters(text, encoding):
    assert decoded(text, encoding) == text


@pytest.mark.parametrize(
    ("named", "encoding", "words"),
    [
        ("windows-1250 pl", "cp1250", "żółty"),
        ("ISO8859-2", "iso8859-2", "są"),
        ("Cp1253", "cp1253", "ή"),
        ("ISO8859-1", "cp1252", "sí"),
        ("MS932", "cp932", "止"),
        ("ISO8859-1", "utf-8", "sí"),
        ("ISO8859-1", "utf-16", "sí"),
    ],
)
def test_a_jsgf_header_names_the_encoding_unless_the_file_is_unicode(named, encoding, words):
    text = f"#JSGF V1.0 {named};\ngrammar a;\npublic <a> = {words};"
    assert decoded(text, encoding) == text


@pytest.mark.parametrize(
    ("text", "encoding", "message"),
    [
        ("path,text\n" + "a.mp4,mañana\nb.mp4,baño\nc.mp4,sí\n" * 8, "cp1252", "cannot be told"),
        (f"#JSGF V1.0 UTF-8;\npublic <a> = {POLISH};", "cp1250", "header"),
    ],
)
def test_an_encoding_that_cannot_be_told_gets_a_message(text, encoding, message):
    with pytest.raises(SpeechreadError, match=f"a.jsgf.*{message}.*Save it as UTF-8"):
        decoded(text, encoding)


def test_a_write_removes_what_a_crash_left_in_its_folder_and_nothing_else(tmp_path):
    abandoned, in_progress, foreign = (tmp_path / f".{name}.partial" for name in ("a" * 32, "b" * 32, "download"))
    for path in (abandoned, in_progress, foreign):
        path.touch()
    for path in (abandoned, foreign):
        os.utime(path, (0, 0))
    write_atomically(tmp_path / "entry", b"")
    assert set(tmp_path.iterdir()) == {in_progress, foreign, tmp_path / "entry"}
