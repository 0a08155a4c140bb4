"""The trainer service: checks a lesson's takes, and trains its model."""

import io
import os
import subprocess
import sys
import threading
from typing import Any

import msgspec

from speechread.atomic_files import partial_file
from speechread.store.models import ModelStore
from speechread.teaching.lessons import Lesson
from speechread_server.lifetimes import kill_group
from speechread_server.queue.channel import Channel
from speechread_server.queue.messages import CheckJob, Failure, Remarks, TrainingJob
from speechread_server.queue.transport import CHUNK_BYTES, JobEndedError, WorkerTransport

WAIT_SECONDS = 0.5
# One training already uses every core.
_one_at_a_time = threading.Lock()


def serve(channel: Channel[CheckJob | TrainingJob], models: ModelStore) -> None:
    lesson = Lesson(models, channel.job.lesson)
    if isinstance(channel.job, CheckJob):
        remarks = _check(channel.job, channel.transport, lesson)
    else:
        while not _one_at_a_time.acquire(timeout=WAIT_SECONDS):
            _require_running(channel)
        try:
            remarks = _train(channel, models, lesson)
        finally:
            _one_at_a_time.release()
    channel.send("results", Remarks(remarks))
    channel.transport.end(channel.job, None)


def _check(job: CheckJob, transport: WorkerTransport, lesson: Lesson) -> list[str]:
    from speechread.teaching.teach import check_take, store_excerpt

    # A worker that takes the job over may find the excerpt already stored.
    if job.size_bytes and all(take.id != job.take for take in lesson.takes()):
        recording = io.BytesIO()
        for index in range(-(-job.size_bytes // CHUNK_BYTES)):
            recording.write(transport.chunk(job, index))
        recording.seek(0)
        store_excerpt(lesson, job.take, recording)
    return check_take(lesson, lesson.take(job.take))


def _train(channel: Channel[Any], models: ModelStore, lesson: Lesson) -> list[str]:
    """In a process of its own, so that it can yield the processor to recognition and be stopped at any moment."""
    channel.transport.note_progress(channel.job, "seconds_total", 1)
    with partial_file(models.folder) as out:
        arguments = str(models.folder), lesson.name, str(out), str(os.getpid())
        choices = [name for name in ("recorded_only", "afresh") if getattr(channel.job, name)]
        command = [sys.executable, "-P", "-m", f"{__name__}.process", *arguments, *choices]
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, start_new_session=True
        ) as process:
            try:
                for line in process.stdout or ():
                    report = msgspec.json.decode(line, type=float | list[str] | Failure)
                    if isinstance(report, Failure):
                        raise report.error()
                    if isinstance(report, list):
                        _require_running(channel)
                        # Someone who has deleted the lesson meanwhile wants no model of it either.
                        lesson.plan()
                        models.install(lesson.name, out.read_bytes())
                        return report
                    channel.transport.note_progress(channel.job, "seconds_done", report)
            finally:
                kill_group(process.pid)
    raise RuntimeError(f"the training process ended with status {process.returncode}")


def _require_running(channel: Channel[Any]) -> None:
    status = channel.transport.status(channel.job.id)
    if status is None or status.ended:
        raise JobEndedError(status.failure if status else None)
