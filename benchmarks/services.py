"""The services under load and failure. Everything runs on loopback, for a fixed count or time."""

import asyncio
import collections
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import httpx
import psutil

import speechread
from benchmarks.common import (
    deployment,
    dev_clips,
    megabytes,
    members,
    milliseconds,
    percentiles,
    scratch_folder,
    upload,
)
from speechread_server.queue.messages import RECOGNITION_ROLES
from tests.support.chaos import run_chaos, stage_metric
from tests.support.servers import Processes, RedisServer

TRANSPORTS = {"no Redis": False, "Redis": True}


def contents(grid):
    return [clip.path.read_bytes() for clip in dev_clips(grid)]


def clips_a_second(url, clips, count, clients=8):
    with httpx.Client() as http, ThreadPoolExecutor(clients) as pool:
        started = time.perf_counter()
        list(pool.map(lambda number: upload(http, url, clips[number % len(clips)]).raise_for_status(), range(count)))
        return count / (time.perf_counter() - started)


def latency(grid):
    """One upload at a time."""
    clips = contents(grid)
    for name, with_redis in TRANSPORTS.items():
        with deployment(with_redis) as server, httpx.Client() as http:
            times = [milliseconds(partial(upload, http, server.url, clip)) for clip in clips * 2]
            print(f"Latency in ms, {name}: {percentiles(times[10:])}")


def throughput(grid):
    """Every server process, Redis too, held to one core and then to two. The client shares those cores."""
    clips = contents(grid)
    for name, with_redis in TRANSPORTS.items():
        rates = []
        for cores in ([0], [0, 1]):
            roles = ["tracker"] * len(cores) + ["visual", "audio", "decoder"]
            psutil.Process().cpu_affinity(cores)
            with deployment(with_redis, roles) as server:
                clips_a_second(server.url, clips, 20)
                rates.append(clips_a_second(server.url, clips, 400))
        print(
            f"Clips a second, {name}: {rates[0]:.1f} on one core, {rates[1]:.1f} on two ({rates[1] / rates[0]:.2f} times)"
        )


def sizing(grid):
    """CPU, memory and Redis traffic for each service."""
    clips, count = contents(grid), 300
    with deployment(with_redis=True) as server:
        clips_a_second(server.url, clips, 20)

        def counters():
            traffic = server.redis.client.info("stats")
            cpu = [sum(process.cpu_times()[:2]) for process in members(server)]
            return cpu, stage_metric(server.url, "speechread_stage_bytes_total"), traffic

        cpu, sent, traffic = counters()
        clips_a_second(server.url, clips, count)
        cpu_after, sent_after, traffic_after = counters()
        for name, process, before, after in zip(
            [*RECOGNITION_ROLES, "gateway", "redis"], members(server), cpu, cpu_after, strict=True
        ):
            output = f", sends {(sent_after[name] - sent[name]) / count / 1000:.0f} kB" if name in sent else ""
            memory = process.memory_full_info().pss / 2**20
            print(f"{name}: {1000 * (after - before) / count:.1f} ms CPU a clip{output}, {memory:.0f} MB")
        into, out = (
            (traffic_after[key] - traffic[key]) / count / 1000
            for key in ("total_net_input_bytes", "total_net_output_bytes")
        )
        print(
            f"Redis receives {into:.0f} kB and sends {out:.0f} kB for a clip of {statistics.mean(map(len, clips)) / 1000:.0f} kB"
        )


def overload(grid, seconds=15):
    """Uploads at ten times the measured capacity, whatever comes back, while health checks are timed."""
    clips = contents(grid)
    for name, with_redis in TRANSPORTS.items():
        with deployment(with_redis) as server:
            capacity = clips_a_second(server.url, clips, 200)
            statuses, checks, offered = asyncio.run(_flood(server.url, clips, 10 * capacity, seconds))
            print(f"{name}: capacity {capacity:.0f}, offered {offered:.0f} a second; answers {dict(statuses)}")
            print(f"  /readyz meanwhile, in ms: {percentiles(checks)}; {megabytes(server):.0f} MB afterwards")


async def _flood(url, clips, rate, seconds):
    """Speaks HTTP itself, because a full client would need more CPU than the server has."""
    address, statuses, checks = httpx.URL(url), collections.Counter(), []

    def wire(request):
        head = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
        return f"{request.method} {request.url.path} HTTP/1.1\r\n{head}\r\n".encode() + request.read()

    async def exchange(request):
        reader, writer = await asyncio.open_connection(address.host, address.port)
        writer.write(request)
        head = await reader.readuntil(b"\r\n\r\n")
        writer.close()
        return head.split()[1].decode() + " with Retry-After" * (b"retry-after" in head.lower())

    async def send(request):
        statuses.update([await exchange(request)])

    async def check():
        before = time.perf_counter()
        assert await exchange(wire(httpx.Request("GET", f"{url}/readyz"))) == "200"
        checks.append(1000 * (time.perf_counter() - before))

    requests = [wire(httpx.Request("POST", f"{url}/v1/transcriptions", files={"file": clip})) for clip in clips]
    async with asyncio.timeout(120), asyncio.TaskGroup() as tasks:
        started = time.perf_counter()
        for number in range(round(rate * seconds)):
            await asyncio.sleep(started + number / rate - time.perf_counter())
            tasks.create_task(send(requests[number % len(requests)]))
            if number % 40 == 0:
                tasks.create_task(check())
        offered = rate * seconds / (time.perf_counter() - started)
    return statuses, checks, offered


def chaos(grid):
    """1,000 uploads while every worker, Redis and the gateway are each killed four times."""
    recognizer = speechread.load("grid-demo")
    expected = {clip.path: recognizer.transcribe(clip.path) for clip in dev_clips(grid)}
    with scratch_folder() as folder, RedisServer(folder) as redis, Processes(folder, redis=redis.url) as processes:
        report = run_chaos(processes, redis, expected, uploads=1000, rounds=4)
        print(
            f"{report.right} of {report.accepted} accepted jobs gave the single-process transcript through "
            f"{report.kill_count} kills and {report.retries:.0f} takeovers. The slowest took {report.slowest_seconds:.1f} s. "
            f"Media keys left: {len(redis.media_keys())}."
        )
