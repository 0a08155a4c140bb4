"""Files that a release wrote open, recognise and train again. make_fixtures.py wrote them; they never change."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest

import speechread
from speechread.synthetic.corpus import write_clip
from tests.support.servers import eventually, server_in_threads
from tests.support.training import network_steps

RELEASE = Path(__file__).parent / "0.1.0"
KINDS = ["mixtures", "networks", "aam-visemes"]
LESSON = "/v1/lessons/Zoë"


@pytest.fixture
def folder(tmp_path):
    shutil.unpack_archive(RELEASE / "models-folder.zip", tmp_path / "models")
    return tmp_path / "models"


def trained(server):
    location = server.post(f"{LESSON}/trainings").headers["Location"]
    eventually(lambda: server.get(location).json()["state"] in ("done", "failed"), 120)
    training = server.get(location).json()
    assert training["error"] is None
    return training


def default_of(server):
    return next(model["id"] for model in server.get("/v1/models").json()["data"] if model["default"])


@pytest.mark.parametrize("modality", ["audio", "visual", "av"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_model_recognises(kind, modality, clip):
    (utterance,) = speechread.load(RELEASE / f"{kind}.speechread").transcribe(clip.path, modality=modality).utterances
    assert (utterance.text, utterance.slots) == (clip.text, {"action": "lift", "colour": "blue", "digit": "2"})


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_adapts(tmp_path, kind, small_corpus, clip):
    with network_steps(5):
        speechread.train(small_corpus, tmp_path / "adapted", adapt=str(RELEASE / f"{kind}.speechread"))
    assert speechread.load(tmp_path / "adapted").transcribe(clip.path).text == clip.text


def test_a_model_can_require_lips(clip):
    transcript = speechread.load(RELEASE / "mixtures.speechread").transcribe(clip.path, require_lips=True)
    assert transcript.text == clip.text and transcript.utterances[0].lips_match > 0.5


def test_a_model_that_hears_with_english_reads_lips(clip):
    assert (
        speechread.load(RELEASE / "english-sound.speechread").transcribe(clip.path, modality="visual").text == clip.text
    )


def test_a_server_takes_the_models_and_gives_them_back_unchanged(tmp_path, clip):
    with server_in_threads(models=tmp_path) as server:
        for kind in KINDS:
            content = (RELEASE / f"{kind}.speechread").read_bytes()
            server.put(f"/v1/models/{kind}", files={"file": content}).raise_for_status()
            assert server.get(f"/v1/models/{kind}/file").content == content
            heard = server.post("/v1/transcriptions", data={"model": kind}, files={"file": clip.content})
            assert heard.json()["text"] == clip.text


@pytest.mark.parametrize("form", ["on disk", "exported"])
def test_a_lesson_opens_whole_and_trains_again(tmp_path, folder, clip, form):
    with server_in_threads(models=folder if form == "on disk" else tmp_path / "empty") as server:
        if form == "exported":
            server.post(f"{LESSON}/archive", files={"file": (RELEASE / "lesson-exported.zip").read_bytes()})
        lesson = server.get(LESSON).json()
        assert (lesson["voice"], lesson["phrases"]) == (True, ["Lift blue two", "Go red one!", "Stop green four"])
        assert [bool(take["problems"]) for take in lesson["takes"]] == [False] * 6 + [True]
        with zipfile.ZipFile(RELEASE / "lesson-exported.zip") as archive:
            for take in lesson["takes"]:
                assert server.get(f"{LESSON}/takes/{take['id']}").content == archive.read(f"takes/{take['id']}.mp4")
        training = trained(server)
        assert any("left out" in remark and "cut off" in remark for remark in training["remarks"])
        heard = server.post("/v1/transcriptions", data={"model": "Zoë"}, files={"file": clip.content})
        assert heard.json()["text"] == clip.text


def test_a_chosen_default_stays(folder):
    with server_in_threads(models=folder) as server:
        assert default_of(server) == "grid-demo"


def test_a_default_that_teaching_set_ends_even_if_its_lesson_is_then_deleted(folder):
    shutil.copy(RELEASE / "mixtures.speechread", folder / "Zoë.speechread")
    (folder / ".default").write_text("Zoë", "utf-8")
    with server_in_threads(models=folder) as server:
        server.delete(LESSON).raise_for_status()
        assert default_of(server) == "english"


def test_a_recording_that_a_crash_left_whole_is_cut_down_by_the_next_training(folder):
    whole = folder / "lessons" / "Zoë" / "takes" / f"{'a' * 32}.mp4"
    seconds = write_clip(whole, ["go", "red", "one", "stop", "green", "four"]).seconds
    take = {"id": whole.stem, "text": "go red one", "container": "mp4", "created": 9e9, "start": 0, "end": seconds / 2}
    whole.with_suffix(".json").write_text(json.dumps(take))
    with server_in_threads(models=folder) as server:
        trained(server)
        cut = server.get(f"{LESSON}/takes/{server.get(LESSON).json()['takes'][-1]['id']}").content
    assert not whole.exists()
    assert speechread.load(RELEASE / "mixtures.speechread").transcribe(cut).duration < 0.6 * seconds


def test_takes_of_a_phrase_with_a_sign_stay_that_phrase_s(folder):
    """0.1.0 stored "go -5" as "go 5"."""
    lesson = folder / "lessons" / "Zoë"
    for path, old, new in (
        (lesson / "lesson.json", "Go red one!", "Go -5"),
        *((path, "go red one", "go 5") for path in lesson.glob("takes/*.json")),
    ):
        path.write_text(path.read_text().replace(old, new))
    with server_in_threads(models=folder) as server:
        before = server.get(LESSON).json()
        server.put(LESSON, json={"voice": True, "phrases": ["Go 5", *before["phrases"]]}).raise_for_status()
        for each in (before, server.get(LESSON).json()):
            assert [take["text"] for take in each["takes"] if take["text"][:2] == "go"] == ["go -5"] * 2
