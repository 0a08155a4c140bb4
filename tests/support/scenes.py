"""Scenes put together from recordings: a face with another's voice, a resting face, bystanders, two faces."""

import io
from typing import NamedTuple

import av
import numpy as np

from speechread.media.clip import Clip
from speechread.media.pictures import read_pictures
from speechread.media.sound import SAMPLE_RATE_HZ, load_sound

RATE = 25
HOP = SAMPLE_RATE_HZ // RATE
# A recording's first and last moments show the face at rest.
RESTING_PICTURES = 6


class Scene(NamedTuple):
    pictures: np.ndarray
    """(pictures at RATE, height, width), grey."""
    samples: np.ndarray
    """HOP for each picture."""

    @classmethod
    def of(cls, path):
        with path.open("rb") as file, Clip(file, path.name) as clip:
            pictures = np.array([picture.luma for _, picture in read_pictures(clip)])
        return cls(pictures, fitted(load_sound(path), len(pictures) * HOP))

    def __add__(self, later):
        return Scene(*(np.concatenate(pair) for pair in zip(self, later, strict=True)))

    def part(self, first, last=None):
        return Scene(self.pictures[first:last], self.samples[first * HOP : last and last * HOP])

    def dubbed(self, samples):
        return Scene(self.pictures, fitted(samples, len(self.samples)))

    def resting(self, count, at_end=False):
        """So many pictures, played to and fro, that lead into the scene or out of it; with the room's own sound."""
        places = abs((np.arange(count) + RESTING_PICTURES - 1) % (2 * RESTING_PICTURES - 2) - RESTING_PICTURES + 1)
        places = -1 - places if at_end else places[::-1]
        hops = self.samples.reshape(-1, HOP)
        room = np.percentile(hops.std(axis=1), 10) * np.random.default_rng(0).standard_normal(count * HOP)
        return Scene(self.pictures[places], room.astype(np.float32))

    def with_voice(self, samples, first_sample):
        return self._replace(samples=self.samples + fitted(np.pad(samples, (first_sample, 0)), len(self.samples)))

    def beside(self, other):
        return Scene(np.dstack([self.pictures, other.pictures]), self.samples + other.samples)

    def encoded(self):
        """As Matroska, which also serves as a stream."""
        content = io.BytesIO()
        with av.open(content, "w", "matroska") as container:
            video = container.add_stream("libx264", RATE, {"preset": "ultrafast", "crf": "18", "threads": "1"})
            video.cctx.height, video.cctx.width = self.pictures.shape[1:]
            audio = container.add_stream("pcm_f32le", SAMPLE_RATE_HZ, layout="mono")
            for number, (picture, hop) in enumerate(zip(self.pictures, self.samples.reshape(-1, 1, HOP), strict=True)):
                planes = np.vstack([picture, np.full_like(picture[::2], 128)])
                frame, sound = (
                    av.VideoFrame.from_ndarray(planes, "yuv420p"),
                    av.AudioFrame.from_ndarray(hop.astype(np.float32), "flt", "mono"),
                )
                frame.pts, sound.pts, sound.sample_rate = number, number * HOP, SAMPLE_RATE_HZ
                container.mux([*video.encode(frame), *audio.encode(sound)])
            container.mux([*video.encode(), *audio.encode()])
        return content.getvalue()


def fitted(samples, length):
    return np.pad(samples[:length], (0, max(length - len(samples), 0)))


def spoken_span(samples):
    """The first and the last sample of the speech in a clean recording."""
    levels = samples[: len(samples) // HOP * HOP].reshape(-1, HOP).std(axis=1)
    loud = np.flatnonzero(levels > levels.max() / 16)
    runs = [run for run in np.split(loud, 1 + np.flatnonzero(np.diff(loud) > 5)) if len(run) > 2]
    return int(runs[0][0]) * HOP, int(runs[-1][-1] + 1) * HOP


def words_as_loud(samples, like):
    """The speech of one recording alone, at the level of another's."""
    words, model = (each[slice(*spoken_span(each))] for each in (samples, like))
    return words * (model.std() / words.std())


def between_bystanders(scene, before, after, gap_seconds):
    """Two other recordings' speech, off camera and as loud, this near to the scene's own."""
    before, after = (words_as_loud(each, scene.samples) for each in (before, after))
    gap, lead = round(gap_seconds * SAMPLE_RATE_HZ), len(before) // HOP + RATE
    start, end = (lead * HOP + at for at in spoken_span(scene.samples))
    longer = scene.resting(lead) + scene + scene.resting(len(after) // HOP + RATE, at_end=True)
    return longer.with_voice(before, start - gap - len(before)).with_voice(after, end + gap)


def interrupted(scene, seconds, voice, gap_seconds=0.12):
    """The speaker stops short at this time, and goes on once another recording's `voice` has spoken."""
    cut, gap = round(seconds * RATE), round(gap_seconds * RATE)
    room = scene.resting(len(voice) // HOP + 2 * gap)
    pause = Scene(scene.pictures[[cut] * len(room.pictures)], room.samples).with_voice(voice, gap * HOP)
    return scene.part(0, cut) + pause + scene.part(cut)


def taking_turns(left, right):
    """Side by side. The left one speaks first."""
    return (left + left.resting(len(right.pictures), at_end=True)).beside(right.resting(len(left.pictures)) + right)
