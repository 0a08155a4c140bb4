from contextlib import ExitStack

import pytest

from speechread_server.queue import worker
from tests.support.servers import server_in_threads


@pytest.fixture(autouse=True)
def prompt_stopping(monkeypatch):
    """A server stops only once its workers' waits for a job have run out."""
    monkeypatch.setattr(worker, "CLAIM_WAIT_SECONDS", 0.15)


@pytest.fixture(params=["local", "redis"])
def transport_settings(request):
    return {"redis": request.getfixturevalue("redis_server").url} if request.param == "redis" else {}


@pytest.fixture
def start(request, model_path):
    """Starts a server with the given settings, and returns its client."""
    # Redis must outlast the server, whose workers would otherwise wait for it to come back.
    for name in {"transport_settings", "redis_server"}.intersection(request.fixturenames):
        request.getfixturevalue(name)
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(server_in_threads(default_model="talker", **settings))


@pytest.fixture
def server(start, transport_settings):
    return start(**transport_settings)
