"""The installed command, as a user runs it."""

import json
import os
import pty
import re
import subprocess
from pathlib import Path

import httpx
import msgspec
import pytest

from tests.support.media import remuxed
from tests.support.servers import SPEECHREAD, Processes, wait_until_ready


def run(*arguments, stdin=None):
    result = subprocess.run([SPEECHREAD, *map(str, arguments)], input=stdin, capture_output=True)
    assert b"Traceback" not in result.stderr, result.stderr.decode()
    return result.returncode, result.stdout.decode(), result.stderr.decode()


def test_one_bad_clip_does_not_lose_a_batch(tmp_path, recognizer, clip):
    (tmp_path / "empty.mp4").touch()
    status, out, err = run(
        "transcribe", clip.path, tmp_path / "empty.mp4", clip.path, "--model", "talker", "--format", "json"
    )
    first, bad, last = map(json.loads, out.splitlines())
    assert first == last == msgspec.to_builtins(recognizer.transcribe(clip.path))
    assert (status, bad["error"]["code"]) == (1, "invalid_media") and 'empty.mp4" is empty' in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("transcribe a.mp4 --model nope", 'no model named "nope"'),
        ("transcribe a.mp4 --grammar {folder}/bad.jsgf", "bad.jsgf: line 1"),
        ("transcribe a.mp4 --model {folder}/bad.jsgf", "not a speechread model"),
        ("train {folder}/bad.jsgf --out {folder}/m", "no header row"),
        ("train {folder}/gone.csv --out {folder}/m", 'gone.csv" cannot be read'),
        ("evaluate {folder}/bad.jsgf --noise white", "together"),
        ("corpus grid {folder}", "no GRID videos"),
        ("worker tracker", "--redis"),
    ],
)
def test_mistakes_get_a_message(tmp_path, arguments, message):
    (tmp_path / "bad.jsgf").write_text("public <s> = (bin;")
    status, out, err = run(*arguments.format(folder=tmp_path).split())
    assert (status, out) == (1, "") and message in err


@pytest.mark.parametrize(
    ("arguments", "option"),
    [
        ("transcribe a.mp4 --model a --model=b", "--model"),
        ("evaluate a.csv --snr 1 --snr 2 --noise a --noise b", "--noise"),
        ("corpus grid a --out b --out c", "--out"),
    ],
)
def test_a_second_value_for_an_option_is_refused_by_name(arguments, option):
    status, _, err = run(*arguments.split())
    assert status == 2 and f"{option} is given 2 times" in err


def test_train_shows_progress_and_evaluate_takes_negative_ratios(tmp_path, small_corpus, corpus, every_core):
    controller, terminal = pty.openpty()
    command = [SPEECHREAD, "train", small_corpus, "--out", tmp_path / "m", "--no-cache"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=terminal, env=os.environ | {"TERM": "xterm"}
    ) as training:
        os.close(terminal)
        shown = b""
        with pytest.raises(OSError):
            while True:
                shown += os.read(controller, 9999)
        assert b"Grammar: any string of the 10 words" in training.stdout.read()
    os.close(controller)
    assert b"Training on lips" in shown

    _, out, _ = run(
        "evaluate", corpus, "--model", tmp_path / "m", "--noise", "white", "--snr", 20, -20, "--format", "json"
    )

    rates = {(result["snr_db"], result["modality"]): result["word_error_rate"] for result in json.loads(out)["results"]}
    assert rates[20, "audio"] < 5 and rates[-20, "audio"] > 50 and rates[-20, "av"] < 5


def test_serve_and_transcribe_through_it(tmp_path, model_path, clip, every_core):
    stream = remuxed(clip.path, "mpegts", repeats=2)
    with Processes(tmp_path) as processes:
        server, url = processes.gateway()
        wait_until_ready(url)
        assert "/v1/transcriptions" in httpx.get(f"{url}/openapi.json").json()["paths"]
        assert run("transcribe", clip.path, "--server", url, "--model", "talker")[:2] == (0, f"{clip.text}\n")
        assert run("transcribe", "-", "--server", url, "--model", "talker", stdin=stream)[:2] == (
            0,
            f"{clip.text}\n" * 2,
        )
        server.terminate()
        server.wait(60)
        assert "Traceback" not in processes.log.read_text()
    assert "No speechread server answers" in run("transcribe", clip.path, "--server", url)[2]
    assert run("transcribe", "-", "--model", "talker", "--format", "srt", stdin=stream)[1].count(clip.text) == 2


def test_pull_says_where_the_model_is(english):
    status, out, _ = run("pull")
    assert status == 0 and Path(out.strip().partition(", in ")[2].removesuffix(".")).exists()


def test_the_demo_shows_the_lips_helping(every_core):
    status, out, _ = run("demo")
    rates = {(snr, using): float(rate) for snr, using, rate in re.findall(r"(-?\d+) dB +(\w+) +([\d.]+)%", out)}
    assert status == 0 and "synthetic" in out
    assert rates["20", "sound"] < 5 and rates["-20", "both"] < 10 < rates["-20", "sound"]
