"""The carer's screen."""

import pytest
from playwright.sync_api import expect

from tests.support.lessons import TALKER, RemoteLesson
from tests.support.media import ffmpeg
from tests.support.servers import eventually
from tests.support.visitor import encoded, footage, starting


@pytest.fixture
def sam(server):
    return RemoteLesson(server, "Sam").plan("Watter please", "Too hot")


def open_lesson(visitor, server, name="Sam"):
    visitor.open(server, "teach")
    visitor.press(f"Record or review: {name}")
    expect(visitor.page.locator("#record-name")).to_have_text(name)


def record(visitor, content, outcome="Good take."):
    visitor.set(tape=encoded(content))
    visitor.press("Record")
    visitor.press("Stop")
    expect(visitor.page.locator("#record-status")).to_contain_text(outcome)
    expect(visitor.page.locator("#record")).to_have_text("Record")


def filtered(tmp_path, video_filter):
    (tmp_path / "good.webm").write_bytes(footage("go red one"))
    return ffmpeg("-i", tmp_path / "good.webm", "-vf", video_filter, "-an", tmp_path / "bad.mkv").read_bytes()


def test_a_lesson_begins_with_any_name_and_starter_phrases_and_no_two_become_one(server, sam, visitor):
    page = visitor.page
    visitor.open(server, "teach")
    visitor.press("Start a new model")
    page.get_by_label("Name of the model").fill("sam")
    page.get_by_label("With my voice").check()
    page.get_by_label("Your phrases, one on each line").fill("Pain?\nPain!")
    visitor.press("Next: record")
    visitor.sees("There is already a model named")
    page.get_by_label("Name of the model").fill("Bed 4/Mum's <phrases>")
    visitor.press("Next: record")
    visitor.sees('"Pain?" and "Pain!" are said alike')
    page.get_by_label("Your phrases, one on each line").fill("Pain?")
    for starter in ("Suction", "Too hot", "I love you", "Suction"):
        visitor.press(starter)
    visitor.look("plan")
    visitor.press("Next: record")
    expect(page.locator("#record-name")).to_have_text("Bed 4/Mum's <phrases>")
    made = RemoteLesson(server, "Bed 4/Mum's <phrases>")
    assert (made.read()["voice"], made.read()["phrases"]) == (True, ["Pain?", "Too hot", "I love you"])

    visitor.press("Just talk instead")
    expect(page.locator("#record-prompt")).to_have_text("Pain? · Too hot · I love you")
    record(visitor, footage("go red one"), "“Free talk” is saved")
    visitor.press("Follow the script instead")
    visitor.press("Change the phrases")
    page.get_by_label("This is a JSGF grammar").check()
    page.get_by_label("The grammar").fill("public <a> = go (up | down);")
    visitor.press("Next: record")
    expect(page.locator("#record-prompt")).to_have_text(starting("go "))
    assert made.takes() == [""]


def test_faulty_takes_do_not_count_and_one_without_a_face_cannot_be_kept(tmp_path, server, sam, visitor):
    page = visitor.page
    open_lesson(visitor, server)
    record(visitor, filtered(tmp_path, "drawbox=c=gray:t=fill"), "No face was seen")
    expect(visitor.button("Keep it anyway")).to_be_hidden()
    visitor.sees("0 of 6 takes")
    record(visitor, dark := filtered(tmp_path, "lutyuv=y=val*0.18"), "too dark")
    visitor.press("Keep it anyway")
    visitor.sees("1 of 6 takes")
    assert sam.takes("text", "kept") == [("watter please", True)]
    record(visitor, dark, "too dark")
    page.get_by_text("Review, relabel or export").click()
    visitor.look("record")
    visitor.press(starting("Keep Too hot"))
    visitor.sees("2 of 6 takes")

    # This take meets a server that is out of reach, and must not be lost.
    page.route("**/takes", lambda route: route.abort(), times=1)
    page.get_by_label("Record next").select_option("too hot")
    record(visitor, footage("go red one"))
    assert sam.takes() == ["watter please", "too hot", "too hot"]
    visitor.press("Delete that take and redo it")
    visitor.sees("Deleted. Press Record")
    expect(page.locator("#record-prompt")).to_have_text("Too hot")
    assert sam.takes() == ["watter please", "too hot"] and not any(each["audio"] for each in visitor.device("asked"))


def test_topping_up_goes_through_every_phrase_and_other_speech_can_be_recorded(server, sam, visitor):
    for text in ["watter please"] * 3 + ["too hot"] * 5:
        sam.add(text, footage("go red one"))
    open_lesson(visitor, server)
    visitor.press("Top up: one new take of each")
    for left in ("2 phrases", "1 phrase"):
        visitor.sees(f"Topping up: {left} to go")
        record(visitor, footage("go red one"))
    visitor.page.get_by_label("Record next").select_option(label="None of these")
    record(visitor, footage("go red one"), "“None of these” is saved")
    assert sam.takes("text", "none_of_these")[8:] == [("watter please", False), ("too hot", False), ("", True)]


