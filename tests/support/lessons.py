"""Setting up lessons over HTTP."""

from urllib.parse import quote

from tests.conftest import ROOT
from tests.support.servers import eventually

# It knows the synthetic talker, and needs no training.
TALKER = (ROOT / "tests/compatibility/0.1.0/mixtures.speechread").read_bytes()


class RemoteLesson:
    def __init__(self, server, name):
        self.server = server
        self.path, self.model_path = (f"/v1/{kind}/{quote(name, safe='')}" for kind in ("lessons", "models"))

    def plan(self, *phrases, voice=False, **more):
        self.server.put(self.path, json={"voice": voice, "phrases": phrases, **more}).raise_for_status()
        return self

    def install(self, content=TALKER):
        self.server.put(self.model_path, files={"file": content}).raise_for_status()
        return self

    def add(self, text, content, **fields):
        answer = self.server.post(f"{self.path}/takes", data={"text": text, **fields}, files={"file": content})
        return answer.raise_for_status().json()

    def read(self):
        return self.server.get(self.path).raise_for_status().json()

    def model(self):
        return self.server.get(self.model_path).raise_for_status().json()

    def takes(self, *fields):
        return [tuple(take[name] for name in fields) if fields else take["text"] for take in self.read()["takes"]]

    def train(self, **query):
        location = self.server.post(f"{self.path}/trainings", params=query).raise_for_status().headers["Location"]
        eventually(lambda: self.server.get(location).json()["state"] in ("done", "failed"), 120)
        return self.server.get(location).json()
