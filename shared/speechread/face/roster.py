"""Numbering the people of one clip, so that someone who leaves the picture has the same number when they return."""

from collections import deque
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import cv2
import numpy as np

from speechread.arrays import Floats
from speechread.face.pose import Pose
from speechread.media.pictures import Picture

# The eyes, the nose and some hair, which speech leaves alone. In face units.
LOOK_CENTRE, LOOK_WIDTH, LOOK_PIXELS = -0.7j, 1.7, 24
LOOK_EVERY_SECONDS, KEPT_LOOKS = 2.0, 8
# Looks of one person in one clip correlate by more than this, and those of two people by less.
SAME_LOOK = 0.7
# Whoever was last seen at this very spot needs less likeness, for they may only have turned away.
SAME_SPOT_BONUS, SAME_SPOT = 0.15, 1.0
# A camera that watches a crowd all day forgets those whom it saw longest ago.
MOST_REMEMBERED = 64


@dataclass
class _Person:
    pose: Pose
    looked_seconds: float = -np.inf
    looks: deque[Floats] = field(default_factory=lambda: deque(maxlen=KEPT_LOOKS))


class Roster:
    def __init__(self) -> None:
        self.numbers: dict[int, int] = {}
        """Of the faces in view, by their places."""
        self._people: dict[int, _Person] = {}
        self._count = 0

    def update(self, seconds: float, picture: Picture, poses: Mapping[int, Pose], found_anew: Collection[int]) -> None:
        """`found_anew` holds the places whose faces were not simply followed from the last picture."""
        if found_anew or len(poses) < len(self.numbers):
            self._number(poses, {place: _look(picture, poses[place]) for place in found_anew})
        for place, number in self.numbers.items():
            person = self._people[number]
            person.pose = poses[place]
            if seconds - person.looked_seconds >= LOOK_EVERY_SECONDS:
                person.looked_seconds = seconds
                person.looks.append(_look(picture, person.pose))

    def _number(self, poses: Mapping[int, Pose], looks: Mapping[int, Floats]) -> None:
        """`looks` are those of the faces that were found anew."""
        numbers = {place: self.numbers[place] for place in poses if place not in looks}
        pairs = [
            (_likeness(person, look, poses[place]), place, number)
            for place, look in looks.items()
            for number, person in self._people.items()
        ]
        for likeness, place, number in sorted(pairs, reverse=True):
            if likeness >= SAME_LOOK and place not in numbers and number not in numbers.values():
                numbers[place] = number
        for place, pose in sorted(poses.items()):
            if place not in numbers:
                numbers[place], self._count = self._count, self._count + 1
            # Putting them back keeps the people in the order in which they were last seen.
            self._people[numbers[place]] = self._people.pop(numbers[place], _Person(pose))
        while len(self._people) > MOST_REMEMBERED:
            del self._people[next(iter(self._people))]
        self.numbers = numbers


def _look(picture: Picture, pose: Pose) -> Floats:
    """Of length 1, and with the slow changes of the light taken out."""
    patch = picture.patch(pose.place(LOOK_CENTRE), pose.axis * LOOK_WIDTH / LOOK_PIXELS, LOOK_PIXELS, LOOK_PIXELS)
    logs = np.log(patch + np.float32(10))
    detail = (logs - cv2.GaussianBlur(logs, (0, 0), 2)).ravel()
    look: Floats = detail / (np.linalg.norm(detail) + 1e-6)
    return look


def _likeness(person: _Person, look: Floats, pose: Pose) -> float:
    is_same_spot = pose.distance(person.pose) < SAME_SPOT
    return max(float(look @ earlier) for earlier in person.looks) + SAME_SPOT_BONUS * is_same_spot
