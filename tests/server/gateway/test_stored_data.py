"""Lessons and models under crashes, full disks, several users and any name."""

import io
import os
import sys
import threading
import unicodedata
import zipfile
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest

from speechread.store.models import BUNDLED
from tests.conftest import ROOT
from tests.support.media import ffmpeg, remuxed
from tests.support.servers import Processes, eventually, free_port, frozen, server_in_threads, wait_until_ready

MODEL, OTHER_MODEL = (
    (ROOT / f"tests/compatibility/0.1.0/{kind}.speechread").read_bytes() for kind in ("mixtures", "networks")
)
SAM = "/v1/lessons/Sam"
# The whole server. As on a new machine, its first training finds nothing compiled yet.
NEW_SERVER = """
import os, sys
from speechread_server import processes, settings
from speechread_server.gateway.server import gateway_server
with processes.open_transport(settings.read_settings()) as transport:
    os.environ["NUMBA_CACHE_DIR"] = sys.argv[1]
    gateway_server(settings.read_settings(), transport).run()
"""


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "models"


@pytest.fixture
def server(folder):
    with server_in_threads(models=folder) as server:
        yield server


def files(folder):
    return {
        path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"
    }


def begin(server, path=SAM, **plan):
    return server.put(path, json={"voice": True} | (plan or {"phrases": ["lift blue two"]})).raise_for_status().json()


def add(server, content, **fields):
    return server.post(f"{SAM}/takes", data={"text": "lift blue two"} | fields, files={"file": ("take.mp4", content)})


def train(server):
    location = server.post(f"{SAM}/trainings").headers["Location"]
    eventually(lambda: server.get(location).json()["state"] in ("done", "failed"), 120)
    return server.get(location).json()


def test_a_crash_while_saving_an_excerpt_does_not_keep_the_whole_recording(tmp_path, folder, redis_server, clip):
    long = remuxed(clip.path, "matroska", repeats=3)
    with Processes(tmp_path, models=folder, redis=redis_server.url) as processes, ThreadPoolExecutor() as pool:
        trainer, (gateway, url) = processes.worker("trainer"), processes.gateway()
        with httpx.Client(base_url=url, timeout=60) as server:
            eventually(lambda: 'workers{stage="trainer"} 1' in server.get("/metrics").text)
            begin(server)
            assert add(server, long, end=2.4).status_code == 201
            before = files(folder)
            with frozen(trainer):
                pool.submit(add, server, long, start=1, end=3)
                eventually(lambda: 'queue_depth{stage="trainer"} 1' in server.get("/metrics").text)
                gateway.kill()
                trainer.kill()
    assert all((folder / name).stat().st_size < 1000 for name in files(folder) - before)
    assert long not in [(folder / name).read_bytes() for name in before]
    with server_in_threads(models=folder):
        assert files(folder) == before


def test_an_excerpt_that_holds_nothing_leaves_nothing(server, folder, clip):
    begin(server)
    assert add(server, clip.content, start=50).status_code == add(server, b"no recording", end=1).status_code == 422
    assert files(folder) == {"lessons/Sam/lesson.json"}


