"""The Python client's jobs, models and lessons. The voice-picking example's test trains through it."""

import pytest

from speechread import Client, SpeechreadError
from tests.support.media import cut, remuxed
from tests.support.servers import server_in_threads


@pytest.fixture
def client(start, tmp_path, model_path):
    with Client(start(models=tmp_path / "models", api_key="user", admin_key="boss").url, "boss") as client:
        client.import_model("talker", model_path)
        yield client


def code_of(action, *arguments, **options):
    with pytest.raises(SpeechreadError) as raised:
        action(*arguments, **options)
    return raised.value.code


def test_a_job_gives_its_transcript_or_its_failure(client, clip):
    good, bad = client.submit(clip.path), client.submit(b"no recording")
    assert client.wait(good) == client.job(good).result == client.transcribe(clip.content)
    assert code_of(client.wait, bad) == client.job(bad).error.code == "invalid_media"
    client.cancel(good)
    assert code_of(client.job, good) == "not_found"


def test_waiting_gives_up_and_the_job_stays(redis_server, model_path, clip):
    with server_in_threads(roles=(), redis=redis_server.url) as server, Client(server.url) as client:
        job = client.submit(clip.path, model="talker")
        assert code_of(client.wait, job, timeout=0) == "deadline_exceeded" and client.job(job).state == "queued"


def test_a_grammar_may_be_a_path(client, clip, tmp_path):
    (grammar := tmp_path / "orders.txt").write_text("lift blue {1..4:count}")
    content = remuxed(clip.path, "matroska")
    changed = [{"type": "grammar", "grammar": grammar}, *cut(content, [500])]
    assert client.transcribe(clip.path, grammar=grammar).utterances[0].slots == {"count": 2}
    assert list(client.stream([content], grammar=grammar))[-1].slots == {"count": 2}
    assert list(client.stream(changed))[-1].slots == {"count": 2}
    assert code_of(client.transcribe, clip.path, grammar=tmp_path / "missing.txt") == "invalid_grammar"


def test_models_are_managed(client, model_path):
    first = client.import_model("Zoë 2", model_path)["version"]
    assert client.import_model("Zoë 2", client.export_model("grid-demo"))["version"] != first
    assert client.roll_back("Zoë 2")["version"] == client.model("Zoë 2")["version"] == first
    assert client.export_model("Zoë 2") == model_path.read_bytes() and client.choose_default("Zoë 2")["id"] == "Zoë 2"
    assert code_of(client.delete_model, "Zoë 2?") == "model_not_found"
    client.delete_model("Zoë 2")
    assert {model["id"] for model in client.models()} == {"english", "grid-demo", "talker"}


def test_a_lesson_is_edited_and_moved(client, clip):
    client.put_lesson("Sam", phrases=[clip.text, "go red one"])
    take = client.add_take("Sam", clip.path, clip.text)["id"]
    assert client.keep_take("Sam", take)["kept"] and client.recording("Sam", take) == clip.content
    assert len(client.import_lesson("Copy", client.export_lesson("Sam"))["takes"]) == 1
    assert code_of(client.put_lesson, "Sam", phrases=["stop"], revision="") == "lesson_changed"
    client.cancel_training(training := client.start_training("Sam"))
    assert code_of(client.training, training) == "not_found"
    assert {code_of(client.delete_take, "Sam", id) for id in ("..", ".", "")} == {"invalid_request"}
    client.delete_take("Sam", take)
    client.delete_lesson("Copy")
    assert client.lessons() == [client.lesson("Sam")] and client.lesson("Sam")["takes"] == []
