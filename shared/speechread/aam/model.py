"""A combined appearance model: one parameter vector c gives both a shape and a texture."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from speechread.arrays import Floats, Pixels, Points
from speechread.face.pose import Pose
from speechread.media.pictures import Picture

# Of the usual 68 landmarks.
FACE_POINTS = 68
OUTER_LIP = slice(48, 60)
OUTER_EYE_CORNERS = (36, 45)
# Room round the mean shape, in face units, in which a fit may wander.
WINDOW_MARGIN = 0.3


@dataclass(frozen=True, eq=False)
class AppearanceModel:
    """Shapes are in face coordinates (see Pose), stored as rows of x and y. Each value of c varies by 1 in training."""

    mean_shape: Floats
    """(points, 2)"""
    shape_modes: Floats
    """(modes, points, 2): P_s W_s⁻¹ Q_s"""
    mean_texture: Floats
    """(samples,), of textures with mean 0 and variance 1"""
    texture_modes: Floats
    """(modes, samples): P_g Q_g"""
    mixing: Floats
    """(samples, points): each texture sample's place as a mix of three points, which makes a piecewise affine warp"""
    spacing: Floats
    """(1,): the distance between samples in the mean shape"""

    def shape(self, c: Floats) -> Points:
        return as_points(self.mean_shape + np.tensordot(c, self.shape_modes, 1))

    def texture(self, c: Floats) -> Floats:
        return self.mean_texture + c @ self.texture_modes

    @cached_property
    def mean_places(self) -> Points:
        return as_points(self.mixing @ self.mean_shape)

    @cached_property
    def place_modes(self) -> Points:
        return as_points(self.mixing @ self.shape_modes)

    def draw(self, c: Floats, pose: Pose, width: int, height: int) -> tuple[Floats, Pixels]:
        """The model image at a pose, with (0, 0) at the centre: its texture values, and where it has any."""
        from scipy.interpolate import griddata

        places = pose.origin + pose.axis * (self.mean_places + c @ self.place_modes)
        rows, columns = np.mgrid[:height, :width]
        grid = columns - (width - 1) / 2, rows - (height - 1) / 2
        values = griddata((places.real, places.imag), self.texture(c), grid)
        return np.nan_to_num(values), np.isfinite(values).astype(np.uint8)


class Window:
    """A picture near a pose, at a model's resolution, from which textures and their gradients can be sampled."""

    def __init__(self, picture: Picture, pose: Pose, places: Points, spacing: float, blur: float) -> None:
        """`places` are the model's samples in face coordinates, and `blur` is in samples."""
        low, high = (complex(limit(places.real), limit(places.imag)) for limit in (np.min, np.max))
        size = (high - low + WINDOW_MARGIN * (2 + 2j)) / spacing
        width, height = round(size.real), round(size.imag)
        patch = picture.patch(pose.place((low + high) / 2), pose.axis * spacing, width, height)
        smooth = cv2.GaussianBlur(patch.astype(np.float32), (0, 0), blur)
        slopes = [cv2.Sobel(smooth, -1, dx, 1 - dx, ksize=1, scale=0.5 / spacing) for dx in (1, 0)]
        self._layers = cv2.merge([smooth, *slopes])
        self._corner = (low + high) / 2 - spacing * complex(width - 1, height - 1) / 2
        self._spacing = spacing

    def sample(self, places: Points) -> tuple[Floats, Points]:
        """The texture at these face coordinates, with mean 0 and variance 1, and its gradient on that scale."""
        pixels = ((places - self._corner) / self._spacing).astype(np.complex64).view(np.float32).reshape(1, -1, 2)
        layers = cv2.remap(self._layers, pixels, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)[0]
        texture = layers[:, 0] - layers[:, 0].mean()
        # The floor, in grey levels, keeps a blank picture from being stretched into a pattern.
        deviation = np.sqrt(texture @ texture / len(texture) + 0.25)
        return texture / deviation, as_points(layers[:, 1:] / deviation)


def as_points(pairs: Floats) -> Points:
    """(..., 2) -> (...), complex."""
    return np.ascontiguousarray(pairs, np.float32).view(np.complex64)[..., 0]
