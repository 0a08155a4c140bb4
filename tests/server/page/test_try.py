"""The Try screen, and the form for a key."""

import os

import pytest
from playwright.sync_api import expect

from speechread.corpus.manifest import read_manifest
from speechread.pretrained import files
from tests.support.lessons import RemoteLesson
from tests.support.media import ffmpeg, remuxed
from tests.support.servers import eventually, server_in_threads
from tests.support.visitor import encoded, footage, starting

DROP = """([name, base64]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([Uint8Array.from(atob(base64), (each) => each.charCodeAt(0))], name));
    document.querySelector("footer").dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
}"""


@pytest.fixture
def trying(server, visitor):
    RemoteLesson(server, "talker").install()
    visitor.open(server, "try", model="talker")
    expect(visitor.page.locator("#try-model")).to_have_value("talker")
    return visitor.page


def test_a_clip_shows_its_times_its_tracks_and_its_whole_text(tmp_path, visitor, trying, clip):
    page = trying
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    (tmp_path / "twice.mkv").write_bytes(remuxed(clip.path, "matroska", repeats=2))
    visitor.choose_file("Choose a clip", ffmpeg("-i", tmp_path / "twice.mkv", "-c", "copy", tmp_path / "twice.mp4"))
    expect(page.get_by_label("The whole text")).to_have_value(f"{clip.text} {clip.text}")
    visitor.press("Copy the text")
    expect(visitor.button("Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == f"{clip.text} {clip.text}"
    assert visitor.download("Save the text").path().read_text() == f"{clip.text} {clip.text}\n"
    page.locator("#try-video").evaluate(
        "video => video.addEventListener('seeking', () => (window.sought = video.currentTime))"
    )
    visitor.press(starting("0:02 to"))
    eventually(lambda: page.evaluate("window.sought > 2"))
    visitor.look("try")

    page.set_viewport_size({"width": 360, "height": 640})
    page.evaluate("scrollTo(0, 0)")
    expect(page.locator("#try-results .heard").first).to_be_in_viewport(ratio=1)
    lips = page.locator("#try-results meter").last
    quiet = lips.evaluate("meter => meter.value")
    page.get_by_label("Add noise").fill("9")
    eventually(lambda: lips.evaluate("meter => meter.value") > quiet)
    page.get_by_label("Grammar: phrases").fill("go red one")
    visitor.press("Apply the grammar")
    expect(page.locator("#try-results")).not_to_contain_text(clip.text)
    expect(page.locator("#try-results")).to_contain_text("Not accepted")


def test_a_file_drops_anywhere_and_an_earlier_clip_leaves_nothing_behind(server, visitor, trying, clip):
    page = trying
    page.evaluate(DROP, ["good.mp4", encoded(clip.content)])
    expect(page.locator("#try-results .heard")).to_have_text(clip.text)
    page.evaluate(DROP, ["bad.mp4", encoded(b"no recording")])
    expect(page.get_by_role("alert")).to_contain_text("bad.mp4")
    expect(page.locator("#try-results li")).to_have_count(0)
    expect(page.get_by_label("The whole text")).to_be_hidden()

    halfway = {"state": "running", "progress": 0.4}
    page.route(
        "**/jobs/*", lambda route: route.fulfill(json=halfway) if route.request.method == "GET" else route.fallback()
    )
    page.evaluate(DROP, ["long.mp4", encoded(clip.content)])
    visitor.sees("Recognising: 40%")
    assert page.locator("#alert").text_content() == ""
    with page.expect_response(lambda response: response.request.method == "DELETE") as cancelling:
        visitor.press("Cancel")
    visitor.sees("Cancelled.")
    assert cancelling.value.ok and server.get(cancelling.value.url).status_code == 404


def test_stop_and_a_renewal_lose_no_speech_while_the_server_lags(visitor, trying):
    page = trying
    visitor.set(tape=encoded(footage("go red one")), delayed=[])
    visitor.press("Go live")
    visitor.until("listening()?.start")
    # The tape is all there at once, so the page's clock must pass its phrase.
    began = page.evaluate("performance.now()")
    eventually(lambda: page.evaluate("performance.now()") > began + 2000)
    visitor.set(tape=encoded(footage("lift blue two")))
    page.get_by_label("Add noise").fill("1")
    visitor.until("sockets[1]?.start?.added_noise_db")
    visitor.press("Stop")
    visitor.sees("Reading the last words")
    visitor.device("catchUp()")
    expect(visitor.button("Go live")).to_be_visible()
    expect(page.get_by_label("The whole text")).to_have_value("go red one lift blue two")


def test_going_live_says_what_it_cannot_see_hear_or_reach(visitor, trying):
    page, status = trying, trying.locator("#try-status")
    visitor.press("Go live")
    expect(status).to_have_text("No face seen. The microphone hears nothing. Is it muted?")
    visitor.sits_down(footage("go red one"))
    is_drawn = "(canvas) => canvas.width && canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean)"
    eventually(lambda: page.locator("#try-canvas").evaluate(is_drawn))

    page.route("**/healthz", lambda route: route.abort())
    visitor.set(delayed=[])
    expect(status).to_contain_text("The server does not answer")
    page.unroute("**/healthz")
    visitor.device("catchUp()")
    visitor.device("unplug()")
    expect(status).to_contain_text("The camera or microphone has stopped")
    visitor.press("Stop")
    visitor.press("Go live")
    expect(page.get_by_role("alert")).to_have_text("No camera or microphone was found.")


def test_a_model_of_sound_alone_needs_no_camera_and_shows_a_level(server, visitor):
    listed = {"data": [RemoteLesson(server, "talker").install().model() | {"modalities": ["audio"]}]}
    visitor.page.route("**/v1/models", lambda route: route.fulfill(json=listed))
    visitor.open(server, "try")
    visitor.set(lacksCamera=True)
    visitor.sits_down(footage("go red one"))
    visitor.press("Go live")
    visitor.page.evaluate("void (async () => { for (;;) await devices.perform(); })()")
    level = visitor.page.get_by_role("meter", name="The microphone's level")
    eventually(lambda: level.evaluate("meter => meter.value > 0.3"))
    assert visitor.device("asked.map(({video}) => Boolean(video))") == [True, False]


def test_the_default_model_shows_live_that_the_lips_match_the_voice(english, data, server, visitor):
    visitor.open(server, "try")
    expect(visitor.page.locator("#try-model")).to_have_value("english")
    visitor.page.get_by_label("Listen only to the person on camera").check()
    visitor.set(tape=encoded(footage(read_manifest(data / "grid-s1" / "dev.csv")[0].path, rest=2)))
    visitor.press("Go live")
    expect(visitor.page.get_by_text("The lips match this voice").first).to_be_visible()


def test_a_socket_that_never_opens_shows_how_to_install_the_certificate(server, visit):
    visitor = visit(stand_ins=False)
    visitor.page.add_init_script(
        "window.WebSocket = class extends WebSocket { constructor(url) { super(`${url}/refused`); } }"
    )
    visitor.open(server, "try", model="grid-demo")
    visitor.press("Go live")
    expect(visitor.page.get_by_role("link", name="Download the certificate")).to_have_attribute("href", "authority.crt")
    assert visitor.page.locator("#try-video").evaluate("video => video.srcObject.getTracks().length") == 2


def test_whose_lips_spoke_is_shown_and_can_be_required(visitor, trying):
    page = trying
    visitor.set(isScripted=True)
    visitor.press("Go live")
    visitor.is_answered("one", accepted=True)
    visitor.is_answered("two", accepted=True, lips_match=0.9, face=0)
    expect(page.locator("#try-results li").last).not_to_contain_text("match")
    visitor.sees("The lips match this voice")
    expect(page.get_by_text("Face 1")).to_be_hidden()
    visitor.is_answered("three", accepted=False, lips_match=0.1, face=1)
    for text in ("Someone else may be speaking", "Face 1", "Face 2"):
        visitor.sees(text)
    page.get_by_label("Listen only to the person on camera").check()
    assert visitor.until("sockets[1]?.start")["require_lips"] and "require_lips" not in visitor.device(
        "sockets[0].start"
    )


def test_the_download_is_shown_only_while_it_runs(tmp_path, monkeypatch, server, visitor):
    monkeypatch.setenv("SPEECHREAD_CACHE", str(tmp_path / "cache"))
    note = visitor.page.locator("#try-download")
    (partial := files._target().with_suffix(".partial")).mkdir(parents=True)
    with (weights := partial / "model.safetensors").open("wb") as file:
        file.truncate(files.WEIGHTS_BYTES // 4)
    visitor.open(server, "try")
    eventually(lambda: weights.touch() or "25% of 2.4 GB" in note.text_content())
    os.utime(weights, (0, 0))
    expect(note).to_be_empty()
    visitor.page.locator("#try-model").select_option("grid-demo")
    visitor.sees("Knows one studio speaker")


def test_nothing_can_be_done_before_the_right_key_and_a_wrong_one_is_told(tmp_path, visit):
    with server_in_threads(models=tmp_path, api_key="user", admin_key="secret") as server:
        visitor = visit()
        visitor.open(server)
        expect(visitor.button("Connect")).to_be_visible()
        expect(visitor.button("Go live")).to_be_hidden()
        visitor.page.evaluate(DROP, ["early.mp4", ""])
        assert visitor.page.locator("#alert").text_content() == ""
        visitor.look("key")
        for key, screen, outcome in (
            ("wrong", "Try", "That key is not right"),
            ("user", "Try", "Go live"),
            ("user", "Teach", "need the admin key"),
            ("secret", "Teach", "Start a new model"),
        ):
            visitor.go(screen)
            visitor.page.get_by_label("This server needs a key").fill(key)
            visitor.press("Connect")
            visitor.sees(outcome)
