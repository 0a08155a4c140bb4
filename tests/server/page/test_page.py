"""The web page in Chromium, whose camera and microphone play clips of the synthetic talker.

Set SPEECHREAD_TEST_SCREENSHOTS to a folder to get a picture of each screen.
"""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from speechread.pretrained import files
from speechread.synthetic.corpus import write_clip
from tests.support.media import ffmpeg
from tests.support.servers import eventually, free_port, server_in_threads

expect.set_options(timeout=60_000)
# Notes what the page asks of the browser, and gives it a voice, which a test machine lacks.
WATCHER = """
window.asked = []; window.spoken = [];
const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
navigator.mediaDevices.getUserMedia = async (wanted) => (asked.push(wanted), (window.stream = await open(wanted)));
navigator.wakeLock.request = async (kind) => ((window.awake = kind), {release: () => (window.awake = null)});
speechSynthesis.speak = (speech) => spoken.push([speech.text, stream.getAudioTracks().map((track) => track.enabled)]);
"""
LEAD_SECONDS = 1.3


class Visitor:
    def __init__(self, page, folder):
        self.page, self.folder, self.seed = page, folder, 0

    def will_say(self, text, times=1):
        """From when the page next opens the camera. Returns how long that takes."""
        self.seed += 1
        clip = self.folder / "said.mp4"
        seconds = write_clip(clip, text.split(), self.seed).seconds
        # Chromium plays the files again and again.
        length = LEAD_SECONDS + seconds + (0.2 if times > 1 else 6)
        padding = f"tpad=start_duration={LEAD_SECONDS}:stop_duration=6:start_mode=clone:stop_mode=clone"
        ffmpeg("-i", clip, "-vf", padding, "-t", round(length), self.folder / "new.y4m").replace(
            self.folder / "camera.y4m"
        )
        ffmpeg(
            "-i",
            clip,
            "-af",
            f"adelay={1000 * LEAD_SECONDS},apad",
            "-t",
            round(length),
            "-ar",
            48000,
            self.folder / "new.wav",
        ).replace(self.folder / "microphone.wav")
        return LEAD_SECONDS + seconds

    def press(self, name, role="button"):
        self.page.get_by_role(role, name=name, exact=True).press("Enter")

    def record(self, text):
        seconds = self.will_say(text)
        self.press("Next: record")
        self.press("Record")
        eventually(lambda: self.page.evaluate("document.getElementById('record-video').currentTime") > seconds - 0.2)
        self.press("Stop")
        expect(self.page.get_by_text("Good take.")).to_be_visible()

    def look(self, name):
        for width in (1100, 360):
            self.page.set_viewport_size({"width": width, "height": 720})
            assert self.page.evaluate("document.documentElement.scrollWidth") <= width
            if folder := os.environ.get("SPEECHREAD_TEST_SCREENSHOTS"):
                self.page.screenshot(path=Path(folder) / f"{name}-{width}.png", full_page=True)


@pytest.fixture
def visitor(tmp_path):
    if not shutil.which("chromium"):
        pytest.skip("needs the chromium program")
    devices = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    devices += [
        f"--use-file-for-fake-video-capture={tmp_path / 'camera.y4m'}",
        f"--use-file-for-fake-audio-capture={tmp_path / 'microphone.wav'}",
    ]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=devices).new_page()
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: "127.0.0.1" in request.url or faults.append(request.url))
        page.add_init_script(WATCHER)
        yield Visitor(page, tmp_path)
    assert not faults


