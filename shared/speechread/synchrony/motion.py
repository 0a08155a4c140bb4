"""The tracker's part: each face's lips, step by step, as the synchrony network reads them."""

from collections.abc import Iterator
from dataclasses import replace

import msgspec
import numpy as np

from speechread.arrays import Pixels
from speechread.blocks import NOBODY, Motion
from speechread.face.tracker import FaceTracker
from speechread.features.mouths import MouthSource, MouthStage
from speechread.media.pictures import Picture
from speechread.synchrony.inputs import LIP_DIMS, REGION, lip_changes


class MotionStage:
    """It takes crops of its own, whatever the model's recipe reads."""

    def __init__(self, source: MouthSource, tracker: FaceTracker) -> None:
        recipe = msgspec.structs.replace(source.recipe, mouth=REGION)
        self._stage = MouthStage(replace(source, recipe=recipe, aam=None, tracker=tracker))
        self._tracker = None if source.mouth_only else tracker
        self._numbers: list[dict[int, int]] = []
        self._latest: dict[int, tuple[int, Pixels]] = {}
        """For each place, the number and the crop of its last step."""

    def feed(self, seconds: float, picture: Picture | None) -> None:
        self._stage.feed(seconds, picture)
        self._note_numbers()

    def finish(self) -> None:
        self._stage.finish()
        self._note_numbers()

    def take(self) -> Iterator[Motion]:
        for block in self._stage.take():
            faces, steps = block.each_face(), len(block.found)
            own, self._numbers = self._numbers[:steps], self._numbers[steps:]
            numbers = np.array([[each.get(place, NOBODY) for place in range(len(faces))] for each in own])
            changes = np.zeros((steps, len(faces), LIP_DIMS), np.float32)
            for place, face in enumerate(faces):
                numbers[~face.found, place] = NOBODY
                number, crop = self._latest.get(place, (NOBODY, face.views[0]))
                if face.found.any():
                    changes[:, place] = lip_changes(np.concatenate([crop[np.newaxis], face.views]))
                    # A face that has just come has not moved.
                    changes[np.diff(numbers[:, place], prepend=number) != 0, place] = 0
                self._latest[place] = numbers[-1, place], face.views[-1]
            yield Motion(changes, numbers.tolist())

    def _note_numbers(self) -> None:
        numbers = self._tracker.roster.numbers if self._tracker else {0: 0}
        self._numbers += [numbers] * (self._stage.waiting - len(self._numbers))
