import json
import re
import socket as sockets
import stat

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from speechread import Client, SpeechreadError
from speechread_server.gateway.access import with_keys
from speechread_server.settings import Settings, read_settings
from tests.support.media import remuxed


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def test_a_foreign_page_cannot_drive_a_local_server(start, clip):
    server = start(allowed_origins="https://app.example/")
    address = f"{server.url.replace('http', 'ws')}/v1/stream"

    def upload(**headers):
        return server.post("/v1/transcriptions", files={"file": clip.content}, headers=headers)

    for headers in (
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Host": "other.example", "Origin": "http://other.example"},
    ):
        assert upload(**headers).status_code == 403
    with pytest.raises(InvalidStatus, match="403"), connect(address, origin="https://other.example"):
        pass
    assert upload(Origin=server.url).status_code == 200
    assert upload(Origin="https://app.example").headers["access-control-allow-origin"] == "https://app.example"
    with connect(address, origin="https://app.example") as socket:
        assert socket.ping().wait(60)


def test_keys_that_recognise_cannot_manage(start, tmp_path, model_path, clip):
    server = start(api_key="first, second", admin_key="boss", models=tmp_path)
    bundle = {"file": model_path.read_bytes()}

    assert [server.get(path).status_code for path in ("/healthz", "/readyz", "/docs", "/v1/models", "/metrics")] == [
        200,
        200,
        200,
        401,
        401,
    ]
    assert [
        server.put("/v1/models/mine", files=bundle, headers=bearer(key)).status_code
        for key in ("wrong", "second", "boss")
    ] == [401, 403, 200]
    assert Client(server.url, "second").transcribe(clip.path, model="mine").text == clip.text
    with pytest.raises(SpeechreadError, match="needs a key"):
        list(Client(server.url, "wrong").stream([b""], model="mine"))
    # A browser cannot set a socket's headers, so its key goes in the first message.
    with connect(f"{server.url.replace('http', 'ws')}/v1/stream") as socket:
        socket.send(json.dumps({"type": "start", "model": "mine", "api_key": "first"}))
        socket.send(remuxed(clip.path, "matroska"))
        assert json.loads(socket.recv(60))["type"] == "partial"
    assert server.put("/v1/models/mine", files={"file": b"junk"}, headers=bearer("boss")).status_code == 400
    assert server.delete("/v1/models/grid-demo", headers=bearer("boss")).status_code == 403
    assert [server.delete("/v1/models/mine", headers=bearer(key)).status_code for key in ("first", "boss", "boss")] == [
        403,
        204,
        404,
    ]


def test_every_route_asks_for_the_key_that_it_should(start, tmp_path):
    server = start(api_key="user", admin_key="boss", models=tmp_path)
    # Any other route must need the admin key, so a new one fails here until its rights have been thought about.
    for_anyone = {"GET /healthz", "GET /readyz", "GET /", "GET /page/{name}", "GET /docs", "GET /openapi.json"}
    for_anyone |= {"GET /speechread.js", "GET /authority.crt"}
    for_users = {
        "POST /v1/transcriptions",
        "POST /v1/audio/transcriptions",
        "POST /v1/jobs",
        "GET /v1/jobs/{id}",
        "DELETE /v1/jobs/{id}",
        "GET /v1/models",
        "GET /v1/models/{name}",
        "GET /metrics",
    }
    described = server.get("/openapi.json").json()["paths"]
    routes = {f"{method.upper()} {path}" for path, methods in described.items() for method in methods}
    assert routes > for_users | {"GET /v1/models/{name}/file", "GET /v1/lessons", "GET /v1/trainings/{id}"}

    def refusals(method, path):
        answers = (server.request(method, path, headers=key) for key in ({}, bearer("user"), bearer("boss")))
        return [answer.status_code for answer in answers if answer.status_code in (401, 403)]

    for route in sorted(routes | for_anyone):
        method, path = re.sub(r"\{\w+\}", "x", route).split()
        expected = [] if route in for_anyone else [401] if route in for_users else [401, 403]
        assert refusals(method, path) == expected, route
        if method == "GET" and server.head(path, headers=bearer("boss")).status_code != 405:
            assert refusals("HEAD", path) == expected, route


@pytest.mark.parametrize("route", ["PUT /v1/models/x", "POST /v1/lessons/x/takes", "POST /v1/lessons/x/archive"])
def test_a_key_is_refused_before_the_body_is_read(start, route):
    server = start(api_key="user", admin_key="boss")
    for key, status in (("wrong", 401), ("user", 403)):
        with sockets.create_connection(("127.0.0.1", httpx.URL(server.url).port), timeout=60) as connection:
            connection.sendall(
                f"{route} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {key}\r\nExpect: 100-continue\r\n"
                "Content-Type: multipart/form-data; boundary=x\r\nContent-Length: 9000000\r\n\r\n".encode()
            )
            assert connection.recv(100).startswith(f"HTTP/1.1 {status}".encode())


def test_off_loopback_keys_are_made_shown_once_and_kept(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("platformdirs.user_config_path", lambda name: tmp_path)
    assert Settings().host == "127.0.0.1" and not with_keys(Settings()).api_key

    first, shown = with_keys(Settings(host="0.0.0.0")), capsys.readouterr().err
    second, shown_again = with_keys(Settings(host="0.0.0.0")), capsys.readouterr().err

    key = first.api_key[0].get_secret_value()
    assert first == second and first.api_key != first.admin_key and len(key) > 32
    assert key in shown and key not in shown_again and key not in repr(first)
    assert stat.S_IMODE((tmp_path / "keys.json").stat().st_mode) == 0o600


def test_settings_come_from_the_environment(monkeypatch):
    monkeypatch.setenv("SPEECHREAD_PORT", "9000")
    assert (read_settings(port=None).port, read_settings(port=9001).port) == (9000, 9001)
    monkeypatch.setenv("SPEECHREAD_MAX_JOBS", "many")
    with pytest.raises(SpeechreadError, match="SPEECHREAD_MAX_JOBS"):
        read_settings()


def test_an_upload_that_stalls_is_dropped(start):
    server = start(idle_seconds=0.3)
    with sockets.create_connection(("127.0.0.1", httpx.URL(server.url).port), timeout=60) as connection:
        connection.sendall(
            b"POST /v1/jobs HTTP/1.1\r\nHost: localhost\r\nContent-Type: multipart/form-data; boundary=x\r\nContent-Length: 999\r\n\r\n--x"
        )
        assert connection.recv(100).startswith(b"HTTP/1.1 408")