def test_starting_removes_what_crashes_left(folder, clip):
    with server_in_threads(models=folder) as server:
        begin(server)
        add(server, clip.content).raise_for_status()
        for content in (MODEL, OTHER_MODEL):
            server.put("/v1/models/Sam", files={"file": content}).raise_for_status()
    before, partial = files(folder), f".{'0' * 32}.partial"
    places = [".", ".versions/Sam/1", "lessons/Sam", "lessons/Sam/takes", "lessons/Sam/cache", "lessons/Gone"]
    orphans = [
        f"lessons/Sam/takes/{'1' * 32}.json",
        "lessons/Sam/cache/2",
        "lessons/Gone/cache/3",
        ".versions/Gone/4/Gone.speechread",
    ]
    for name in [*(f"{place}/{partial}" for place in places), *orphans]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(b"left")
    with server_in_threads(models=folder):
        assert files(folder) == before and not (folder / "lessons" / "Gone").exists()


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_FSIZE"), reason="needs Linux")
def test_a_full_disk_gives_503_without_paths_and_changes_nothing(tmp_path, folder, clip):
    with Processes(tmp_path, models=folder, tracker_processes=0) as processes:
        # Python would leave bytecode cut short for later tests to read.
        processes.environment |= {"PYTHONDONTWRITEBYTECODE": "1", "SPEECHREAD_PORT": str(port := free_port())}
        gateway = processes.run(sys.executable, "-c", NEW_SERVER, tmp_path / "compiled")
        url = f"http://127.0.0.1:{port}"
        wait_until_ready(url)
        with httpx.Client(base_url=url, timeout=60) as server:
            begin(server)
            for _ in range(2):
                add(server, clip.content).raise_for_status()
            for content in (OTHER_MODEL, MODEL):
                server.put("/v1/models/Sam", files={"file": content}).raise_for_status()
            archive, before = server.get(f"{SAM}/archive").content, files(folder)
            # The kernel then refuses to write more than this to any file.
            psutil.Process(gateway.pid).rlimit(psutil.RLIMIT_FSIZE, (15_000, 15_000))
            answers = [
                add(server, clip.content),
                add(server, clip.content, end=2),
                server.put("/v1/models/Sam", files={"file": OTHER_MODEL}),
                server.put("/v1/models/new", files={"file": (BUNDLED / "grid-demo.speechread").read_bytes()}),
                server.post("/v1/models/Sam/rollback"),
                server.post("/v1/lessons/Copy/archive", files={"file": archive}),
                server.get(f"{SAM}/archive"),
            ]
            assert [answer.status_code for answer in answers] == [503] * len(answers)
            errors = [*(answer.json()["error"] for answer in answers), train(server)["error"]]
            assert all(error["code"] == "unavailable" and "/" not in error["message"] for error in errors), errors[-1]
            assert files(folder) == before
            assert server.delete(SAM).status_code == 204


def test_a_stale_editor_is_refused(server):
    read = begin(server, phrases=["yes"], revision="")

    def edit(phrase):
        return server.put(SAM, json=read | {"phrases": ["yes", phrase]})

    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(edit, "abcdefgh"))
    (saved,) = [answer.json() for answer in answers if answer.is_success]
    assert [answer.json()["error"]["code"] for answer in answers if answer.status_code == 409] == ["lesson_changed"] * 7
    assert server.put(SAM, json=read | {"revision": ""}).status_code == 409
    assert server.get(SAM).json() == saved
    assert begin(server, phrases=["no revision"])["phrases"] == ["no revision"]


@pytest.mark.parametrize(("own", "imported"), [(0, 1), (1, 0), (1, 2)])
def test_an_import_does_not_drop_a_plan(server, own, imported):
    plans = [{"phrases": ["yes"]}, {"grammar": "public <a> = go | stop;"}, {"grammar": "public <a> = up;"}]
    before = begin(server, **plans[own])
    begin(server, "/v1/lessons/Other", **plans[imported])
    answer = server.post(f"{SAM}/archive", files={"file": server.get("/v1/lessons/Other/archive").content})
    assert answer.status_code == 400 and "another name" in answer.text and server.get(SAM).json() == before


def test_exporting_while_takes_are_deleted_gives_sound_archives(server, folder):
    begin(server)
    (takes := folder / "lessons" / "Sam" / "takes").mkdir()
    for number in range(100):
        (takes / f"{number:032x}.mp4").write_bytes(os.urandom(100_000))
        (takes / f"{number:032x}.json").write_text(
            f'{{"id":"{number:032x}","text":"a","container":"mp4","created":{-number}}}'
        )
    deleting = threading.Thread(target=lambda: [server.delete(f"{SAM}/takes/{number:032x}") for number in range(100)])
    deleting.start()
    while deleting.is_alive():
        archive = zipfile.ZipFile(io.BytesIO(server.get(f"{SAM}/archive").raise_for_status().content))
        listed = [row.partition(",")[0] for row in archive.read("manifest.csv").decode().split()[1:]]
        assert set(listed) <= set(archive.namelist())


