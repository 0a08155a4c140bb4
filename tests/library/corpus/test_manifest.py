import openpyxl
import pytest

from speechread.corpus.manifest import read_manifest
from speechread.errors import SpeechreadError
from speechread.media.clip import Excerpt

CLEAN = "path,text,speaker\nclips/a.mp4,open the door,ann\nclips/b.mp4,café now,bob\n"


def rows(path):
    return [
        (clip.path.relative_to(path.parent).as_posix(), " ".join(clip.words), clip.speaker)
        for clip in read_manifest(path)
    ]


EXPECTED = [("clips/a.mp4", "open the door", "ann"), ("clips/b.mp4", "café now", "bob")]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace(",", "\t").encode("utf-16"),
        ("sep=;\n" + CLEAN.replace(",", ";")).encode(),
        ("My clips,,\n,,\n" + CLEAN.replace("\n", ",,\n\n") + "# done\n").encode(),
        'Speaker , PATH ,notes, Text\nann, clips\\a.mp4 ,x, "Open, the door!"\nbob,./clips/b.mp4,,  CAFÉ  now.'.encode(),
        "speaker,path,text\nann,clips/a.mp4,Open, the door\nbob,clips/b.mp4,café now".encode(),
    ],
)
def test_tables_load_however_they_were_saved(tmp_path, content):
    (tmp_path / "m.csv").write_bytes(content)
    assert rows(tmp_path / "m.csv") == EXPECTED


def test_a_workbook_loads(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["My clips"], [], ["Path", "Text", "Speaker"], *EXPECTED, ["c.mp4", 7, 1]):
        workbook.active.append(row)
    workbook.save(tmp_path / "m.xlsx")
    assert rows(tmp_path / "m.xlsx") == [*EXPECTED, ("c.mp4", "7", "1")]


def test_a_separate_sound_file_and_times(tmp_path):
    (tmp_path / "m.csv").write_text("path;text;audio;start;end\na.mp4;go;a.wav;1,5;1:02.25\nb.mp4;go;;;3\n")
    first, second = read_manifest(tmp_path / "m.csv")
    assert (first.audio, first.excerpt) == (tmp_path / "a.wav", Excerpt(1.5, 62.25))
    assert (second.audio, second.excerpt) == (None, Excerpt(0, 3))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("file,words\na.mp4,go", "no header row"),
        ("path,text\n", "lists no clips"),
        ("path,text\na.mp4,go\nb.mp4,", 'row 3: .*b.mp4" has no transcript'),
        ("path,text\n,go", "row 2: the path is empty"),
        ("path,text,speaker\na.mp4,go, now,ann", "row 2: it has more cells"),
        ('path,text\na.mp4,"go\nb.mp4,stop\n', "row 2: a quote is left open"),
        ("path,text,start\na.mp4,go,soon", 'row 2: the start "soon" is not a time'),
        ("path,text,start,end\na.mp4,go,2,1", "row 2: the end"),
        ("path,text,Text\na.mp4,go,stop", 'two "text" columns'),
    ],
)
def test_a_bad_table_names_the_row_and_cause(tmp_path, content, message):
    (tmp_path / "m.csv").write_text(content)
    with pytest.raises(SpeechreadError, match=f"m.csv.*{message}"):
        read_manifest(tmp_path / "m.csv")


def lay_out(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return [(clip.path.name, " ".join(clip.words)) for clip in read_manifest(folder)]


def test_a_folder_with_transcripts_beside_the_clips(tmp_path):
    files = {"a.MOV": "", "a.TXT": "Go now.\n", "._a.MOV": "", "day2/b.wav": "", "day2/b.txt": "stop"}
    assert lay_out(tmp_path, files) == [("a.MOV", "go now"), ("b.wav", "stop")]
    with pytest.raises(SpeechreadError, match=r'c\.wav" has no transcript'):
        lay_out(tmp_path, {"day2/c.wav": ""})


def test_a_folder_for_each_phrase(tmp_path):
    assert lay_out(tmp_path, {"Open_the door/1.mp4": "", "stop/1.mp4": ""}) == [
        ("1.mp4", "open the door"),
        ("1.mp4", "stop"),
    ]


@pytest.mark.parametrize(
    ("encoding", "texts"),
    [
        ("cp1250", ["włącz światło", "zamknij drzwi"]),
        ("cp1253", ["άνοιξε την πόρτα", "ευχαριστώ"]),
        ("cp1252", ["öffne die tür", "schließe das fenster"]),
        ("cp1251", ["открой дверь", "стоп"]),
        ("cp932", ["ドアを開けて", "止まれ"]),
        ("cp1256", ["افتح الباب", "توقف"]),
        ("utf-8", ["sì", "no"]),
    ],
)
def test_a_spreadsheet_s_own_encoding_gives_the_same_words(tmp_path, encoding, texts):
    (tmp_path / "m.csv").write_text("path,text\n" + "".join(f"a.mp4,{text}\n" for text in texts * 8), encoding)
    assert [text for _, text, _ in rows(tmp_path / "m.csv")] == texts * 8
