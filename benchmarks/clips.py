"""Word times through a server, and the fit of the appearance models."""

import statistics
import time

import httpx
from rapidfuzz.distance import Levenshtein

from benchmarks.common import (
    cpu_seconds,
    deployment,
    dev_clips,
    megabytes,
    upload,
    word_times,
)
from speechread.aam.model import OUTER_LIP
from speechread.aam.tracker import AamTracker
from speechread.corpus.manifest import read_manifest
from speechread.face.mesh import usual_landmarks
from speechread.face.tracker import FaceTracker
from speechread.media.clip import Clip
from speechread.media.pictures import read_pictures
from speechread.parallel import one_native_thread
from speechread.recipe import load_recipe
from speechread.training.train import mouth_source


def rest(grid):
    """Accuracy, word times, CPU and memory through the server without Redis."""
    clips, times = dev_clips(grid), word_times(grid)
    with deployment(with_redis=False) as server, httpx.Client() as http:
        upload(http, server.url, clips[0].path.read_bytes())
        for modality in ("audio", "visual", "av"):
            before, errors, offsets = cpu_seconds(server), 0, []
            for clip in clips:
                utterances = upload(http, server.url, clip.path.read_bytes(), modality=modality).json()["utterances"]
                words = [word for utterance in utterances for word in utterance["words"]]
                errors += Levenshtein.distance([word["word"] for word in words], clip.words)
                for word, (start, end) in zip(words, times[clip.path.stem], strict=False):
                    offsets += [abs(word["start"] - start), abs(word["end"] - end)]
            print(
                f"REST, {modality}: word error rate {100 * errors / sum(len(clip.words) for clip in clips):.1f}%, "
                f"boundaries off by {1000 * statistics.median(offsets):.0f} ms at the median, "
                f"{1000 * (cpu_seconds(server) - before) / len(clips):.0f} ms CPU a clip, {megabytes(server):.0f} MB"
            )


def aam(grid):
    """Appearance models from train.csv, fitted to every frame of the dev clips."""
    with one_native_thread():
        models = mouth_source(load_recipe("aam"), read_manifest(grid / "train.csv")).aam
        times, distances = [], []
        for clip in dev_clips(grid):
            tracker, mesh_tracker = AamTracker(models), FaceTracker()
            with clip.path.open("rb") as file, Clip(file, "clip") as media:
                for seconds, picture in read_pictures(media):
                    started = time.process_time()
                    fits = tracker.locate(seconds, picture)
                    times.append(1000 * (time.process_time() - started))
                    pose = mesh_tracker.locate(seconds, picture)
                    if fits and pose and (points := usual_landmarks(picture, pose)) is not None:
                        distances.append(abs(fits[1].placed(models.lips)[:12] - points[OUTER_LIP]).mean())
    print(
        f"{statistics.mean(times):.2f} ms a frame, detection included; {len(distances)} of {len(times)} frames compared"
    )
    print(
        f"From the mesh's outer lip: {statistics.mean(distances):.2f} px, 99th percentile {statistics.quantiles(distances, n=100)[-1]:.2f}"
    )
