"""A clip with the tracked lips drawn on it."""

from collections.abc import Callable
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from speechread.aam.model import OUTER_LIP
from speechread.aam.tracker import AamTracker
from speechread.arrays import Points
from speechread.errors import SpeechreadError
from speechread.face.mesh import usual_landmarks
from speechread.face.tracker import FaceTracker
from speechread.face.viewers import MouthSource
from speechread.media.clip import Clip, open_file
from speechread.media.pictures import Picture, read_pictures
from speechread.progress import Progress, no_progress

LONGEST_SIDE_PIXELS = 720
# Red, green, blue.
LIPS, CONTEXT = (60, 255, 90), (255, 200, 40)
MILLISECOND = Fraction(1, 1000)
JAW = slice(0, 17)

Outliner = Callable[[float, Picture], tuple[Points, Points] | None]
"""Gives the lips' outline, and that of what the model reads: the crop, or the fitted face's jaw."""


def draw_tracking(source: MouthSource, path: Path, target: Path, progress: Progress = no_progress) -> None:
    """Writes a silent MP4, upright and grey, as the tracker sees it."""
    if source.mouth_only:
        raise SpeechreadError("invalid_request", "This model reads the whole picture as a mouth; it tracks nothing.")
    outlines = _outliner(source)
    with open_file(path) as file, Clip(file, str(path)) as clip:
        if clip.track("video") is None:
            raise SpeechreadError("missing_track", f'"{path}" has no picture.', "file")
        with av.open(str(target), "w") as container:
            stream = container.add_stream("libx264", options={"preset": "veryfast"}, time_base=MILLISECOND)
            codec, step = stream.codec_context, 0.0
            for seconds, picture in read_pictures(clip):
                assert picture is not None, "only a stream stalls"
                if not step:
                    step = max(picture.size.real, picture.size.imag) / LONGEST_SIDE_PIXELS
                    codec.width, codec.height = (
                        2 * max(1, round(side / step / 2)) for side in (picture.size.real, picture.size.imag)
                    )
                image = cv2.cvtColor(picture.patch(0, step, codec.width, codec.height), cv2.COLOR_GRAY2RGB)
                for outline, colour in zip(outlines(seconds, picture) or (), (LIPS, CONTEXT), strict=False):
                    points = 16 * (outline / step + complex(codec.width - 1, codec.height - 1) / 2)
                    corners = np.column_stack([points.real, points.imag]).round().astype(np.int32)
                    cv2.polylines(image, [corners], False, colour, 1, cv2.LINE_AA, shift=4)
                frame = av.VideoFrame.from_ndarray(image, "rgb24")  # type: ignore[arg-type]
                frame.pts, frame.time_base = round(seconds / MILLISECOND), MILLISECOND
                container.mux(stream.encode(frame))
                progress("Drawing", seconds, clip.stated_seconds)
            container.mux(stream.encode())


def _outliner(source: MouthSource) -> Outliner:
    mouth, models = source.recipe.mouth, source.aam
    tracker, aam_tracker = FaceTracker(), models and AamTracker(models)
    corners = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j, -1 - 1j]) / 2
    crop = 1j * mouth.drop + mouth.width * corners.real + 1j * mouth.height * corners.imag
    round_the_lips = np.arange(13) % 12

    def outlines(seconds: float, picture: Picture) -> tuple[Points, Points] | None:
        if models and aam_tracker:
            if (fits := aam_tracker.locate(seconds, picture)) is None:
                return None
            face, lips = (fit.placed(model) for fit, model in zip(fits, (models.face, models.lips), strict=True))
            return lips[round_the_lips], face[JAW]
        pose = tracker.locate(seconds, picture)
        if pose is None or (points := usual_landmarks(picture, pose)) is None:
            return None
        return points[OUTER_LIP][round_the_lips], pose.origin + pose.axis * crop

    return outlines
