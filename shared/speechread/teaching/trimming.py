"""Cutting a recording down to its phrase, so that nothing else that was seen or heard is kept."""

import io
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from speechread.media.clip import Clip, Excerpt, open_file
from speechread.media.pictures import read_pictures
from speechread.media.sound import SAMPLE_RATE_HZ, load_sound

LONGEST_SIDE_PIXELS = 960
MILLISECOND = Fraction(1, 1000)


def trimmed(path: Path, excerpt: Excerpt, with_sound: bool) -> bytes:
    """An MP4, upright and grey, which is all that training reads."""
    content, samples = io.BytesIO(), load_sound(path, excerpt) if with_sound else np.zeros(0, np.float32)
    with open_file(path) as file, Clip(file, str(path), excerpt) as clip, av.open(content, "w", "mp4") as container:
        audio = container.add_stream("aac", SAMPLE_RATE_HZ, layout="mono") if len(samples) else None
        video, step, latest = None, 1.0, -1
        for seconds, picture in read_pictures(clip):
            if picture is None or (stamp := round(seconds / MILLISECOND)) <= latest:
                continue
            if video is None:
                step = max(1, picture.size.real / LONGEST_SIDE_PIXELS, picture.size.imag / LONGEST_SIDE_PIXELS)
                video = container.add_stream(
                    "libx264", options={"preset": "veryfast", "crf": "18"}, time_base=MILLISECOND
                )
                width, height = (2 * max(1, round(side / step / 2)) for side in (picture.size.real, picture.size.imag))
                video.codec_context.width, video.codec_context.height = width, height
            planes = np.vstack([picture.patch(0, step, width, height), np.full((height // 2, width), 128, np.uint8)])
            frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
            frame.pts, frame.time_base, latest = stamp, MILLISECOND, stamp
            container.mux(video.encode(frame))
        if video:
            container.mux(video.encode())
        if audio:
            sound = av.AudioFrame.from_ndarray(samples[np.newaxis], "fltp", "mono")
            sound.sample_rate, sound.pts = SAMPLE_RATE_HZ, 0
            container.mux([*audio.encode(sound), *audio.encode()])
    return content.getvalue()
