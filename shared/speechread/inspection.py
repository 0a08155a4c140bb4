"""Pictures of what a model has learnt, and of what its tracker sees."""

from pathlib import Path

import av
import cv2
import numpy as np

from speechread.aam.model import AppearanceModel
from speechread.arrays import Floats, Pixels
from speechread.errors import SpeechreadError
from speechread.face.pose import Pose
from speechread.features.mouths import MouthSource, outliner
from speechread.media.clip import Clip, open_file
from speechread.media.pictures import read_pictures
from speechread.media.writing import VideoWriter
from speechread.model.model import Model
from speechread.progress import Progress, no_progress

TILE_PIXELS, GAP_PIXELS = 80, 4
EIGENSEQUENCES_IN_A_ROW = 4
MODE_PIXELS = 150
DEVIATIONS = (-2, 0, 2)
LONGEST_SIDE_PIXELS = 720
# Red, green, blue.
LIPS, CONTEXT = (60, 255, 90), (255, 200, 40)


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


def draw_tracking(source: MouthSource, path: Path, target: Path, progress: Progress = no_progress) -> None:
    """Writes a silent MP4, upright and grey, as the tracker sees it."""
    if source.mouth_only:
        raise SpeechreadError("invalid_request", "This model reads the whole picture as a mouth; it tracks nothing.")
    outlines = outliner(source)
    with open_file(path) as file, Clip(file, str(path)) as clip:
        if clip.track("video") is None:
            raise SpeechreadError("missing_track", f'"{path}" has no picture.', "file")
        with av.open(str(target), "w") as container:
            video = None
            for seconds, picture in read_pictures(clip):
                assert picture is not None, "only a stream stalls"
                if video is None:
                    step = max(picture.size.real, picture.size.imag) / LONGEST_SIDE_PIXELS
                    video = VideoWriter(container, picture, step)
                image = cv2.cvtColor(video.resized(picture), cv2.COLOR_GRAY2RGB)
                for outline, colour in zip(outlines(seconds, picture) or (), (LIPS, CONTEXT), strict=False):
                    points = 16 * (outline / step + complex(image.shape[1] - 1, len(image) - 1) / 2)
                    corners = np.column_stack([points.real, points.imag]).round().astype(np.int32)
                    cv2.polylines(image, [corners], False, colour, 1, cv2.LINE_AA, shift=4)
                video.write(seconds, image, "rgb24")  # type: ignore[arg-type]
                progress("Drawing", seconds, clip.stated_seconds)
            if video:
                video.finish()
