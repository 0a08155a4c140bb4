"""Set SPEECHREAD_TEST_SCREENSHOTS to a folder to get pictures of each screen."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.support.servers import server_in_threads
from tests.support.visitor import DEVICES, Visitor


# Playwright keeps an event loop running, which must be gone before other tests start theirs.
@pytest.fixture(scope="module")
def browser():
    # The shell is the same engine without the windows, which take longer to open than most of these pages.
    if not (program := shutil.which("chromium-headless-shell") or shutil.which("chromium")):
        pytest.skip("needs the chromium program")
    flags = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=[*flags, "--autoplay-policy=no-user-gesture-required"]
        )


@pytest.fixture
def visit(browser):
    """Opens a new device. No page may throw, or load anything from elsewhere."""
    contexts, faults = [], []

    def visit(stand_ins=True, **options):
        contexts.append(browser.new_context(**{"service_workers": "block", "locale": "en-GB"} | options))
        page = contexts[-1].new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: "127.0.0.1" in request.url or faults.append(request.url))
        if stand_ins:
            page.add_init_script(script=f"if (navigator.mediaDevices) {{ {DEVICES.read_text()} }}")
        return Visitor(page)

    yield visit
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def server(tmp_path):
    with server_in_threads(models=tmp_path / "models") as server:
        yield server


@pytest.fixture
def visitor(server, visit):
    """It leaves before the server stops, which would otherwise wait for its sessions."""
    return visit()
