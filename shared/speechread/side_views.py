"""Larger crops and landmarks, taken beside a model's own view of the mouth in the same pass of the tracker."""

from dataclasses import dataclass, replace

import msgspec
import numpy as np

from speechread.blocks import FRAME_RATE_HZ, Features, Mouths
from speechread.errors import SpeechreadError
from speechread.evidence import Track
from speechread.face.mesh import USUAL_68, usual_landmarks
from speechread.face.tracker import FaceTracker
from speechread.features.mouths import MOST_FACES, MouthStage, Views
from speechread.media.clip import Clip
from speechread.media.pictures import Picture
from speechread.model.model import Model
from speechread.tracks import lip_track, picture_track

SMALLEST_CROP, USUAL_CROP, LARGEST_CROP = 4, 96, 128


@dataclass(frozen=True)
class Crop:
    """The region that the model's recipe reads, at `size` pixels a side."""

    size: int = USUAL_CROP
    square: bool = False
    """The region is only as high as it is wide, so that the mouth keeps its proportions."""

    def __post_init__(self) -> None:
        if self.size not in range(SMALLEST_CROP, LARGEST_CROP + 1):
            message = f"The crop size is {self.size}; it must be from {SMALLEST_CROP} to {LARGEST_CROP} pixels."
            raise SpeechreadError("invalid_request", message, "crop_size")


class SideViews:
    """For one clip. While its `track` is read, the stages `crops` and `landmarks` fill up, frame for frame."""

    def __init__(self, model: Model, crop: Crop) -> None:
        self._model, self._tracker = model, FaceTracker(MOST_FACES)
        self._source = replace(model.mouth_source, tracker=self._tracker)
        own, size = model.recipe.mouth, int(crop.size)
        mouth = msgspec.structs.replace(own, side=size, height=own.width if crop.square else own.height)
        view = replace(self._source, aam=None).viewer(mouth)
        self.crops = MouthStage(self._source, view, np.zeros((size, size), np.uint8))
        self.landmarks = MouthStage(self._source, self._landmarks, np.full((len(USUAL_68), 2), np.nan, np.float32))

    def track(self, clip: Clip, with_landmarks: bool = False) -> Track:
        """The model's track of the picture, as `Recognizer.track` gives it."""
        stages = [self.crops, self.landmarks] if with_landmarks else [self.crops]
        items = picture_track(clip, self._model, tracker=self._tracker, also=stages)
        return lip_track(items, self._model.lip_front_end())

    def track_with_crops(self, clip: Clip) -> Track:
        """Each frame of features carries the crop that it lies in, flattened, as its `samples`."""
        hop = FRAME_RATE_HZ // self._model.recipe.mouth.frame_rate
        held: list[Mouths] = []
        used = 0
        """Frames of features that the first held crop has had."""
        for item in self.track(clip):
            if isinstance(item, Features):
                faces = Mouths.join([*held, *self.crops.take()]).each_face()
                rows = (used + np.arange(len(item))) // hop
                done, used = divmod(used + len(item), hop)
                first, *others = (Mouths(face.views[done:], face.found[done:]) for face in faces)
                held = [Mouths(first.views, first.found, tuple(others))]
                item = Features.of_faces(
                    [
                        msgspec.structs.replace(own, samples=face.views[rows].reshape(len(rows), -1))
                        for own, face in zip(item.each_face(), faces, strict=False)
                    ]
                )
            yield item

    def _landmarks(self, seconds: float, picture: Picture) -> Views:
        """(68, 2) for each face: x and y in pixels of the upright picture, from its top left corner."""
        views: Views = {}
        for place, pose in {} if self._model.mouth_only else self._tracker.locate_all(seconds, picture).items():
            if (points := usual_landmarks(picture, pose)) is not None:
                points = points + picture.size / 2
                views[place] = np.column_stack([points.real, points.imag]).astype(np.float32)
        return views
