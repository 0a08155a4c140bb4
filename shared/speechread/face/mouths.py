"""The tracker stage: pictures at any times -> mouth views at the recipe's frame rate."""

import math
from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from speechread.blocks import Mouths
from speechread.face.viewers import MouthSource
from speechread.media.pictures import Picture

# Pictures further apart than this have missed too much speech to interpolate between.
LONGEST_GAP_SECONDS = 0.3
# Containers round times to the millisecond.
SAME_TIME_SECONDS = 1.5e-3
LARGEST_BLOCK_FRAMES = 250


class MouthWatcher:
    """Fed pictures one by one. Views collect until they are taken."""

    def __init__(self, source: MouthSource) -> None:
        self._recipe = source.recipe.mouth
        self._view = source.viewer()
        self._blank = np.zeros(source.recipe.view_shape, np.float32 if source.aam else np.uint8)
        self._previous: NDArray[Any] | None = None
        self._previous_seconds = -math.inf
        self._ready: list[NDArray[Any] | None] = []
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
        view = self._view(seconds, picture) if picture else None
        while self.seconds <= seconds + SAME_TIME_SECONDS:
            early = seconds - self.seconds
            if early <= SAME_TIME_SECONDS:
                self._add(view)
            elif view is not None and self._previous is not None and gap <= LONGEST_GAP_SECONDS:
                self._add(cv2.addWeighted(self._previous, early / gap, view, 1 - early / gap, 0).reshape(view.shape))
            else:
                self._add(view if early < 1 / self._recipe.frame_rate else None)
        if gap <= LONGEST_GAP_SECONDS:
            self._picture_seconds = gap
        self._previous, self._previous_seconds = view, seconds

    def finish(self) -> None:
        """Lets the last picture last as long as the one before it."""
        while self.seconds + 0.5 / self._recipe.frame_rate < self._previous_seconds + self._picture_seconds:
            self._add(self._previous)

    def take(self) -> Iterator[Mouths]:
        ready, self._ready = self._ready, []
        for first in range(0, len(ready), LARGEST_BLOCK_FRAMES):
            views = ready[first : first + LARGEST_BLOCK_FRAMES]
            found = np.array([view is not None for view in views])
            yield Mouths(np.stack([self._blank if view is None else view for view in views]), found)

    def _add(self, view: NDArray[Any] | None) -> None:
        self._ready.append(view)
        self._made += 1
        self._found += view is not None