@pytest.mark.parametrize("name", ["अनीता", "น้ำผึ้ง", "Zoe\u0308", "علی\u200cرضا", "語" * 81])
def test_names_in_any_script_work_however_their_accents_are_typed(server, name):
    composed, decomposed = (unicodedata.normalize(form, name) for form in ("NFC", "NFD"))
    begin(server, f"/v1/lessons/{name}")
    for spelling, content in ((composed, MODEL), (decomposed, OTHER_MODEL)):
        assert server.put(f"/v1/models/{spelling}", files={"file": content}).json()["id"] == composed
        assert server.get(f"/v1/lessons/{spelling}").json()["name"] == composed
    server.post(f"/v1/models/{name}/rollback").raise_for_status()
    assert server.get(f"/v1/models/{name}/file").content == MODEL


def test_files_whose_names_are_decomposed_or_long_still_open(server, folder):
    for name in (unicodedata.normalize("NFD", "민수"), "語" * 85):
        (folder / "lessons" / name).mkdir(parents=True)
        (folder / "lessons" / name / "lesson.json").write_text('{"voice":true,"phrases":["Hi"]}')
        (folder / name).write_bytes(MODEL)
    for name in ("민수", "語" * 85):
        assert server.get(f"/v1/lessons/{name}").json()["name"] == server.get(f"/v1/models/{name}").json()["id"] == name


def test_a_name_too_long_for_a_file_gets_a_message(server):
    name = "語" * 100
    for answer in (
        server.put(f"/v1/lessons/{name}", json={"voice": True, "phrases": ["yes"]}),
        server.put(f"/v1/models/{name}", files={"file": MODEL}),
    ):
        assert answer.status_code == 400 and "81 characters" in answer.text


def test_a_name_with_the_suffix_does_not_roll_back_to_another_model(server):
    server.put("/v1/models/anna", files={"file": MODEL}).raise_for_status()
    assert not server.put("/v1/models/anna.speechread", files={"file": OTHER_MODEL}).json()["can_roll_back"]
    assert server.post("/v1/models/anna.speechread/rollback").status_code == 404
    assert server.get("/v1/models/anna.speechread/file").content == OTHER_MODEL


def test_a_new_model_does_not_inherit_the_default_from_a_deleted_one(server):
    server.put("/v1/models/anna", files={"file": MODEL}).raise_for_status()
    assert server.post("/v1/models/anna/default").json()["default"]
    server.delete("/v1/models/anna").raise_for_status()
    assert not server.put("/v1/models/anna", files={"file": OTHER_MODEL}).json()["default"]


def test_a_flagged_take_is_not_trained_on_until_it_is_kept(tmp_path, server, clip):
    def manifest():
        return zipfile.ZipFile(io.BytesIO(server.get(f"{SAM}/archive").content)).read("manifest.csv").decode()

    begin(server)
    still = ffmpeg("-i", clip.path, "-vf", "trim=end_frame=1,loop=49:1", tmp_path / "still.mp4").read_bytes()
    flagged = [add(server, clip.content, end=1).json(), add(server, still).json()]
    assert "cut off" in flagged[0]["problems"][0] and "hardly moved" in flagged[1]["problems"][0]
    assert server.get(SAM).json()["script"][0]["recorded"] == 0 and "takes/" not in manifest()
    assert "unless you keep them" in train(server)["error"]["message"]

    add(server, clip.content).raise_for_status()
    assert server.post(f"{SAM}/takes/{flagged[0]['id']}/keep").json()["kept"]
    assert [take["id"] in manifest() for take in flagged] == [True, False]
    (remark,) = [remark for remark in train(server)["remarks"] if "left out" in remark]
    assert "hardly moved" in remark
