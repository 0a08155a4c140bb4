"""A model's eigensequences and appearance modes, as pictures."""

import cv2
import numpy as np

from speechread.aam.model import AppearanceModel
from speechread.arrays import Floats, Pixels
from speechread.face.pose import Pose
from speechread.model.model import Model

TILE_PIXELS, GAP_PIXELS = 80, 4
EIGENSEQUENCES_IN_A_ROW = 4
MODE_PIXELS = 150
DEVIATIONS = (-2, 0, 2)


def learnt_pictures(model: Model) -> dict[str, Pixels]:
    """By file name. Empty if the model has nothing to draw."""
    if model.aam:
        return {"face-modes.png": appearance_modes(model.aam.face), "lip-modes.png": appearance_modes(model.aam.lips)}
    lips, projection = model.recipe.lips, model.lip_arrays.get("projection")
    if projection is None or projection.shape != (model.recipe.vector_dims, lips.dimensions):
        return {}
    return {"eigensequences.png": eigensequences(projection.T.reshape(-1, lips.stack, lips.side, lips.side))}


def eigensequences(sequences: Floats) -> Pixels:
    """(features, frames, side, side) -> a strip for each feature, in reading order. Mid-grey is a weight of 0."""
    scaled = sequences / np.maximum(np.abs(sequences).max(axis=(1, 2, 3), keepdims=True), 1e-12)
    size = (TILE_PIXELS * sequences.shape[1], TILE_PIXELS)
    strips = [cv2.resize(np.hstack(list(frames)), size, interpolation=cv2.INTER_NEAREST) for frames in scaled]
    return _sheet([127.5 + 127.5 * strip for strip in strips], EIGENSEQUENCES_IN_A_ROW)


def appearance_modes(model: AppearanceModel) -> Pixels:
    """A column for each value of c, at −2, 0 and +2 deviations from top to bottom."""
    places = model.mean_places
    scale = 0.8 * MODE_PIXELS / float(max(np.ptp(places.real), np.ptp(places.imag)))
    pose, tiles = Pose(-scale * complex(places.mean()), scale), []
    for deviation in DEVIATIONS:
        for c in deviation * np.eye(len(model.shape_modes)):
            texture, inside = model.draw(c, pose, MODE_PIXELS, MODE_PIXELS)
            tiles.append(np.where(inside, 150 + 38 * texture, 255))
    return _sheet(tiles, len(model.shape_modes))


def _sheet(tiles: list[Floats], columns: int) -> Pixels:
    padded = [np.pad(tile, GAP_PIXELS, constant_values=255) for tile in tiles]
    padded += [np.full_like(padded[0], 255)] * (-len(padded) % columns)
    sheet: Pixels = (
        np.block([padded[at : at + columns] for at in range(0, len(padded), columns)]).clip(0, 255).astype(np.uint8)
    )
    return sheet
