"""/speechread.js: the example in docs/javascript.md, and the handing over from one session to the next."""

import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.conftest import ROOT
from tests.support.lessons import RemoteLesson
from tests.support.servers import eventually, free_port, server_in_threads
from tests.support.visitor import encoded, footage

# Sockets that go nowhere, for a test to answer as a server would.
LISTEN = """async () => {
    window.sockets = [];
    window.WebSocket = class {
        static OPEN = 1;
        readyState = 1;
        constructor() { sockets.push(this); queueMicrotask(() => this.onopen()); }
        send(message) { this.isEnded ||= message === '{"type":"end"}'; }
        close() { this.readyState = 3; }
    };
    const { Client } = await import("/speechread.js");
    const client = Object.assign(new Client(), { isAlive: async () => true });
    window.heard = [];
    window.listener = client.listen(new MediaStream(), {}, { keepRecordings: true, onFinal: ({ text }) => heard.push(text) });
}"""


def test_the_example_uploads_and_listens_from_another_origin_through_a_restart(tmp_path, visit, clip):
    example = re.search(r"```js\n(.*?)```", (ROOT / "docs" / "javascript.md").read_text(), re.DOTALL)[1]
    script = example.replace("8000", str(port := free_port()))
    (tmp_path / "index.html").write_text(
        f'<input type="file"><button>End</button><script type="module">{script}</script>'
    )
    visitor, logged = visit(), []
    page = visitor.page
    page.on("console", lambda message: logged.append(message.text))
    page.add_init_script(f"devices.tape = '{encoded(footage('go red one'))}'")

    def logs(text):
        eventually(lambda: page.title() is None or text in logged)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        origin = f"http://127.0.0.1:{site.server_port}"
        settings = {"models": tmp_path / "models", "default_model": "talker", "port": port, "allowed_origins": origin}
        try:
            with server_in_threads(**settings) as server:
                RemoteLesson(server, "talker").install()
                page.goto(origin)
                logs("state: listening")
                page.locator("input").set_input_files(clip.path)
                logs(f"clip: {clip.text}")
            logs("state: offline")
            logged.clear()
            visitor.set(tape=encoded(footage("stop green four")))
            with server_in_threads(**settings):
                logs("live: stop green four")
                visitor.press("End")
                visitor.until("sockets.every((socket) => socket.readyState === 3)")
        finally:
            site.shutdown()


@pytest.fixture
def page(server, visitor):
    page = visitor.page
    page.clock.install(time=0)
    page.goto(f"{server.url}/healthz")
    page.clock.pause_at(600)
    visitor.set(tape="AAAA")
    page.evaluate(LISTEN)

    def send(socket, **message):
        page.evaluate(
            "([socket, message]) => sockets[socket].onmessage?.({data: JSON.stringify(message)})", [socket, message]
        )

    page.send = send
    page.final = lambda socket, text, start, end: send(
        socket, type="final", utterance={"text": text, "start": start, "end": end}
    )
    page.ended = lambda: page.evaluate("sockets.map((socket) => socket.isEnded)")
    return page


def test_a_renewal_waits_for_a_server_that_lags_and_gives_each_phrase_once_in_order(page):
    page.send(0, type="outline", outline={"time": 10})
    page.clock.run_for(30_000)
    # The second session began 20 s after the first, and the server has yet to read that far.
    assert page.ended() == [False, False]
    page.final(1, "the tail of the second", 0.0, 1.5)
    page.final(1, "third", 5, 7)
    assert page.ended() == [True, False] and page.evaluate("heard") == []
    for final in (("first", 15, 17), ("second", 19, 22), ("third, cut off", 25, 26)):
        page.final(0, *final)
    page.send(0, type="done")
    page.final(1, "fourth", 9, 10)
    assert page.evaluate("heard") == ["first", "second", "third", "fourth"]


def test_a_session_is_not_ended_in_the_middle_of_a_phrase(page):
    page.clock.run_for(21_000)
    page.send(0, type="partial", text="a long")
    page.clock.run_for(8000)
    assert page.ended() == [False, False]
    page.final(0, "a long phrase", 19, 28)
    page.clock.run_for(500)
    assert page.ended() == [True, False]


def test_after_renewing_the_very_next_phrase_comes_from_the_new_session(page):
    page.clock.run_for(5000)
    page.evaluate("listener.renew()")
    page.final(0, "begun before", 4, 6)
    page.final(0, "by the old model", 7, 8)
    page.final(1, "by the new model", 2, 3)
    page.send(0, type="done")
    assert page.evaluate("heard") == ["begun before", "by the new model"]
