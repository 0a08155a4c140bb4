"""The transport over Redis Streams. scripts.lua holds the steps that must be atomic."""

import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from importlib.resources import files
from itertools import chain
from typing import IO, Any

import msgspec
import redis
import structlog
from redis.backoff import ConstantBackoff, NoBackoff
from redis.retry import Retry

from speechread.errors import SpeechreadError
from speechread_server.queue.messages import (
    LANES,
    PROTOCOL_VERSION,
    ROLES,
    Failure,
    Job,
    Lane,
    Log,
    RecognitionJob,
    Role,
    decode_job,
    encode,
)
from speechread_server.queue.transport import (
    CHUNK_BYTES,
    DEADLINE_EXCEEDED,
    FORGOTTEN,
    Capacity,
    Claim,
    JobEndedError,
    JobStatus,
    ProgressField,
    QueueFullError,
    StageHealth,
    UnreachableError,
    backlog_limit,
    refusal,
)

PREFIX = f"speechread:{PROTOCOL_VERSION}:"
# All workers of a stage share one consumer name. A lease is an entry's idle time, so the dead leave nothing behind.
GROUP, CONSUMER = "workers", "worker"
LEASE_SECONDS = 3.0
# A job that has lost this many workers at one stage may be what kills them.
SUSPECT_AFTER = 2
# Commands are repeated for about this long, which sees them through a restart of Redis.
RETRIES, RETRY_PAUSE_SECONDS = 30, 0.1
SOCKET_SECONDS = 3.0
# A writer that finds Redis full waits this long for other jobs to end, before its own makes room for them.
FULL_PATIENCE_SECONDS = 5.0
# A gateway that dies while storing an upload holds its room for this long.
STORING_SECONDS = 30
BLOCKS_PER_READ = 64
# A writer asks whether its reader has caught up, less often the longer it waits.
SHORTEST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.005, 0.1
DEAD_LETTERS, DEAD_LETTER_SECONDS = 1000, 7 * 86400
USAGE_SECONDS = 7 * 86400
_ENDED, _BACKLOG, _BROKEN = -1, -2, -3
# How Redis says that a queue is new, or has expired before or during the wait.
_NO_QUEUE = ("NOGROUP", "UNBLOCKED")


