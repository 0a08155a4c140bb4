"""Building the face's and the lips' appearance models from pictures with landmarks."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import Delaunay

from speechread.aam.fitting import USUAL_BLUR
from speechread.aam.model import OUTER_EYE_CORNERS, OUTER_LIP, AppearanceModel, Window
from speechread.aam.tracker import FaceAndLips, detect_box
from speechread.arrays import Floats, Points
from speechread.errors import SpeechreadError
from speechread.face.pose import Pose
from speechread.media.pictures import Picture
from speechread.recipe import AamRecipe
from speechread.training.landmarks import Labelled

# Between texture samples, in face units.
FACE_SPACING, LIP_SPACING = 0.045, 0.025
# The eyes and the nose, which speech does not move, define a face's pose.
RIGID_POINTS = [*range(27, 36), 36, 39, 42, 45]
UPPER_LIP = 51
# The lip model takes in this much skin round the lips, or it could not see where they end.
SKIN_MARGIN = 0.16
# The inner lip's points meet when the mouth is shut, which would leave its inside without texture samples.
FACE_MESH_POINTS = 60
FEWEST_PICTURES = 12


def build_models(labelled: Sequence[Labelled], recipe: AamRecipe) -> FaceAndLips:
    if len(labelled) < (needed := max(FEWEST_PICTURES, recipe.lip_modes + 1, recipe.face_modes + 1)):
        message = f"An appearance model needs {needed} pictures of a whole face; {len(labelled)} were found."
        raise SpeechreadError("invalid_manifest", message)
    pictures, landmarks = zip(*labelled, strict=True)
    poses = _poses(np.array(landmarks))
    shapes = np.array([(points - pose.origin) / pose.axis for points, pose in zip(landmarks, poses, strict=True)])
    lips = shapes[:, OUTER_LIP]
    outwards = lips.mean(axis=0) - lips.mean()
    outwards = outwards.real / np.ptp(outwards.real) + 1j * outwards.imag / np.ptp(outwards.imag)
    with_skin = np.hstack([lips, lips + SKIN_MARGIN * outwards / np.abs(outwards)])
    boxed = [(box, pose) for box, pose in zip(map(detect_box, pictures), poses, strict=True) if box]
    if not boxed:
        raise SpeechreadError("invalid_manifest", "The Haar cascade finds no face in the training pictures.")
    relative = np.array([((pose.origin - box.origin) / box.axis, pose.axis / box.axis) for box, pose in boxed])
    return FaceAndLips(
        build_model(pictures, poses, shapes, FACE_SPACING, recipe.face_modes, FACE_MESH_POINTS),
        build_model(pictures, poses, with_skin, LIP_SPACING, recipe.lip_modes),
        np.median(relative.view(np.float64), axis=0).astype(np.float32),
    )


def build_model(
    pictures: Sequence[Picture],
    poses: Sequence[Pose],
    shapes: Points,
    spacing: float,
    modes: int,
    corners: int | None = None,
) -> AppearanceModel:
    """`shapes` is (pictures, points), in face coordinates. The first `corners` points span the texture's triangles."""
    mean_shape = shapes.mean(axis=0)
    mixing = np.pad(_mixing(mean_shape[:corners], spacing), ((0, 0), (0, len(mean_shape) - len(mean_shape[:corners]))))
    windows = (
        Window(picture, pose, mixing @ mean_shape, spacing, USUAL_BLUR)
        for picture, pose in zip(pictures, poses, strict=True)
    )
    textures = np.array(
        [window.sample(mixing @ shape)[0] for window, shape in zip(windows, shapes, strict=True)], np.float64
    )
    shape_offsets, texture_offsets = (shapes - mean_shape).view(np.float64), textures - textures.mean(axis=0)
    # W_s gives shape and texture the same total variance. With every component of the two separate PCAs kept, they
    # only rotate the data, so one PCA of the joined offsets gives the same Q.
    shape_weight = np.linalg.norm(texture_offsets) / np.linalg.norm(shape_offsets)
    _, sizes, directions = np.linalg.svd(
        np.hstack([shape_weight * shape_offsets, texture_offsets]), full_matrices=False
    )
    scaled = directions[:modes] * sizes[:modes, np.newaxis] / np.sqrt(len(shapes))
    shape_modes, texture_modes = np.split(scaled, [shape_offsets.shape[1]], axis=1)
    parts = (
        mean_shape.view(np.float64).reshape(-1, 2),
        shape_modes.reshape(modes, -1, 2) / shape_weight,
        textures.mean(axis=0),
        texture_modes,
        mixing,
        np.array([spacing]),
    )
    return AppearanceModel(*(np.ascontiguousarray(part, np.float32) for part in parts))


def _poses(landmarks: Points) -> list[Pose]:
    """Procrustes analysis: each face's pose, such that their rigid points agree as well as they can."""
    left, right = landmarks[:, OUTER_EYE_CORNERS, np.newaxis].swapaxes(0, 1)
    reference = ((landmarks - landmarks[:, [UPPER_LIP]]) / (right - left)).mean(axis=0)[RIGID_POINTS]
    basis = np.column_stack([np.ones(len(reference)), reference])
    return [Pose(*solution) for solution in np.linalg.lstsq(basis, landmarks[:, RIGID_POINTS].T)[0].T.tolist()]


def _mixing(shape: Points, spacing: float) -> Floats:
    """(samples, points): the barycentric weights of a square grid's points inside the shape."""
    corners = np.column_stack([shape.real, shape.imag])
    mesh = Delaunay(corners)
    axes = (np.arange(low, high, spacing) for low, high in zip(corners.min(axis=0), corners.max(axis=0), strict=True))
    grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    triangles = mesh.find_simplex(grid)
    grid, triangles = grid[triangles >= 0], triangles[triangles >= 0]
    two = np.einsum("sij,sj->si", mesh.transform[triangles, :2], grid - mesh.transform[triangles, 2])
    mixing = np.zeros((len(grid), len(shape)))
    np.put_along_axis(mixing, mesh.simplices[triangles], np.column_stack([two, 1 - two.sum(axis=1)]), axis=1)
    return mixing
