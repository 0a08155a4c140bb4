"""The server without Redis, whose trackers are child processes."""

import json

import psutil
import pytest
from websockets.sync.client import connect

from speechread import Client, SpeechreadError
from tests.support.media import remuxed
from tests.support.servers import Processes, eventually, wait_until_ready


def test_a_tracker_that_dies_fails_its_jobs_is_replaced_and_none_outlives_the_server(tmp_path, recognizer, clip):
    with Processes(tmp_path, tracker_processes=1, default_model="talker") as processes:
        gateway, url = processes.gateway()
        wait_until_ready(url)
        with connect(f"ws{url[4:]}/v1/stream") as socket:
            for message in ('{"type": "start"}', remuxed(clip.path, "matroska", repeats=2)):
                socket.send(message)
            socket.recv()
            (child,) = psutil.Process(gateway.pid).children()
            child.kill()
            while (message := json.loads(socket.recv()))["type"] != "error":
                pass
            assert message["error"]["retryable"]
        wait_until_ready(url)
        with Client(url) as client:
            assert client.transcribe(clip.path) == recognizer.transcribe(clip.path)
            with pytest.raises(SpeechreadError, match="not a video"):
                client.transcribe(b"no clip", modality="visual")
        (child,) = psutil.Process(gateway.pid).children()
        gateway.kill()
        eventually(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)
