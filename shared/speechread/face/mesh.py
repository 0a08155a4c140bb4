"""Measuring a face's exact pose from a rough one, with Face Mesh."""

import numpy as np

from speechread.arrays import Points
from speechread.face.network import Network
from speechread.face.pose import Pose
from speechread.media.pictures import Picture

SIDE_PIXELS = 192
VIEW_CENTRE = -0.42j
VIEW_SIDE = 2.75

# Landmark numbers. "Left" is the picture's left.
LEFT_EYE = [33, 133, 130, 226, 155]
RIGHT_EYE = [263, 362, 359, 446, 382]
EYE_CORNERS = (33, 263)
UPPER_LIP = [0, 37, 267, 39, 269, 13, 82, 312]
# The mesh's nearest to each of the usual 68: jaw, brows, nose, eyes, outer lip and inner lip.
USUAL_68 = [
    *(127, 234, 93, 132, 58, 136, 150, 176, 152, 400, 379, 365, 288, 361, 323, 454, 356),
    *(70, 63, 105, 66, 107, 336, 296, 334, 293, 300),
    *(168, 197, 5, 4, 75, 97, 2, 326, 305),
    *(33, 160, 158, 133, 153, 144, 362, 385, 387, 263, 373, 380),
    *(61, 39, 37, 0, 267, 269, 291, 405, 314, 17, 84, 181),
    *(78, 82, 13, 312, 308, 317, 14, 87),
]

_network = Network("face_landmark.tflite", lowest_input=0.0)


def landmarks(picture: Picture, guess: Pose) -> Points | None:
    """The mesh's points, (468,), or None if no face is where `guess` says."""
    centre, step = guess.place(VIEW_CENTRE), guess.axis * VIEW_SIDE / SIDE_PIXELS
    coordinates, presence_logit = _network.run(picture.patch(centre, step, SIDE_PIXELS, SIDE_PIXELS))
    if not presence_logit[0] > 0:
        return None
    x, y, _ = coordinates.astype(np.float64).reshape(-1, 3).T - SIDE_PIXELS / 2
    points: Points = centre + step * (x + 1j * y)
    return points


def usual_landmarks(picture: Picture, guess: Pose) -> Points | None:
    points = landmarks(picture, guess)
    return None if points is None else points[USUAL_68]


def measure(picture: Picture, guess: Pose) -> Pose | None:
    """The pose by the parts of the face that speech moves least."""
    points = landmarks(picture, guess)
    if points is None:
        return None
    eye_line = complex(points[RIGHT_EYE].mean() - points[LEFT_EYE].mean())
    width = abs(complex(points[EYE_CORNERS[1]] - points[EYE_CORNERS[0]]))
    if not min(abs(eye_line), width) > 4:
        return None
    return Pose(complex(points[UPPER_LIP].mean()), width * eye_line / abs(eye_line))
