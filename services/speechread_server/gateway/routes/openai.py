"""Transcription as OpenAI's clients expect it."""

import math
import zlib
from dataclasses import replace
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, Request, Response

from speechread.errors import SpeechreadError
from speechread.transcript import Transcript, Utterance
from speechread_server.gateway.dispatch import Dispatch
from speechread_server.gateway.routes.models import means_the_default
from speechread_server.gateway.routes.transcriptions import TEXT_ANSWERS, formatted_response
from speechread_server.gateway.uploads import UploadForm, json_response

Granularities = list[Literal["word", "segment"]]

router = APIRouter(tags=["OpenAI"])


@router.post("/v1/audio/transcriptions", responses=TEXT_ANSWERS)
async def transcribe_for_openai(
    upload: UploadForm,
    dispatcher: Dispatch,
    request: Request,
    response_format: Annotated[Literal["json", "text", "srt", "vtt", "verbose_json"], Form()] = "json",
    timestamp_granularities: Annotated[Granularities | None, Form()] = None,
    bracketed: Annotated[Granularities | None, Form(alias="timestamp_granularities[]")] = None,
    language: Annotated[str, Form(description="Only repeated in the answer: a model knows its own words.")] = "",
    stream: Annotated[bool, Form(description="Not supported; use `/v1/stream`.")] = False,
) -> Response:
    """A video sent as `file` is read from the lips too. `prompt` and `temperature` have no effect."""
    if stream:
        raise SpeechreadError("invalid_request", "This route does not stream; the WebSocket /v1/stream does.", "stream")
    if upload.model and means_the_default(upload.model, dispatcher):
        upload = replace(upload, model=None)
    transcript = await upload.transcript(dispatcher, request)
    if response_format == "json":
        return json_response({"text": transcript.text})
    if response_format == "verbose_json":
        return json_response(_verbose(transcript, language, "word" in (timestamp_granularities or bracketed or ())))
    return formatted_response(transcript, response_format)


def _verbose(transcript: Transcript, language: str, with_words: bool) -> dict[str, Any]:
    accepted = [utterance for utterance in transcript.utterances if utterance.accepted]
    body = {
        "task": "transcribe",
        "language": language or "unknown",
        "duration": transcript.duration,
        "text": transcript.text,
        "segments": [_segment(number, utterance) for number, utterance in enumerate(accepted)],
        "modalities": transcript.modalities,
        "warnings": transcript.warnings,
    }
    if with_words:
        body["words"] = [word for utterance in accepted for word in utterance.words]
    return body


def _segment(number: int, utterance: Utterance) -> dict[str, Any]:
    text = utterance.text.encode()
    log_confidences = [math.log(max(word.confidence, 1e-3)) for word in utterance.words]
    return {
        "id": number,
        "start": utterance.start,
        "end": utterance.end,
        "text": utterance.text,
        "avg_logprob": round(sum(log_confidences) / len(log_confidences), 4),
        "compression_ratio": round(len(text) / len(zlib.compress(text)), 3),
        # The SDK's type requires these. They describe Whisper's workings, and have no counterpart here.
        "seek": 0,
        "tokens": [],
        "temperature": 0.0,
        "no_speech_prob": 0.0,
    }
