"""The example in docs/api.md, in a real browser whose camera and microphone play a clip."""

import json
import os
import re
import shutil
import signal
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import SimpleQueue

import pytest

from tests.conftest import ROOT
from tests.support.media import ffmpeg
from tests.support.servers import eventually

QUIET = [
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


def test_a_page_streams_from_media_recorder(tmp_path, start, clip):
    if not shutil.which("chromium"):
        pytest.skip("needs the chromium program")
    example = re.search(r"```js\n(.*?)```", (ROOT / "docs" / "api.md").read_text(), re.DOTALL)[1]
    logged = SimpleQueue()

    class Page(BaseHTTPRequestHandler):
        def do_GET(self):
            script = example.replace("127.0.0.1:8000", server.url.removeprefix("http://"))
            report = "console.log = (message) => fetch('/', {method: 'POST', body: JSON.stringify(message)});"
            self.answer(f'<!doctype html><script type="module">{report}{script}</script>')

        def do_POST(self):
            logged.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.answer("")

        def answer(self, text):
            self.wfile.write(f"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n{text}".encode())

    # The browser loops both files, so they must be equally long.
    video = ffmpeg("-i", clip.path, "-vf", "tpad=stop=40:stop_mode=clone", "-t", 3, tmp_path / "camera.y4m")
    sound = ffmpeg("-i", clip.path, "-af", "apad", "-t", 3, "-ar", 48000, tmp_path / "microphone.wav")
    with ThreadingHTTPServer(("127.0.0.1", 0), Page) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        server = start(allowed_origins=(origin := f"http://127.0.0.1:{site.server_port}"))
        devices = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
        devices += [f"--use-file-for-fake-video-capture={video}", f"--use-file-for-fake-audio-capture={sound}"]
        options = ["--headless", "--disable-gpu", f"--user-data-dir={tmp_path / 'profile'}", *QUIET, *devices]
        browser = subprocess.Popen(
            ["chromium", *options, *["--no-sandbox"] * (os.geteuid() == 0), origin], start_new_session=True
        )
        try:
            messages = []

            def is_right_from_both():
                messages.append(logged.get(timeout=60))
                utterance = messages[-1].get("utterance", {})
                return (utterance.get("text"), utterance.get("modalities")) == (clip.text, ["audio", "visual"])

            eventually(is_right_from_both)
        finally:
            os.killpg(browser.pid, signal.SIGKILL)
            browser.wait()
            site.shutdown()
    assert {message["type"] for message in messages} == {"partial", "final"}
