"""Streams sent in real time, and long recordings."""

import json
import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import groupby

import av
from rapidfuzz.distance import Levenshtein
from websockets.sync.client import connect

import speechread
from benchmarks.common import (
    cpu_seconds,
    deployment,
    dev_clips,
    joined,
    megabytes,
    percentiles,
    run_measured,
    scratch_folder,
    word_times,
)
from speechread.store.bundle import save_model
from tests.support.media import ffmpeg

SESSIONS = 4
# As a browser records.
WEBM = ["-c:v", "libvpx", "-b:v", "1M", "-deadline", "realtime", "-c:a", "libopus", "-live", "1"]


def timed_pieces(path):
    """(seconds, bytes): each packet, at the moment a recorder would have finished capturing it."""
    content, ready = path.read_bytes(), 0.0
    with av.open(str(path)) as container:
        packets = [(p.pos, float((p.pts + (p.duration or 0)) * p.time_base)) for p in container.demux() if p.size]
    edges = [0, *(position for position, _ in packets[1:]), len(content)]
    return [(ready := max(ready, end), content[a:b]) for (_, end), a, b in zip(packets, edges, edges[1:], strict=False)]


def play(url, pieces, model=None, **options):
    """Returns each message with its time, and the time at which `end` was sent."""
    with connect(f"{url.replace('http', 'ws')}/v1/stream") as socket:
        socket.send(json.dumps({"type": "start", "model": model, **options}))
        heard, started = [], time.perf_counter()
        reader = threading.Thread(
            target=lambda: heard.extend((time.perf_counter() - started, json.loads(m)) for m in socket)
        )
        reader.start()
        for seconds, content in pieces:
            time.sleep(max(0, started + seconds - time.perf_counter()))
            socket.send(content)
        ended = time.perf_counter() - started
        socket.send('{"type": "end"}')
        reader.join()
    return heard, ended


def streams(grid):
    """Four sessions at once. Speech starts and ends where the corpus's own timings say."""
    clips, times = dev_clips(grid), word_times(grid)
    groups = [clips[number::SESSIONS] for number in range(SESSIONS)]
    with scratch_folder() as folder:
        talks = [timed_pieces(joined([clip.path for clip in group], folder / "talk.webm", *WEBM)) for group in groups]
        # These stop with the last word, so only `end` can bring the final.
        cut_short = [
            [
                piece
                for piece in timed_pieces(ffmpeg("-i", clip.path, *WEBM, folder / "one.webm"))
                if piece[0] <= times[clip.path.stem][-1][1]
            ]
            for clip in clips[:60]
        ]
    for name, with_redis in (("no Redis", False), ("Redis", True)):
        with deployment(with_redis) as server, ThreadPoolExecutor(SESSIONS) as pool:
            first_partials, finals = [], []
            for group, (heard, _) in zip(groups, pool.map(partial(play, server.url), talks), strict=True):
                for number, clip in enumerate(group):
                    start, end = 3 * number + times[clip.path.stem][0][0], 3 * number + times[clip.path.stem][-1][1]
                    final = next(when for when, m in heard if m["type"] == "final" and m["utterance"]["end"] > start)
                    previous = max((when for when, m in heard if m["type"] == "final" and when < final), default=0)
                    first_partials.append(
                        1000
                        * (
                            next(when for when, m in heard if when > max(previous, start - 0.1) and m.get("text"))
                            - start
                        )
                    )
                    finals.append(1000 * (final - end))
            after_end = [
                1000 * (max(when for when, m in heard if m["type"] == "final") - ended)
                for heard, ended in pool.map(partial(play, server.url), cut_short)
            ]
        print(f"{name}, in ms:\n  first partial after speech starts: {percentiles(first_partials)}")
        print(f"  final after speech ends: {percentiles(finals)}\n  final after end: {percentiles(after_end)}")


def crowd(grid, sessions=30):
    """One stream, then 30 at once on 30 models, started at even steps through a clip's length."""
    clips, times, demo = dev_clips(grid)[:4], word_times(grid), speechread.load("grid-demo").model
    ends = [3 * number + times[clip.path.stem][-1][1] for number, clip in enumerate(clips)]
    with scratch_folder() as folder:
        talk = timed_pieces(joined([clip.path for clip in clips], folder / "talk.webm", *WEBM))
        # In slices of 50 ms, as the page sends them.
        talk = [
            (slot / 20, b"".join(piece for _, piece in run))
            for slot, run in groupby(talk, lambda each: math.ceil(20 * each[0]))
        ]
        for number in range(sessions):
            save_model(
                replace(demo, grammar=f"{demo.grammar}// {number}\n"), folder / "models" / f"m{number}.speechread"
            )

        def delays(url, number):
            time.sleep(3 * number / sessions)
            finals = [when for when, message in play(url, talk, f"m{number}")[0] if message["type"] == "final"]
            return [1000 * (when - end) for when, end in zip(finals, ends, strict=True)]

        for name, with_redis in (("no Redis", False), ("Redis", True)):
            with deployment(with_redis, models=folder / "models") as server, ThreadPoolExecutor(sessions) as pool:
                alone = [delay for _ in range(3) for delay in delays(server.url, 0)]
                before = cpu_seconds(server)
                together = [delay for each in pool.map(partial(delays, server.url), range(sessions)) for delay in each]
                cost = 1000 * (cpu_seconds(server) - before) / sessions / (3 * len(clips))
                print(
                    f"{name}, final after speech ends, in ms: alone {percentiles(alone)}; together {percentiles(together)}"
                )
                print(f"  {cost:.0f} ms CPU a second for each stream, {megabytes(server):.0f} MB")


def long(grid):
    """The dev clips joined into one video, and that video ten times over."""
    clips = dev_clips(grid)
    said = [word for clip in clips for word in clip.words]
    with scratch_folder() as folder:
        once = joined([clip.path for clip in clips], folder / "once.mkv", "-crf", 18, "-c:a", "flac")
        for result in speechread.evaluate(grid / "dev.csv", "grid-demo").results:
            utterances = speechread.load("grid-demo").transcribe(once, modality=result.modality).utterances
            errors = Levenshtein.distance([word.word for utterance in utterances for word in utterance.words], said)
            rate = 100 * errors / len(said)
            print(
                f"{result.modality}: {len(utterances)} utterances, word error rate {rate:.1f}% ({result.word_error_rate:.1f}% clip by clip)"
            )
        for path in (once, ffmpeg("-stream_loop", 9, "-i", once, "-c", "copy", folder / "tenfold.mkv")):
            seconds, _, peak, out = run_measured("transcribe", path, "--format", "srt")
            print(f"{path.stem}: {out.count('-->')} cues in {seconds:.1f} s, {peak:.0f} MB at most")
