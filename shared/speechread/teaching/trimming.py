"""Cutting a recording down to its phrase, so that nothing else that was seen or heard is kept."""

import io
from typing import IO

import av
import numpy as np

from speechread.errors import SpeechreadError
from speechread.media.clip import Clip, Excerpt
from speechread.media.pictures import read_pictures
from speechread.media.sound import SAMPLE_RATE_HZ, read_sound
from speechread.media.writing import VideoWriter

LONGEST_SIDE_PIXELS = 960
NAME = "take"


def trimmed(file: IO[bytes], excerpt: Excerpt, with_sound: bool) -> bytes:
    """An MP4, upright and grey, which is all that training reads."""
    content, samples = io.BytesIO(), np.zeros(0, np.float32)
    if with_sound:
        with Clip(file, NAME, excerpt) as clip:
            samples = np.concatenate([samples, *read_sound(clip)])
        file.seek(0)
    with Clip(file, NAME, excerpt) as clip, av.open(content, "w", "mp4") as container:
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
