"""Writing a clip's pictures out again, upright and grey."""

from fractions import Fraction
from typing import Any

import av
from av.container import OutputContainer

from speechread.arrays import Pixels
from speechread.media.pictures import Picture

MILLISECOND = Fraction(1, 1000)


class VideoWriter:
    """An H.264 track, in which each pixel stands for `step` of the first picture's."""

    def __init__(self, container: OutputContainer, first: Picture, step: float) -> None:
        self._container, self._step, self._latest = container, step, -1
        self._stream: Any = container.add_stream(
            "libx264", options={"preset": "veryfast", "crf": "18"}, time_base=MILLISECOND
        )
        self._size = [2 * max(1, round(side / step / 2)) for side in (first.size.real, first.size.imag)]
        self._stream.width, self._stream.height = self._size

    def resized(self, picture: Picture) -> Pixels:
        return picture.patch(0, self._step, *self._size)

    def write(self, seconds: float, pixels: Pixels, pixel_format: str) -> None:
        if (stamp := round(seconds / MILLISECOND)) > self._latest:
            frame = av.VideoFrame.from_ndarray(pixels, pixel_format)
            frame.pts, frame.time_base, self._latest = stamp, MILLISECOND, stamp
            self._container.mux(self._stream.encode(frame))

    def finish(self) -> None:
        self._container.mux(self._stream.encode())
