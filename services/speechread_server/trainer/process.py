"""One training, at the lowest priority. Prints JSON lines: shares of the work done, then remarks or a failure."""

import os
import sys
import threading
from pathlib import Path

import msgspec

from speechread.atomic_files import DISK_IS_FULL
from speechread.errors import SpeechreadError
from speechread.progress import Stage, TrainingStep
from speechread.store.models import ModelStore
from speechread.teaching.lessons import Lesson
from speechread.teaching.teach import hide_paths, teach
from speechread_server.lifetimes import end_with_parent
from speechread_server.queue.messages import Failure

# About where each stage begins and ends in the whole.
SHARES: dict[Stage, tuple[float, float]] = {
    "label": (0.0, 0.1),
    "read": (0.1, 0.2),
    "align": (0.2, 0.35),
    "cross_validate": (0.35, 0.8),
    "fit": (0.8, 1.0),
}


def main(folder: str, name: str, out: str, worker_id: str, *choices: str) -> None:
    # Only this process keeps the pipe, so that the worker sees its end even if others outlive it.
    reports = os.fdopen(os.dup(sys.stdout.fileno()), "wb", buffering=0)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def report(message: float | list[str] | Failure) -> None:
        reports.write(msgspec.json.encode(message) + b"\n")

    if sys.platform != "win32":
        os.nice(19)
    end_with_parent(int(worker_id))
    models = ModelStore(Path(folder))
    lesson, reached, lock = Lesson(models, name), 0.0, threading.Lock()

    def progress(step: str, done: float, total: float) -> None:
        nonlocal reached
        start, end = SHARES[step.stage] if isinstance(step, TrainingStep) else (0.0, 0.0)
        with lock:
            if (share := round(start + (end - start) * done / max(total, 1), 2)) > reached:
                report(reached := share)

    try:
        trained = teach(lesson, models, Path(out), progress, **dict.fromkeys(choices, True))
        report([hide_paths(remark, lesson) for remark in (*trained.skipped, *trained.warnings)])
    except SpeechreadError as error:
        if error.param == "out":
            error = SpeechreadError("unavailable", error.message.replace(f'"{out}"', "The model"))
        report(Failure.of(error))
    except OSError as error:
        # Libraries write too: the first training on a machine stores its compiled loops.
        if error.errno not in DISK_IS_FULL:
            raise
        report(Failure.of(SpeechreadError("unavailable", f"Training cannot write to the disk: {error.strerror}.")))


if __name__ == "__main__":
    main(*sys.argv[1:])
