"""Lending a local transport to a worker in a child process, where Python's lock does not hold it up.

The child makes each call over a private connection. Only MessagePack crosses it.
"""

import secrets
import threading
from collections.abc import Collection
from contextlib import suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Connection, Listener
from queue import Empty, SimpleQueue
from typing import Any

import msgspec

from speechread_server.queue.local import LocalTransport
from speechread_server.queue.messages import Failure, Job, Lane, Log, RecognitionJob, Role
from speechread_server.queue.transport import (
    Claim,
    JobEndedError,
    JobStatus,
    ProgressField,
    UnreachableError,
    WorkerTransport,
)


class Bridge:
    """The parent's end, for one child."""

    def __init__(self, transport: LocalTransport) -> None:
        self._transport = transport
        self.key = secrets.token_bytes(32)
        self._listener = Listener(backlog=128, authkey=self.key)
        self.address = str(self._listener.address)
        self._claims: dict[str, Claim] = {}
        self._worker: tuple[Role, str] | None = None
        self._closed = False
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        """Once the child has gone. No job is started again here, so the jobs that it held fail."""
        self._closed = True
        with suppress(OSError, EOFError):
            Client(self.address, authkey=self.key).close()
        self._listener.close()
        if self._worker:
            self._transport.heartbeat(*self._worker, (), available=False)
        self._fail_claims()

    def _fail_claims(self) -> None:
        with suppress(KeyError):
            while claim := self._claims.popitem()[1]:
                self._transport.end(
                    claim.job, Failure("unavailable", f"The {claim.role} worker has stopped. Try again.")
                )
                self._transport.release(claim, {"failures": 1})

    def _accept(self) -> None:
        while not self._closed:
            with suppress(OSError, EOFError, AuthenticationError):
                threading.Thread(target=self._answer, args=(self._listener.accept(),), daemon=True).start()

    def _answer(self, connection: Connection) -> None:
        with connection, suppress(OSError, EOFError):
            while True:
                method, *arguments = msgspec.msgpack.decode(connection.recv_bytes())
                try:
                    answer = False, self._call(method, *arguments)
                except JobEndedError as ended:
                    answer = True, ended.failure
                connection.send_bytes(msgspec.msgpack.encode(answer))

    def _call(self, method: str, subject: Any, *arguments: Any) -> Any:
        if method == "heartbeat":
            self._worker = subject, arguments[0]
            return self._transport.heartbeat(subject, arguments[0], (), arguments[1] and not self._closed)
        if method == "status":
            return self._transport.status(subject)
        if method == "claim":
            if claim := self._transport.claim(subject, *arguments):
                self._claims[claim.job.id] = claim
                if self._closed:
                    self._fail_claims()
            return claim and claim.job
        if (claim := self._claims.get(subject)) is None:
            raise JobEndedError(None)
        if method == "release":
            return self._transport.release(self._claims.pop(subject), *arguments)
        if method == "end":
            return self._transport.end(claim.job, msgspec.convert(arguments[0], Failure | None))
        return getattr(self._transport, method)(claim.job, *arguments)


class BridgedTransport(WorkerTransport):
    """The child's end."""

    def __init__(self, address: str, key: bytes) -> None:
        self._address, self._key = address, key
        self._idle: SimpleQueue[Connection] = SimpleQueue()

    def claim(self, role: Role, lane: Lane, timeout: float) -> Claim | None:
        job = self._call("claim", role, lane, timeout)
        return Claim(msgspec.convert(job, Job), role, lane) if job else None

    def heartbeat(self, role: Role, worker_id: str, claims: Collection[Claim], available: bool = True) -> None:
        self._call("heartbeat", role, worker_id, available)

    def release(self, claim: Claim, counters: dict[str, float]) -> None:
        self._call("release", claim.job.id, counters)

    def status(self, job_id: str) -> JobStatus[Job] | None:
        status: JobStatus[Job] | None = msgspec.convert(self._call("status", job_id), JobStatus[Job] | None)
        return status

    def end(self, job: Job, failure: Failure | None) -> bool:
        return bool(self._call("end", job.id, failure))

    def chunk(self, job: Job, index: int) -> bytes:
        return bytes(self._call("chunk", job.id, index))

    def append(self, job: Job, log: Log, number: int, payload: bytes) -> None:
        self._call("append", job.id, log, number, payload)

    def read(self, job: Job, log: Log, after: int, timeout: float) -> list[bytes]:
        return list(self._call("read", job.id, log, after, timeout))

    def note_progress(self, job: Job, name: ProgressField, seconds: float) -> None:
        self._call("note_progress", job.id, name, seconds)

    def add_usage(self, job: RecognitionJob, amounts: dict[str, float]) -> None:
        self._call("add_usage", job.id, amounts)

    def _call(self, *call: object) -> Any:
        try:
            try:
                connection = self._idle.get_nowait()
            except Empty:
                connection = Client(self._address, authkey=self._key)
            connection.send_bytes(msgspec.msgpack.encode(call))
            ended, answer = msgspec.msgpack.decode(connection.recv_bytes())
        except OSError, EOFError:
            raise UnreachableError from None
        self._idle.put(connection)
        if ended:
            raise JobEndedError(msgspec.convert(answer, Failure | None))
        return answer
