"""Training a lesson's model."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from speechread.errors import Error
from speechread_server.gateway.access import AdminRoute
from speechread_server.gateway.dispatch import Dispatch
from speechread_server.gateway.routes.lessons import Named
from speechread_server.gateway.routes.models import ModelInfo, read_model
from speechread_server.queue.channel import Channel
from speechread_server.queue.messages import TrainingJob

router = APIRouter(tags=["Teaching"], route_class=AdminRoute)


@dataclass(frozen=True)
class Training:
    """Once it is done, `model` answers requests that name it. `remarks` name takes that were left out."""

    id: str
    state: Literal["queued", "running", "done", "failed", "cancelled"]
    progress: float = 0.0
    model: ModelInfo | None = None
    remarks: list[str] = field(default_factory=list)
    error: Error | None = None


@router.post("/v1/lessons/{name}/trainings", status_code=202)
def start_training(
    lesson: Named,
    dispatcher: Dispatch,
    response: Response,
    recorded_only: Annotated[bool, Query(description="Leave out phrases that have no takes yet.")] = False,
    afresh: Annotated[bool, Query(description="Train in full, even if only a few takes are new.")] = False,
) -> Training:
    """If it fails, the takes and the model stay as they were."""
    lesson.plan()
    dispatcher.models.path_for(lesson.name)
    job = dispatcher.submit_training(lesson.name, recorded_only, afresh)
    response.headers["Location"] = f"/v1/trainings/{job.id}"
    return Training(job.id, "queued")


@router.get("/v1/trainings/{id}")
def read_training(id: str, dispatcher: Dispatch) -> Training:
    status = dispatcher.status(id, TrainingJob)
    if not status.ended:
        return Training(id, "running" if status.progress else "queued", status.share_done)
    if status.failure:
        return Training(id, "failed", error=status.failure.error().body())
    (result,) = Channel(dispatcher.transport, status.job).receive("results")
    return Training(id, "done", 1.0, read_model(status.job.lesson, dispatcher), result.remarks)


@router.delete("/v1/trainings/{id}")
def cancel_training(id: str, dispatcher: Dispatch) -> Training:
    dispatcher.transport.forget(dispatcher.status(id, TrainingJob).job)
    return Training(id, "cancelled")
