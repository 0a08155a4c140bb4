"""The main path in Firefox, with its own recorder. Playwright drives only its own build, so this uses WebDriver."""

import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from tests.support.servers import eventually
from tests.support.visitor import DEVICES, encoded, footage

PHRASES = {"Water, please": "lift blue two", "Thank you": "stop green four"}
# A busy machine drops pictures, and a person whom it has missed would try again.
TRIES = 8


@pytest.fixture
def firefox(server):
    if not (shutil.which("firefox-esr") and shutil.which("geckodriver")):
        pytest.skip("needs the firefox-esr and geckodriver programs")
    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr")
    options.add_argument("-headless")
    options.set_preference("media.autoplay.default", 0)
    with webdriver.Firefox(options, webdriver.FirefoxService(shutil.which("geckodriver"))) as driver:
        yield driver


def test_teaching_training_and_talking(server, firefox):
    def find(id):
        return firefox.find_element(By.ID, id)

    def press(id, label=""):
        eventually(lambda: find(id).is_displayed() and find(id).is_enabled() and label in find(id).text, 120)
        find(id).click()

    def device(call, *arguments):
        return firefox.execute_script(f"return window.devices.{call}", *arguments)

    def is_recorded():
        press("record", "Record")
        eventually(lambda: find("record").text == "Stop")
        device("perform()")
        press("record", "Stop")
        eventually(lambda: find("record").text == "Record")
        return "Good take" in find("record-status").text

    def is_understood():
        press("talk", "Press to talk")
        eventually(lambda: device("listening()?.start"))
        device("perform()")
        firefox.execute_script("arguments[0].ariaPressed === 'true' && arguments[0].click()", find("talk"))
        eventually(lambda: find("talk").text == "Press to talk")
        first = firefox.find_element(By.CSS_SELECTOR, "#choices button")
        if first.text == "Thank you":
            eventually(lambda: first.get_attribute("aria-disabled") == "false")
            first.click()
        return device("spoken.at(-1)?.text") == "Thank you"

    firefox.get(f"{server.url}/#teach")
    firefox.execute_script(f"{DEVICES.read_text()}; localStorage.setItem('use-learn', false)")
    press("lesson-new")
    find("plan-name").send_keys("Sam")
    press("plan-silent")
    find("plan-text").send_keys(Keys.ENTER.join(PHRASES))
    find("plan-name").submit()
    for shown, mouthed in PHRASES.items():
        eventually(lambda shown=shown: find("record-prompt").text == shown)
        device("load(arguments[0])", encoded(footage(mouthed)))
        assert any(is_recorded() for _ in range(TRIES))
    press("record-train")
    press("train-use")
    eventually(lambda: find("use-face-note").text == "Face found")
    assert any(is_understood() for _ in range(TRIES))
    assert firefox.execute_script("return document.documentElement.scrollHeight <= innerHeight")
