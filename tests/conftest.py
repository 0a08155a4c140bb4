import gc
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

import speechread
from speechread.folders import cache_folder
from speechread.parallel import one_native_thread
from speechread.pretrained import files
from speechread.synthetic.corpus import GRAMMAR, write_clip, write_corpus
from tests.support.servers import RedisServer, server_in_threads
from tests.support.sharing import made_once, run_folder

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent
PRETRAINED = cache_folder() / "pretrained"
# Files that mostly wait stand between files that mostly compute, so that the cores stay busy.
FIRST = [
    "deploy",
    "server/cli",
    "server/queue",
    "server/gateway/test_uploads.py",
    "server/page",
    "recordings/test_grid.py",
    "library/training/test_recipes.py",
    "server",
    "library/pretrained",
    "recordings",
    "library/training",
    "library/networks",
    "compatibility",
]


def pytest_configure():
    # The server trains at the lowest priority, and would starve while other tests filled the cores at the usual one.
    if "PYTEST_XDIST_WORKER" in os.environ and hasattr(os, "nice"):
        os.nice(15)


def pytest_collection_modifyitems(items):
    """Processes take the files in this order, and end together only if the last ones are short."""

    def rank(item):
        return next((n for n, path in enumerate(FIRST) if item.path.is_relative_to(ROOT / "tests" / path)), len(FIRST))

    items.sort(key=rank)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("SPEECHREAD_TEST_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"This test must run here, but: {report.longrepr[-1]}"
    return report


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """Keeps the user's own settings, models and cache out of the tests."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("SPEECHREAD_") and "_TEST_" not in name]:
            patch.delenv(name)
        (cache := run_folder(tmp_path_factory) / "cache").mkdir(exist_ok=True)
        patch.setenv("SPEECHREAD_CACHE", str(cache))
        patch.setenv("SPEECHREAD_MODELS", str(tmp_path_factory.mktemp("models")))
        yield


@pytest.fixture(scope="session", autouse=True)
def one_core():
    """Other tests are using the other cores, so pools of threads and processes would only add their own cost."""
    with pytest.MonkeyPatch.context() as patch, one_native_thread():
        for name in ("LOKY_MAX_CPU_COUNT", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
            patch.setenv(name, "1")
        yield


@pytest.fixture
def every_core(monkeypatch):
    """For the tests that check those pools."""
    monkeypatch.delenv("LOKY_MAX_CPU_COUNT")


@pytest.fixture(scope="module", autouse=True)
def short_collections():
    """What has been imported so far is millions of objects, which each full collection of garbage would visit."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """The manifest of the synthetic talker's training clips."""
    return made_once(tmp_path_factory, "corpus", lambda folder: write_corpus(folder, "train", 36, seed=1)) / "train.csv"


@pytest.fixture(scope="session")
def small_corpus(tmp_path_factory):
    """Each word three or four times, for tests that train a model of their own."""
    return made_once(tmp_path_factory, "small", lambda folder: write_corpus(folder, "small", 12, seed=5)) / "small.csv"


@pytest.fixture(scope="session")
def model_path(tmp_path_factory, corpus, private_folders):
    """Also known by the name "talker"."""
    name = "talker.speechread"

    def make(folder):
        speechread.train(corpus, folder / name, grammar=GRAMMAR)
        # In a new clone this compiles the remaining loops once, where the first tests' processes would all do so.
        with server_in_threads():
            pass

    return Path(shutil.copy(made_once(tmp_path_factory, "talker", make) / name, os.environ["SPEECHREAD_MODELS"]))


@pytest.fixture(scope="session")
def recognizer(model_path):
    return speechread.load(model_path)


class Spoken(NamedTuple):
    path: Path
    text: str
    word_spans: list
    content: bytes


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    """A clip that the model was not trained on."""
    path = tmp_path_factory.mktemp("clip") / "clip.mp4"
    performance = write_clip(path, ["lift", "blue", "two"], seed=99)
    return Spoken(path, "lift blue two", performance.word_spans, path.read_bytes())


@pytest.fixture
def redis_server(tmp_path):
    if not shutil.which("redis-server"):
        pytest.skip("needs the redis-server program")
    with RedisServer(tmp_path / "redis") as server:
        yield server


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("SPEECHREAD_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not (folder / "grid-s1" / "dev.csv").exists():
        pytest.skip("needs the GRID recordings; see docs/contributing.md")
    return folder


@pytest.fixture(scope="session")
def english(private_folders):
    """The tests never start so large a download themselves, and share the user's copy."""
    if PRETRAINED.is_dir():
        with suppress(FileExistsError):
            (cache_folder() / PRETRAINED.name).symlink_to(PRETRAINED)
    if files.pending_download():
        pytest.skip('needs the model "english"; run "speechread pull"')
    return speechread.load("english")
