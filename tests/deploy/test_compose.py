"""docker-compose.yml without a Docker engine: its own commands and environment, on the Dockerfile's own install."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
import redis
import yaml

from speechread import Client, SpeechreadError
from tests.conftest import ROOT
from tests.support.media import remuxed
from tests.support.servers import Processes, eventually, free_port, wait_until_ready

CONTAINER_PATHS = re.compile(
    r"(?<![\w./])/(?=opt/speechread|var/cache/speechread|usr/src|models\b|data\b|etc/speechread|tmp/heartbeat)"
)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A copy of the deployment files, after the set-up step."""
    if missing := [name for name in ("docker-compose", "redis-server", "haproxy") if not shutil.which(name)]:
        pytest.skip(f"needs these programs: {', '.join(missing)}")
    folder = tmp_path_factory.mktemp("project")
    shutil.copytree(ROOT / "deploy", folder / "deploy")
    shutil.copy(ROOT / "docker-compose.yml", folder)
    refused = subprocess.run(["docker-compose", "config", "-q"], cwd=folder, capture_output=True, text=True)
    assert "run deploy/setup.sh first" in refused.stderr
    subprocess.run([folder / "deploy" / "setup.sh"], check=True, capture_output=True)
    return folder


@pytest.fixture(scope="module")
def services(project):
    return yaml.safe_load(
        subprocess.run(["docker-compose", "config"], cwd=project, capture_output=True, check=True).stdout
    )["services"]


def test_every_service_is_confined(project, services):
    assert services.keys() == {"proxy", "gateway", "tracker", "visual", "audio", "decoder", "trainer", "redis"}
    for name, service in services.items():
        assert (
            service["mem_limit"]
            and service["healthcheck"]["test"]
            and service["user"].split(":")[0] not in ("root", "0")
        )
        assert "build" in service or re.search(r":\d+\.\d+\.\d+", service["image"])
        assert [port["host_ip"] for port in service.get("ports", [])] == ["127.0.0.1"] * (name == "proxy")
    secrets = (project / ".env").read_text()
    subprocess.run([project / "deploy" / "setup.sh"], check=True, capture_output=True)
    assert (project / ".env").read_text() == secrets and not (project / ".env").stat().st_mode & 0o077


def build_image(root):
    """Carries out the Dockerfile's steps under `root`, and returns the image's environment."""
    environment = os.environ | {"PATH": os.pathsep.join([str(Path(sys.base_prefix, "bin")), os.environ["PATH"]])}
    # Most modules of the dependencies are never imported, and compiling them is half of the install.
    environment["PIP_COMPILE"] = "false"
    for line in (ROOT / "deploy" / "Dockerfile").read_text().splitlines():
        step, _, rest = CONTAINER_PATHS.sub(f"{root}/", line).partition(" ")
        if step == "ENV":
            name, value = rest.split("=")
            environment[name] = value.replace("$PATH", environment["PATH"])
        elif step == "WORKDIR":
            (folder := Path(rest)).mkdir(parents=True)
        elif step == "COPY":
            *sources, target = rest.split()
            for source in map(ROOT.joinpath, sources):
                if source.is_dir():
                    # The face networks are left out, as in a fresh clone, so that the build has to fetch them.
                    shutil.copytree(source, folder / target, ignore=shutil.ignore_patterns("__pycache__", "*.tflite"))
                else:
                    shutil.copy(source, folder / target)
        elif step == "RUN":
            subprocess.run(rest, shell=True, cwd=folder, env=environment, check=True)
    shutil.rmtree(folder)
    return environment


def test_the_stack_runs_as_written(request, tmp_path, project, services, clip):
    root = tmp_path / "root"
    image = build_image(root)
    # Asked for only now, so that the build has not waited while another process trained the model.
    model_path, recognizer = map(request.getfixturevalue, ("model_path", "recognizer"))
    for folder in ("data", "tmp", "etc"):
        (root / folder).mkdir()
    shutil.copytree(project / "deploy", root / "etc" / "speechread")
    ports = {"6379": free_port(), "8000": free_port(), "8080": free_port()}

    def here(text):
        """Moves container names, ports and paths to this machine's loopback and `root`."""
        text = re.sub(r"0\.0\.0\.0|\b(redis|gateway)(?=:\d)", "127.0.0.1", text.replace("$$", "$"))
        return CONTAINER_PATHS.sub(f"{root}/", re.sub(r"\b(6379|8000|8080)\b", lambda port: str(ports[port[0]]), text))

    def environment(name):
        own = {
            key: here(value) + name * key.endswith("HEARTBEAT_FILE")
            for key, value in services[name]["environment"].items()
        }
        return image | own

    def is_healthy(name):
        kind, *command = map(here, services[name]["healthcheck"]["test"])
        return (
            subprocess.run(command, shell=kind == "CMD-SHELL", env=environment(name), capture_output=True).returncode
            == 0
        )

    url, keys = f"http://127.0.0.1:{ports['8080']}", services["gateway"]["environment"]
    assert not any(map(is_healthy, services))
    with Processes(tmp_path) as processes:
        for name in [*services, "tracker"]:
            processes.run(*map(here, services[name]["command"]), env=environment(name), cwd=root)
        wait_until_ready(url)
        eventually(
            lambda: all(map(is_healthy, services)) and httpx.get(f"{url}/readyz").json()["workers"]["tracker"] == 2
        )

        admin = {"Authorization": f"Bearer {keys['SPEECHREAD_ADMIN_KEY']}"}
        httpx.put(f"{url}/v1/models/talker", files={"file": model_path.read_bytes()}, headers=admin).raise_for_status()
        with Client(url, keys["SPEECHREAD_API_KEY"]) as client:
            assert client.transcribe(clip.path, model="talker") == recognizer.transcribe(clip.path)
            assert list(client.stream([remuxed(clip.path, "matroska")], model="talker"))[-1].text == clip.text
            assert client.transcribe(clip.path, model="grid-demo").model == "grid-demo"
        plan = {"voice": True, "phrases": [clip.text]}
        httpx.put(f"{url}/v1/lessons/mine", json=plan, headers=admin).raise_for_status()
        take = httpx.post(
            f"{url}/v1/lessons/mine/takes",
            data={"text": clip.text},
            files={"file": clip.content},
            headers=admin,
            timeout=60,
        )
        assert take.json()["problems"] == []
        with Client(url) as client, pytest.raises(SpeechreadError, match="needs a key"):
            client.transcribe(clip.path)
        with pytest.raises(redis.AuthenticationError):
            redis.Redis(port=ports["6379"], retry=None).get("anything")
    installed = {path.name.partition("-")[0] for path in root.glob("opt/speechread/lib/*/site-packages/*.dist-info")}
    assert "speechread" in installed and not any(name.startswith(("torch", "nvidia")) for name in installed)
