import os
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

import speechread
from speechread.folders import cache_folder
from speechread.pretrained import files
from speechread.synthetic.corpus import GRAMMAR, write_clip, write_corpus
from tests.support.servers import RedisServer

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent
PRETRAINED = cache_folder() / "pretrained"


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
        patch.setenv("SPEECHREAD_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("SPEECHREAD_MODELS", str(tmp_path_factory.mktemp("models")))
        yield


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """The manifest of the synthetic talker's training clips."""
    return write_corpus(tmp_path_factory.mktemp("synthetic"), "train", 36, seed=1)


@pytest.fixture(scope="session")
def model_path(corpus, private_folders):
    """Also known by the name "talker"."""
    path = Path(os.environ["SPEECHREAD_MODELS"]) / "talker.speechread"
    speechread.train(corpus, path, grammar=GRAMMAR)
    return path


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
        (cache_folder() / PRETRAINED.name).symlink_to(PRETRAINED)
    if files.pending_download():
        pytest.skip('needs the model "english"; run "speechread pull"')
    return speechread.load("english")
