"""Keeping hold of one face through movement and gaps."""

import math

from speechread.face import detector, mesh
from speechread.face.pose import Pose
from speechread.face.registration import Template
from speechread.media.pictures import Picture

MESH_EVERY_SECONDS = 0.6
MESH_AFTER_MOVING = 0.15
SEARCH_EVERY_SECONDS = 0.19
TILES_PER_SEARCH = 4
# A mesh that lands further than this from its guess saw the face off centre, and is run again.
WELL_CENTRED = 0.08
# The mesh jitters and the upper lip moves, so its measurements are averaged and eased in.
LEAST_MESH_SHARE = 0.25
EASING_SECONDS = 0.3


class FaceTracker:
    """Fed pictures in order, gives the face's pose in each. It never looks ahead.

    The mesh says where the face is, now and then. Registration, which is far cheaper and steadier,
    says how it has moved since.
    """

    def __init__(self) -> None:
        self._template: Template | None = None
        self._pose = self._meshed_pose = Pose(0, 1)
        self._shown = Pose(0, 1)
        """The pose that is given out, in the coordinates of `_pose`, which it approaches smoothly."""
        self._meshes = 0
        self._seconds = self._meshed_seconds = self._searched_seconds = -math.inf
        self._next_tile = 0

    def locate(self, seconds: float, picture: Picture) -> Pose | None:
        elapsed, self._seconds = seconds - self._seconds, seconds
        followed = self._template.follow(picture, self._pose) if self._template else None
        if followed is None:
            return self._find(picture)
        self._pose = followed
        shown = self._shown.towards(Pose(0, 1), 1 - math.exp(-elapsed / EASING_SECONDS))
        pose = Pose(followed.place(shown.origin), followed.axis * shown.axis)
        overdue = seconds - self._meshed_seconds >= MESH_EVERY_SECONDS - 1e-3
        if overdue or followed.distance(self._meshed_pose) > MESH_AFTER_MOVING:
            measured = mesh.measure(picture, followed)
            if measured is None or measured.distance(followed) > 3 * WELL_CENTRED:
                return self._find(picture)
            self._meshes += 1
            # A disagreement beyond the mesh's jitter is real, as when someone leans in.
            surprise = min(measured.distance(followed) / WELL_CENTRED, 1) ** 2
            self._anchor(picture, followed.towards(measured, max(1 / self._meshes, LEAST_MESH_SHARE, surprise)))
            shown = Pose((pose.origin - self._pose.origin) / self._pose.axis, pose.axis / self._pose.axis)
        self._shown = shown
        return pose

    def _find(self, picture: Picture) -> Pose | None:
        was_tracking = self._template is not None
        self._template = None
        pose = _settle(picture, self._pose) if was_tracking else None
        if pose is None and (was_tracking or self._seconds - self._searched_seconds >= SEARCH_EVERY_SECONDS):
            pose = self._search(picture)
        if pose is not None:
            self._meshes, self._shown = 1, Pose(0, 1)
            self._anchor(picture, pose)
        return pose

    def _search(self, picture: Picture) -> Pose | None:
        whole, *tiles = detector.tiles(picture)
        # The first search looks everywhere. Later ones take the tiles in turn, so that an empty room costs little.
        count = len(tiles) if self._searched_seconds == -math.inf else min(TILES_PER_SEARCH, len(tiles))
        chosen = [tiles[(self._next_tile + index) % len(tiles)] for index in range(count)]
        self._next_tile += count
        self._searched_seconds = self._seconds
        for centre, side in (whole, *chosen):
            guess = detector.detect(picture, centre, side)
            if guess and (pose := _settle(picture, guess)):
                return pose
        return None

    def _anchor(self, picture: Picture, pose: Pose) -> None:
        self._template = Template(picture, pose)
        self._pose = self._meshed_pose = pose
        self._meshed_seconds = self._seconds


def _settle(picture: Picture, guess: Pose) -> Pose | None:
    for _ in range(4):
        pose = mesh.measure(picture, guess)
        if pose is None or pose.distance(guess) < WELL_CENTRED:
            return pose
        guess = pose
    return None
