"""The trainer service: checks a lesson's takes, and trains its model."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import msgspec

from speechread.model.store import ModelStore
from speechread.teaching.lessons import Lesson
from speechread_server.queue.channel import Channel
from speechread_server.queue.messages import Failure, Remarks
from speechread_server.queue.transport import JobEndedError

WAIT_SECONDS = 0.5
# One training already uses every core.
_one_at_a_time = threading.Lock()


def serve(channel: Channel, models: ModelStore) -> None:
    lesson = Lesson(models, channel.job.model)
    if channel.job.task == "check":
        from speechread.teaching.teach import check_take

        remarks = check_take(lesson, lesson.take(channel.job.clip_name))
    else:
        while not _one_at_a_time.acquire(timeout=WAIT_SECONDS):
            _require_running(channel)
        try:
            remarks = _train(channel, models, lesson)
        finally:
            _one_at_a_time.release()
    channel.send("results", Remarks(remarks))
    channel.transport.end(channel.job, None)


def _train(channel: Channel, models: ModelStore, lesson: Lesson) -> list[str]:
    """In a process of its own, so that it can yield the processor to recognition and be stopped at any moment."""
    channel.transport.note_progress(channel.job, "seconds_total", 1)
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "model"
        command = [sys.executable, "-P", "-m", f"{__name__}.process", str(models.folder), lesson.name, str(out)]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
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
                        models.choose_default(lesson.name)
                        return report
                    channel.transport.note_progress(channel.job, "seconds_done", report)
            finally:
                kill_group(process.pid)
    raise RuntimeError(f"the training process ended with status {process.returncode}")


def kill_group(leader: int) -> None:
    """A training's process, with those that it has started to read clips."""
    with suppress(OSError):
        if sys.platform == "win32":
            os.kill(leader, signal.SIGTERM)
        else:
            os.killpg(leader, signal.SIGKILL)


def _require_running(channel: Channel) -> None:
    status = channel.transport.status(channel.job.id)
    if status is None or status.ended:
        raise JobEndedError(status.failure if status else None)
