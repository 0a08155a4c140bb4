"""The patient's screen and its settings. The server's verdicts are scripted, so each case is met for certain."""

import pytest
from playwright.sync_api import expect

from tests.support.lessons import RemoteLesson
from tests.support.servers import eventually, free_port, server_in_threads
from tests.support.visitor import SCREENS, encoded, footage, starting

PHRASES = ["<b>Water, please!", "I am in pain", "Too hot", "Phone my family", "Suction"]
MANY = [*PHRASES, *(f"Please would you move my pillow a little, number {number}" for number in range(20))]
UNSURE = ("too hot", "i am in pain", "suction", "phone my family")


@pytest.fixture
def sam(server):
    return RemoteLesson(server, "Sam").plan(*PHRASES).install()


def sit_down(visitor, server, **remembered):
    visitor.open(server, "use", model="Sam", **remembered)
    visitor.set(isScripted=True, tape=encoded(footage("go red one")))
    expect(visitor.page.locator("#talk")).to_be_enabled()


def attempt(visitor, *texts, accepted):
    visitor.press("Press to talk")
    visitor.is_answered(*texts, accepted=accepted)


def choice(visitor, name):
    return visitor.page.locator("#choices").get_by_role("button", name=name)


def hold_trainings(visitor):
    """The page's trainings never start or end. Gives the requests that it makes about them."""
    requests = []

    def answer(route):
        if route.request.method != "GET":
            requests.append(route.request.method)
        route.fulfill(json={"id": "0", "state": "running", "progress": 0.5})

    visitor.page.route("**/trainings**", answer)
    visitor.page.route("**/trainings/*", answer)
    return requests


def test_the_screen_fits_and_nothing_moves_or_appears_under_a_finger(server, sam, visitor):
    page = visitor.page
    sam.plan(*MANY)
    sit_down(visitor, server, learn=False)
    places = "() => [...document.querySelectorAll('#use button')].map((each) => each.getBoundingClientRect().toJSON())"
    for width, height in SCREENS.values():
        page.set_viewport_size({"width": width, "height": height})
        page.evaluate("new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)))")
        before = page.evaluate(places)
        assert all(0 <= box["top"] < box["bottom"] <= height and box["right"] <= width for box in before)
        assert min(box["height"] for box in before) >= 36
        visitor.button("Press to talk").hover()
        page.mouse.down(), page.mouse.up()
        visitor.is_answered(MANY[-1].lower().replace(",", ""), *UNSURE, accepted=False)
        expect(choice(visitor, "Too hot")).to_be_enabled()
        assert page.evaluate(places) == before
        page.mouse.down(), page.mouse.up()
        expect(page.locator("#talk")).to_contain_text("Listening")
        visitor.is_answered(MANY[-1].lower().replace(",", ""), accepted=True)
        expect(page.locator("#use-text")).to_have_text(MANY[-1])
        assert page.evaluate(places) == before
    assert visitor.spoken() == [MANY[-1]] * len(SCREENS)


def test_only_what_the_server_accepts_is_spoken_whatever_its_confidence(server, sam, visitor):
    page = visitor.page
    sit_down(visitor, server, learn=False)
    visitor.sits_down(footage("go red one"))
    page.keyboard.press("Space")
    visitor.is_answered("b water please", "too hot", accepted=True, confidence=0.01)
    expect(page.locator("#use-text")).to_have_text(PHRASES[0])
    page.keyboard.press("Enter")
    visitor.is_answered(*UNSURE, accepted=False, confidence=0.99)
    # A tap that lands as they appear chooses nothing.
    page.evaluate(
        "import('./page/choices.js').then(({offer}) => (offer([{pick: () => (window.picked = true)}]), choices.firstElementChild.click()))"
    )
    assert not page.evaluate("window.picked")
    attempt(visitor, *UNSURE, accepted=False)
    expect(page.locator("#choices button")).to_have_text(["Too hot", "I am in pain", "Suction", "None of these"])
    assert visitor.spoken() == [PHRASES[0]] and visitor.device("awake")
    expect(choice(visitor, "Suction")).to_be_enabled()
    visitor.look("use")
    choice(visitor, "Suction").click()
    assert visitor.spoken() == [PHRASES[0], "Suction"] and sam.takes() == []
    visitor.go("Try")
    eventually(lambda: not visitor.device("awake"))
    assert visitor.device("stream.getTracks().every((track) => track.readyState === 'ended')")


