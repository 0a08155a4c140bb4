import cmath

import cv2
import numpy as np
import pytest

from speechread.blocks import Mouths
from speechread.face import detector
from speechread.face.tracker import FaceTracker
from speechread.features.mouths import MouthSource, MouthStage
from speechread.media.pictures import Picture
from speechread.recipe import load_recipe
from speechread.synthetic.face import film
from speechread.synthetic.speech import perform

RANDOM = np.random.default_rng(0)
FACE = cv2.cvtColor(next(film(perform(["go"], RANDOM), RANDOM)), cv2.COLOR_RGB2GRAY)
RECIPE = load_recipe("lda")


def scene(place=0j, similarity=1 + 0j, size=(640, 480)):
    """The face, with its picture's centre at `place` from the scene's centre, zoomed and turned by `similarity`."""
    shift = complex(size[0] - 1, size[1] - 1) / 2 + place - similarity * (111.5 + 111.5j)
    warp = np.array([[similarity.real, -similarity.imag, shift.real], [similarity.imag, similarity.real, shift.imag]])
    return Picture(cv2.warpAffine(FACE, warp, size, borderValue=120))


def test_planted_movement_is_followed():
    tracker = FaceTracker()
    first = tracker.locate(0, scene())
    for frame in range(1, 75):
        place = 80 * np.sin(frame / 9) + 30j * np.sin(frame / 7)
        similarity = cmath.rect(1 + frame / 300, 0.3 * np.sin(frame / 15))
        pose = tracker.locate(frame / 25, scene(place, similarity))
        assert abs(pose.origin - (place + similarity * first.origin)) < 0.05 * abs(pose.axis)
        assert abs(pose.axis / (similarity * first.axis) - 1) < 0.08


def test_a_still_face_gives_a_steady_pose():
    tracker, grain = FaceTracker(), np.random.default_rng(1)
    pictures = (
        Picture((scene().luma + grain.normal(0, 2, (480, 640))).clip(0, 255).astype(np.uint8)) for _ in range(50)
    )
    origins = [tracker.locate(frame / 25, picture).origin for frame, picture in enumerate(pictures)]
    assert np.abs(np.diff(origins)).max() < 0.3


def test_a_small_face_is_found_in_a_large_picture():
    pose = FaceTracker().locate(0, scene(700 - 300j, size=(1920, 1080)))
    assert abs(pose.origin - FaceTracker().locate(0, scene()).origin - (700 - 300j)) < 3


@pytest.mark.parametrize(("size", "zoom"), [((640, 360), 0.365), ((720, 1280), 0.365), ((1920, 1080), 0.55)])
def test_the_smallest_faces_are_found_in_wide_pictures_too(size, zoom):
    assert FaceTracker().locate(0, scene(20 + 10j, zoom, size))


def test_a_still_scene_is_not_searched_again_until_someone_joins_it(monkeypatch):
    searches, detect = [], detector.detect
    monkeypatch.setattr(detector, "detect", lambda *square: searches.append(square) or detect(*square))
    tracker, alone, other = FaceTracker(4), scene(-140, size=(560, 400)), scene(140, size=(560, 400))
    pair = Picture(np.where(other.luma == 120, alone.luma, other.luma))
    assert [len(tracker.locate_all(step / 5, alone)) for step in range(17)] == [1] * 17 and len(searches) == 1
    assert [len(tracker.locate_all(step / 5, pair)) for step in range(17, 27)][-1] == 2


@pytest.mark.parametrize(("near", "at_first"), [(2, 2), (3.5, 1)])
def test_a_face_far_behind_another_is_found_a_little_later(near, at_first):
    front, behind = scene(-250, near, (1280, 720)), scene(420 - 100j, 1.1, (1280, 720))
    tracker, pair = FaceTracker(4), Picture(np.where(behind.luma == 120, front.luma, behind.luma))
    counts = [len(tracker.locate_all(step / 5, pair)) for step in range(19)]
    assert (counts[0], counts[-1]) == (at_first, 2)


def crops(timed_pictures, mouth_only=False):
    watcher = MouthStage(MouthSource(RECIPE, mouth_only))
    for seconds, picture in timed_pictures:
        watcher.feed(seconds, picture)
    watcher.finish()
    return Mouths.join(list(watcher.take()))


def test_a_face_that_leaves_is_found_again_elsewhere():
    empty = Picture(np.full((480, 640), 120, np.uint8))
    mouths = crops(
        (frame / 25, scene(-150) if frame < 10 else empty if frame < 20 else scene(170, 1.4 + 0.2j))
        for frame in range(40)
    )
    assert mouths.found[:10].all() and not mouths.found[10:20].any() and mouths.found[25:].all()
    assert np.abs(mouths.views[5].astype(float) - mouths.views[-1]).mean() < 8


@pytest.mark.parametrize("rate", [10, 15, 25, 30000 / 1001, 60, 240])
def test_crops_come_at_the_model_s_rate_whatever_the_camera_s(rate):
    times = np.arange(round(2 * rate)) / rate
    mouths = crops(((time, Picture(np.full((60, 80), round(100 * time), np.uint8))) for time in times), mouth_only=True)
    assert len(mouths.found) == 50 and mouths.found.all()
    np.testing.assert_allclose(mouths.views[:47, 0, 0], 4 * np.arange(47), atol=1)
