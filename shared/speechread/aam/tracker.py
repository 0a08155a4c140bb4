"""Tracking with appearance models: a Haar cascade finds the face, one model fits it, and another fits its lips."""

import math
import threading
from dataclasses import dataclass, fields
from functools import cache

import cv2
import numpy as np

from speechread.aam.fitting import USUAL_BLUR, Fit, fit
from speechread.aam.model import FACE_POINTS, AppearanceModel
from speechread.arrays import Arrays, Floats
from speechread.face.pose import Pose
from speechread.face.tracker import SEARCH_EVERY_SECONDS
from speechread.media.pictures import Picture

DETECTION_PIXELS = 240
# A cascade's box is rough, so the first fit starts on a blurred picture, where the error has a wider basin.
FIRST_BLURS = (2.5, 1.5, USUAL_BLUR, USUAL_BLUR)
FIRST_STEPS, FACE_STEPS, LIP_STEPS = 8, 3, 6
LOST_ERROR = 0.35
# The lips' own pose stays close to the face's, so that a mouth that widens shows in c and not as a change of scale.
LIP_POSE_PENALTY = 30.0

_cascade_lock = threading.Lock()


@dataclass(frozen=True, eq=False)
class FaceAndLips:
    face: AppearanceModel
    lips: AppearanceModel
    box_to_face: Floats
    """(4,): the usual pose of a face in the coordinates of its cascade box, as the origin's x, y and the axis's."""

    def arrays(self) -> Arrays:
        parts = {
            f"{name}.{f.name}": getattr(getattr(self, name), f.name)
            for name in ("face", "lips")
            for f in fields(self.face)
        }
        return {**parts, "box_to_face": self.box_to_face}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> FaceAndLips:
        """Raises KeyError or ValueError unless they fit together."""
        face, lips = (
            AppearanceModel(*(arrays[f"{name}.{f.name}"] for f in fields(AppearanceModel))) for name in ("face", "lips")
        )
        for model in (face, lips):
            samples, points = model.mixing.shape
            modes = len(model.shape_modes)
            shapes = [(points, 2), (modes, points, 2), (samples,), (modes, samples), (samples, points), (1,)]
            if [getattr(model, f.name).shape for f in fields(model)] != shapes or not 0 < samples < 30_000:
                raise ValueError("its appearance model's parts do not match")
            if not 0.005 < model.spacing[0] < 0.2 or np.abs(model.mean_places).max() > 4:
                raise ValueError("its appearance model has an impossible size")
        if len(face.mean_shape) != FACE_POINTS or arrays["box_to_face"].shape != (4,):
            raise ValueError("its appearance model's parts do not match")
        return cls(face, lips, arrays["box_to_face"])


@cache
def _cascade() -> cv2.CascadeClassifier:
    return cv2.CascadeClassifier(f"{cv2.data.haarcascades}haarcascade_frontalface_alt2.xml")  # type: ignore[attr-defined]


def detect_box(picture: Picture) -> Pose | None:
    """The largest face's box by Haar features and AdaBoost, as its centre and its width."""
    step = max(picture.size.real, picture.size.imag) / DETECTION_PIXELS
    width, height = (max(1, round(side / step)) for side in (picture.size.real, picture.size.imag))
    with _cascade_lock:
        boxes = _cascade().detectMultiScale(picture.patch(0, step, width, height), 1.1, 2, minSize=(24, 24))
    if not len(boxes):
        return None
    left, top, side, _ = max(map(tuple, boxes), key=lambda box: (box[2], box))
    return Pose(step * complex(left + (side - width) / 2, top + (side - height) / 2), step * float(side))


class AamTracker:
    """Fed pictures in order. Each fit starts from the one before, and the cascade runs only when the face is lost."""

    def __init__(self, models: FaceAndLips) -> None:
        self._models = models
        self._face: Fit | None = None
        self._lip_c: Floats = np.zeros(len(models.lips.shape_modes))
        self._searched_seconds = -math.inf

    def locate(self, seconds: float, picture: Picture) -> tuple[Fit, Fit] | None:
        """The fits of the face and of the lips."""
        face = self._face and fit(self._models.face, picture, self._face.c, self._face.pose, FACE_STEPS)
        if not _holds(face) and (self._face or seconds - self._searched_seconds >= SEARCH_EVERY_SECONDS):
            self._searched_seconds = seconds
            face = self._search(picture)
        self._face = face if _holds(face) else None
        if self._face is None:
            return None
        # Half way back to the mean, so that one bad fit is not handed on.
        lips = fit(
            self._models.lips, picture, self._lip_c / 2, self._face.pose, LIP_STEPS, pose_penalty=LIP_POSE_PENALTY
        )
        self._lip_c = lips.c
        return self._face, lips

    def _search(self, picture: Picture) -> Fit | None:
        if (box := detect_box(picture)) is None:
            return None
        x, y, across, down = self._models.box_to_face.tolist()
        pose = Pose(box.place(complex(x, y)), box.axis * complex(across, down))
        face = Fit(np.zeros(len(self._models.face.shape_modes)), pose, math.inf)
        for blur in FIRST_BLURS:
            face = fit(
                self._models.face, picture, 0 * face.c if blur > USUAL_BLUR else face.c, face.pose, FIRST_STEPS, blur
            )
        return face


def _holds(face: Fit | None) -> bool:
    return face is not None and face.error < LOST_ERROR and abs(face.pose.axis) > 4
