"""The tracker stage: pictures at any times -> mouth crops at the recipe's frame rate."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from speechread.arrays import Pixels
from speechread.blocks import Mouths
from speechread.face.tracker import FaceTracker
from speechread.media.pictures import Picture
from speechread.model.recipe import MouthRecipe

# Pictures further apart than this have missed too much speech to interpolate between.
LONGEST_GAP_SECONDS = 0.3
# Containers round times to the millisecond.
SAME_TIME_SECONDS = 1.5e-3
LARGEST_BLOCK_FRAMES = 250


class MouthCropper:
    """Fed pictures one by one. Crops collect until they are taken."""

    def __init__(self, recipe: MouthRecipe, mouth_only: bool) -> None:
        self._recipe = recipe
        self._tracker = None if mouth_only else FaceTracker()
        self._blank = np.zeros((recipe.side, recipe.side), np.uint8)
        self._previous: Pixels | None = None
        self._previous_seconds = -math.inf
        self._ready: list[Pixels | None] = []
        self._made = self._found = 0
        self._picture_seconds = 1 / recipe.frame_rate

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
        crop = self._crop(seconds, picture) if picture else None
        while self.seconds <= seconds + SAME_TIME_SECONDS:
            early = seconds - self.seconds
            if early <= SAME_TIME_SECONDS:
                self._add(crop)
            elif crop is not None and self._previous is not None and gap <= LONGEST_GAP_SECONDS:
                self._add(cv2.addWeighted(self._previous, early / gap, crop, 1 - early / gap, 0))  # type: ignore[arg-type]
            else:
                self._add(crop if early < 1 / self._recipe.frame_rate else None)
        if gap <= LONGEST_GAP_SECONDS:
            self._picture_seconds = gap
        self._previous, self._previous_seconds = crop, seconds

    def finish(self) -> None:
        """Lets the last picture last as long as the one before it."""
        while self.seconds + 0.5 / self._recipe.frame_rate < self._previous_seconds + self._picture_seconds:
            self._add(self._previous)

    def take(self) -> Iterator[Mouths]:
        ready, self._ready = self._ready, []
        for first in range(0, len(ready), LARGEST_BLOCK_FRAMES):
            crops = ready[first : first + LARGEST_BLOCK_FRAMES]
            found = np.array([crop is not None for crop in crops])
            yield Mouths(np.stack([self._blank if crop is None else crop for crop in crops]), found)

    def _add(self, crop: Pixels | None) -> None:
        self._ready.append(crop)
        self._made += 1
        self._found += crop is not None

    def _crop(self, seconds: float, picture: Picture) -> Pixels | None:
        side = self._recipe.side
        if self._tracker is None:
            return picture.patch(0, picture.size.real / side, side, side, picture.size.imag / picture.size.real)
        pose = self._tracker.locate(seconds, picture)
        if pose is None:
            return None
        centre, step = pose.place(1j * self._recipe.drop), pose.axis * self._recipe.width / side
        return picture.patch(centre, step, side, side, self._recipe.height / self._recipe.width)
