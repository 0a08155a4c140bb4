"""speechread serve, and speechread worker."""

from typing import Annotated, Literal

import typer

from speechread.errors import SpeechreadError
from speechread_server.cli.console import ModelsOption


def serve(
    host: Annotated[str | None, typer.Option(show_default="127.0.0.1", help="Off loopback, a key is required.")] = None,
    port: Annotated[int | None, typer.Option(show_default="8000")] = None,
    models: ModelsOption = None,
    redis: Annotated[str | None, typer.Option(metavar="URL", help="Run the gateway alone, on this Redis.")] = None,
) -> None:
    """Serve the HTTP and WebSocket API."""
    from speechread_server import processes
    from speechread_server.settings import read_settings

    processes.serve(read_settings(host=host, port=port, models=models, redis=redis))


def worker(
    role: Literal["tracker", "visual", "audio", "decoder"],
    redis: Annotated[str | None, typer.Option(metavar="URL", help="Or set SPEECHREAD_REDIS.")] = None,
    models: ModelsOption = None,
) -> None:
    """Run one stage, taking jobs from Redis."""
    from speechread_server import processes
    from speechread_server.settings import read_settings

    settings = read_settings(models=models, redis=redis)
    if settings.redis is None:
        raise SpeechreadError("invalid_request", "A worker needs --redis URL, or SPEECHREAD_REDIS.")
    processes.work(role, settings)
