"""Outlines of the tracked lips, for people to look at. Recognition needs none."""

from collections.abc import Callable

import numpy as np

from speechread.aam.model import OUTER_LIP
from speechread.aam.tracker import AamTracker
from speechread.arrays import Points
from speechread.face.mesh import usual_landmarks
from speechread.face.tracker import FaceTracker
from speechread.face.viewers import MouthSource
from speechread.media.pictures import Picture

JAW = slice(0, 17)

Outliner = Callable[[float, Picture], tuple[Points, Points] | None]
"""Gives the lips' outline, and that of what the model reads: the crop, or the fitted face's jaw."""


def outliner(source: MouthSource) -> Outliner:
    mouth, models = source.recipe.mouth, source.aam
    tracker, aam_tracker = FaceTracker(), models and AamTracker(models)
    corners = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j, -1 - 1j]) / 2
    crop = 1j * mouth.drop + mouth.width * corners.real + 1j * mouth.height * corners.imag
    round_the_lips = np.arange(13) % 12

    def outlines(seconds: float, picture: Picture) -> tuple[Points, Points] | None:
        if models and aam_tracker:
            if (fits := aam_tracker.locate(seconds, picture)) is None:
                return None
            face, lips = (fit.placed(model) for fit, model in zip(fits, (models.face, models.lips), strict=True))
            return lips[round_the_lips], face[JAW]
        pose = tracker.locate(seconds, picture)
        if pose is None or (points := usual_landmarks(picture, pose)) is None:
            return None
        return points[OUTER_LIP][round_the_lips], pose.origin + pose.axis * crop

    return outlines
