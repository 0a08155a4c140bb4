"""The transport inside one process. No job is ever started again here."""

import shutil
import tempfile
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Collection
from functools import partial
from queue import Empty, SimpleQueue
from typing import IO

from speechread_server.queue.messages import LANES, ROLES, Failure, Job, Lane, Log, RecognitionJob, Role
from speechread_server.queue.transport import (
    CHUNK_BYTES,
    DEADLINE_EXCEEDED,
    FORGOTTEN,
    Capacity,
    Claim,
    JobEndedError,
    JobStatus,
    ProgressField,
    StageHealth,
    backlog_limit,
    refusal,
)


class _Entry:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.lock = threading.RLock()
        self.changed: dict[Log, threading.Condition] = defaultdict(partial(threading.Condition, self.lock))
        self.upload = tempfile.SpooledTemporaryFile(CHUNK_BYTES)  # noqa: SIM115 (closed when the job ends)
        self.logs: dict[Log, list[bytes]] = defaultdict(list)
        self.written: Counter[Log] = Counter()
        self.unread_bytes: Counter[Log] = Counter()
        self.progress: dict[str, float] = {}
        self.ended = False
        self.failure: Failure | None = None
        self.expires = time.monotonic() + job.timeout_seconds
        """The deadline; once the job has ended, when its result goes."""

    def is_full(self, log: Log) -> bool:
        limit = backlog_limit(self.job, log)
        return limit is not None and (len(self.logs[log]) >= limit.blocks or self.unread_bytes[log] >= limit.bytes)

    def require_running(self) -> None:
        if self.ended:
            raise JobEndedError(self.failure)


class LocalTransport:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._entries: dict[str, _Entry] = {}
        self._running: dict[str, Job] = {}
        self._queues: dict[tuple[Role, Lane], SimpleQueue[Job]] = {
            (role, lane): SimpleQueue() for role in ROLES for lane in LANES
        }
        self._workers: dict[Role, set[str]] = defaultdict(set)
        self._depths: Counter[Role] = Counter()
        self._counters: dict[Role, dict[str, float]] = {role: defaultdict(float) for role in ROLES}
        self._usage: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))

    def submit(self, job: Job, upload: IO[bytes] | None, capacity: Capacity) -> None:
        with self._lock:
            alike = [other for other in self._running.values() if other.live == job.live]
            if len(alike) >= (capacity.sessions if job.live else capacity.jobs):
                raise refusal("sessions" if job.live else "jobs")
            if sum(other.size_bytes for other in alike) + job.size_bytes > capacity.bytes:
                raise refusal("bytes")
            self._running[job.id] = job
            self._entries[job.id] = entry = _Entry(job)
        try:
            with entry.lock:
                if upload and not entry.ended:
                    shutil.copyfileobj(upload, entry.upload, CHUNK_BYTES)
        except OSError:
            self.forget(job)
            raise refusal("bytes") from None
        # The lock gives every stage the same order.
        with self._lock:
            for role in job.roles:
                self._depths[role] += 1
                self._queues[role, job.lane].put(job)

    def status(self, job_id: str) -> JobStatus[Job] | None:
        entry = self._entries.get(job_id)
        return JobStatus(entry.job, entry.ended, entry.failure, dict(entry.progress)) if entry else None

    def extend(self, job: Job) -> None:
        if (entry := self._entries.get(job.id)) and not entry.ended:
            entry.expires = time.monotonic() + job.timeout_seconds

    def end(self, job: Job, failure: Failure | None) -> bool:
        if (entry := self._entries.get(job.id)) is None:
            return False
        with entry.lock:
            if entry.ended:
                return False
            entry.expires = time.monotonic() + job.result_seconds
            entry.failure, entry.ended = failure, True
            entry.upload.close()
            entry.logs = defaultdict(list, {"results": entry.logs["results"]})
            with self._lock:
                del self._running[job.id]
            for changed in entry.changed.values():
                changed.notify_all()
        return True

    def forget(self, job: Job) -> None:
        self.end(job, FORGOTTEN)
        self._entries.pop(job.id, None)

    def chunk(self, job: Job, index: int) -> bytes:
        entry = self._entry(job)
        with entry.lock:
            entry.require_running()
            entry.upload.seek(index * CHUNK_BYTES)
            return entry.upload.read(CHUNK_BYTES)

    def append(self, job: Job, log: Log, number: int, payload: bytes) -> None:
        entry = self._entry(job)
        with entry.lock:
            entry.changed[log].wait_for(lambda: entry.ended or not entry.is_full(log))
            entry.require_running()
            if number > entry.written[log]:
                entry.written[log] = number
                entry.logs[log].append(payload)
                entry.unread_bytes[log] += len(payload)
                entry.changed[log].notify_all()

    def read(self, job: Job, log: Log, after: int, timeout: float) -> list[bytes]:
        entry = self._entry(job)
        with entry.lock:
            entry.changed[log].wait_for(lambda: entry.ended or entry.written[log] > after, timeout)
            if entry.is_full(log):
                entry.changed[log].notify_all()
            blocks = entry.logs.pop(log, []) if backlog_limit(job, log) else entry.logs[log][after:]
            entry.unread_bytes[log] = 0
            if not blocks:
                entry.require_running()
            return blocks

    def note_progress(self, job: Job, name: ProgressField, seconds: float) -> None:
        entry = self._entry(job)
        entry.require_running()
        entry.progress[name] = seconds

    def add_usage(self, job: RecognitionJob, amounts: dict[str, float]) -> None:
        with self._lock:
            for name, amount in amounts.items():
                self._usage[job.model][name] += amount

    def claim(self, role: Role, lane: Lane, timeout: float) -> Claim | None:
        try:
            return Claim(self._queues[role, lane].get(timeout=timeout), role, lane)
        except Empty:
            return None

    def heartbeat(self, role: Role, worker_id: str, claims: Collection[Claim], available: bool = True) -> None:
        (self._workers[role].add if available else self._workers[role].discard)(worker_id)
        if role == "decoder":
            self._expire()

    def release(self, claim: Claim, counters: dict[str, float]) -> None:
        with self._lock:
            self._depths[claim.role] -= 1
            for name, amount in counters.items():
                self._counters[claim.role][name] += amount

    def health(self) -> dict[Role, StageHealth]:
        with self._lock:
            return {r: StageHealth(len(self._workers[r]), self._depths[r], dict(self._counters[r])) for r in ROLES}

    def usage(self, models: Collection[str]) -> dict[str, dict[str, float]]:
        with self._lock:
            return {model: dict(self._usage[model]) for model in models if model in self._usage}

    def _entry(self, job: Job) -> _Entry:
        if (entry := self._entries.get(job.id)) is None:
            raise JobEndedError(FORGOTTEN)
        return entry

    def _expire(self) -> None:
        for entry in list(self._entries.values()):
            if entry.expires < time.monotonic() and not self.end(entry.job, DEADLINE_EXCEEDED):
                self.forget(entry.job)
