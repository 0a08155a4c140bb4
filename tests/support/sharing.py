"""Making a thing once for all the processes of a test run."""

import os
import shutil

from filelock import FileLock


def run_folder(tmp_path_factory):
    """New for each run, and the same for all of its processes."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if "PYTEST_XDIST_WORKER" in os.environ else own


def made_once(tmp_path_factory, name, make):
    """The folder that `make(folder)` has filled. Other processes wait while the first to ask makes it."""
    folder = run_folder(tmp_path_factory) / f"shared-{name}"
    with FileLock(folder.with_suffix(".lock")):
        if not (done := folder.with_suffix(".done")).exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            done.touch()
    return folder
