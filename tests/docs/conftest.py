"""What the examples take for granted: a running server, and a folder of clips. The synthetic talker says them all."""

import shutil

import numpy as np
import pytest

from speechread.corpus.manifest import write_manifest
from speechread.synthetic.corpus import write_clip
from tests.support.media import remuxed, wav
from tests.support.servers import server_in_threads

OTHER_PHRASE = "go red one"
RATE_HZ = 16000


def tones(*hertz):
    beeps = [0.3 * np.sin(2 * np.pi * each * np.arange(0.4 * RATE_HZ) / RATE_HZ) for each in hertz]
    samples = np.pad(np.concatenate(beeps), RATE_HZ)
    return wav(samples + np.random.default_rng(0).normal(0, 1e-3, len(samples)))


@pytest.fixture(scope="session")
def example_files(tmp_path_factory, model_path, clip):
    folder = tmp_path_factory.mktemp("examples")
    shutil.copy(model_path, folder / "mine.speechread")
    shutil.copy(clip.path, folder / "clip.mp4")
    (folder / "clip.mkv").write_bytes(remuxed(clip.path, "matroska"))
    (folder / "commands.txt").write_text(f"{clip.text}\n{OTHER_PHRASE}\n")
    (folder / "tones.wav").write_bytes(tones(400, 1600))
    # The fewest clips that leave each phrase in training when one speaker is held out.
    rows = [("a.mp4", clip.text, "Ana"), ("b.mov", OTHER_PHRASE, "Ben")]
    rows += [("c.mp4", OTHER_PHRASE, "Ana"), ("d.mp4", clip.text, "Ben")]
    for seed, (name, text, _) in enumerate(rows):
        write_clip(folder / name, text.split(), seed)
    write_manifest(folder / "clips.csv", rows)
    write_manifest(folder / "other-clips.csv", [("clip.mp4", clip.text, "Cy")])
    return folder


@pytest.fixture
def folder(example_files, tmp_path, monkeypatch):
    """A fresh copy of the files, as the working directory. The talker stands in for the default, `english`."""
    monkeypatch.chdir(shutil.copytree(example_files, tmp_path / "work"))
    monkeypatch.setenv("SPEECHREAD_DEFAULT_MODEL", "talker")
    return tmp_path / "work"


@pytest.fixture(scope="module")
def server(tmp_path_factory, model_path):
    models = tmp_path_factory.mktemp("served")
    shutil.copy(model_path, models)
    with server_in_threads(models=models, default_model="talker") as server:
        yield server
