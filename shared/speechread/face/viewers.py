"""What the tracker takes from each picture: a crop of the mouth, or an appearance model's parameters."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from speechread.aam.tracker import AamTracker, FaceAndLips
from speechread.arrays import Pixels
from speechread.face.pose import Pose
from speechread.face.tracker import FaceTracker
from speechread.media.pictures import Picture
from speechread.model.recipe import Recipe

MOST_FACES = 4
Views = dict[int, NDArray[Any]]
"""By each face's place."""
Viewer = Callable[[float, Picture], Views]
"""Given one clip's pictures in order, with their times."""


@dataclass(frozen=True)
class MouthSource:
    """All that the tracker needs of a model."""

    recipe: Recipe
    mouth_only: bool = False
    aam: FaceAndLips | None = None

    def viewer(self) -> Viewer:
        mouth = self.recipe.mouth
        tracker, aam_tracker = FaceTracker(MOST_FACES), self.aam and AamTracker(self.aam)

        def crop(picture: Picture, pose: Pose) -> Pixels:
            centre, step = pose.place(1j * mouth.drop), pose.axis * mouth.width / mouth.side
            return picture.patch(centre, step, mouth.side, mouth.side, mouth.height / mouth.width)

        def view(seconds: float, picture: Picture) -> Views:
            if aam_tracker:
                fits = aam_tracker.locate(seconds, picture)
                return {0: fits[mouth.region == "aam-lips"].c} if fits else {}
            if self.mouth_only:
                size = picture.size
                return {0: picture.patch(0, size.real / mouth.side, mouth.side, mouth.side, size.imag / size.real)}
            return {place: crop(picture, pose) for place, pose in tracker.locate_all(seconds, picture).items()}

        return view
