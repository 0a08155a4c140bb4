"""Uploading clips while workers, Redis and the gateway are killed under them."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import httpx
import msgspec
from prometheus_client.parser import text_string_to_metric_families

from speechread import Transcript
from speechread_server.queue.messages import ROLES
from tests.support.servers import eventually, wait_until_ready

CLIENTS = 4


@dataclass
class Report:
    accepted: int
    right: int
    kills: set
    kill_count: int
    retries: float
    slowest_seconds: float
    """From acceptance to result, for the job that took longest."""


def stage_metric(url, name):
    families = text_string_to_metric_families(httpx.get(f"{url}/metrics").text)
    return {
        sample.labels["stage"]: sample.value for family in families for sample in family.samples if sample.name == name
    }


def run_chaos(processes, redis_server, expected, uploads, rounds):
    """`expected` maps clips to their transcripts. Each round kills one of everything, and starts it again at once."""
    workers = {role: processes.worker(role) for role in ROLES}
    gateway, url = processes.gateway()
    wait_until_ready(url)
    victims = [*ROLES, "redis", "gateway"] * rounds
    # A victim falls just after each of these uploads is accepted, when every stage has work in hand.
    schedule = {(index + 1) * uploads // (len(victims) + 1): victim for index, victim in enumerate(victims)}
    clips, killed, one_at_a_time = list(expected), [], threading.Lock()
    numbers = itertools.count()

    def kill(victim):
        nonlocal gateway, url
        if victim == "redis":
            redis_server.crash_and_restart()
        elif victim == "gateway":
            gateway.kill()
            gateway, url = processes.gateway()
        else:
            workers[victim].kill()
            workers[victim] = processes.worker(victim)
        killed.append(victim)

    def client(_):
        outcomes = []
        with httpx.Client(timeout=60) as http:
            while (number := next(numbers)) < uploads:
                outcomes.append(upload(http, number))
        return outcomes

    def upload(http, number):
        clip = clips[number % len(clips)]

        def accepted():
            response = http.post(f"{url}/v1/jobs", files={"file": clip.read_bytes()})
            return response.status_code == 202 and response.json()

        def ended():
            time.sleep(0.02)
            with suppress(KeyError):
                state = http.get(f"{url}/v1/jobs/{job['id']}").json()
                return state["state"] in ("done", "failed") and state

        job, started = eventually(accepted), time.monotonic()
        if number in schedule:
            with one_at_a_time:
                kill(schedule[number])
        result = eventually(ended)["result"]
        return result and msgspec.convert(result, Transcript) == expected[clip], time.monotonic() - started

    with ThreadPoolExecutor(CLIENTS) as pool:
        right, seconds = zip(*itertools.chain.from_iterable(pool.map(client, range(CLIENTS))), strict=True)
    retries = sum(stage_metric(url, "speechread_stage_retries_total").values())
    return Report(len(right), sum(map(bool, right)), set(killed), len(killed), retries, max(seconds))
