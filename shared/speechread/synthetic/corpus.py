"""Clips of the synthetic talker, as files with a manifest."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import av
import numpy as np

from speechread.arrays import Floats, Pixels
from speechread.corpus.manifest import write_manifest
from speechread.media.sound import SAMPLE_RATE_HZ
from speechread.parallel import map_in_threads
from speechread.progress import Progress, no_progress
from speechread.synthetic.face import FRAME_RATE, SIDE_PIXELS, film
from speechread.synthetic.speech import Performance, perform, speak

CHOICES = (("go", "stop", "lift"), ("red", "green", "blue"), ("one", "two", "three", "four"))
GRAMMAR = """#JSGF V1.0;
grammar synthetic;
public <command> = (go | stop | lift) {action} (red | green | blue) {colour} <digit> {digit};
<digit> = one {1} | two {2} | three {3} | four {4};
"""


def write_clip(path: Path, words: Sequence[str], seed: int | Sequence[int] = 0) -> Performance:
    random = np.random.default_rng(seed)
    performance = perform(words, random)
    _encode(path, film(performance, random), speak(performance, random))
    return performance


def write_corpus(folder: Path, name: str, clips: int, seed: int, progress: Progress = no_progress) -> Path:
    """Writes `name`/000.mp4 and so on, each word about equally often, and returns the manifest `name`.csv."""
    random = np.random.default_rng(seed)
    sentences = list(zip(*(random.permutation(np.resize(words, clips)).tolist() for words in CHOICES), strict=True))
    rows = [(f"{name}/{number:03}.mp4", " ".join(words), "synthetic") for number, words in enumerate(sentences)]
    write_manifest(manifest := folder / f"{name}.csv", rows)
    (folder / name).mkdir(exist_ok=True)
    progress(step := f"Drawing the {name} clips", 0, 1)
    map_in_threads(lambda number: write_clip(folder / rows[number][0], sentences[number], (seed, number)), range(clips))
    progress(step, 1, 1)
    return manifest


def _encode(path: Path, pictures: Iterable[Pixels], samples: Floats) -> None:
    with av.open(str(path), "w") as container:
        video = container.add_stream("libx264", FRAME_RATE, {"preset": "veryfast", "crf": "20", "threads": "1"})
        video.cctx.width = video.cctx.height = SIDE_PIXELS
        audio = container.add_stream("aac", SAMPLE_RATE_HZ, layout="mono")
        sound = av.AudioFrame.from_ndarray(samples[np.newaxis], "fltp", "mono")
        sound.sample_rate, sound.pts = SAMPLE_RATE_HZ, 0
        for number, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            frame.pts = number
            container.mux(video.encode(frame))
        container.mux([*video.encode(), *audio.encode(sound), *audio.encode()])