class RedisTransport:
    def __init__(self, url: str, compact_every_seconds: float) -> None:
        try:
            connect = partial(redis.Redis.from_url, url, protocol=2, socket_connect_timeout=1, max_connections=10_000)
            # A command that times out is not repeated: a Redis that hangs must not hang its callers.
            retry = Retry(ConstantBackoff(RETRY_PAUSE_SECONDS), RETRIES, supported_errors=(redis.ConnectionError,))
            self._redis: Any = connect(socket_timeout=SOCKET_SECONDS, retry=retry)
            self._impatient: Any = connect(socket_timeout=2, retry=Retry(NoBackoff(), 1, (redis.ConnectionError,)))
        except ValueError:
            raise SpeechreadError("invalid_request", "The Redis URL must look like redis://host:6379.") from None
        self._script = self._redis.register_script((files(__package__) / "scripts.lua").read_text("utf-8"))
        self._compact_every_seconds = compact_every_seconds

    def submit(self, job: Job, upload: IO[bytes] | None, capacity: Capacity) -> None:
        kind, most = ("sessions", capacity.sessions) if job.live else ("jobs", capacity.jobs)
        limits = job.size_bytes, most, capacity.bytes, _ms(STORING_SECONDS), _ms(job.result_seconds)
        if (answer := self._step("admit", job.id, encode(job), kind, *limits).decode()) != "admitted":
            raise refusal(answer)
        try:
            for index, chunk in enumerate(iter(partial(upload.read, CHUNK_BYTES), b"") if upload else ()):
                self._job_step("store_chunk", job, index, chunk, _ms(STORING_SECONDS))
            self._job_step("enqueue", job, _ms(job.timeout_seconds), job.lane, " ".join(job.roles))
        except (JobEndedError, UnreachableError) as error:
            self.forget(job)
            raise (error if isinstance(error, UnreachableError) else UnreachableError()) from None

    def status(self, job_id: str) -> JobStatus[Job] | None:
        spec, ended, done, total, generation, running = self._step("status", job_id)
        if spec is None:
            return None
        failure = _failure(ended) if running or ended is not None else DEADLINE_EXCEEDED
        progress = {name: float(value) for name, value in (("seconds_done", done), ("seconds_total", total)) if value}
        job = msgspec.structs.replace(decode_job(spec), generation=int(generation or 0))
        return JobStatus(job, not running, failure, progress)

    def extend(self, job: Job) -> None:
        self._step("extend", job.id, _ms(job.timeout_seconds))

    def end(self, job: Job, failure: Failure | None) -> bool:
        return bool(self._step("finish", job.id, encode(failure) if failure else b"", 0))

    def forget(self, job: Job) -> None:
        self._step("finish", job.id, encode(FORGOTTEN), 1)

    def chunk(self, job: Job, index: int) -> bytes:
        with _reaching():
            content: bytes | None = self._redis.hget(_key(job.id, "upload"), index)
        if content is None:
            raise self._ended(job)
        return content

    def append(self, job: Job, log: Log, number: int, payload: bytes) -> None:
        place = job.generation, log, *(backlog_limit(job, log) or (0, 0))
        pause, give_up = SHORTEST_PAUSE_SECONDS, None
        while True:
            try:
                if self._job_step("append", job, *place, number, payload) != _BACKLOG:
                    return
                give_up = None
            except QueueFullError:
                if time.monotonic() > (give_up := give_up or time.monotonic() + FULL_PATIENCE_SECONDS):
                    raise
                time.sleep(LONGEST_PAUSE_SECONDS)
            while self._job_step("room", job, *place) == _BACKLOG:
                time.sleep(pause)
                pause = min(2 * pause, LONGEST_PAUSE_SECONDS)

    def read(self, job: Job, log: Log, after: int, timeout: float) -> list[bytes]:
        key, ended_key, limit = _key(job.id, log), _key(job.id, "ended"), backlog_limit(job, log)
        # Ids start with the generation, so a reader that has been replaced trims nothing of its successor's.
        generation = job.generation if limit else 0
        with _reaching(), self._redis.pipeline(transaction=False) as commands:
            if limit and after:
                commands.xtrim(key, minid=f"{generation}-{after + 1}", approximate=False)
            commands.xread({key: f"{generation}-{after}", ended_key: 0}, BLOCKS_PER_READ, _ms(timeout) or None)
            streams = dict(commands.execute()[-1] or ())
        if entries := streams.get(key.encode()):
            last = after + len(entries)
            if entries[-1][0] != b"%d-%d" % (generation, last):
                # The job has been started again, or Redis has restarted and lost its last moments.
                raise JobEndedError(Failure.of(UnreachableError())) if job.live else UnreachableError
            blocks = [fields[b"block"] for _, fields in entries]
            if limit and 2 * sum(map(len, blocks)) > limit.bytes:
                # Trimming with the next read saves a command, but would keep the writer waiting until then.
                with _reaching():
                    self._redis.xtrim(key, minid=f"{generation}-{last + 1}", approximate=False)
            return blocks
        if entries := streams.get(ended_key.encode()):
            raise JobEndedError(_failure(entries[0][1][b"failure"]))
        status = self.status(job.id)
        if status is None or status.failure == DEADLINE_EXCEEDED:
            raise self._ended(job)
        if limit and status.job.generation != generation:
            raise UnreachableError
        return []

    def note_progress(self, job: Job, name: ProgressField, seconds: float) -> None:
        self._job_step("note", job, name, seconds)

    def add_usage(self, job: RecognitionJob, amounts: dict[str, float]) -> None:
        with _reaching(), self._impatient.pipeline() as commands:
            for name, amount in amounts.items():
                commands.hincrbyfloat(_usage(job.model), name, amount)
            commands.expire(_usage(job.model), USAGE_SECONDS).execute()

    def claim(self, role: Role, lane: Lane, timeout: float) -> Claim | None:
        queue = _queue(role, lane)
        with _reaching():
            try:
                streams = self._redis.xreadgroup(GROUP, CONSUMER, {queue: ">"}, 1, _ms(timeout) or None)
            except redis.ResponseError as error:
                if not str(error).startswith(_NO_QUEUE):
                    raise
                self._step("open_queue", "", queue)
                return None
        if not streams:
            return None
        receipt, fields = streams[0][1][0]
        status = self.status(fields[b"job"].decode())
        if status is None or status.ended or status.job.generation != int(fields[b"generation"]):
            self._step("release", "", queue, receipt, _counters(role))
            return None
        return Claim(status.job, role, lane, int(fields[b"attempt"]), receipt)

    def heartbeat(self, role: Role, worker_id: str, claims: Collection[Claim], available: bool = True) -> None:
        held = chain.from_iterable((_queue(role, claim.lane), claim.receipt) for claim in claims)
        self._step("heartbeat", worker_id, _workers(role), int(available), _ms(LEASE_SECONDS), *held)
        self._step("take_over", "", role, _counters(role), _ms(LEASE_SECONDS), SUSPECT_AFTER, *LANES)
        if role == "decoder":
            self._compact_when_due()

    def release(self, claim: Claim, counters: dict[str, float]) -> None:
        queue = _queue(claim.role, claim.lane)
        if counters.get("dead_letters"):
            letter = {"job": claim.job.id, "stage": claim.role, "bytes": claim.job.size_bytes}
            with _reaching(), self._redis.pipeline() as commands:
                commands.xadd(f"{PREFIX}dead-letters", letter, maxlen=DEAD_LETTERS)
                commands.expire(f"{PREFIX}dead-letters", DEAD_LETTER_SECONDS).execute()
        self._step("release", "", queue, claim.receipt, _counters(claim.role), *chain.from_iterable(counters.items()))

    def health(self) -> dict[Role, StageHealth]:
        with _reaching(), self._impatient.pipeline(transaction=False) as commands:
            commands.time()
            for role in ROLES:
                commands.zrange(_workers(role), 0, -1, withscores=True).hgetall(_counters(role))
                for lane in LANES:
                    commands.xlen(_queue(role, lane))
            answers = iter(commands.execute())
        seconds, microseconds = next(answers)
        stages = {}
        for role in ROLES:
            workers = sum(lease_end > seconds * 1000 + microseconds / 1000 for _, lease_end in next(answers))
            counters = _amounts(next(answers))
            stages[role] = StageHealth(workers, sum(next(answers) for _ in LANES), counters)
        return stages

    def usage(self, models: Collection[str]) -> dict[str, dict[str, float]]:
        with _reaching(), self._impatient.pipeline(transaction=False) as commands:
            for model in models:
                commands.hgetall(_usage(model))
            answers = zip(models, commands.execute(), strict=True)
        return {model: _amounts(counters) for model, counters in answers if counters}

    def _compact_when_due(self) -> None:
        """Deleted media stays in Redis's append-only file until that is rewritten. One worker asks for it in turn."""
        with _reaching():
            if self._redis.set(f"{PREFIX}compacted", 1, nx=True, px=_ms(self._compact_every_seconds)):
                # A hosted Redis may forbid these commands, and one rewrite may still be running.
                with suppress(redis.ResponseError):
                    if self._redis.info("persistence")["aof_enabled"]:
                        self._redis.bgrewriteaof()

    def _step(self, step: str, subject: str, *arguments: Any) -> Any:
        with _reaching():
            return self._script(args=(step, PREFIX, subject, *arguments))

    def _job_step(self, step: str, job: Job, *arguments: Any) -> Any:
        if (answer := self._step(step, job.id, *arguments)) == _ENDED:
            raise self._ended(job)
        if answer == _BROKEN:
            raise UnreachableError
        return answer

    def _ended(self, job: Job) -> JobEndedError:
        status = self.status(job.id)
        if job.live and (status is None or status.failure == DEADLINE_EXCEEDED):
            # A stream has no deadline of its own: its gateway could not renew it.
            return JobEndedError(Failure.of(UnreachableError()))
        return JobEndedError(status.failure if status else FORGOTTEN)


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except redis.RedisError as error:
        _log_once_in_a_while(type(error).__name__, str(error), int(time.monotonic() / 10))
        if isinstance(error, redis.OutOfMemoryError):
            raise QueueFullError from error
        raise UnreachableError from error


@lru_cache(maxsize=8)
def _log_once_in_a_while(kind: str, cause: str, period: int) -> None:
    structlog.get_logger().warning("queue unreachable", kind=kind, cause=cause)


def _ms(seconds: float) -> int:
    return round(seconds * 1000)


def _failure(payload: bytes | None) -> Failure | None:
    return msgspec.msgpack.decode(payload, type=Failure) if payload else None


def _key(job_id: str, part: str) -> str:
    return f"{PREFIX}job:{job_id}:{part}"


def _queue(role: Role, lane: Lane) -> str:
    return f"{PREFIX}queue:{role}:{lane}"


def _workers(role: Role) -> str:
    return f"{PREFIX}workers:{role}"


def _amounts(counters: dict[bytes, bytes]) -> dict[str, float]:
    return {name.decode(): float(amount) for name, amount in counters.items()}


def _usage(model: str) -> str:
    return f"{PREFIX}usage:{model}"


def _counters(role: Role) -> str:
    return f"{PREFIX}counters:{role}"
