"""Pictures with the usual 68 landmarks: from .pts files, or model-labelled by the face mesh."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from speechread.aam.model import FACE_POINTS
from speechread.arrays import Points
from speechread.corpus.manifest import LabelledClip
from speechread.errors import SpeechreadError
from speechread.face.mesh import usual_landmarks
from speechread.face.tracker import FaceTracker
from speechread.media.clip import Clip, open_file
from speechread.media.pictures import Picture, read_pictures
from speechread.parallel import map_in_threads
from speechread.text_files import read_text

IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".ppm", ".pgm"}
_NUMBER = r"[-+]?\d*\.?\d+(?:[eE][-+]?\d+)?"
_POINT = re.compile(rf"^\s*({_NUMBER})[\s,]+({_NUMBER})\s*$", re.MULTILINE)


class Labelled(NamedTuple):
    picture: Picture
    points: Points


def read_pts_folder(folder: Path) -> list[Labelled]:
    """Each image with a .pts file of the same name, in which the top left pixel is (1, 1)."""
    files = sorted(folder.rglob("*"))
    images = {path.with_suffix(""): path for path in files if path.suffix.lower() in IMAGE_SUFFIXES}
    labelled = []
    for path in (path for path in files if path.suffix.lower() == ".pts"):
        points = np.array([complex(float(x), float(y)) for x, y in _POINT.findall(read_text(path, "invalid_manifest"))])
        if len(points) != FACE_POINTS:
            raise SpeechreadError("invalid_manifest", f'"{path}" has {len(points)} points; {FACE_POINTS} are needed.')
        image = images.get(path.with_suffix(""))
        luma = cv2.imread(str(image), cv2.IMREAD_GRAYSCALE) if image else None
        if luma is None:
            raise SpeechreadError("invalid_manifest", f'"{path}" has no readable image of the same name beside it.')
        labelled.append(Labelled(Picture(luma), points - complex(luma.shape[1] + 1, luma.shape[0] + 1) / 2))  # type: ignore[arg-type]
    return labelled


def label_with_mesh(clips: Sequence[LabelledClip], count: int, seed: int) -> list[Labelled]:
    """Up to `count` pictures, spread over the clips."""

    def label(number: int) -> Labelled | None:
        picture = _lively_picture(clips[number * len(clips) // count], np.random.default_rng([seed, 2, number]))
        pose = picture and FaceTracker().locate(0, picture)
        points = usual_landmarks(picture, pose) if picture and pose else None
        return Labelled(picture, points) if picture and points is not None else None

    return list(filter(None, map_in_threads(label, range(count))))


def _lively_picture(labelled: LabelledClip, random: np.random.Generator) -> Picture | None:
    """A random picture, the likelier the more has just moved, so that few are spent on a mouth at rest."""
    chosen, best, previous = None, -1.0, None
    try:
        with open_file(labelled.path) as file, Clip(file, str(labelled.path), labelled.excerpt) as clip:
            for _, picture in read_pictures(clip):
                assert picture is not None, "only a stream stalls"
                small = picture.patch(0, abs(picture.size) / 90, 64, 64)
                movement = 0.0 if previous is None else cv2.norm(small, previous)
                if (ticket := (1 + movement) / random.exponential()) > best:
                    chosen, best = replace(picture, luma=picture.luma.copy()), ticket
                previous = small
    # Reading the clips for training will report it.
    except SpeechreadError:
        return None
    return chosen
