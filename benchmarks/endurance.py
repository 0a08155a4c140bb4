"""Whether the services stay small under long use and heavy inputs. Everything runs on loopback, for a fixed count."""

import collections
import itertools
import json
import random
import re
import socket
import time
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path

import httpx
import yaml
from websockets.sync.client import connect

import speechread
from benchmarks.common import (
    deployment,
    dev_clips,
    manifest_of,
    megabytes,
    members,
    percentiles,
    scratch_folder,
    upload,
)
from benchmarks.live import WEBM
from benchmarks.services import TRANSPORTS
from speechread.corpus.manifest import read_manifest
from speechread.limits import MAX_CLIP_SECONDS
from speechread_server.queue.messages import RECOGNITION_ROLES
from tests.support.chaos import stage_metric
from tests.support.media import ffmpeg, silence
from tests.support.servers import eventually

COMPOSE = Path(__file__).parent.parent / "docker-compose.yml"
CLIENTS = 6
HD = "-vf", "scale=900:720,pad=1280:720:190"
FORMATS = {
    "small.mp4": (),
    "large.mp4": HD,
    "small.webm": WEBM,
    "medium.webm": ("-vf", "scale=600:480", *WEBM),
    "mono.wav": ("-ar", 16000, "-ac", 1),
    "stereo.wav": ("-ar", 48000, "-ac", 2),
    "sound.mp3": (),
    "sound.opus": ("-vn",),
}
MODEL_SHARES = {"grid-demo": 0.6, "taught": 0.38, "english": 0.02}
DROPPED_SHARE = 0.25
DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


def peaks(server):
    """The most that each process has had resident, as the kernel counted it."""
    found = [
        int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) // 1024
        for process in members(server)
    ]
    if not server.redis:
        return f"server {found[0]}, its trackers {found[1:]}"
    services, cells = yaml.safe_load(COMPOSE.read_text())["services"], []
    for name, peak in zip([*RECOGNITION_ROLES, "gateway", "redis"], found, strict=True):
        limit = services[name]["mem_limit"]
        most = int(limit[:-1]) * {"m": 1, "g": 1024}[limit[-1]]
        cells.append(f"{name} {peak} of {most}" + " (OVER)" * (peak > most))
    return ", ".join(cells)


def wait_until_idle(server):
    eventually(lambda: not any(stage_metric(server.url, "speechread_stage_queue_depth").values()))


def outcome(response):
    return "ok" if response.is_success else response.json()["error"]["code"]


def session(url, content, dropped, **fields):
    with connect(f"{url.replace('http', 'ws')}/v1/stream") as stream:
        stream.send(json.dumps({"type": "start", "outlines": dropped, **fields}))
        stream.send(content)
        if dropped:
            # The first outline shows that the workers are at it. The connection then goes without a goodbye.
            stream.recv(60)
            stream.socket.shutdown(socket.SHUT_RDWR)
            return "dropped"
        stream.send('{"type": "end"}')
        last = json.loads([*stream][-1])
        return last["error"]["code"] if last["type"] == "error" else "ok"