def test_someone_with_no_voice_teaches_trains_and_talks(tmp_path, visitor):
    page, phrases = visitor.page, {"<b>Water</b>, please!": "lift blue two", "Thank you": "stop green four"}
    with server_in_threads(models=tmp_path / "models", admin_key="secret") as server:
        page.goto(f"{server.url}/#key=secret")
        visitor.press("Teach", "link")
        visitor.look("start")
        visitor.press("Start a new model")
        page.get_by_label("Name of the model").fill("Sam")
        page.get_by_label("With no voice").check()
        page.get_by_label("Your phrases, one on each line").fill("\n".join(phrases))
        visitor.look("plan")
        # The first take meets a server that is out of reach, and must not be lost.
        page.route("**/takes", lambda route: route.abort(), times=1)
        for number, (shown, mouthed) in enumerate([*phrases.items()] * 2):
            if number:
                expect(page.locator("#record-prompt")).to_have_text(shown)
                visitor.press("Change the phrases")
            visitor.record(mouthed)
        page.get_by_text("Review, export or delete").press("Enter")
        visitor.look("record")
        visitor.press("Train")
        expect(page.get_by_text("% of the time from lips alone")).to_be_visible()
        visitor.look("trained")

        visitor.will_say("lift blue two")
        visitor.press("Use it now")
        expect(page.locator("#talk")).to_be_focused()
        page.keyboard.press("Space")
        # Two takes may leave it unsure, and the phrase is then the first choice.
        answer = page.locator("#use-text:not(.tentative), #use-choices button").first
        expect(answer).to_have_text("<b>Water</b>, please!")
        expect(page.locator("#talk")).to_have_text("Press to talk")
        visitor.look("use")
        page.get_by_label("Wrong? I said:").select_option(label="Thank you")
        visitor.press("Correct it")
        expect(page.get_by_text("Learnt from your correction.")).to_be_visible()
        lesson = server.get("/v1/lessons/Sam", headers={"Authorization": "Bearer secret"}).json()
        assert [line["recorded"] for line in lesson["script"]] == [2, 3]
        visitor.press("Go back to the previous version")
        expect(page.get_by_role("status").filter(has_text="The previous version is in use.")).to_be_visible()
        assert not any(wanted["audio"] for wanted in page.evaluate("asked")) and "secret" not in page.url
        assert not server.get("/v1/models/Sam", headers={"Authorization": "Bearer secret"}).json()["default"]
        page.reload()
        expect(page.locator("#use-model")).to_have_value("Sam")


@pytest.fixture
def teaching(tmp_path, visitor):
    """A server whose lesson is open on the page. The camera shows no face, so every take has a problem."""
    ffmpeg("-f", "lavfi", "-i", "color=gray:s=160x120:d=1", "-pix_fmt", "yuv420p", tmp_path / "camera.y4m")
    with server_in_threads(models=tmp_path / "models") as server:
        server.put("/v1/lessons/Sam", json={"voice": False, "phrases": ["Yes", "No"]}).raise_for_status()
        server.takes = lambda: [(take["text"], take["kept"]) for take in server.get("/v1/lessons/Sam").json()["takes"]]
        visitor.page.goto(f"{server.url}/#teach")
        visitor.press("Record or review Sam")
        yield server


def record_without_a_face(visitor):
    visitor.press("Record")
    visitor.press("Stop")
    expect(visitor.page.get_by_role("button", name="Keep it anyway")).to_be_visible()
    expect(visitor.page.locator("#record")).to_have_text("Record")


def test_redoing_a_take_stores_it_under_the_phrase_shown_and_keeping_reaches_the_server(visitor, teaching):
    page = visitor.page
    record_without_a_face(visitor)
    visitor.press("Keep it anyway")
    expect(page.get_by_text("Kept.")).to_be_visible()
    record_without_a_face(visitor)
    visitor.press("Delete that take and redo it")
    expect(page.get_by_text("Deleted. Press Record")).to_be_visible()
    expect(page.locator("#record-prompt")).to_have_text("No")
    assert teaching.takes() == [("yes", True)]
    for _ in range(2):
        record_without_a_face(visitor)
    assert teaching.takes() == [("yes", True), ("no", False)]
    expect(page.locator("#alert")).to_be_empty()


def test_the_page_deletes_a_take_and_then_the_lesson_with_its_model(visitor, teaching):
    page = visitor.page
    teaching.put("/v1/models/Sam", files={"file": teaching.get("/v1/models/grid-demo/file").content}).raise_for_status()
    record_without_a_face(visitor)
    page.get_by_text("Review, export or delete").press("Enter")
    page.get_by_role("button", name="Keep Yes").press("Enter")
    expect(page.get_by_text("left out of training")).to_have_count(0)
    assert teaching.takes() == [("yes", True)]
    page.get_by_role("button", name="Delete Yes").press("Enter")
    expect(page.locator("#takes li")).to_have_count(0)
    page.on("dialog", lambda dialog: dialog.accept())
    visitor.press("Delete the model and all its recordings")
    expect(page.get_by_role("button", name="Start a new model")).to_be_visible()
    assert [teaching.get(f"/v1/{kind}/Sam").status_code for kind in ("lessons", "models")] == [404, 404]
    expect(page.locator("#alert")).to_be_empty()


