"""Writing a clip out again, upright and grey."""

import io
from fractions import Fraction
from typing import IO, Any

import av
import numpy as np
from av.container import OutputContainer

from speechread.arrays import Pixels
from speechread.errors import SpeechreadError
from speechread.media.clip import Clip, Excerpt
from speechread.media.pictures import Picture, read_pictures
from speechread.media.sound import SAMPLE_RATE_HZ, read_sound

MILLISECOND = Fraction(1, 1000)
LONGEST_SIDE_PIXELS = 960


class VideoWriter:
    """An H.264 track, in which each pixel stands for `step` of the first picture's."""

    def __init__(self, container: OutputContainer, first: Picture, step: float) -> None:
        self._container, self._step, self._latest = container, step, -1
        self._stream: Any = container.add_stream(
            "libx264", options={"preset": "veryfast", "crf": "18"}, time_base=MILLISECOND
        )
        self._size = [2 * max(1, round(side / step / 2)) for side in (first.size.real, first.size.imag)]
        self._stream.cctx.width, self._stream.cctx.height = self._size

    def resized(self, picture: Picture) -> Pixels:
        return picture.patch(0, self._step, *self._size)

    def write(self, seconds: float, pixels: Pixels, pixel_format: str) -> None:
        if (stamp := round(seconds / MILLISECOND)) > self._latest:
            frame = av.VideoFrame.from_ndarray(pixels, pixel_format)
            frame.pts, frame.time_base, self._latest = stamp, MILLISECOND, stamp
            self._container.mux(self._stream.encode(frame))

    def finish(self) -> None:
        self._container.mux(self._stream.encode())


def trimmed(file: IO[bytes], name: str, excerpt: Excerpt, with_sound: bool) -> bytes:
    """An MP4 of the excerpt, so that nothing else that was seen or heard is kept. Training needs no colour."""
    content, samples = io.BytesIO(), np.zeros(0, np.float32)
    if with_sound:
        with Clip(file, name, excerpt) as clip:
            samples = np.concatenate([samples, *read_sound(clip)])
        file.seek(0)
    with Clip(file, name, excerpt) as clip, av.open(content, "w", "mp4") as container:
        audio = container.add_stream("aac", SAMPLE_RATE_HZ, layout="mono") if len(samples) else None
        video = None
        for seconds, picture in read_pictures(clip):
            assert picture is not None, "only a stream stalls"
            video = video or VideoWriter(
                container, picture, max(picture.size.real, picture.size.imag, LONGEST_SIDE_PIXELS) / LONGEST_SIDE_PIXELS
            )
            luma = video.resized(picture)
            video.write(seconds, np.vstack([luma, np.full_like(luma[::2], 128)]), "yuv420p")
        if video:
            video.finish()
        if audio:
            sound = av.AudioFrame.from_ndarray(samples[np.newaxis], "fltp", "mono")
            sound.sample_rate, sound.pts = SAMPLE_RATE_HZ, 0
            container.mux([*audio.encode(sound), *audio.encode()])
    if not content.getvalue():
        raise SpeechreadError("invalid_media", "The recording has nothing between that start and end.", "start")
    return content.getvalue()
