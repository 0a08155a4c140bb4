"""The interface that both transports implement, and the part of it that is lent to child processes.

Queues hand out jobs, one queue for each stage and lane. A job's blocks travel on its own numbered logs, each with one
writer and one reader. Blocks are dropped once read and a writer waits for its reader, so a job needs all of its stages
at once. Workers hold only so many jobs, so a job must join all of its queues in one step: the oldest is then first at
every stage, and no two can each wait for room that the other holds.

If a worker dies, the whole job starts again from the upload. Stages are deterministic, so the transport need only drop
the results whose numbers it has seen.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import IO, Literal, NamedTuple, Protocol

from speechread.errors import SpeechreadError
from speechread_server.queue.messages import Failure, Job, Lane, Log, RecognitionJob, Role

CHUNK_BYTES = 2**20
DEADLINE_EXCEEDED = Failure("deadline_exceeded", "The job did not finish before its deadline.")
FORGOTTEN = Failure("cancelled", "The job was cancelled, or has expired.")
ProgressField = Literal["seconds_done", "seconds_total"]


class JobEndedError(Exception):
    """Nothing more can be read or written. `failure` is None if the job succeeded."""

    def __init__(self, failure: Failure | None) -> None:
        self.failure = failure


class UnreachableError(SpeechreadError):
    def __init__(self, message: str = "The queue cannot be reached. Try again shortly.") -> None:
        super().__init__("unavailable", message)


class QueueFullError(UnreachableError):
    def __init__(self) -> None:
        super().__init__("The queue has run out of memory. Try again later, or send shorter clips.")


@dataclass(frozen=True)
class Capacity:
    jobs: int
    bytes: int
    sessions: int


def refusal(what: Literal["jobs", "bytes", "sessions"]) -> SpeechreadError:
    full = {"jobs": "clips", "bytes": "uploaded bytes", "sessions": "live sessions"}[what]
    return SpeechreadError("overloaded", f"The server has as many {full} as it can take. Try again shortly.")


class Backlog(NamedTuple):
    """A writer waits while this many blocks, or this many bytes, are unread."""

    blocks: int
    bytes: int


def backlog_limit(job: Job, log: Log) -> Backlog | None:
    """None for a log that is kept whole."""
    if not job.live:
        return None if log == "results" else Backlog(1024, 2 * 2**20)
    # A live track may be ahead of the other by a whole MP4 fragment, and must not wait for it.
    return Backlog(32 if log.endswith("input") else 1024, 16 * 2**20)


@dataclass(frozen=True)
class JobStatus[AnyJob: Job]:
    job: AnyJob
    ended: bool
    failure: Failure | None
    progress: dict[str, float]

    @property
    def share_done(self) -> float:
        total = self.progress.get("seconds_total")
        return round(min(self.progress.get("seconds_done", 0) / total, 0.99), 3) if total else 0.0


@dataclass(frozen=True, eq=False)
class Claim:
    """A worker's lease on one job at one stage."""

    job: Job
    role: Role
    lane: Lane
    attempt: int = 1
    """One more than the workers that the job has lost at this stage."""
    receipt: bytes = b""


@dataclass
class StageHealth:
    workers: int = 0
    queue_depth: int = 0
    """Jobs that are waiting or being worked on."""
    counters: dict[str, float] = field(default_factory=dict)


class WorkerTransport(Protocol):
    """What a worker needs. Every method may be called from any thread, and may raise UnreachableError.

    So do `append` and `read` once the job has been started again, or has lost blocks.
    """

    def status(self, job_id: str) -> JobStatus[Job] | None: ...

    def end(self, job: Job, failure: Failure | None) -> bool:
        """Deletes all but the results, frees the job's room and wakes its readers. Only the first call counts."""

    def chunk(self, job: Job, index: int) -> bytes:
        """CHUNK_BYTES of the upload. Raises JobEndedError."""

    def append(self, job: Job, log: Log, number: int, payload: bytes) -> None:
        """Numbers count from 1. May wait for the reader to catch up. Raises JobEndedError."""

    def read(self, job: Job, log: Log, after: int, timeout: float) -> list[bytes]:
        """The next blocks, or none within the timeout. Raises JobEndedError once there can be no more."""

    def note_progress(self, job: Job, name: ProgressField, seconds: float) -> None: ...

    def add_usage(self, job: RecognitionJob, amounts: dict[str, float]) -> None:
        """Adds to the counters of the job's model."""

    def claim(self, role: Role, lane: Lane, timeout: float) -> Claim | None:
        """The next job, or none within the timeout."""

    def heartbeat(self, role: Role, worker_id: str, claims: Collection[Claim], available: bool = True) -> None:
        """Renews these leases, says whether the worker takes new jobs, and queues its dead peers' jobs again."""

    def release(self, claim: Claim, counters: dict[str, float]) -> None:
        """Acknowledges a job whose output is stored, and adds to the stage's counters."""


class Transport(WorkerTransport, Protocol):
    """With what a gateway needs besides."""

    def submit(self, job: Job, upload: IO[bytes] | None, capacity: Capacity) -> None:
        """Stores the upload and queues the job for each of its stages, or raises a `refusal`."""

    def extend(self, job: Job) -> None:
        """Moves the deadline to the job's timeout from now."""

    def forget(self, job: Job) -> None:
        """Ends the job, and deletes its results too."""

    def health(self) -> dict[Role, StageHealth]: ...

    def usage(self, models: Collection[str]) -> dict[str, dict[str, float]]:
        """The counters of those of these models that have any."""
