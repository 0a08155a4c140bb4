"""Every command in the manual is run, unless NOT_RUN gives a reason. Those have their names and options checked."""

import os
import re
import shlex
import shutil
import subprocess
from itertools import pairwise
from pathlib import Path

import pytest
import typer
import yaml

from speechread_server.cli.main import app
from speechread_server.settings import Settings
from tests.conftest import ROOT
from tests.docs.manual import EXAMPLES, SERVER_IN_EXAMPLES

NOT_RUN = {
    r"\b(DATA|varied)/|-m (benchmarks|experiments)\b": "needs the public corpora, and most take minutes",
    r"^speechread (serve|worker)\b|^export SPEECHREAD_REDIS": "runs until it is stopped; tests/server starts these",
    r"^speechread (demo|pull)\b": "is slow or downloads; tests/server/cli runs it",
    r"^speechread train videos/": "needs english, and speech that it understands",
    r"^docker compose |^deploy/setup\.sh|^\. \./\.env": "needs Docker; tests/deploy runs the same steps without it",
    r"^(pytest|ruff|mypy|lint-imports)\b": "is one of the project's own checks",
    r"^uv export ": "needs a package index",
    r"lip_network\.py": "trains with PyTorch; tests/library/test_exporting.py calls it",
    r"voice_picking\.py": "needs an enrolled worker; tests/server/test_voice_picking.py calls it",
}
CAMERA = "-f v4l2 -i /dev/video0 -f alsa -i default"


def commands_of(example):
    """Without their comments, continuations and `uv run`."""
    lines = (re.sub(r"(^|\s)#.*", "", line) for line in example.text.replace("\\\n", "").splitlines())
    return [" ".join(line.split()).removeprefix("uv run ") for line in lines if line.strip()]


def reason_not_to_run(command):
    return next((reason for pattern, reason in NOT_RUN.items() if re.search(pattern, command)), None)


BLOCKS = {example: commands_of(example) for example in EXAMPLES if example.label == "sh"}
RUN = {example: [each for each in commands if not reason_not_to_run(each)] for example, commands in BLOCKS.items()}
ONLY_CHECKED = sorted({each for commands in BLOCKS.values() for each in commands if reason_not_to_run(each)})


def require_program(name):
    if not shutil.which(name):
        pytest.skip(f"needs the {name} program")


@pytest.fixture
def run(folder, server, capsys, monkeypatch):
    """Runs one program of a pipeline on the bytes given, and returns its output. speechread runs in this process."""

    def run(words, given):
        program, *arguments = words
        if program == "speechread":
            (folder / "stdin").write_bytes(given)
            with (folder / "stdin").open() as stdin:
                monkeypatch.setattr("sys.stdin", stdin)
                capsys.readouterr()
                status = app(arguments, standalone_mode=False)
            printed = capsys.readouterr()
            assert not status, printed.err
            return printed.out.encode()
        assert program in ("curl", "ffmpeg"), f"Teach this test to run {program}, or give a reason in NOT_RUN."
        require_program(program)
        if program == "curl":
            assert all(each.startswith(f"{server.url}/") for each in arguments if "://" in each)
            arguments = ["--disable", "--noproxy", "*", "--fail-with-body", *arguments]
        done = subprocess.run([program, *arguments], input=given, capture_output=True, timeout=120)
        assert done.returncode == 0, (done.stdout, done.stderr)
        return done.stdout

    return run


@pytest.mark.parametrize("example", [example for example, commands in RUN.items() if commands], ids=str)
def test_a_block_of_commands_works(example, run, server, clip):
    for command in RUN[example]:
        here = command.replace(SERVER_IN_EXAMPLES, server.url).replace(CAMERA, "-i clip.mp4")
        pipeline = here.partition(" > ")[0]
        words, output = shlex.split(pipeline), b""
        written = [Path(value) for option, value in pairwise(words) if option == "--out"]
        for path in filter(Path.is_file, written):
            os.utime(path, (0, 0))

        for stage in pipeline.split(" | "):
            output = run(shlex.split(stage), output)

        assert output.strip(), command
        assert all(path.stat().st_mtime > 0 for path in written), command
        if re.search(r"speechread transcribe|/v1/transcriptions", command):
            assert clip.text in output.decode(), command


def check_speechread(arguments):
    command = typer.main.get_command(app)
    while hasattr(command, "commands"):
        name, *arguments = arguments
        command = command.commands[name]
    # `evaluate` lets unknown options through, for the sake of negative ratios.
    assert not options_among(command.make_context(name, arguments).args)


def check_python(arguments):
    is_module = arguments[0] == "-m"
    name, *arguments = arguments[is_module:]
    stems = [ROOT / parent / name.replace(".", "/") for parent in ("", "shared")]
    files = [file for stem in stems for file in (stem / "__main__.py", stem.with_suffix(".py"))]
    (source,) = (file.read_text("utf-8") for file in (files if is_module else [ROOT / name]) if file.exists())
    # These programs parse their arguments and set to work as they are imported, so their text is read instead.
    assert all(f'"{option}"' in source for option in options_among(arguments))
    if name == "benchmarks":
        assert all(re.search(rf"\w\.{benchmark}\b", source) for benchmark in arguments[1:] if benchmark.islower())


def check_compose(arguments):
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    _, verb, *rest = arguments
    assert set(options_among(rest)) <= {"run": {"--build", "--rm"}, "up": {"--build", "--detach", "--scale"}}[verb]
    assert {each.partition("=")[0] for each in rest if not each.startswith("--")} <= services.keys()


def options_among(arguments):
    return [each for each in arguments if each.startswith("--")]


@pytest.mark.parametrize("command", ONLY_CHECKED)
def test_a_command_that_is_not_run_has_real_names_and_options(command):
    # The only pipelines begin with ffmpeg reading a camera, as in the one that is run.
    *cameras, last = command.split(" | ")
    assert all(
        any(each.startswith(f"{camera} | ") for commands in RUN.values() for each in commands) for camera in cameras
    )
    match shlex.split(last):
        case ["speechread", *arguments]:
            check_speechread(arguments)
        case ["python", *arguments]:
            check_python(arguments)
        case ["docker", *arguments]:
            check_compose(arguments)
        case ["export", assignment]:
            assert assignment.partition("=")[0].removeprefix("SPEECHREAD_").lower() in Settings.model_fields
        case ["uv", verb, *arguments]:
            require_program("uv")
            # uv refuses an unknown option before it comes to --help.
            subprocess.run(["uv", verb, *arguments, "--help"], check=True, capture_output=True)
        case ["deploy/setup.sh"] | [".", "./.env"]:
            assert ".env" in (ROOT / "deploy" / "setup.sh").read_text()
        case _:
            assert f"uv run {command}" in (ROOT / ".ci" / "run").read_text()


@pytest.mark.parametrize("pattern", NOT_RUN)
def test_each_reason_not_to_run_is_still_needed(pattern):
    assert any(re.search(pattern, command) for command in ONLY_CHECKED)
