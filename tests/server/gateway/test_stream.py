"""The WebSocket, on both transports."""

import json
import socket as sockets
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from websockets.exceptions import ConnectionClosedOK
from websockets.sync.client import connect

from speechread import Client, Partial, SpeechreadError, Utterance
from speechread_server.gateway.routes import stream as stream_route
from tests.support.media import STREAM_FORMATS, cut, remuxed
from tests.support.servers import eventually


def session(server, **start):
    socket = connect(f"{server.url.replace('http', 'ws')}/v1/stream").__enter__()
    socket.send(json.dumps({"type": "start", **start}))
    return socket


def next_of(socket, *types):
    while (message := json.loads(socket.recv(60)))["type"] not in (*types, "error"):
        pass
    return message


def is_idle(server):
    return not any(stage.queue_depth for stage in server.transport.health().values())


def test_many_sessions_at_once_each_equal_their_upload(server, clip):
    contents = [remuxed(clip.path, format, repeats=2) for format in STREAM_FORMATS] * 3
    contents += [remuxed(clip.path, "matroska", repeats=20, kinds=[kind]) for kind in ("audio", "video")]

    def stream(number):
        pieces = cut(contents[number], np.random.default_rng(number).integers(10**6, size=30 * number))
        return list(client.stream(pieces))

    with Client(server.url) as client, ThreadPoolExecutor(len(contents)) as pool:
        for content, events in zip(contents, pool.map(stream, range(len(contents))), strict=True):
            assert [event for event in events if isinstance(event, Utterance)] == client.transcribe(content).utterances
            assert Partial("lift blue") in events and events[-1].text == clip.text
    eventually(lambda: is_idle(server))


def test_a_busy_gateway_gathers_pieces_without_changing_any_final(start, clip, monkeypatch):
    monkeypatch.setattr(stream_route, "PROMPT_SESSIONS", -100)
    server, content = start(), remuxed(clip.path, "matroska", repeats=3)
    logs, append = [], server.transport.append
    monkeypatch.setattr(server.transport, "append", lambda *block: (logs.append(block[1]), append(*block)))
    pieces = cut(content, range(0, len(content), 100))
    with Client(server.url) as client:
        finals = [event for event in client.stream(pieces) if isinstance(event, Utterance)]
        assert logs.count("tracker-input") < len(pieces) / 2
        assert finals == client.transcribe(content).utterances and len(finals) == 3


def test_finals_come_before_the_end_and_the_grammar_can_change(server, clip):
    content = remuxed(clip.path, "matroska", repeats=2)
    with session(server) as socket:
        socket.send(content[: len(content) * 6 // 10])
        assert next_of(socket, "final")["utterance"]["slots"] == {"action": "lift", "colour": "blue", "digit": "2"}
        socket.send(json.dumps({"type": "grammar", "grammar": "lift blue four", "time": 0}))
        socket.send(content[len(content) * 6 // 10 :])
        socket.send('{"type": "end"}')
        assert next_of(socket, "final")["utterance"]["text"] == "lift blue four"
        assert next_of(socket, "done") == {"type": "done", "warnings": []}
        with pytest.raises(ConnectionClosedOK):
            socket.recv(60)


def test_push_to_talk_answers_even_if_the_recorder_then_pauses(server, clip):
    content = remuxed(clip.path, "matroska", repeats=2)
    with session(server, push_to_talk=True) as socket:
        for message in (
            content[: len(content) // 2],
            '{"type": "utterance_start"}',
            content[len(content) // 2 :],
            '{"type": "utterance_end"}',
        ):
            socket.send(message)
        utterance = next_of(socket, "final")["utterance"]
        assert utterance["text"] == clip.text and utterance["start"] > 2
        socket.send('{"type": "end"}')
        assert next_of(socket, "final", "done")["type"] == "done"


def test_a_pause_in_sending_does_not_bring_timed_marks_forward(server, clip):
    def slowly():
        yield from ({"type": "utterance_start", "time": 0.1}, {"type": "utterance_end", "time": 1.8})
        for piece in cut(content := remuxed(clip.path, "matroska"), [len(content) // 2]):
            yield piece
            time.sleep(0.6)

    with Client(server.url) as client:
        assert [event.text for event in client.stream(slowly()) if isinstance(event, Utterance)] == [clip.text]


def test_mistakes_get_a_named_error(server, clip):
    cases = [
        ({"model": "nope"}, [], "model_not_found"),
        ({"audio_weight": 2}, [], "invalid_request"),
        ({}, [bytes(range(7, 200)) * 200], "invalid_media"),
        ({}, ['{"type": "end"}'], "invalid_media"),
        ({}, [remuxed(clip.path, "mp4", repeats=9, options={}), '{"type": "end"}'], "invalid_media"),
        ({}, ["hello"], "invalid_request"),
        ({}, ['{"type": "start"}'], "invalid_request"),
        ({}, ['{"type": "grammar", "grammar": "purple"}'], "invalid_grammar"),
    ]
    for start, messages, code in cases:
        with session(server, **start) as socket:
            for message in messages:
                socket.send(message)
            error = next_of(socket, "done")["error"]
            assert (error["code"], error["retryable"]) == (code, False), error
    eventually(lambda: is_idle(server))


def test_sessions_are_capped_and_a_vanished_client_frees_its_place(start, transport_settings, clip):
    server = start(max_sessions=1, **transport_settings)
    content = remuxed(clip.path, "matroska")
    first = session(server)
    first.send(content)
    next_of(first, "partial")
    with Client(server.url) as client:
        with pytest.raises(SpeechreadError, match="as many live sessions") as refusal:
            list(client.stream([content]))
        assert refusal.value.retryable

        first.socket.shutdown(sockets.SHUT_RDWR)

        eventually(lambda: is_idle(server))
        assert list(client.stream([content]))[-1].text == clip.text


def test_an_idle_session_is_closed(start, transport_settings):
    server = start(idle_seconds=0.5, **transport_settings)
    with session(server) as socket:
        socket.send('{"type": "keep_alive"}')
        assert next_of(socket)["error"]["code"] == "idle_timeout"
    eventually(lambda: is_idle(server))