def test_holding_the_button_listens_until_it_is_let_go(server, sam, visitor):
    page = visitor.page
    sit_down(visitor, server)

    def hold():
        page.keyboard.down("Space")
        held_from = page.evaluate("performance.now()")
        eventually(lambda: page.evaluate("performance.now()") > held_from + 800)

    hold()
    visitor.is_answered("too hot", accepted=True)
    expect(page.locator("#talk")).to_contain_text("Listening")
    page.keyboard.up("Space")
    expect(page.locator("#talk")).to_have_text("Press to talk")
    # A slow press, with nothing said during it, is only a press.
    hold()
    page.keyboard.up("Space")
    visitor.until("listening()?.start")
    expect(page.locator("#talk")).to_contain_text("Listening")
    page.keyboard.press("Space")
    visitor.sees("Nothing was understood")


def test_the_board_yes_no_and_recent_phrases_work_while_the_server_is_away(tmp_path, visit):
    visitor, port = visit(service_workers="allow", viewport={"width": 360, "height": 640}), free_port()
    page = visitor.page
    with server_in_threads(models=tmp_path, port=port) as server:
        RemoteLesson(server, "Sam").plan(*MANY).install()
        sit_down(visitor, server, always=True)
        eventually(lambda: page.evaluate("navigator.serviceWorker.ready.then(() => caches.match('./')).then(Boolean)"))
    visitor.sees("The board still works.")
    page.reload()
    visitor.sees("The board still works.")
    for name in ("Too hot", "Yes", starting("More"), MANY[6], "No", "Say again", "Recent"):
        visitor.press(name)
    expect(page.locator("#board button")).to_have_text(["No", MANY[6], "Yes", "Too hot"])
    expect(page.locator("#use-earlier")).to_have_text(f"Before: {MANY[6]} · Yes · Too hot")
    # A tapped button has the focus, but Space is still the switch.
    visitor.press("Too hot")
    page.keyboard.press("Space")
    expect(page.locator("#talk")).to_have_text("Press to talk")
    expect(page.locator("#board button")).to_have_text(["No", MANY[6], "Yes", "Too hot"])
    assert visitor.spoken() == ["Too hot", "Yes", MANY[6], "No", "No", "Too hot"]
    visitor.press("Wrong: undo")
    expect(page.locator("#use-text")).to_have_text("Not: Too hot")
    visitor.press("All phrases")
    visitor.press("Press to talk")
    visitor.set(isScripted=True)
    with server_in_threads(models=tmp_path, port=port):
        visitor.is_answered("suction", accepted=True)
        assert visitor.device("spoken.at(-1)") == {
            "text": "Suction",
            "lang": "en-GB",
            "voice": None,
            "microphones": [False],
        }
        expect(page.locator("#use-status")).to_be_empty()
        visitor.until("stream.getAudioTracks()[0].enabled")
        page.close()


