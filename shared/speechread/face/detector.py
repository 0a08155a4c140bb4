"""Finding a face anywhere in a picture, with BlazeFace."""

import math
from collections.abc import Iterator

import numpy as np

from speechread.face.network import Network
from speechread.face.pose import Pose
from speechread.media.pictures import Picture

SIDE_PIXELS = 128
# The network's anchors: two in each cell of a 16×16 grid, then six in each cell of an 8×8 one.
ANCHORS = np.array(
    [
        complex(column + 0.5, row + 0.5) * SIDE_PIXELS / cells - SIDE_PIXELS * (0.5 + 0.5j)
        for cells, repeats in ((16, 2), (8, 6))
        for row in range(cells)
        for column in range(cells)
        for _ in range(repeats)
    ]
)
EYE_CORNERS_PER_BOX_WIDTH = 0.58
SMALLEST_TILE_PIXELS = 300
TILE_LEVELS = 3

_network = Network("face_detection_short_range.tflite", lowest_input=-1.0)


def tiles(picture: Picture) -> Iterator[tuple[complex, float]]:
    """Squares to search, as (centre, side): the whole picture, then ever smaller ones for faces far away."""
    size = picture.size
    side = max(size.real, size.imag)
    yield 0j, side
    sides = [side / 2**level for level in range(1, TILE_LEVELS) if side / 2**level >= SMALLEST_TILE_PIXELS]
    # One row of slightly larger tiles covers a wide picture, where two rows would mostly overlap. The smallest tiles
    # decide how small a face can be found, and so keep their size.
    if len(sides) > 1 and sides[0] < (shorter := min(size.real, size.imag)) < 1.2 * sides[0]:
        sides[0] = shorter
    for side in sides:
        centres = [complex(x, y) for x in _tile_centres(size.real, side) for y in _tile_centres(size.imag, side)]
        yield from ((centre, side) for centre in sorted(centres, key=abs))


def _tile_centres(length: float, side: float) -> list[float]:
    slack = max(length - side, 0)
    steps = math.ceil(slack / (0.7 * side))
    return [slack * (step / steps - 0.5) for step in range(steps + 1)] if steps else [0.0]


def detect(picture: Picture, centre: complex, side: float) -> Iterator[Pose]:
    """The rough pose of each face in a square of the picture, the largest first."""
    step = side / SIDE_PIXELS
    boxes, logits = _network.run(picture.patch(centre, step, SIDE_PIXELS, SIDE_PIXELS))
    # Each row: the box's centre, its size, both eyes, the nose, the mouth and both ears.
    rows, anchors = boxes.view(np.complex64).reshape(len(ANCHORS), 8)[logits > 0], ANCHORS[logits > 0]
    while len(rows):
        places, largest = anchors + rows[:, 0], rows[:, 1].real.argmax()
        if not (width := rows[largest, 1].real) > 0:
            return
        same_face = np.abs(places - places[largest]) < width / 3
        row, anchor = rows[same_face].mean(axis=0), anchors[same_face].mean()
        rows, anchors = rows[~same_face], anchors[~same_face]
        if abs(eye_line := complex(row[3] - row[2])) > 0 and row[1].real > 0:
            axis = step * EYE_CORNERS_PER_BOX_WIDTH * float(row[1].real) * eye_line / abs(eye_line)
            yield Pose(centre + step * complex(anchor + row[5]), axis)
