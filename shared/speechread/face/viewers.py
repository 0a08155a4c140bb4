"""What the tracker takes from each picture: a crop of the mouth, or an appearance model's parameters."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from speechread.aam.tracker import AamTracker, FaceAndLips
from speechread.face.tracker import FaceTracker
from speechread.media.pictures import Picture
from speechread.model.recipe import Recipe

Viewer = Callable[[float, Picture], NDArray[Any] | None]
"""Given one clip's pictures in order, with their times. None means that there is no face."""


@dataclass(frozen=True)
class MouthSource:
    """All that the tracker needs of a model."""

    recipe: Recipe
    mouth_only: bool = False
    aam: FaceAndLips | None = None

    def viewer(self) -> Viewer:
        mouth = self.recipe.mouth
        tracker, aam_tracker = FaceTracker(), self.aam and AamTracker(self.aam)

        def view(seconds: float, picture: Picture) -> NDArray[Any] | None:
            if aam_tracker:
                fits = aam_tracker.locate(seconds, picture)
                return fits[mouth.region == "aam-lips"].c if fits else None
            if self.mouth_only:
                size = picture.size
                return picture.patch(0, size.real / mouth.side, mouth.side, mouth.side, size.imag / size.real)
            if (pose := tracker.locate(seconds, picture)) is None:
                return None
            centre, step = pose.place(1j * mouth.drop), pose.axis * mouth.width / mouth.side
            return picture.patch(centre, step, mouth.side, mouth.side, mouth.height / mouth.width)

        return view
