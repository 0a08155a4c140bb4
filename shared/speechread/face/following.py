"""Keeping hold of one face as it moves."""

import math

from speechread.face import mesh
from speechread.face.pose import Pose
from speechread.face.registration import Template
from speechread.media.pictures import Picture

# The first measurements are averaged, so the second comes early.
SECOND_MESH_SECONDS, MESH_EVERY_SECONDS, MESH_WHEN_STILL_SECONDS = 0.6, 1.2, 2.4
# In face units, since the last measurement.
STILL, MESH_AFTER_MOVING = 0.05, 0.15
# A mesh that lands further than this from its guess saw the face off centre, and is run again.
WELL_CENTRED = 0.08
# The mesh jitters and the upper lip moves, so its measurements are averaged and eased in.
LEAST_MESH_SHARE = 0.25
EASING_SECONDS = 0.3


class Follower:
    """The mesh says where the face is, now and then. Registration, which is far cheaper and steadier, says how it has
    moved since.
    """

    def __init__(self, seconds: float, picture: Picture, pose: Pose) -> None:
        self._seconds: float = seconds
        self._meshed_seconds: float
        self._pose: Pose
        self._shown: Pose
        self._begin(picture, pose)
        self.has_jumped = True
        """Whether the face was found anew in the latest picture, and so may be someone else's."""

    def follow(self, seconds: float, picture: Picture) -> Pose | None:
        """None if the face is lost."""
        elapsed, self._seconds = seconds - self._seconds, seconds
        self.has_jumped = False
        followed = self._template.follow(picture, self._pose)
        if followed is None:
            return self._recover(picture)
        self._pose = followed
        shown = self._shown.towards(Pose(0, 1), 1 - math.exp(-elapsed / EASING_SECONDS))
        pose = Pose(followed.place(shown.origin), followed.axis * shown.axis)
        moved = followed.distance(self._meshed_pose)
        usual = MESH_EVERY_SECONDS if moved > STILL else MESH_WHEN_STILL_SECONDS
        period = usual if self._meshes > 1 else SECOND_MESH_SECONDS
        if seconds - self._meshed_seconds >= period - 1e-3 or moved > MESH_AFTER_MOVING:
            measured = mesh.measure(picture, followed)
            if measured is None or measured.distance(followed) > 3 * WELL_CENTRED:
                return self._recover(picture)
            self._meshes += 1
            # A disagreement beyond the mesh's jitter is real, as when someone leans in.
            surprise = min(measured.distance(followed) / WELL_CENTRED, 1) ** 2
            self._anchor(picture, followed.towards(measured, max(1 / self._meshes, LEAST_MESH_SHARE, surprise)))
            shown = Pose((pose.origin - self._pose.origin) / self._pose.axis, pose.axis / self._pose.axis)
        self._shown = shown
        return pose

    def _recover(self, picture: Picture) -> Pose | None:
        if pose := settle(picture, self._pose):
            self.has_jumped = True
            self._begin(picture, pose)
        return pose

    def _begin(self, picture: Picture, pose: Pose) -> None:
        self._meshes = 1
        self._shown = Pose(0, 1)
        """The pose that is given out, in the coordinates of `_pose`, which it approaches smoothly."""
        self._anchor(picture, pose)

    def _anchor(self, picture: Picture, pose: Pose) -> None:
        self._template = Template(picture, pose)
        self._pose = self._meshed_pose = pose
        self._meshed_seconds = self._seconds


def settle(picture: Picture, guess: Pose) -> Pose | None:
    for _ in range(4):
        pose = mesh.measure(picture, guess)
        if pose is None or pose.distance(guess) < WELL_CENTRED:
            return pose
        guess = pose
    return None
