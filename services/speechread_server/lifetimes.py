"""Ending a child process, with all that it has started, when its parent ends or says so."""

import os
import signal
import sys
import threading
import time
from contextlib import suppress

import psutil

WATCH_EVERY_SECONDS = 0.25


def end_with_parent(parent_id: int) -> None:
    """The parent gives its own id, because on Windows a launcher stands between the two.

    Waiting for the end of standard input would be simpler. On Windows, though, a pending read blocks every other use
    of that handle, and loading a library or starting a process uses it.
    """

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(parent_id)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(WATCH_EVERY_SECONDS)
        kill_group(os.getpid())
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()


def kill_group(leader: int) -> None:
    """A process that was started in a session of its own, with those that it has started."""
    with suppress(OSError, psutil.Error):
        if sys.platform == "win32":
            process = psutil.Process(leader)
            for each in (*process.children(recursive=True), process):
                with suppress(psutil.Error):
                    each.kill()
        else:
            os.killpg(leader, signal.SIGKILL)
