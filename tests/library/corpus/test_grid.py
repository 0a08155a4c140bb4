import shutil
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from typer.testing import CliRunner

from speechread.corpus.grid import download_speaker, write_manifests
from speechread.corpus.manifest import read_manifest
from speechread.errors import SpeechreadError
from speechread.language.grammar import compile_grammar
from speechread_server.cli.main import app

NAMES = [f"bba{letter}{digit}n" for letter in "abcdefgz" for digit in "z1289"]


@pytest.fixture
def mirror(tmp_path):
    (folder := tmp_path / "mirror").mkdir()
    with zipfile.ZipFile(folder / "s2.zip", "w") as archive:
        for name in (
            *(f"s2/{name}.mpg" for name in NAMES),
            "s2/Thumbs.db",
            "__MACOSX/s2/._bbaa1n.mpg",
            "../../swwy7s.mpg",
        ):
            archive.writestr(name, name)
    (folder / "s3.zip").write_bytes((folder / "s2.zip").read_bytes()[:500])
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_speaker_is_downloaded_and_listed(tmp_path, mirror):
    grid = tmp_path / "grid"
    result = CliRunner().invoke(app, ["corpus", "grid", str(grid), "--download", "2", "--source", mirror])

    assert result.exit_code == 0, result.output
    every, *parts = (
        {clip.path: clip for clip in read_manifest(grid / f"{name}.csv")} for name in ("all", "train", "dev", "test")
    )
    assert len(every) == 41 and sorted(every) == sorted(path for part in parts for path in part)
    assert set(every) == set((grid / "s2").iterdir())
    clip = every[grid / "s2" / "bbazzn.mpg"]
    assert (" ".join(clip.words), clip.speaker) == ("bin blue at z zero now", "s2")
    slots = compile_grammar((grid / "grid.jsgf").read_text()).slots(clip.words)
    assert (slots["colour"], slots["digit"]) == ("blue", "0")


@pytest.mark.parametrize(("speaker", "cause"), [(3, "not a zip"), (4, "404")])
def test_a_failed_download_leaves_nothing(tmp_path, mirror, speaker, cause):
    with pytest.raises(SpeechreadError, match=cause):
        download_speaker(speaker, tmp_path / "grid", mirror)
    assert not list((tmp_path / "grid").iterdir())


def test_the_split_is_that_of_the_benchmarks(tmp_path, data):
    ours = data / "grid-s1"
    shutil.copytree(ours / "as-distributed" / "alignments", tmp_path / "alignments")
    (tmp_path / "s1").mkdir()
    for clip in (*read_manifest(ours / "train.csv"), *read_manifest(ours / "dev.csv")):
        (tmp_path / "s1" / f"{clip.path.stem}.mpg").touch()
    write_manifests(tmp_path, tmp_path)

    for name in ("train.csv", "train100.csv", "dev.csv"):
        made, used = ([(c.path.stem, c.words) for c in read_manifest(folder / name)] for folder in (tmp_path, ours))
        assert made == used
    made, used = ((folder / "word-times.csv").read_text().splitlines() for folder in (tmp_path, ours))
    assert len(made) == 31 and set(made) <= set(used)
