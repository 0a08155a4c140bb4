"""Handing jobs to the stages, and merging what the decoder sends back."""

import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import IO, Annotated, Any, Literal

import anyio
import structlog
from anyio.to_thread import run_sync
from fastapi import Depends
from starlette.requests import HTTPConnection

from speechread.errors import SpeechreadError
from speechread.evidence import DecoderEvent, Summary
from speechread.fusion.assembly import transcript_of
from speechread.options import Options
from speechread.store.models import ModelStore
from speechread.transcript import Transcript
from speechread_server.queue.channel import Channel
from speechread_server.queue.messages import CheckJob, Job, RecognitionJob, Remarks, Role, TrainingJob
from speechread_server.queue.transport import FORGOTTEN, Capacity, JobEndedError, JobStatus, Transport, UnreachableError
from speechread_server.settings import MEGABYTE, Settings

POLL_SECONDS = 0.5
# A stream's deadline is renewed while its gateway lives, so a dead gateway's sessions end by themselves.
LIVE_LEASE_SECONDS = 10.0
CHECK_EVERY_SECONDS = 1.0
# How long a waiting client is kept while one of its stages has no worker, or the queue is down.
PATIENCE_SECONDS = {"awaited": 30.0, "live": 3.0}
FORGET_WITHIN_SECONDS = 1.0
LONGEST_NAME = 200

log = structlog.get_logger()


class Dispatcher:
    def __init__(self, settings: Settings, transport: Transport) -> None:
        self.settings, self.transport = settings, transport
        self.models = ModelStore(settings.models)
        self._capacity = Capacity(settings.max_jobs, settings.max_in_flight_mb * MEGABYTE, settings.max_sessions)

    @property
    def default_model(self) -> str:
        return self.settings.default_model or self.models.default_name()

    def submit_check(self, lesson: str, take: str, upload: IO[bytes] | None = None) -> CheckJob:
        job = CheckJob(lesson, take, kind="awaited", size_bytes=_size(upload), **self._times())
        self.require_workers(job.roles)
        return self._queued(job, lesson, upload)

    def submit_training(self, lesson: str, recorded_only: bool = False, afresh: bool = False) -> TrainingJob:
        job = TrainingJob(lesson, recorded_only, afresh, kind="detached", **self._times())
        self.require_workers(job.roles)
        return self._queued(job, lesson)

    def status[AnyJob: Job](self, job_id: str, job_type: type[AnyJob]) -> JobStatus[AnyJob]:
        """Of a job whose client asks later."""
        status = self.transport.status(job_id) if re.fullmatch("[0-9a-f]{32}", job_id) else None
        if status is None or not isinstance(status.job, job_type) or status.job.kind != "detached":
            raise SpeechreadError("not_found", "There is no such job. It may have expired or been deleted.", "id")
        return JobStatus(status.job, status.ended, status.failure, status.progress)

    def submit(
        self,
        kind: Literal["awaited", "detached", "live"],
        model_name: str | None,
        options: Options,
        clip_name: str,
        upload: IO[bytes] | None = None,
        timeout_seconds: float | None = None,
    ) -> RecognitionJob:
        """Checks the request against its model, and queues it."""
        model = self.models.get(model_name or self.default_model)
        model.check(options)
        job = RecognitionJob(
            clip_name[-LONGEST_NAME:].encode(errors="replace").decode(),
            model.name,
            model.version,
            options,
            model.tracks(options.modality),
            kind=kind,
            size_bytes=_size(upload),
            **self._times(timeout_seconds, live=kind == "live"),
        )
        return self._queued(job, model.name, upload)

    @asynccontextmanager
    async def attending(self, job: Job) -> AsyncIterator[None]:
        """However the client's visit ends, the job's work and data go with it."""
        try:
            yield
        finally:
            # If the queue does not answer, the client need not wait for it; the job expires by itself.
            with anyio.move_on_after(FORGET_WITHIN_SECONDS, shield=True), suppress(UnreachableError):
                await run_sync(self.transport.forget, job, abandon_on_cancel=True)

    async def events(
        self, job: Job, client_has_left: Callable[[], Awaitable[bool]] | None = None
    ) -> AsyncIterator[Any]:
        """The job's results as they come, up to the last. Raises the job's failure, and never waits for ever."""
        channel = Channel(self.transport, job)
        checked = healthy = time.monotonic()
        while True:
            trouble: SpeechreadError | None = None
            try:
                for event in await run_sync(channel.poll, "results", POLL_SECONDS, abandon_on_cancel=True):
                    yield event
                    if isinstance(event, Summary | Remarks):
                        return
                if time.monotonic() - checked >= CHECK_EVERY_SECONDS:
                    checked = time.monotonic()
                    await run_sync(self._check_stages, job)
                    healthy = checked
            except JobEndedError as ended:
                raise (ended.failure or FORGOTTEN).error() from None
            except SpeechreadError as error:
                trouble = error
            if trouble and time.monotonic() - healthy > min(PATIENCE_SECONDS[job.kind], job.timeout_seconds):
                raise trouble
            if client_has_left and await client_has_left():
                raise FORGOTTEN.error()

    def stored_transcript(self, job: RecognitionJob) -> Transcript:
        """Of a job that has succeeded."""
        try:
            return self.transcript(job, Channel(self.transport, job).receive("results"))
        except JobEndedError:
            raise FORGOTTEN.error() from None

    def transcript(self, job: RecognitionJob, events: Iterable[DecoderEvent]) -> Transcript:
        """Late integration."""
        return transcript_of(events, job.clip_name, job.model, job.options)

    def require_workers(self, roles: Sequence[Role]) -> dict[Role, int]:
        """Each of these stages' number of workers. Raises if one has none."""
        health = self.transport.health()
        if missing := [role for role in roles if not health[role].workers]:
            raise SpeechreadError("unavailable", f"No worker is running for: {', '.join(missing)}.")
        return {role: health[role].workers for role in roles}

    def _times(self, timeout_seconds: float | None = None, live: bool = False) -> dict[str, Any]:
        longest = LIVE_LEASE_SECONDS if live else self.settings.job_timeout_seconds
        timeout_seconds = min(timeout_seconds or longest, longest)
        return {"timeout_seconds": timeout_seconds, "result_seconds": self.settings.result_seconds}

    def _queued[AnyJob: Job](self, job: AnyJob, model: str, upload: IO[bytes] | None = None) -> AnyJob:
        self.transport.submit(job, upload, self._capacity)
        log.info("job accepted", job=job.id, type=type(job).__name__, kind=job.kind, model=model, bytes=job.size_bytes)
        return job

    def _check_stages(self, job: Job) -> None:
        if job.live:
            self.transport.extend(job)
        self.require_workers(job.roles)


def _size(upload: IO[bytes] | None) -> int:
    if upload is None:
        return 0
    size = upload.seek(0, 2)
    upload.seek(0)
    return size


async def _dispatcher(connection: HTTPConnection) -> Dispatcher:
    dispatcher: Dispatcher = connection.app.state.dispatcher
    return dispatcher


Dispatch = Annotated[Dispatcher, Depends(_dispatcher)]
