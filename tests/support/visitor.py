"""Someone at the web page in Chromium, with the devices of devices.js."""

import base64
import os
import re
import tempfile
from functools import cache
from pathlib import Path

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from speechread.synthetic.corpus import write_clip
from tests.support.media import ffmpeg
from tests.support.servers import eventually

DEVICES = Path(__file__).with_name("devices.js")
SCREENS = {"phone": (360, 640), "phone-wide": (667, 340), "tablet": (820, 1100), "tablet-wide": (1100, 760)}
expect.set_options(timeout=60_000)


@cache
def footage(source, seed=0, rest=0.6):
    """A recording's path, or words for the synthetic talker, as WebM with `rest` seconds at each end."""
    with tempfile.TemporaryDirectory() as folder:
        if not isinstance(source, Path):
            write_clip(clip := Path(folder) / "clip.mp4", source.split(), seed)
            source = clip
        rests = f"tpad=start_duration={rest}:stop_duration={rest}:start_mode=clone:stop_mode=clone"
        sound = ["-af", f"adelay={1000 * rest}:all=1,apad=pad_dur={rest}"]
        picture = ["-vf", rests, "-c:v", "libvpx", "-deadline", "realtime", "-b:v", "1M"]
        return ffmpeg("-i", source, *picture, *sound, Path(folder) / "clip.webm").read_bytes()


def encoded(content):
    return base64.b64encode(content).decode()


def utterance(*texts, accepted, **more):
    """As the server sends it, with these alternatives, spanning a synthetic phrase's footage."""
    alternatives = [{"text": text} for text in texts]
    fields = {"start": 0.6, "end": 3.0, "confidence": 0.5, "reason": "Unsure.", "heard": {}, "audio_weight": 0}
    return fields | {"text": texts[0], "accepted": accepted, "alternatives": alternatives} | more


class Visitor:
    def __init__(self, page):
        self.page = page

    def open(self, server, screen="", **remembered):
        """`remembered` is what the device has stored from an earlier visit."""
        if remembered:
            self.page.goto(f"{server.url}/healthz")
            self.page.evaluate(
                """(all) => Object.entries(all).forEach(([name, value]) =>
                    name === "model" ? localStorage.setItem(name, value) : localStorage.setItem(`use-${name}`, JSON.stringify(value)))""",
                remembered,
            )
        self.page.goto(f"{server.url}/#{screen}")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def press(self, name):
        self.button(name).click()

    def reply(self, name):
        self.page.get_by_role("dialog").get_by_role("button", name=name, exact=True).click()

    def go(self, screen):
        self.page.get_by_role("link", name=screen, exact=True).click()

    def sees(self, text):
        expect(self.page.get_by_text(text).locator("visible=true").first).to_be_visible()

    def set(self, **devices):
        self.page.evaluate("(given) => void Object.assign(devices, given)", devices)

    def device(self, expression):
        return self.page.evaluate(f"devices.{expression}")

    def until(self, expression):
        return eventually(lambda: self.device(expression))

    def spoken(self):
        return [each["text"] for each in self.device("spoken")]

    def sits_down(self, content):
        self.page.evaluate("(content) => devices.load(content)", encoded(content))

    def performs(self):
        self.device("perform()")

    def is_answered(self, *texts, accepted, **more):
        given = utterance(*texts, accepted=accepted, **more)
        eventually(lambda: self.page.evaluate("(given) => devices.listening() && (devices.answer(given), true)", given))

    def download(self, name):
        with self.page.expect_download() as download:
            self.press(name)
        return download.value

    def choose_file(self, name, file):
        with self.page.expect_file_chooser() as chooser:
            self.press(name)
        chooser.value.set_files(file)

    def look(self, name):
        """Checks the screen's width at each size, and its accessibility in light and dark."""
        page, folder = self.page, os.environ.get("SPEECHREAD_TEST_SCREENSHOTS")
        for scheme, checked_size in (("dark", "phone"), ("light", "tablet-wide")):
            page.emulate_media(color_scheme=scheme)
            for size, (width, height) in SCREENS.items():
                if not folder and (size.startswith("phone") != (scheme == "dark")):
                    continue
                page.set_viewport_size({"width": width, "height": height})
                assert page.evaluate("document.documentElement.scrollWidth") <= width, size
                if folder:
                    page.screenshot(path=Path(folder) / f"{name}-{size}-{scheme}.png", full_page=True)
                if size == checked_size:
                    found = Axe().run(page).response["violations"]
                    assert not [(each["id"], each["nodes"][0]["html"]) for each in found if each["impact"] != "minor"]


def starting(text):
    return re.compile(f"^{re.escape(text)}")
