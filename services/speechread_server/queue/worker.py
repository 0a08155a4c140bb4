"""The loop round a stage: claiming jobs, keeping their leases, and acknowledging them."""

import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import structlog

from speechread.errors import SpeechreadError
from speechread.parallel import one_native_thread
from speechread.store.models import ModelStore
from speechread.warming import warm_lips, warm_search, warm_sound
from speechread_server.queue.channel import Channel
from speechread_server.queue.messages import LANES, Failure, Job, Lane, Role
from speechread_server.queue.transport import Claim, JobEndedError, QueueFullError, UnreachableError, WorkerTransport

Service = Callable[[Channel[Any], ModelStore], None]
WARMING = {"audio": warm_sound, "tracker": warm_lips, "decoder": warm_search}

HEARTBEAT_SECONDS = 0.5
CLAIM_WAIT_SECONDS = 0.5
# A worker leaves new uploads to other workers while it has this many fresh ones. A job stops counting once it has
# run for a while, so that a long clip, or one that waits for another stage, does not hold up the rest.
FRESH_JOBS, FRESH_SECONDS = 2, 0.25
# These bound the memory. A small file can still be an hour long, and then makes way for short clips once more.
RECENT_JOBS, RECENT_SECONDS = 8, 2.0
# Suspects never share a worker, so a clip that kills workers cannot use up its neighbours' tries.
MOST_UPLOADS = {"short": 32, "long": 8, "suspect": 1}
MOST_THREADS = 4096
MOST_ATTEMPTS = 5
SECONDS_BUCKETS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0, 600.0)

log = structlog.get_logger()


class Worker:
    """Runs each job in a thread of its own."""

    def __init__(self, role: Role, service: Service, transport: WorkerTransport, models: ModelStore) -> None:
        self.role = role
        self._service, self._transport, self._models = service, transport, models
        self._id = uuid.uuid4().hex
        self._started: dict[Claim, float] = {}
        self._changed = threading.Condition()
        self._stopping, self._stopped = threading.Event(), threading.Event()
        self._pool = ThreadPoolExecutor(MOST_THREADS, role)
        self._takers = [threading.Thread(target=self._take_jobs, args=(lane,), daemon=True) for lane in LANES]
        self.last_heartbeat = 0.0

    def start(self) -> None:
        self._beat()
        for thread in (*self._takers, threading.Thread(target=self._keep_beating, daemon=True)):
            thread.start()

    def stop_taking(self) -> None:
        self._stopping.set()

    def drain(self, grace_seconds: float) -> list[Job]:
        """Takes no more jobs and waits for those in hand. Returns the ones that outlasted the grace."""
        self.stop_taking()
        deadline = time.monotonic() + grace_seconds
        for taker in self._takers:
            taker.join(2 * CLAIM_WAIT_SECONDS)
        with self._changed:
            self._changed.wait_for(lambda: not self._started, deadline - time.monotonic())
            left = [claim.job for claim in self._started]
        self._stopped.set()
        self._pool.shutdown(wait=False)
        return left

    def _keep_beating(self) -> None:
        while not self._stopped.wait(HEARTBEAT_SECONDS):
            self._beat()

    def _beat(self) -> None:
        with self._changed:
            claims = list(self._started)
        with suppress(UnreachableError):
            self._transport.heartbeat(self.role, self._id, claims, not self._stopping.is_set())
            self.last_heartbeat = time.monotonic()

    def _take_jobs(self, lane: Lane) -> None:
        while not self._stopping.is_set():
            with self._changed:
                if not self._changed.wait_for(lambda: self._has_room(lane), FRESH_SECONDS / 4):
                    continue
            try:
                claim = self._transport.claim(self.role, lane, CLAIM_WAIT_SECONDS)
            except UnreachableError:
                self._stopping.wait(HEARTBEAT_SECONDS)
                continue
            if claim and not self._stopped.is_set():
                with self._changed:
                    # A Redis that has restarted may have forgotten that it handed this one out.
                    if any(held.job == claim.job for held in self._started):
                        continue
                    self._started[claim] = time.monotonic()
                self._pool.submit(self._work, claim)

    def _has_room(self, lane: Lane) -> bool:
        ages = [time.monotonic() - start for claim, start in self._started.items() if claim.lane == lane]
        fresh, recent = (sum(age < limit for age in ages) for limit in (FRESH_SECONDS, RECENT_SECONDS))
        return lane == "live" or (fresh < FRESH_JOBS and recent < RECENT_JOBS and len(ages) < MOST_UPLOADS[lane])

    def _work(self, claim: Claim) -> None:
        channel = Channel(self._transport, claim.job)
        started, cpu_before = time.monotonic(), time.thread_time()
        try:
            # If the queue is lost, the job stays unacknowledged; its lease runs out and it is tried again.
            with suppress(UnreachableError):
                failure = self._attempt(claim, channel)
                counted = failure is not None and self._transport.end(claim.job, failure)
                seconds = time.monotonic() - started
                counters = {"jobs": 1, "cpu_seconds": time.thread_time() - cpu_before, "bytes": channel.bytes_sent}
                if not claim.job.live:
                    bucket = next((bound for bound in SECONDS_BUCKETS if seconds <= bound), float("inf"))
                    counters |= {"seconds": seconds, f"within {bucket}": 1}
                if failure and counted:
                    counters |= {"failures": 1, "dead_letters": failure.code == "worker_crashed"}
                self._transport.release(claim, {name: float(amount) for name, amount in counters.items()})
                outcome = failure.code if failure else "ok"
                log.info("stage ended", job=claim.job.id, stage=self.role, outcome=outcome, seconds=round(seconds, 3))
        finally:
            with self._changed:
                del self._started[claim]
                self._changed.notify_all()

    def _attempt(self, claim: Claim, channel: Channel[Job]) -> Failure | None:
        job = claim.job
        if job.live and claim.attempt > 1:
            return Failure("unavailable", f"The {self.role} worker of this session has stopped. Start a new session.")
        if claim.attempt > MOST_ATTEMPTS:
            message = f'"{job.subject}" stopped the {self.role} worker {MOST_ATTEMPTS} times, and was given up.'
            return Failure("worker_crashed", message, "file")
        try:
            self._service(channel, self._models)
        except JobEndedError as ended:
            return ended.failure
        except QueueFullError as error:
            return Failure.of(error)
        except UnreachableError:
            raise
        except SpeechreadError as error:
            return Failure.of(error)
        except Exception:
            log.exception("stage failed", job=job.id, stage=self.role)
            return Failure(
                "internal_error", f"The {self.role} stage failed on job {job.id}; the server's log says why."
            )
        return None


def models_for(role: Role, folder: Path | None) -> ModelStore:
    """For a process that has only this role."""
    return ModelStore(folder, scorers=role in ("decoder", "trainer"))


def start_worker(role: Role, transport: WorkerTransport, models: ModelStore) -> Worker:
    service = import_module(f"speechread_server.{role}").serve
    if warm := WARMING.get(role):
        warm()
    one_native_thread()
    worker = Worker(role, service, transport, models)
    worker.start()
    return worker
