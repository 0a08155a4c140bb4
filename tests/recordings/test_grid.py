"""The bundled model, and a newly trained one, on real recordings."""

import csv
import json
import subprocess

import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein

import speechread
from speechread.corpus.grid import write_manifests
from speechread.corpus.manifest import read_manifest
from speechread.media.sound import load_sound
from tests.conftest import ROOT
from tests.support.media import STREAM_FORMATS, cut, remuxed, wav
from tests.support.servers import SPEECHREAD, server_in_threads
from tests.support.training import network_steps


@pytest.fixture(scope="module")
def dev(data):
    return read_manifest(data / "grid-s1" / "dev.csv")


def rates(manifest, model="grid-demo", **options):
    return {
        result.modality: result.word_error_rate for result in speechread.evaluate(manifest, model, **options).results
    }


def test_a_hundred_clips_teach_the_lips(data, tmp_path):
    grid = data / "grid-s1"
    with network_steps(100):
        model = speechread.train(grid / "train100.csv", tmp_path / "model", grammar=ROOT / "docs" / "grid.jsgf").model
    assert (model.recipe.lip_network.passes, model.recipe.sound_network.passes) == (80, 0)
    # Fifteen held-out clips cannot say what passing the checks easily is worth in the finished network.
    assert model.calibration.words[-1] == 0
    learnt = rates(grid / "dev.csv", tmp_path / "model")
    assert learnt["visual"] <= 14 and learnt["av"] <= 8


def test_the_command_line_rest_and_streams_agree_and_time_the_words(data, dev):
    command = [SPEECHREAD, "transcribe", *(clip.path for clip in dev), "--format", "json", "--model", "grid-demo"]
    printed = list(map(json.loads, subprocess.run(command, capture_output=True, check=True).stdout.splitlines()))
    with server_in_threads(default_model="grid-demo") as server, speechread.Client(server.url) as client:
        for number, clip in list(enumerate(dev))[::7]:
            assert server.post("/v1/transcriptions", files={"file": clip.path.read_bytes()}).json() == printed[number]
            content = remuxed(clip.path, list(STREAM_FORMATS)[number % 3])
            events = client.stream(cut(content, np.random.default_rng(number).integers(10**6, size=number)))
            assert [event for event in events if isinstance(event, speechread.Utterance)] == client.transcribe(
                content
            ).utterances

    with (data / "grid-s1" / "word-times.csv").open() as file:
        times = list(csv.DictReader(file))
    expected = [
        (float(row["start"]), float(row["end"])) for clip in dev for row in times if row["clip"] == clip.path.stem
    ]
    found = [
        (word["start"], word["end"])
        for result in printed
        for utterance in result["utterances"]
        for word in utterance["words"]
    ]
    assert np.median(np.abs(np.array(found) - expected)) <= 0.04
    assert sum(result["text"] == " ".join(clip.words) for result, clip in zip(printed, dev, strict=True)) >= 92


def test_the_corpus_as_distributed(data, tmp_path):
    write_manifests(data / "grid-s1" / "as-distributed", tmp_path)
    assert len(read_manifest(tmp_path / "all.csv")) == 5
    assert rates(tmp_path / "all.csv", modality="av")["av"] < 5


def test_other_people_s_faces_are_tracked(data):
    recognizer = speechread.load("grid-demo")
    for clip in read_manifest(data / "grid-others" / "all.csv"):
        assert recognizer.transcribe(clip.path, modality="visual").face_coverage > 0.95, clip.path


def test_digit_strings_of_unknown_length(data, tmp_path):
    speechread.train(data / "digits" / "train.csv", tmp_path / "digits")
    recognizer, random = speechread.load(tmp_path / "digits"), np.random.default_rng(0)
    grammar = f"public <digits> = ({' | '.join(recognizer.model.lexicon.words)})+;"
    clips = read_manifest(data / "digits" / "dev.csv")
    errors = total = 0
    for number, speaker in enumerate(sorted({clip.speaker for clip in clips}) * 8):
        said = random.choice([clip for clip in clips if clip.speaker == speaker], random.integers(2, 8))
        # Editors and noise gates leave digital silence between words; rooms leave faint noise.
        gaps = (random.normal(0, number % 2 * 1e-3, random.integers(4000)) for _ in said)
        sound = np.concatenate(
            [part for clip, gap in zip(said, gaps, strict=True) for part in (load_sound(clip.path), gap)]
        )
        heard = [
            word.word
            for utterance in recognizer.transcribe(wav(sound), grammar=grammar).utterances
            for word in utterance.words
        ]
        errors, total = errors + Levenshtein.distance(heard, [clip.words[0] for clip in said]), total + len(said)
    assert errors / total < 0.06
