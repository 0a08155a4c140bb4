"""Where a face is in a picture."""

from typing import NamedTuple


class Pose(NamedTuple):
    """A similarity transform from face coordinates to the picture.

    In face coordinates the upper lip is at 0, x runs along the eyes and y down the face, and the
    outer corners of the eyes are 1 apart.
    """

    origin: complex
    axis: complex

    def place(self, point: complex) -> complex:
        return self.origin + self.axis * point

    def towards(self, other: Pose, share: float) -> Pose:
        return Pose(self.origin + share * (other.origin - self.origin), self.axis + share * (other.axis - self.axis))

    def distance(self, other: Pose) -> float:
        """About how far the middle of the face lies from where `other` has it, in face units."""
        return (abs(self.origin - other.origin) + abs(self.axis - other.axis) / 2) / abs(self.axis)
