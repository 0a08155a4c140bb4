"""Mending, relabelling and correcting a lesson, and whether its model has kept up."""

import io
import zipfile

import pytest

from speechread.synthetic.corpus import write_clip
from tests.support.lessons import RemoteLesson
from tests.support.servers import server_in_threads


@pytest.fixture
def server(tmp_path):
    with server_in_threads(models=tmp_path / "models") as server:
        yield server


@pytest.mark.parametrize("name", ["Mum's phrases", "Bed 4/Sam", "a%2Fb", "x/../../y", 'C:\\<"?*|>', "Sam/takes"])
def test_any_name_is_one_file_in_its_folder(tmp_path, server, name):
    lesson = RemoteLesson(server, name).plan("Hello").install()
    first = lesson.model()["version"]
    lesson.install(server.get("/v1/models/grid-demo/file").content)
    assert server.post(f"{lesson.model_path}/rollback").json()["version"] == first
    assert [each["name"] for each in server.get("/v1/lessons").json()] == [lesson.model()["id"]] == [name]
    (stored,) = (tmp_path / "models").glob("*.speechread")
    assert not set(stored.name) & set('\\:*?"<>|')
    with server_in_threads(models=tmp_path / "models") as restarted:
        assert RemoteLesson(restarted, name).model()["can_roll_back"]


@pytest.mark.parametrize("name", [".versions", "..%2Fx", "%20Sam", "a%0Ab", "a%E2%80%AEb"])
def test_a_hidden_or_disguised_name_is_refused(server, name):
    answer = server.put(f"/v1/lessons/{name}", json={"voice": False, "phrases": ["Hello"]})
    assert answer.status_code == 400 and "visible characters" in answer.text


def test_rewording_moves_takes_once_and_only_to_a_phrase_of_the_lesson(server, clip):
    lesson = RemoteLesson(server, "Sam").plan("Up", "Down")
    for text in ("up", "down"):
        lesson.add(text, clip.content)
    for _ in range(2):
        lesson.plan("Down!", "Up!", reworded={"Up": "Down!", "Down": "Up!"})
        assert lesson.takes() == ["down", "up"]
    refused = server.put(lesson.path, json={"voice": False, "phrases": ["Left"], "reworded": {"Up": "Right"}})
    assert refused.json()["error"]["param"] == "reworded" and lesson.read()["phrases"] == ["Down!", "Up!"]


def test_phrases_that_only_punctuation_tells_apart_are_refused_unless_the_lesson_had_them(tmp_path, server):
    asking, stating = RemoteLesson(server, "A").plan("Pain?", "pain? "), RemoteLesson(server, "B").plan("Pain!")
    assert server.put(asking.path, json={"voice": False, "phrases": ["Pain?", "Pain!"]}).status_code == 400
    merging = server.post(f"{asking.path}/archive", files={"file": server.get(f"{stating.path}/archive").content})
    assert "said alike" in merging.text
    (tmp_path / "models/lessons/A/lesson.json").write_text('{"voice":false,"phrases":["Pain?","Pain!"]}')
    server.put(asking.path, json=asking.read() | {"voice": True}).raise_for_status()


def test_none_of_these_survives_an_export_but_is_no_row_of_its_manifest(server, clip):
    lesson = RemoteLesson(server, "Sam").plan("Hello")
    other, hello = lesson.add("", clip.content, none_of_these=True, correction=True), lesson.add("hello", clip.content)
    both = server.post(f"{lesson.path}/takes", data={"text": "a", "none_of_these": True}, files={"file": clip.content})
    assert both.status_code == server.put(f"{lesson.path}/takes/{hello['id']}/label", json={}).status_code == 400
    archive = server.get(f"{lesson.path}/archive").content
    manifest = zipfile.ZipFile(io.BytesIO(archive)).read("manifest.csv").decode()
    assert hello["id"] in manifest and other["id"] not in manifest
    assert server.post("/v1/lessons/Copy/archive", files={"file": archive}).json()["takes"] == [other, hello]
    assert other["none_of_these"] and other["correction"]


def test_a_model_knows_its_lesson_and_the_recorded_part_trains(tmp_path, server):
    def take(text, seed):
        write_clip(tmp_path / "take.mp4", text.split(), seed)
        return (tmp_path / "take.mp4").read_bytes()

    recorded = ["go red one", "stop green four"]
    lesson = RemoteLesson(server, "Sam").plan(*recorded, "lift blue two")
    for seed, text in enumerate(recorded):
        lesson.add(text, take(text, seed))
    other = lesson.add("", take("lift red three", 5), none_of_these=True)
    assert lesson.read()["model_state"] == "untrained"
    assert lesson.train(recorded_only=True)["model"]["phrases"] == recorded
    assert lesson.read()["model_state"] == "behind"
    assert lesson.plan("Stop, green four!", "Go red one").read()["model_state"] == "current"
    server.delete(f"{lesson.path}/takes/{other['id']}").raise_for_status()
    assert lesson.read()["model_state"] == "behind"
    assert lesson.install().read()["model_state"] == "unknown"


def test_a_correction_is_taken_in_at_once_and_none_of_these_is_refused(tmp_path, server):
    def take(text, seed):
        write_clip(tmp_path / "take.mp4", text.split(), seed)
        return (tmp_path / "take.mp4").read_bytes()

    def heard(content):
        return server.post("/v1/transcriptions", data={"model": "Sam"}, files={"file": content}).json()["text"]

    phrases = ["go red one", "stop green four", "lift blue two"]
    lesson = RemoteLesson(server, "Sam").plan(*phrases, voice=True)
    for seed, text in enumerate(2 * phrases):
        lesson.add(text, take(text, seed))
    first, again = lesson.train()["model"], take(phrases[0], 20)

    correction = lesson.add(phrases[0], again, correction=True)
    second = lesson.train()["model"]
    assert second["version"] != first["version"] and second["cross_validation"] == first["cross_validation"]
    assert (lesson.read()["model_state"], heard(again)) == ("current", phrases[0])
    lesson.add(phrases[1], take(phrases[1], 22))
    assert lesson.train(afresh=True)["model"]["cross_validation"]["clips"] == 8

    server.put(f"{lesson.path}/takes/{correction['id']}/label", json={"none_of_these": True}).raise_for_status()
    assert lesson.train()["model"]["phrases"] == first["phrases"]
    assert (heard(again), heard(take(phrases[1], 21))) == ("", phrases[1])


def test_a_lesson_starts_from_another_model_with_a_short_script(tmp_path, server, clip):
    RemoteLesson(server, "Ana").install()
    lesson = RemoteLesson(server, "Ben").plan(voice=True, start_from="Ana")
    lines = [line["text"] for line in lesson.read()["script"]]
    assert len(lines) <= 5 and lesson.train()["error"]["message"].startswith("Record a few lines")
    for seed, text in enumerate(lines[:3]):
        write_clip(tmp_path / "take.mp4", text.split(), seed)
        lesson.add(text, (tmp_path / "take.mp4").read_bytes())

    assert lesson.train()["state"] == "done"
    answer = server.post("/v1/transcriptions", data={"model": "Ben"}, files={"file": clip.content})
    assert answer.json()["text"] == clip.text
    assert len(RemoteLesson(server, "Cem").plan(voice=True, start_from="grid-demo").read()["script"]) == 24
    for wrong in ({"start_from": "english"}, {"start_from": "Ben"}, {"start_from": "Ana", "phrases": ["hello"]}):
        assert server.put(lesson.path, json={"voice": True, **wrong}).status_code == 400
    assert server.put(lesson.path, json={"voice": True, "start_from": "nobody"}).status_code == 404
