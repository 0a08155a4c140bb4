"""Uploading a clip and waiting for its words."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from speechread.formats import Format, formatted
from speechread.transcript import Transcript
from speechread_server.gateway.dispatch import Dispatch
from speechread_server.gateway.uploads import UploadForm

MEDIA_TYPES = {"json": "application/json", "text": "text/plain", "srt": "text/plain", "vtt": "text/vtt"}
TEXT_ANSWERS: dict[int | str, dict[str, object]] = {200: {"content": {"text/plain": {}, "text/vtt": {}}}}

router = APIRouter(tags=["Recognition"])


def formatted_response(transcript: Transcript, format: Format) -> Response:
    headers = {"X-Content-Type-Options": "nosniff"}
    return Response(formatted(transcript, format), headers=headers, media_type=MEDIA_TYPES[format])


@router.post("/v1/transcriptions", response_model=Transcript, responses=TEXT_ANSWERS)
async def transcribe(
    upload: UploadForm, dispatcher: Dispatch, request: Request, format: Annotated[Format, Form()] = "json"
) -> Response:
    """Recognises a clip from its sound and lips."""
    return formatted_response(await upload.transcript(dispatcher, request), format)
