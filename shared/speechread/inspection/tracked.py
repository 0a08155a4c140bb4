"""A clip with the tracked lips drawn on it."""

from pathlib import Path

import av
import cv2
import numpy as np

from speechread.errors import SpeechreadError
from speechread.face.outlines import outliner
from speechread.face.viewers import MouthSource
from speechread.media.clip import Clip, open_file
from speechread.media.pictures import read_pictures
from speechread.media.writing import VideoWriter
from speechread.progress import Progress, no_progress

LONGEST_SIDE_PIXELS = 720
# Red, green, blue.
LIPS, CONTEXT = (60, 255, 90), (255, 200, 40)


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
