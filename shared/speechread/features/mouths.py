"""The tracker stage: pictures at any times -> mouth views at the recipe's frame rate."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from speechread.aam.model import OUTER_LIP
from speechread.aam.tracker import AamTracker, FaceAndLips
from speechread.arrays import Pixels, Points
from speechread.blocks import Mouths
from speechread.face.mesh import usual_landmarks
from speechread.face.pose import Pose
from speechread.face.tracker import FaceTracker
from speechread.features.centring import MouthCentring
from speechread.media.pictures import Picture
from speechread.recipe import MouthRecipe, Recipe

MOST_FACES = 4
Views = dict[int, NDArray[Any]]
"""By each face's place."""
Viewer = Callable[[float, Picture], Views]
"""Given one clip's pictures in order, with their times."""
# Pictures further apart than this have missed too much speech to interpolate between.
LONGEST_GAP_SECONDS = 0.3
# Containers round times to the millisecond.
SAME_TIME_SECONDS = 1.5e-3
LARGEST_BLOCK_FRAMES = 250
JAW = slice(0, 17)
ROUND_THE_LIPS = np.arange(13) % 12

Outliner = Callable[[float, Picture], tuple[Points, Points] | None]
"""Gives the lips' outline, and that of what the model reads: the crop, or the fitted face's jaw."""


@dataclass(frozen=True)
class MouthSource:
    """All that the tracker needs of a model."""

    recipe: Recipe
    mouth_only: bool = False
    aam: FaceAndLips | None = None
    tracker: FaceTracker | None = None
    """One that several viewers of one clip share. Otherwise each has its own."""

    def viewer(self, region: MouthRecipe | None = None) -> Viewer:
        mouth = region or self.recipe.mouth
        tracker, aam_tracker = self.tracker or FaceTracker(MOST_FACES), self.aam and AamTracker(self.aam)
        centring = MouthCentring(mouth.side)

        def crop(picture: Picture, pose: Pose) -> Pixels:
            centre, step = pose.place(1j * mouth.drop), pose.axis * mouth.width / mouth.side
            return picture.patch(centre, step, mouth.side, mouth.side, mouth.height / mouth.width)

        def view(seconds: float, picture: Picture) -> Views:
            if aam_tracker:
                fits = aam_tracker.locate(seconds, picture)
                return {0: fits[mouth.region == "aam-lips"].c} if fits else {}
            if self.mouth_only and mouth.centred:
                return {0: centring.crop(picture)}
            if self.mouth_only:
                size = picture.size
                return {0: picture.patch(0, size.real / mouth.side, mouth.side, mouth.side, size.imag / size.real)}
            return {place: crop(picture, pose) for place, pose in tracker.locate_all(seconds, picture).items()}

        return view


class MouthStage:
    """Fed pictures one by one. Views collect until they are taken."""

    def __init__(self, source: MouthSource, view: Viewer | None = None, blank: NDArray[Any] | None = None) -> None:
        """`view` replaces the source's own, and `blank` is what it shows where there is no face."""
        self._recipe = source.recipe.mouth
        self._view = view or source.viewer()
        own_blank = np.zeros(source.recipe.view_shape, np.float32 if source.aam else np.uint8)
        self._blank = own_blank if blank is None else blank
        self._previous: Views = {}
        self._previous_seconds = -math.inf
        self._ready: list[Views] = []
        self._places = 1
        self._made = self._found = 0
        self._picture_seconds = 1 / self._recipe.frame_rate

    @property
    def waiting(self) -> int:
        return len(self._ready)

    @property
    def seconds(self) -> float:
        return self._made / self._recipe.frame_rate

    @property
    def coverage(self) -> float:
        return self._found / max(self._made, 1)

    def feed(self, seconds: float, picture: Picture | None) -> None:
        gap = seconds - self._previous_seconds
        # Fast cameras give more pictures than the model reads.
        if gap < 0.45 / self._recipe.frame_rate:
            return
        view = self._view(seconds, picture) if picture else {}
        while self.seconds <= seconds + SAME_TIME_SECONDS:
            early = seconds - self.seconds
            nearest = view if early < 1 / self._recipe.frame_rate else {}
            if early > SAME_TIME_SECONDS and gap <= LONGEST_GAP_SECONDS:
                nearest = nearest | {
                    n: _blend(self._previous[n], view[n], early / gap) for n in view.keys() & self._previous
                }
            self._add(nearest)
        if gap <= LONGEST_GAP_SECONDS:
            self._picture_seconds = gap
        self._previous, self._previous_seconds = view, seconds

    def finish(self) -> None:
        """Lets the last picture last as long as the one before it."""
        while self.seconds + 0.5 / self._recipe.frame_rate < self._previous_seconds + self._picture_seconds:
            self._add(self._previous)

    def take(self) -> Iterator[Mouths]:
        ready, self._ready = self._ready, []
        self._places = max(self._places, 1 + max(chain.from_iterable(ready), default=0))
        for first in range(0, len(ready), LARGEST_BLOCK_FRAMES):
            views = ready[first : first + LARGEST_BLOCK_FRAMES]
            face, *others = (
                Mouths(
                    np.array([view.get(place, self._blank) for view in views]),
                    np.array([place in view for view in views]),
                )
                for place in range(self._places)
            )
            yield Mouths(face.views, face.found, tuple(others))

    def _add(self, views: Views) -> None:
        self._ready.append(views)
        self._made += 1
        self._found += bool(views)


def _blend(earlier: NDArray[Any], later: NDArray[Any], share: float) -> NDArray[Any]:
    return cv2.addWeighted(earlier, share, later, 1 - share, 0).reshape(later.shape)


def lip_outline(picture: Picture, pose: Pose) -> Points | None:
    points = usual_landmarks(picture, pose)
    return None if points is None else points[OUTER_LIP][ROUND_THE_LIPS]


def outliner(source: MouthSource) -> Outliner:
    mouth, models = source.recipe.mouth, source.aam
    tracker, aam_tracker = FaceTracker(), models and AamTracker(models)
    corners = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j, -1 - 1j]) / 2
    crop = 1j * mouth.drop + mouth.width * corners.real + 1j * mouth.height * corners.imag

    def outlines(seconds: float, picture: Picture) -> tuple[Points, Points] | None:
        if models and aam_tracker:
            if (fits := aam_tracker.locate(seconds, picture)) is None:
                return None
            face, lips = (fit.placed(model) for fit, model in zip(fits, (models.face, models.lips), strict=True))
            return lips[ROUND_THE_LIPS], face[JAW]
        pose = tracker.locate(seconds, picture)
        if pose is None or (points := lip_outline(picture, pose)) is None:
            return None
        return points, pose.origin + pose.axis * crop

    return outlines