def soak(grid, uploads=5000, sessions=1000, checkpoints=5):
    """Uploads of a second and 720p sessions of half a second, in a mix of formats, models and grammars."""
    talk, taught = dev_clips(grid)[0].path, read_manifest(grid / "train100.csv")[:30]
    words = sorted({word for clip in taught for word in clip.words})

    def visit(server, http, number, live):
        chance = random.Random(number)
        (model,) = chance.choices(list(MODEL_SHARES), MODEL_SHARES.values())
        ever_new = "\n".join(" ".join(chance.choices(words, k=3)) for _ in range(10))
        fields = {"model": model, **chance.choice([{}, {}, {"grammar": "\n".join(words)}, {"grammar": ever_new}])}
        if live:
            dropped = model != "english" and chance.random() < DROPPED_SHARE
            return f"session {session(server.url, stream, dropped, **fields)}"
        return f"upload {outcome(upload(http, server.url, chance.choice(clips), **fields))}"

    with scratch_folder() as folder:
        clips = [ffmpeg("-ss", 0.7, "-i", talk, "-t", 1, *how, folder / n).read_bytes() for n, how in FORMATS.items()]
        stream = ffmpeg("-ss", 0.7, "-i", talk, "-t", 0.5, *HD, *WEBM, folder / "live.webm").read_bytes()
        speechread.train(manifest_of(folder / "taught.csv", taught), folder / "taught.speechread")
        lives = [False] * (uploads // checkpoints) + [True] * (sessions // checkpoints)
        random.Random(0).shuffle(lives)
        for name, with_redis in TRANSPORTS.items():
            print(f"{name}:")
            numbers, outcomes = itertools.count(), collections.Counter()
            with deployment(with_redis, models=folder) as server, httpx.Client() as http:
                for _ in range(checkpoints):
                    with ThreadPoolExecutor(CLIENTS) as pool:
                        outcomes.update(pool.map(partial(visit, server, http), numbers, lives))
                    wait_until_idle(server)
                    threads, descriptors = map(
                        sum, zip(*((p.num_threads(), p.num_fds()) for p in members(server)), strict=True)
                    )
                    state = f"{threads} threads, {descriptors} descriptors, {megabytes(server):.0f} MB"
                    print(f"  after {outcomes.total()}: {state}", flush=True)
                print(f"  {dict(sorted(outcomes.items()))}\n  peaks in MB: {peaks(server)}")


def heavy_inputs(folder, speech, share):
    """Yields a name, how many requests are sent at once, and each one's file and fields."""

    def english(grammar):
        return speech, {"model": "english", "grammar": grammar}

    choices = " | ".join([*DIGITS, *"abcdefghijklmnopqrst"])
    positions = f"#JSGF V1.0; grammar g; public <a> = {'<w> ' * round(3300 * share)}; <w> = {choices};"
    yield "six JSGFs of 99,000 positions", 6, [english(positions)] * 6
    commented = (
        f"#JSGF V1.0; grammar g; /* {number} {'x' * 990_000} */ public <a> = yes | no;"
        for number in range(round(400 * share))
    )
    yield "400 grammars with long comments", 4, map(english, commented)
    numbers = random.Random(0).sample(range(100_000, 1_000_000), round(10_000 * share))
    yield "10,000 six-digit numbers", 1, [english("\n".join(map(str, numbers)))]
    quiet = silence(folder / "silence.flac", (MAX_CLIP_SECONDS - 1) * share).read_bytes()
    yield "eight files of two hours' silence", 8, [(quiet, {})] * 8


def limits(grid, share=1.0):
    """Heavy inputs to one Redis deployment, while another client's uploads are timed. `share` scales them down."""
    talk = dev_clips(grid)[0].path
    clip = talk.read_bytes()
    with scratch_folder() as folder, deployment(with_redis=True) as server, httpx.Client() as http:

        def send(content, fields):
            try:
                return outcome(upload(http, server.url, content, **fields))
            except httpx.TransportError as error:
                return type(error).__name__

        speech = ffmpeg("-ss", 0.7, "-i", talk, "-t", 1, folder / "speech.wav").read_bytes()
        for model in ("grid-demo", "english"):
            upload(http, server.url, clip, model=model).raise_for_status()
        print(f"At the start, peaks in MB: {peaks(server)}")
        for name, clients, requests in heavy_inputs(folder, speech, share):
            started, others, times = time.perf_counter(), collections.Counter(), []
            with ThreadPoolExecutor(clients) as pool:
                heavy = [pool.submit(send, *request) for request in requests]
                while wait(heavy, 0.25).not_done or len(times) < 2:
                    before = time.perf_counter()
                    others[send(clip, {})] += 1
                    times.append(1000 * (time.perf_counter() - before))
            answers = collections.Counter(each.result() for each in heavy)
            print(f"{name}: {dict(answers)} in {time.perf_counter() - started:.0f} s")
            print(f"  other uploads: {dict(others)}; in ms, {percentiles(times)}, slowest {max(times):.0f}")
            print(f"  peaks so far in MB: {peaks(server)}", flush=True)
