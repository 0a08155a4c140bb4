"""Cutting a recording down to its phrase, so that nothing else that was seen or heard is kept."""

import io
from pathlib import Path

import av
import numpy as np

from speechread.media.clip import Clip, Excerpt, open_file
from speechread.media.pictures import read_pictures
from speechread.media.sound import SAMPLE_RATE_HZ, load_sound
from speechread.media.writing import VideoWriter

LONGEST_SIDE_PIXELS = 960


def trimmed(path: Path, excerpt: Excerpt, with_sound: bool) -> bytes:
    """An MP4, upright and grey, which is all that training reads."""
    content, samples = io.BytesIO(), load_sound(path, excerpt) if with_sound else np.zeros(0, np.float32)
    with open_file(path) as file, Clip(file, str(path), excerpt) as clip, av.open(content, "w", "mp4") as container:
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
    return content.getvalue()
