"""Lessons, training and model versions over HTTP, on each transport."""

import json
import re
import ssl
import subprocess

import httpx
import psutil
import pytest
from websockets.sync.client import connect

from speechread.synthetic.corpus import write_clip
from tests.support.media import remuxed
from tests.support.servers import SPEECHREAD, Processes, eventually, free_port, frozen, server_in_threads

PHRASES = ["Lift blue two", "Go red one", "Stop green four"]


@pytest.fixture(scope="module")
def takes(tmp_path_factory):
    folder, made = tmp_path_factory.mktemp("takes"), []
    for seed, phrase in enumerate(PHRASES * 3):
        write_clip(folder / "take.mp4", phrase.lower().split(), seed)
        made.append((phrase, (folder / "take.mp4").read_bytes()))
    return made


def add(server, text, content):
    return server.post("/v1/lessons/Sam/takes", data={"text": text}, files={"file": ("take.mp4", content)})


def train(server):
    location = server.post("/v1/lessons/Sam/trainings").headers["Location"]
    eventually(lambda: server.get(location).json()["state"] in ("done", "failed"), 120)
    return server.get(location).json()


@pytest.mark.parametrize("transport", ["local", "redis"])
def test_teaching_from_the_first_take_to_deleting_everything(request, tmp_path, takes, clip, transport):
    redis = request.getfixturevalue("redis_server").url if transport == "redis" else None
    with server_in_threads(models=tmp_path / "models", redis=redis) as server:
        server.put("/v1/lessons/Sam", json={"voice": transport == "local", "phrases": PHRASES}).raise_for_status()
        refused = add(server, "Go red one", b"no recording")
        assert refused.status_code == 422 and str(tmp_path) not in refused.text
        assert [add(server, *take).json()["problems"] for take in takes[:2]] == [[], []]
        assert 'No take has "four"' in train(server)["error"]["message"]
        ids = [add(server, *take).json()["id"] for take in takes[2:]]
        assert [line["recorded"] for line in server.get("/v1/lessons/Sam").json()["script"]] == [3, 3, 3]

        model = train(server)["model"]
        assert (model["modalities"], model["default"]) == (["audio", "visual"][transport == "redis" :], False)
        assert (model["cross_validation"]["clips"], model["cross_validation"]["accuracy"]["visual"]) == (9, 100)
        heard = server.post("/v1/transcriptions", data={"model": "Sam"}, files={"file": clip.content})
        assert heard.json()["text"] == clip.text

        assert server.get(f"/v1/lessons/Sam/takes/{ids[0]}").content == takes[2][1]
        assert server.delete(f"/v1/lessons/Sam/takes/{ids[0]}").status_code == 204
        archive = server.get("/v1/lessons/Sam/archive").content
        assert len(server.post("/v1/lessons/Copy/archive", files={"file": archive}).json()["takes"]) == 8
        for path in ("lessons/Sam", "lessons/Copy", "models/Sam"):
            assert server.delete(f"/v1/{path}").status_code == 204
        assert {path.name for path in (tmp_path / "models").rglob("*") if path.is_file()} <= {".lock"}
        assert [each["id"] for each in server.get("/v1/models").json()["data"] if each["default"]] == ["english"]


def test_recognition_goes_on_during_a_training_and_cancelling_leaves_no_model(tmp_path, takes, model_path, clip):
    def trainings():
        return [each for each in psutil.Process().children() if "speechread_server.trainer.process" in each.cmdline()]

    with server_in_threads(models=tmp_path) as server:
        server.put("/v1/models/talker", files={"file": model_path.read_bytes()}).raise_for_status()
        server.put("/v1/lessons/Sam", json={"voice": False, "phrases": PHRASES}).raise_for_status()
        for take in takes[:3]:
            add(server, *take).raise_for_status()
        location = server.post("/v1/lessons/Sam/trainings").headers["Location"]
        (training,) = eventually(trainings)
        with frozen(training):
            heard = server.post("/v1/transcriptions", data={"model": "talker"}, files={"file": clip.content})
            assert heard.json()["text"] == clip.text and server.get(location).json()["state"] == "running"
            assert server.delete(location).json()["state"] == "cancelled"
        eventually(lambda: not training.is_running())
        assert server.get("/v1/models/Sam").status_code == 404
        assert len(server.get("/v1/lessons/Sam").json()["takes"]) == 3


