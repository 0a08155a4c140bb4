from contextlib import ExitStack

import pytest

from tests.support.servers import server_in_threads


@pytest.fixture(params=["local", "redis"])
def transport_settings(request):
    return {"redis": request.getfixturevalue("redis_server").url} if request.param == "redis" else {}


@pytest.fixture
def start(model_path):
    """Starts a server with the given settings, and returns its client."""
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(server_in_threads(default_model="talker", **settings))


@pytest.fixture
def server(start, transport_settings):
    return start(**transport_settings)
