"""From the first take to a spoken phrase, with real recorders, trainings and recognition."""

import csv

import pytest
from playwright.sync_api import expect

from tests.support.lessons import RemoteLesson
from tests.support.visitor import encoded, footage

# A busy machine drops pictures, and a person whom it has missed would try again.
TRIES = 8


def first_answer(visitor, expected):
    """Talks until `expected` is spoken or is the first choice."""
    page = visitor.page
    for _ in range(TRIES):
        before = len(visitor.spoken())
        visitor.press("Press to talk")
        visitor.until("listening()?.start")
        visitor.performs()
        # In one step, for the answer may end the listening at any moment.
        page.locator("#talk").evaluate("talk => talk.ariaPressed === 'true' && talk.click()")
        expect(page.locator("#talk")).to_have_text("Press to talk")
        if expected in [*visitor.spoken()[before:], page.locator("#choices button").first.text_content()]:
            return
    pytest.fail(f"{expected} was never understood")


def test_a_real_face_with_no_voice_is_taught_understood_and_corrected(data, server, visitor):
    page, takes = visitor.page, {}
    with (data / "miracl" / "f04.csv").open() as manifest:
        for row in csv.DictReader(manifest):
            takes.setdefault(row["text"].capitalize(), []).append(data / "miracl" / row["path"])
    phrases = ["Stop navigation", "I love this game", "Thank you"]
    lesson = RemoteLesson(server, "Mum's phrases").plan(*phrases)
    for phrase in phrases:
        for path in takes[phrase][:3]:
            lesson.add(phrase, footage(path))
    visitor.open(server, "teach")
    visitor.press("Record or review: Mum's phrases")
    visitor.press("Train")
    visitor.sees("% of the time from lips alone")
    assert lesson.read()["model_state"] == "current"

    lesson.plan(*phrases, "Not recorded yet")
    visitor.press("All models")
    visitor.sees("The model is behind its lesson")
    visitor.press("Results: Mum's phrases")
    visitor.press("Use it now")
    visitor.sits_down(said := footage(takes[phrases[1]][3]))
    visitor.sees("Face found")
    first_answer(visitor, phrases[1])
    assert not any(each["audio"] for each in visitor.device("asked"))

    # One phrase has no takes, which must not keep a correction from being learnt.
    visitor.set(tape=encoded(said), isScripted=True)
    version = lesson.model()["version"]
    visitor.press("Press to talk")
    visitor.is_answered("thank you", "i love this game", accepted=False, end=9)
    page.locator("#choices").get_by_role("button", name=phrases[1]).click()
    visitor.sees("Learnt from your correction.")
    assert lesson.model()["version"] != version and lesson.takes("correction")[-1] == (True,)


def test_a_real_voice_and_face_are_spoken_from_recordings_like_safari_s(data, server, visitor):
    visitor.open(server, "settings", model="grid-demo")
    visitor.set(recordsLikeSafari=True)
    visitor.go("Use")
    visitor.sits_down(footage(data / "grid-s1" / "clips" / "lriq7s.mp4"))
    visitor.sees("Face found")
    first_answer(visitor, "lay red in q seven soon")