def test_a_session_finishes_on_its_version_and_one_call_rolls_back(tmp_path, model_path, clip):
    def heard():
        return server.post("/v1/transcriptions", data={"model": "mine"}, files={"file": clip.content}).json()["text"]

    with server_in_threads(models=tmp_path) as server, connect(f"ws{server.url[4:]}/v1/stream") as socket:
        first = server.put("/v1/models/mine", files={"file": model_path.read_bytes()}).json()
        socket.send(json.dumps({"type": "start", "model": "mine"}))
        eventually(lambda: server.transport.health()["decoder"].queue_depth)
        second = server.put("/v1/models/mine", files={"file": server.get("/v1/models/grid-demo/file").content}).json()
        assert (first["can_roll_back"], second["can_roll_back"], heard()) == (False, True, "")
        for message in (
            json.dumps({"type": "grammar", "grammar": clip.text}),
            remuxed(clip.path, "matroska"),
            '{"type": "end"}',
        ):
            socket.send(message)
        assert [each["utterance"]["text"] for each in map(json.loads, socket) if each["type"] == "final"] == [clip.text]
        assert server.post("/v1/models/mine/rollback").json()["version"] == first["version"] and heard() == clip.text
        assert server.post("/v1/models/mine.speechread/rollback").status_code == 404
        assert server.post("/v1/models/mine/rollback").json()["version"] == second["version"]
        assert [path.name for path in tmp_path.glob("*.speechread")] == ["mine.speechread"]


def test_recordings_and_model_files_need_the_admin_key(tmp_path):
    with server_in_threads(models=tmp_path, api_key="user", admin_key="admin") as server:
        for path in ("/v1/lessons", "/v1/models/grid-demo/file"):
            statuses = [
                server.get(path, headers={"Authorization": f"Bearer {key}"}).status_code
                for key in ("x", "user", "admin")
            ]
            assert statuses == [401, 403, 200]
        assert (
            server.delete("/v1/models/grid-demo.speechread", headers={"Authorization": "Bearer admin"}).status_code
            == 404
        )
        assert server.get("/").is_success and server.get("/page/main.js").is_success


def test_lan_serves_https_and_a_pairing_lasts_across_restarts(tmp_path):
    port, links, trust = free_port(), [], None
    for _ in range(2):
        with Processes(tmp_path) as processes:
            processes.environment["XDG_CONFIG_HOME"] = str(tmp_path)
            command = SPEECHREAD, "serve", "--lan", "--host", "127.0.0.1", "--port", str(port)
            shown = processes.run(*command, stdout=subprocess.PIPE, text=True).stdout
            lines = [next(shown)]
            while "https://" not in lines[-1]:
                lines.append(next(shown))
            url, key = re.fullmatch(r"(\S+)/#key=(\S+)\n", lines[-1]).groups()
            trust = trust or ssl.create_default_context(cafile=tmp_path / "speechread" / "certificate.pem")
            with httpx.Client(base_url=url, verify=trust) as client:
                assert client.get("/v1/lessons").status_code == 401
                assert client.get("/v1/lessons", headers={"Authorization": f"Bearer {key}"}).is_success
            assert "█" in "".join(lines)
            links.append(lines[-1])
    assert links[0] == links[1]
    (certificate,) = (tmp_path / "speechread").glob("*.pem")
    with server_in_threads(certificate=certificate) as server:
        assert httpx.get(f"https{server.url[4:]}/healthz", verify=trust).is_success