def test_the_page_does_not_overwrite_another_editor_unseen(visitor, teaching):
    page = visitor.page
    visitor.press("Change the phrases")
    teaching.put("/v1/lessons/Sam", json={"voice": False, "phrases": ["Yes", "Theirs"]}).raise_for_status()
    page.get_by_label("Your phrases, one on each line").fill("Yes\nMine")
    visitor.press("Next: record")
    expect(page.get_by_label("The lesson as it is now")).to_have_value("Yes\nTheirs")
    expect(page.get_by_label("Your phrases, one on each line")).to_have_value("Yes\nMine")
    assert teaching.get("/v1/lessons/Sam").json()["phrases"] == ["Yes", "Theirs"]
    visitor.press("Next: record")
    expect(page.locator("#record-prompt")).to_be_visible()
    assert teaching.get("/v1/lessons/Sam").json()["phrases"] == ["Yes", "Mine"]


def test_trying_a_clip_in_noise_and_going_live(visitor, model_path, clip):
    page = visitor.page
    with server_in_threads(default_model="talker") as server:
        page.goto(server.url)
        expect(page.get_by_label("Model").first).to_have_value("talker")
        page.locator("#try-file").set_input_files(clip.path)
        sound = page.locator("#try-results meter").first
        expect(page.locator("#try-results")).to_contain_text("Sound, weight")
        quiet = sound.evaluate("meter => meter.value")
        page.get_by_label("Add noise").fill("9")
        eventually(lambda: page.locator("#try-results meter").last.evaluate("meter => meter.value") > 1.01 - quiet)
        expect(page.locator("#try-results .heard")).to_have_text(clip.text)
        visitor.look("try-clip")

        visitor.will_say("go red one")
        page.get_by_label("Add noise").fill("6")
        visitor.press("Go live")
        expect(page.locator("#try-results .heard").first).to_have_text("go red one")
        is_drawn = (
            "(canvas) => canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean)"
        )
        assert page.locator("#try-canvas").evaluate(is_drawn)
        visitor.look("try-live")


def test_a_doubtful_phrase_offers_three_choices_and_the_screen_stays_awake(visitor, model_path):
    page = visitor.page
    visitor.will_say("go one red")
    with server_in_threads(default_model="talker") as server:
        page.goto(f"{server.url}/#use")
        expect(page.locator("#talk")).to_be_focused()
        page.keyboard.press("Space")
        choices = page.locator("#use-choices button")
        expect(choices).to_have_count(3)
        meant = choices.last.inner_text()
        choices.last.press("Enter")
        expect(page.locator("#use-text")).to_have_text(meant)
        assert page.evaluate("awake") == "screen"
        visitor.press("Try", "link")
        eventually(lambda: page.evaluate("awake") is None)


def test_listening_outlasts_a_restart_and_is_deaf_to_its_own_voice(visitor, model_path):
    page, port = visitor.page, free_port()
    visitor.will_say("go red one", times=2)
    with server_in_threads(default_model="talker", port=port) as server:
        page.goto(f"{server.url}/#use")
        page.get_by_label("Speak each phrase aloud").check()
        page.get_by_label("Listen all the time").check()
        expect(page.locator("#talk")).to_contain_text("Listening")
    expect(page.get_by_text("Reconnecting")).to_be_visible()
    page.evaluate("spoken.length = 0")
    with server_in_threads(default_model="talker", port=port):
        assert eventually(lambda: page.evaluate("spoken"))[0] == ["go red one", [False]]


def test_the_download_is_announced_and_followed(tmp_path, monkeypatch, visitor):
    monkeypatch.setenv("SPEECHREAD_CACHE", str(tmp_path / "cache"))
    with server_in_threads(models=tmp_path / "models") as server:
        visitor.page.goto(server.url)
        visitor.press("Try", "link")
        expect(note := visitor.page.locator("#try-download")).to_contain_text("downloads 2.4 GB")
        (partial := files._target().with_suffix(".partial")).mkdir(parents=True)
        with (partial / "model.safetensors").open("wb") as file:
            file.truncate(files.WEIGHTS_BYTES // 4)
        expect(note).to_contain_text("25% of 2.4 GB")
        partial.rename(files._target())
        expect(note).to_be_empty()
