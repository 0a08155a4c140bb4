"""speechread serve, and speechread worker."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from speechread.errors import SpeechreadError
from speechread_server.cli.console import ModelsOption


def serve(
    host: Annotated[str | None, typer.Option(show_default="127.0.0.1", help="Off loopback, a key is required.")] = None,
    port: Annotated[int | None, typer.Option(show_default="8000")] = None,
    models: ModelsOption = None,
    redis: Annotated[str | None, typer.Option(metavar="URL", help="Run the gateway alone, on this Redis.")] = None,
    lan: Annotated[
        bool, typer.Option("--lan", help="Serve HTTPS to the local network, and show a QR code that pairs a tablet.")
    ] = False,
    certificate: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For HTTPS. --lan makes one if none is given.")
    ] = None,
    certificate_key: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Unless the certificate's file holds it.")
    ] = None,
) -> None:
    """Serve the web page, and the HTTP and WebSocket API."""
    from speechread_server import processes
    from speechread_server.settings import read_settings

    secure = {"lan": lan or None, "certificate": certificate, "certificate_key": certificate_key}
    processes.serve(read_settings(host=host, port=port, models=models, redis=redis, **secure))


def worker(
    role: Literal["tracker", "visual", "audio", "decoder", "trainer"],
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
