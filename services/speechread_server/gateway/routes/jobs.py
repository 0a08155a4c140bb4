"""Uploading a clip without waiting."""

from dataclasses import dataclass
from typing import Literal

from fastapi import APIRouter, Response

from speechread.errors import Error, SpeechreadError
from speechread.transcript import Transcript
from speechread_server.gateway.dispatch import Dispatch, Dispatcher
from speechread_server.gateway.uploads import UploadForm, json_response
from speechread_server.queue.messages import RecognitionJob
from speechread_server.queue.transport import JobStatus, UnreachableError

router = APIRouter(prefix="/v1/jobs", tags=["Jobs"])


@dataclass(frozen=True)
class JobState:
    """`progress` runs from 0 to 1. It stays 0 until the end if the file does not state its length."""

    id: str
    state: Literal["queued", "running", "done", "failed", "cancelled"]
    progress: float = 0.0
    result: Transcript | None = None
    error: Error | None = None


@router.post("", response_model=JobState, status_code=202)
async def create_job(upload: UploadForm, dispatcher: Dispatch) -> Response:
    """Accepts a clip. Any gateway can then answer for it."""
    job = await upload.submit(dispatcher, "detached")
    response = json_response(JobState(job.id, "queued"), 202)
    response.headers["Location"] = f"/v1/jobs/{job.id}"
    return response


@router.get("/{id}", response_model=JobState)
def read_job(id: str, dispatcher: Dispatch) -> Response:
    """The job's state, and its result once it is done."""
    return json_response(_state(dispatcher, dispatcher.status(id, RecognitionJob)))


@router.delete("/{id}", response_model=JobState)
def delete_job(id: str, dispatcher: Dispatch) -> Response:
    """Stops the job if it is running, and deletes it with its media and result."""
    dispatcher.transport.forget(dispatcher.status(id, RecognitionJob).job)
    return json_response(JobState(id, "cancelled"))


def _state(dispatcher: Dispatcher, status: JobStatus[RecognitionJob]) -> JobState:
    job = status.job
    if not status.ended:
        return JobState(job.id, "running" if status.progress else "queued", status.share_done)
    try:
        if status.failure:
            raise status.failure.error()
        return JobState(job.id, "done", 1.0, dispatcher.stored_transcript(job))
    except UnreachableError:
        raise
    except SpeechreadError as error:
        return JobState(job.id, "failed", error=error.body())
