import cmath

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from speechread.aam.fitting import fit
from speechread.aam.model import OUTER_LIP
from speechread.aam.tracker import AamTracker
from speechread.corpus.manifest import read_manifest
from speechread.errors import SpeechreadError
from speechread.face.pose import Pose
from speechread.media.pictures import Picture
from speechread.recipe import load_recipe
from speechread.training.appearance import build_model, build_models
from speechread.training.landmarks import label_with_mesh, read_pts_folder

RING = np.exp(2j * np.pi * np.arange(12) / 12)
SIDE = 160


def blob(width, height, mark, pose):
    """A picture whose shape (two radii) and texture (a mark's strength) are known exactly, and its landmarks."""
    rows, columns = np.mgrid[:SIDE, :SIDE] - (SIDE - 1) / 2
    places = (columns + 1j * rows - pose.origin) / pose.axis
    own = places.real / width + 1j * places.imag / height
    spots = [(1, 0.4 + 0.3j), (-1, -0.5 + 0.1j), (0.7, -0.2 - 0.6j), (mark, 0.3 - 0.3j)]
    values = np.tanh(4 * (1 - np.abs(own))) + sum(size * np.exp(-12 * np.abs(own - at) ** 2) for size, at in spots)
    shape = np.concatenate([scale * (width * RING.real + 1j * height * RING.imag) for scale in (1.0, 1.5)])
    return Picture((110 + 45 * values).round().astype(np.uint8)), shape


@pytest.fixture(scope="module")
def blob_model():
    random, pose = np.random.default_rng(0), Pose(0, 70)
    # A width that changed by itself could not be told from a change of scale, so the area stays the same.
    pictures, shapes = zip(
        *(blob(0.4 * (s := np.exp(random.normal(0, 0.1))), 0.3 / s, random.normal(0, 0.5), pose) for _ in range(60)),
        strict=True,
    )
    return build_model(pictures, [pose] * 60, np.array(shapes), 0.025, modes=2)


@settings(max_examples=15)
@given(
    stretch=st.floats(0.88, 1.14),
    mark=st.floats(-0.8, 0.8),
    shift=st.complex_numbers(max_magnitude=4),
    turn=st.floats(-0.1, 0.1),
    zoom=st.floats(0.93, 1.07),
)
def test_planted_shape_texture_and_pose_are_recovered(blob_model, stretch, mark, shift, turn, zoom):
    pose = Pose(shift, cmath.rect(70 * zoom, turn))
    picture, shape = blob(0.4 * stretch, 0.3 / stretch, mark, pose)
    upright, _ = blob(0.4, 0.3, mark, Pose(0, 1 / 0.01))

    found = fit(blob_model, picture, np.zeros(2), Pose(0, 70), most_steps=20)

    assert abs(found.pose.origin - pose.origin) < 0.3 and abs(found.pose.axis / pose.axis - 1) < 0.02
    assert np.abs(blob_model.shape(found.c) - shape).max() < 0.012
    pixels = 100 * blob_model.mean_places + (SIDE - 1) * (0.5 + 0.5j)
    planted = upright.luma[pixels.imag.round().astype(int), pixels.real.round().astype(int)].astype(float)
    assert np.corrcoef(blob_model.texture(found.c), planted)[0, 1] > 0.997


@pytest.fixture(scope="module")
def labelled(corpus):
    return label_with_mesh(read_manifest(corpus), 40, seed=0)


def test_models_from_pts_files_find_the_face_and_fit_its_lips(tmp_path, labelled):
    for number, (picture, points) in enumerate(labelled[:30]):
        cv2.imwrite(str(tmp_path / f"{number:02}.png"), picture.luma)
        rows = "\r\n".join(f"{point.real} {point.imag}" for point in points + (112.5 + 112.5j))
        (tmp_path / f"{number:02}.pts").write_text(f"version: 1\r\nn_points:  68\r\n{{\r\n{rows}\r\n}}\r\n")
    read = read_pts_folder(tmp_path)
    np.testing.assert_allclose(read[3].points, labelled[3].points)

    models = build_models(read, load_recipe("aam").aam)

    for picture, points in labelled[30:]:
        _, lips = AamTracker(models).locate(0, picture)
        assert np.abs(lips.placed(models.lips)[:12] - points[OUTER_LIP]).mean() < 2
    assert AamTracker(models).locate(0, Picture(np.full((200, 200), 99, np.uint8))) is None
    (tmp_path / "00.pts").write_text("1 2\n3 4\n")
    with pytest.raises(SpeechreadError, match=r'00\.pts" has 2 points'):
        read_pts_folder(tmp_path)
