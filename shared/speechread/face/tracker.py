"""Finding the faces in a picture, and keeping each in its place through movement and gaps."""

import math
from collections.abc import Iterable

import numpy as np

from speechread.face import detector
from speechread.face.following import Follower, settle
from speechread.face.pose import Pose
from speechread.face.roster import Roster
from speechread.media.pictures import Picture

SEARCH_EVERY_SECONDS, TILES_PER_SEARCH = 0.19, 4
# While a face is in hand, looking for others is seldom worth its cost.
SEARCH_FOR_MORE_EVERY_SECONDS, TILES_PER_SEARCH_FOR_MORE = 1.6, 2
# Once it has been searched, a scene that stays the same is searched again only this often.
SEARCH_UNCHANGED_EVERY_SECONDS = 6.0
# In face units. A tile this small shows no new face that is even half as large.
BACKGROUND_TILE = 3.5
# In face units. Poses nearer than this are of one face.
SAME_FACE = 0.8
CELLS = 48
# In grey levels, and in cells: less than the smallest face that can be found would change.
LEAST_CHANGE, FEWEST_CHANGED = 12, 4
# In face units.
HEAD_CENTRE, HEAD_RADIUS = -0.5j, 1.8

_ROWS, _COLUMNS = np.mgrid[:CELLS, :CELLS] - (CELLS - 1) / 2
_PLACES = _COLUMNS + 1j * _ROWS


class FaceTracker:
    """Fed pictures in order, gives the faces' poses in each. It never looks ahead."""

    def __init__(self, most_faces: int = 1) -> None:
        self._most_faces = most_faces
        self._followers: dict[int, Follower] = {}
        self._searched_seconds = -math.inf
        self._next_tile = self._tile_at_change = 0
        self._surroundings = Surroundings()
        self._changed_seconds = self._seconds = -math.inf
        self.roster = Roster()
        self.poses: dict[int, Pose] = {}
        """In the latest picture."""

    def locate(self, seconds: float, picture: Picture) -> Pose | None:
        """The first face: the largest, when they were found."""
        return self.locate_all(seconds, picture).get(0)

    def locate_all(self, seconds: float, picture: Picture) -> dict[int, Pose]:
        """By each face's place, counted from 0. A new face takes the first place that is free.

        It looks at each picture once, however many stages ask.
        """
        if seconds == self._seconds:
            return self.poses
        poses: dict[int, Pose] = {}
        for place, follower in sorted(self._followers.items()):
            if (pose := follower.follow(seconds, picture)) and _is_new(pose, poses):
                poses[place] = pose
        lost = len(poses) < len(self._followers)
        self._followers = {place: self._followers[place] for place in poses}
        period = SEARCH_FOR_MORE_EVERY_SECONDS if poses else SEARCH_EVERY_SECONDS
        if len(poses) < self._most_faces and (lost or seconds - self._searched_seconds >= period):
            self._search(seconds, picture, poses, lost)
        self.roster.update(seconds, picture, poses, [place for place in poses if self._followers[place].has_jumped])
        self._seconds, self.poses = seconds, poses
        return poses

    def _search(self, seconds: float, picture: Picture, poses: dict[int, Pose], lost: bool) -> None:
        whole, *tiles = detector.tiles(picture)
        # The first search looks everywhere. Later ones take the tiles in turn, so that an empty room costs little.
        is_first = self._searched_seconds == -math.inf
        self._searched_seconds = seconds
        is_due = not poses or lost or seconds - self._changed_seconds >= SEARCH_UNCHANGED_EVERY_SECONDS
        if is_anew := self._surroundings.have_changed(picture, poses.values()) or is_due:
            self._changed_seconds, self._tile_at_change = seconds, self._next_tile + is_first * len(tiles)
        elif self._next_tile - self._tile_at_change >= len(tiles):
            return
        count = len(tiles) if is_first else min(TILES_PER_SEARCH_FOR_MORE if poses else TILES_PER_SEARCH, len(tiles))
        chosen = [tiles[(self._next_tile + index) % len(tiles)] for index in range(count)]
        self._next_tile += count
        for centre, side in (whole, *chosen) if is_anew else chosen:
            # Once there is a face, the many smallest tiles are left to the later searches. So are all tiles in which
            # only someone far behind that face could yet be found.
            largest = max((abs(pose.axis) for pose in poses.values()), default=0)
            if is_first and poses and side < max(whole[1] / 3, BACKGROUND_TILE * largest):
                return
            for guess in detector.detect(picture, centre, side):
                if _is_new(guess, poses) and (pose := settle(picture, guess)) and _is_new(pose, poses):
                    place = min(set(range(self._most_faces)) - poses.keys())
                    poses[place], self._followers[place] = pose, Follower(seconds, picture, pose)
                    if len(poses) == self._most_faces:
                        return


def _is_new(pose: Pose, poses: dict[int, Pose]) -> bool:
    return all(abs(pose.origin - other.origin) > SAME_FACE * abs(other.axis) for other in poses.values())


class Surroundings:
    def __init__(self) -> None:
        self._cells = np.full((CELLS, CELLS), np.inf)

    def have_changed(self, picture: Picture, poses: Iterable[Pose]) -> bool:
        """Since they last did."""
        step = max(picture.size.real, picture.size.imag) / CELLS
        cells = picture.patch(0, step, CELLS, CELLS).astype(np.float64)
        changed = np.abs(cells - self._cells) > LEAST_CHANGE
        for pose in poses:
            changed &= np.abs(step * _PLACES - pose.place(HEAD_CENTRE)) > HEAD_RADIUS * abs(pose.axis)
        if has_changed := changed.sum() >= FEWEST_CHANGED:
            self._cells = cells
        return bool(has_changed)