def test_mending_a_phrase_keeps_its_takes_and_takes_can_be_relabelled(server, sam, visitor):
    page = visitor.page
    sam.add("watter please", footage("go red one"))
    sam.add("too hot", footage("go red one"), correction=True)
    open_lesson(visitor, server)
    visitor.press("Change the phrases")
    page.get_by_label("Wording of Watter please").fill("Water, please")
    page.get_by_label("Wording of Too hot").fill("Too cold")
    visitor.press("Next: record")
    visitor.look("mend")
    visitor.reply("Keep its takes")
    visitor.reply("Record it anew")
    page.get_by_text("Review, relabel or export").click()
    expect(page.locator("#takes li").first).to_contain_text("no longer one of the phrases")
    expect(page.locator("#takes li").first).to_contain_text("Correction")
    assert sam.takes() == ["water please", "too hot"]

    for old, new in (("too hot", "None of these"), ("None of these", "Too cold")):
        visitor.press(starting(f"Relabel {old}"))
        page.get_by_label("What it says").select_option(label=new)
        visitor.reply("Save")
        expect(page.locator("#takes b").first).to_have_text(new)
    assert sam.takes("text", "none_of_these") == [("water please", False), ("too cold", False)]
    visitor.press("Change the phrases")
    visitor.press("Remove Too cold")
    visitor.press("Next: record")
    visitor.reply("Cancel")
    assert sam.read()["phrases"] == ["Water, please", "Too cold"]
    visitor.press("Next: record")
    visitor.reply("Remove it")
    visitor.press(starting("Delete too cold"))
    expect(page.locator("#takes li")).to_have_count(1)
    assert (sam.read()["phrases"], sam.takes()) == (["Water, please"], ["water please"])


def test_the_page_does_not_overwrite_another_editor_unseen(server, sam, visitor):
    page = visitor.page
    open_lesson(visitor, server)
    visitor.press("Change the phrases")
    sam.plan("Theirs")
    page.get_by_label("More phrases").fill("Mine")
    visitor.press("Next: record")
    expect(page.get_by_label("The lesson as it is now")).to_have_value("Theirs")
    assert sam.read()["phrases"] == ["Theirs"]
    visitor.press("Next: record")
    expect(page.locator("#record-prompt")).to_be_visible()
    assert sam.read()["phrases"] == ["Watter please", "Too hot", "Mine"]


def test_importing_asks_for_a_name_and_before_merging_and_leaves_no_take_playable(tmp_path, server, sam, visitor):
    page = visitor.page
    sam.add("too hot", footage("go red one"))
    ann = RemoteLesson(server, "Ann").plan("Hello")
    open_lesson(visitor, server)
    page.get_by_text("Review, relabel or export").click()
    visitor.press(starting("Watch Too hot"))
    eventually(lambda: page.locator("#review-video").evaluate("video => video.videoWidth"))
    visitor.download("Export the recordings").save_as(archive := tmp_path / "Ann (1).zip")
    visitor.press("All models")

    for answer in ("Cancel", "Add them"):
        assert ann.read()["phrases"] == ["Hello"]
        visitor.choose_file("Import recordings or a model", archive)
        expect(page.get_by_role("dialog").get_by_label("Name")).to_have_value("Ann")
        visitor.reply("Import")
        visitor.reply(answer)
    expect(page.locator("#record-name")).to_have_text("Ann")
    assert ann.takes() == ["too hot"]
    assert page.locator("#review-video").evaluate("video => [video.hidden, video.readyState]") == [True, 0]

    visitor.press("All models")
    visitor.choose_file("Import recordings or a model", {"name": "Sam.speechread", "mimeType": "", "buffer": TALKER})
    page.get_by_role("dialog").get_by_label("Name").fill("Guest")
    visitor.reply("Import")
    visitor.sees("A model with no recordings here")
    visitor.look("start")
    visitor.press("Use here: Guest")
    visitor.sees("go blue four")
    visitor.go("Teach")
    sam.install()
    for name in ("Guest", "Sam"):
        visitor.press(f"Delete: {name}")
        visitor.reply("Delete")
        expect(visitor.button(f"Delete: {name}")).to_be_hidden()
    assert [each["name"] for each in server.get("/v1/lessons").json()] == ["Ann"]
    assert [each["id"] for each in server.get("/v1/models").json()["data"]] == ["english", "grid-demo"]


def test_results_show_what_was_measured_and_going_back_undoes_only_the_version_shown(server, sam, visitor):
    page, other = visitor.page, server.get("/v1/models/grid-demo/file").content
    first = sam.install().model()["version"]
    sam.install(other)
    measured = {
        "clips": 6,
        "accuracy": {"visual": 83.3},
        "look_alikes": [["too hot", "watter please"]],
        "needs_takes": ["too hot"],
        "measured_on": "Measured in one sitting.",
    }
    listed = {"data": [sam.model() | {"cross_validation": measured}]}
    page.route("**/v1/models", lambda route: route.fulfill(json=listed))
    visitor.open(server, "teach")
    visitor.press("Results: Sam")
    for text in ("83% of the time from lips", "“Too hot” and “Watter please”", "Measured in one sitting."):
        visitor.sees(text)
    visitor.look("results")
    assert visitor.download("Export the model").path().read_bytes() == other

    sam.install()
    visitor.press("Go back to the previous version")
    visitor.sees("nothing was undone")
    assert sam.model()["version"] == first
    visitor.press("Go back to the previous version")
    visitor.sees("The previous version is in use.")
    assert sam.model()["version"] != first

    visitor.press("Change the phrases")
    visitor.press("All models")
    visitor.press("Results: Sam")
    visitor.press("Record “Too hot”")
    expect(page.locator("#record-prompt")).to_have_text("Too hot")


def test_a_training_can_be_stopped(server, sam, visitor):
    for text in ("watter please", "too hot"):
        sam.add(text, footage("go red one"))
    open_lesson(visitor, server)
    # Unanswered, the page cannot learn that the training has ended before it is stopped.
    visitor.page.route(
        "**/trainings/*", lambda route: route.abort() if route.request.method == "GET" else route.fallback()
    )
    visitor.press("Train")
    with visitor.page.expect_response(lambda response: response.request.method == "DELETE") as stopping:
        visitor.press("Stop training")
    assert stopping.value.json()["state"] == "cancelled"
    visitor.page.unroute("**/trainings/*")
    visitor.sees("Your recordings are safe")
    visitor.press("Record more")
    visitor.sees("2 of 6 takes")
