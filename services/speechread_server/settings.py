"""Server settings. Each can be given as an environment variable: SPEECHREAD_ and its name in capitals."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PositiveInt, SecretStr, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from speechread.errors import SpeechreadError

MEGABYTE = 2**20


def _split(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


Names = Annotated[list[str], NoDecode, BeforeValidator(_split)]
Keys = Annotated[list[SecretStr], NoDecode, BeforeValidator(_split)]
Seconds = Annotated[float, Field(gt=0, le=30 * 86400)]


class Settings(BaseSettings):
    """docs/deployment.md explains each."""

    model_config = SettingsConfigDict(env_prefix="SPEECHREAD_", env_ignore_empty=True, frozen=True)

    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 8000
    models: Path | None = None
    default_model: str | None = None
    lan: bool = False
    certificate: Path | None = None
    certificate_key: Path | None = None
    redis: SecretStr | None = None
    api_key: Keys = []
    admin_key: Keys = []
    allowed_origins: Names = []
    allowed_hosts: Names = []
    max_upload_mb: PositiveInt = 512
    max_in_flight_mb: PositiveInt = 1024
    max_jobs: PositiveInt = 128
    max_sessions: Annotated[int, Field(ge=1, le=1024)] = 64
    tracker_processes: Annotated[int, Field(ge=0, le=64)] | None = None
    job_timeout_seconds: Seconds = 3600
    result_seconds: Seconds = 600
    idle_seconds: Seconds = 30
    drain_seconds: Seconds = 20
    compact_seconds: Seconds = 600
    heartbeat_file: Path | None = None


def read_settings(**given: object) -> Settings:
    """The environment's settings, overridden by those of `given` that are not None."""
    try:
        return Settings(**{name: value for name, value in given.items() if value is not None})  # type: ignore[arg-type]
    except ValidationError as error:
        problems = (f"SPEECHREAD_{str(problem['loc'][0]).upper()}: {problem['msg']}." for problem in error.errors())
        raise SpeechreadError("invalid_request", " ".join(problems)) from None
