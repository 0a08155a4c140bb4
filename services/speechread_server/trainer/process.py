"""One training, at the lowest priority. Prints JSON lines: shares of the work done, then remarks or a failure."""

import os
import sys
import threading
from pathlib import Path

import msgspec

from speechread.errors import SpeechreadError
from speechread.store.models import ModelStore
from speechread.teaching.lessons import Lesson
from speechread.teaching.teach import hide_paths, teach
from speechread_server.lifetimes import end_with_parent
from speechread_server.queue.messages import Failure

# About where each step begins and ends in the whole.
STEPS = {
    "Transcribing": (0.0, 0.1),
    "Reading": (0.1, 0.2),
    "Aligning": (0.2, 0.35),
    "Draft": (0.35, 0.8),
    "Training": (0.8, 1.0),
}


def main(folder: str, name: str, out: str, worker_id: str) -> None:
    # Only this process keeps the pipe, so that the worker sees its end even if others outlive it.
    reports = os.fdopen(os.dup(sys.stdout.fileno()), "wb", buffering=0)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def report(message: float | list[str] | Failure) -> None:
        reports.write(msgspec.json.encode(message) + b"\n")

    if sys.platform != "win32":
        os.nice(19)
    end_with_parent(int(worker_id))
    lesson, reached, lock = Lesson(ModelStore(Path(folder)), name), 0.0, threading.Lock()

    def progress(step: str, done: float, total: float) -> None:
        nonlocal reached
        start, end = STEPS.get(step.split()[0], (0.0, 0.0))
        with lock:
            if (share := round(start + (end - start) * done / max(total, 1), 2)) > reached:
                report(reached := share)

    try:
        trained = teach(lesson, Path(out), progress)
        report([hide_paths(remark, lesson) for remark in (*trained.skipped, *trained.warnings)])
    except SpeechreadError as error:
        if error.param == "out":
            error = SpeechreadError("unavailable", error.message.replace(f'"{out}"', "The model"))
        report(Failure.of(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
