"""What a request names is either used or refused."""

import json
import subprocess

import openai
import pytest
from websockets.sync.client import connect

from speechread import Client, SpeechreadError
from tests.support.media import remuxed
from tests.support.servers import SPEECHREAD, server_in_threads

FILE, JSON = {"file": ("a.mp4", b"never read")}, {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def server():
    with server_in_threads(default_model="grid-demo") as server:
        yield server


@pytest.mark.parametrize(
    ("route", "content", "name"),
    [
        ("POST /v1/transcriptions", {"files": FILE, "data": {"modle": "a"}}, "modle"),
        ("POST /v1/transcriptions", {"files": FILE, "data": {"model": ["a", "b"]}}, "model"),
        ("POST /v1/transcriptions", {"files": [*FILE.items()] * 2}, "file"),
        ("POST /v1/transcriptions?model=a", {"files": FILE}, "model"),
        ("POST /v1/jobs", {"files": FILE, "data": {"format": "srt"}}, "format"),
        ("GET /v1/models?limit=1", {}, "limit"),
        ("PUT /v1/models/a", {"files": FILE, "data": {"default": "true"}}, "default"),
        ("PUT /v1/lessons/a", {"json": {"voice": True, "phrases": ["a"], "gramar": "b"}}, "gramar"),
        (
            "PUT /v1/lessons/a",
            {"content": '{"voice":true,"phrases":["a"],"phrases":["b"]}', "headers": JSON},
            "phrases",
        ),
        ("POST /v1/lessons/a/takes", {"files": FILE, "data": {"stop": "2"}}, "stop"),
        ("POST /v1/lessons/a/trainings", {"json": {"recipe": "neural"}}, "recipe"),
        ("POST /v1/models/a/rollback", {"data": {"version": "1"}}, "version"),
    ],
)
def test_unknown_and_repeated_fields_are_refused_by_name(server, route, content, name):
    answer = server.request(*route.split(), **content)
    error = answer.json()["error"]
    assert (answer.status_code, error["param"]) == (400, name) and f'"{name}"' in error["message"]


@pytest.mark.parametrize(
    ("query", "messages", "name"),
    [
        ("", ['{"type": "start", "modle": "a"}'], "modle"),
        ("", ['{"type": "start", "model": "a", "model": "grid-demo"}'], "model"),
        ("", ['{"type": "start"}', '{"type": "utterance_end", "at": 1}'], "at"),
        ("?model=a", ['{"type": "start"}'], "model"),
    ],
)
def test_a_socket_refuses_them_too(server, query, messages, name):
    with connect(f"ws{server.url[4:]}/v1/stream{query}") as socket:
        for message in messages:
            socket.send(message)
        assert json.loads(socket.recv(30))["error"]["param"] == name


def test_the_client_refuses_unknown_options(server):
    with Client(server.url) as client:
        with pytest.raises(SpeechreadError, match='"modle"'):
            client.transcribe(b"", modle=None)
        with pytest.raises(SpeechreadError, match='"type"'):
            list(client.stream([], type="end"))


@pytest.mark.parametrize(
    "name", ["whisper-1", "gpt-transcribe", "gpt-4o-transcribe-diarize", "gpt-4o-mini-transcribe-2025-12-15"]
)
def test_openai_s_names_mean_the_default_model_and_its_fields_pass(server, clip, name):
    client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="any")
    assert client.models.retrieve(name).id == "grid-demo"
    client.audio.transcriptions.create(model=name, file=clip.content, prompt="a", extra_body={"keywords": ["b"]})
    assert server.get("/v1/models/gpt-4o").status_code == 404


def test_min_confidence_reaches_every_interface(tmp_path, model_path, clip):
    stream, near_miss = remuxed(clip.path, "matroska"), tmp_path / "grammar.txt"
    near_miss.write_text("lift blue one")
    with server_in_threads(models=model_path.parent, default_model="talker") as server:
        client = Client(str(server.base_url))
        for least, accepted in ((None, False), (0, True)):
            options = {"grammar": near_miss.read_text(), "min_confidence": least}
            assert client.transcribe(clip.path, **options).utterances[0].accepted == accepted
            assert list(client.stream([stream], **options))[-1].accepted == accepted
    command = [SPEECHREAD, "transcribe", clip.path, "--model", model_path, "--grammar", near_miss]
    assert subprocess.run([*command, "--min-confidence", "0"], capture_output=True).stdout == b"lift blue one\n"