def test_undoing_a_correction_stops_its_training_and_removes_its_take(server, sam, visitor):
    trainings = hold_trainings(visitor)
    sit_down(visitor, server)
    attempt(visitor, *UNSURE, accepted=True)
    visitor.press("Wrong: undo")
    expect(visitor.page.locator("#choices button")).to_have_text(
        ["I am in pain", "Suction", "Phone my family", "None of these"]
    )
    choice(visitor, "Suction").click()
    visitor.sees("Learning from your correction")
    assert sam.takes("text", "correction", "problems") == [("suction", True, [])]
    visitor.press("Wrong: undo")
    eventually(lambda: visitor.spoken() and len(trainings) == 3)
    assert sam.takes() == [] and trainings == ["POST", "DELETE", "POST"]

    choice(visitor, "None of these").click()
    eventually(lambda: visitor.spoken() and sam.takes("none_of_these", "problems") == [(True, [])])
    choice(visitor, "It is on the board").click()
    visitor.page.locator("#board").get_by_role("button", name=PHRASES[0]).click()
    eventually(lambda: visitor.spoken() and sam.takes("text", "problems") == [("b water please", [])])
    assert visitor.spoken() == ["Too hot", "Suction", PHRASES[0]]

    # Unless the person says that it is a correction, a tap on the board teaches nothing.
    attempt(visitor, *UNSURE, accepted=False)
    choice(visitor, "None of these").click()
    choice(visitor, "It is on the board").click()
    choice(visitor, "Cancel").click()
    visitor.press("Too hot")
    eventually(lambda: visitor.spoken() and trainings.count("POST") == 7)
    assert sam.takes() == ["b water please"]


def test_one_switch_does_everything_at_the_pace_that_is_set(server, sam, visitor):
    page = visitor.page
    sam.plan(*MANY)
    page.clock.install()
    visitor.open(server, "settings", model="Sam", learn=False)
    page.get_by_label("Scan: light up").check()
    page.get_by_label("Time on each").fill("4")
    page.get_by_label("a tap or click anywhere").check()
    visitor.set(isScripted=True, tape=encoded(footage("go red one")))
    visitor.go("Use")
    expect(page.locator("#talk")).to_be_enabled()
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 30)

    def lit():
        return page.locator("#use .lit").evaluate("(lit) => [lit.matches('button'), lit.innerText]")

    def select(name, switch=lambda: page.keyboard.press("Space")):
        for _ in range(40):
            is_button, text = lit()
            if name in text:
                page.clock.run_for(400)
                switch()
                if is_button:
                    return
            else:
                page.clock.fast_forward(4000)
        pytest.fail(f"{name} never lit up")

    select("Yes")
    page.clock.run_for(3900)
    assert lit() == [True, "Press to talk"]
    page.clock.run_for(200)
    assert lit()[1].startswith("Yes")
    select("Too hot", lambda: page.keyboard.press("Enter"))
    select("More")
    select(MANY[-2], lambda: page.mouse.click(100, 100))
    select("Press to talk")
    visitor.is_answered(*UNSURE, accepted=False)
    page.clock.run_for(700)
    assert lit() == [True, "Too hot"]
    select("Suction")
    select("Wrong: undo")
    expect(page.locator("#use-text")).to_have_text("Not: Suction")
    assert visitor.spoken() == ["Yes", "Too hot", MANY[-2], "Suction"]


def test_the_person_is_told_when_their_face_is_dark_far_or_gone(server, sam, visitor):
    visitor.open(server, "use", model="Sam")
    visitor.sits_down(footage("go red one"))
    # So small a picture shows a far face only to a tracker that has followed it there.
    going_away = (1, 0, "No face"), (1, 0.37, "Face found"), (1, 0.29, "Too far")
    for light, zoom, note in ((1, 1, "Face found"), (0.15, 1, "Too dark"), *going_away):
        visitor.set(light=light, zoom=zoom)
        expect(visitor.page.locator("#use-face-note")).to_contain_text(note)
    assert {each["modality"] for each in visitor.device("sockets.map((each) => each.start).filter(Boolean)")} == {
        "visual"
    }
    visitor.device("unplug()")
    visitor.sees("The camera or microphone has stopped")
    visitor.set(isUnplugged=False, zoom=1)
    visitor.sees("Face found")


