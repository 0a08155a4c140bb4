"""Real faces and voices with `english`. The synchrony networks know these speakers, but not the clips of dev.csv."""

import numpy as np
import pytest

import speechread
from speechread.corpus.manifest import read_manifest
from speechread.face.tracker import FaceTracker
from speechread.fusion.integration import OTHER_VOICE
from speechread.media.pictures import Picture
from tests.conftest import ROOT
from tests.support import scenes
from tests.support.media import cut
from tests.support.scenes import Scene

GRAMMAR = (ROOT / "docs" / "grid.jsgf").read_text()


@pytest.fixture(scope="module")
def dev(data):
    return [(" ".join(clip.words), Scene.of(clip.path)) for clip in read_manifest(data / "grid-s1" / "dev.csv")[:3]]


@pytest.mark.parametrize("lag_samples", [0, 3200])
def test_only_the_face_s_own_command_is_accepted(english, dev, lag_samples):
    (said, scene), (_, before), (_, after) = dev
    scene = scenes.between_bystanders(scene, before.samples, after.samples, gap_seconds=0.3)
    content = scene.dubbed(np.pad(scene.samples, (lag_samples, 0))).encoded()
    transcript = english.transcribe(content, grammar=GRAMMAR, require_lips=True)
    assert (transcript.text, transcript.modalities) == (said, ["audio"])
    assert [each.reason for each in transcript.utterances] == [OTHER_VOICE, None, OTHER_VOICE]
    events = english.stream(cut(content, range(0, len(content), 9999)), grammar=GRAMMAR, require_lips=True)
    assert [each for each in events if isinstance(each, speechread.Utterance)] == transcript.utterances


def test_the_bundled_demo_refuses_a_dubbed_face(dev):
    (said, scene), (_, other), _ = dev
    demo = speechread.load("grid-demo")
    assert demo.transcribe(scene.encoded(), require_lips=True).text == said
    assert demo.transcribe(scene.dubbed(other.samples).encoded(), require_lips=True).text == ""


def test_people_keep_their_numbers_when_they_leave_return_and_change_places(data):
    anna, ben, carl = (Scene.of(next(data.glob(f"grid-more/clips/{name}_*"))).pictures for name in ("s2", "s31", "s32"))
    nobody, tracker, sides = np.full_like(anna, 128), FaceTracker(4), []
    for shot, pair in enumerate([(anna, ben), (nobody, nobody), (nobody, ben), (anna, ben), (ben, anna), (carl, anna)]):
        for number, picture in enumerate(np.dstack([each[15:70] for each in pair])):
            poses = tracker.locate_all((55 * shot + number) / 25, Picture(picture))
        sides.append(
            [tracker.roster.numbers[place] for place in sorted(poses, key=lambda place: poses[place].origin.real)]
        )
    first, second = sides[0]
    assert sides[1:] == [[], [second], [first, second], [second, first], [2, first]]
