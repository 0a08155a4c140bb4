"""Whether the server is alive and ready, and its metrics."""

from dataclasses import dataclass
from typing import Literal

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from speechread_server.gateway.dispatch import Dispatch
from speechread_server.gateway.metrics import Models, Stages
from speechread_server.queue.messages import RECOGNITION_ROLES, Role

router = APIRouter(tags=["Health"])


@dataclass(frozen=True)
class Alive:
    status: Literal["ok"]


@dataclass(frozen=True)
class Ready:
    status: Literal["ready"]
    workers: dict[Role, int]


@router.get("/healthz")
async def alive() -> Alive:
    return Alive("ok")


@router.get("/readyz")
def ready(dispatcher: Dispatch) -> Ready:
    """Answers 503, naming the stages that have no worker, unless a clip can be transcribed now."""
    return Ready("ready", dispatcher.require_workers(RECOGNITION_ROLES))


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(dispatcher: Dispatch) -> Response:
    """For Prometheus. Stages report through the queue, so every gateway gives the same totals."""
    transport = dispatcher.transport
    collectors = Stages(transport.health()), Models(transport.usage(dispatcher.models.names()))
    return Response(b"".join(map(generate_latest, collectors)), media_type=CONTENT_TYPE_LATEST)