def test_the_carer_picks_the_voice_and_the_patient_s_key_changes_no_setting(server, sam, visitor):
    page = visitor.page
    visitor.open(server, "settings", model="Sam")
    visitor.press("Hear the voice")
    assert visitor.device("spoken.map(({lang, voice}) => [lang, voice])") == [["en-GB", None]]
    page.get_by_label("Language").select_option(label="German")
    page.get_by_role("combobox", name="Voice").select_option(label="Anna")
    page.get_by_label("Word for yes").fill("Ja")
    page.get_by_label("Word for no").fill("Nein")
    page.get_by_text("If the camera works but").click()
    visitor.look("settings")
    for label in ("Listen all the time", "Keep corrections"):
        page.get_by_label(label).click()
    page.keyboard.press("Space")
    visitor.press("Nein")
    assert [visitor.device("spoken.at(-1)")[name] for name in ("text", "lang", "voice")] == ["Nein", "de-DE", "Anna"]
    expect(page.locator("#talk")).to_contain_text("Listening")
    visitor.go("Settings")
    expect(page.get_by_label("Keep corrections")).not_to_be_checked()
    page.get_by_label("Speak each phrase aloud").uncheck()
    visitor.go("Use")
    visitor.press("Ja")
    expect(page.locator("#use-text")).to_have_text("Ja")
    assert "Ja" not in visitor.spoken()


def test_speech_asks_for_a_first_tap_and_never_goes_to_an_online_voice_unasked(server, sam, visitor):
    sit_down(visitor, server, always=True)
    visitor.sees("Tap the screen once")
    visitor.page.locator("#use-text").click()
    expect(visitor.page.locator("#use-status")).to_be_empty()
    online = {"name": "Cloud", "lang": "en-GB", "voiceURI": "Cloud", "default": True, "localService": False}
    visitor.set(voices=[online, *visitor.device("voices")])
    visitor.is_answered("too hot", accepted=True)
    assert visitor.device("spoken.map(({voice}) => voice)") == ["Daniel"]
    visitor.set(voices=[online])
    visitor.is_answered("suction", accepted=True)
    visitor.sees("no voice of its own")
    assert visitor.spoken() == ["Too hot"]


def test_a_phrase_that_was_taught_aloud_plays_in_the_person_s_own_voice(server, sam, visitor):
    sam.add("too hot", footage("go red one"))
    visitor.open(server, "settings", model="Sam")
    visitor.page.get_by_label("own voice").check()
    visitor.go("Use")
    eventually(lambda: visitor.press("Too hot") or visitor.device("played.length"))
    spoken = visitor.spoken()
    visitor.press("Too hot")
    visitor.press("Suction")
    # The footage lasts over 3 s, with its rests.
    assert 0.8 < visitor.device("played[1]") < 2.2 and visitor.spoken() == [*spoken, "Suction"]


def test_a_paired_device_opens_use_and_stays_with_its_person(tmp_path, visit):
    with server_in_threads(models=tmp_path, admin_key="secret") as server:
        server.headers["Authorization"] = "Bearer secret"
        sam = RemoteLesson(server, "Bed 4/Sam").plan(*PHRASES).install()
        visitor = visit()
        page = visitor.page
        visitor.open(server, "key=secret")
        visitor.press("Choose who is speaking")
        visitor.reply("Bed 4/Sam")
        visitor.sees("Too hot")
        assert "secret" not in page.url
        visitor.press("Too hot")

        RemoteLesson(server, "Ann").plan("Hello").install()
        server.post("/v1/models/Ann/default").raise_for_status()
        server.delete(sam.model_path).raise_for_status()
        visitor.sees("“Bed 4/Sam” has no trained model")
        visitor.go("Settings")
        page.get_by_label("Who uses this device").select_option("Ann")
        visitor.go("Use")
        expect(page.locator("#board button")).to_have_text(["Hello"])
        expect(page.locator("#use-message")).not_to_contain_text("Too hot")
        page.close()


def test_listening_all_the_time_takes_up_a_new_version_at_once(server, sam, visitor):
    sit_down(visitor, server, always=True)
    visitor.until("listening()?.start")
    # Left to itself, the session would never be renewed in the middle of a phrase.
    visitor.device("""listening().onmessage({data: '{"type": "partial", "text": "too"}'})""")
    sam.install(server.get("/v1/models/grid-demo/file").content)
    visitor.until("sockets[0].readyState === 1 && devices.sockets[1]?.readyState === 1")
