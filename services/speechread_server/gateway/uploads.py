"""The form that every upload route takes, and waiting for its transcript."""

from dataclasses import dataclass
from typing import Annotated, Literal

import msgspec
from anyio.to_thread import run_sync
from fastapi import Depends, File, Form, Request, Response, UploadFile

from speechread.limits import MAX_GRAMMAR_CHARACTERS
from speechread.options import Options
from speechread.text_files import decode_text
from speechread.transcript import ModalityChoice, Transcript
from speechread_server.gateway.dispatch import Dispatcher
from speechread_server.queue.messages import RecognitionJob

# Merging this many utterances takes about a millisecond. More would hold up other requests, so they get a thread.
FEW_EVENTS = 4


@dataclass(frozen=True)
class Upload:
    file: UploadFile
    model: str | None
    options: Options
    timeout: float | None

    async def submit(self, dispatcher: Dispatcher, kind: Literal["awaited", "detached"]) -> RecognitionJob:
        arguments = self.model, self.options, self.file.filename or "upload", self.file.file, self.timeout
        try:
            return await run_sync(dispatcher.submit, kind, *arguments)
        finally:
            await self.file.close()

    async def transcript(self, dispatcher: Dispatcher, request: Request) -> Transcript:
        job = await self.submit(dispatcher, "awaited")
        async with dispatcher.attending(job):
            events = [event async for event in dispatcher.events(job, request.is_disconnected)]
        if len(events) <= FEW_EVENTS:
            return dispatcher.transcript(job, events)
        return await run_sync(dispatcher.transcript, job, events)


async def _upload(
    file: Annotated[UploadFile, File(description="A video or sound file.")],
    model: Annotated[str | None, Form(description="A name from `GET /v1/models`.")] = None,
    modality: Annotated[ModalityChoice, Form(description="`av` uses every track that works.")] = "av",
    grammar: Annotated[str | UploadFile | None, Form(description="JSGF, or one phrase a line.")] = None,
    audio_weight: Annotated[
        float | None, Form(ge=0, le=1, description="The sound's share. Automatic if absent.")
    ] = None,
    min_confidence: Annotated[
        float | None,
        Form(ge=0, le=1, description="Under a grammar, the least that is accepted. 0.5 if absent."),
    ] = None,
    require_lips: Annotated[bool, Form(description="Accept only speech that a face in view is saying.")] = False,
    timeout: Annotated[float | None, Form(gt=0, description="Seconds after which the job is given up.")] = None,
    added_noise_db: Annotated[
        float | None, Form(ge=-100, le=20, description="Adds hiss at this level against full scale.")
    ] = None,
    outlines: Annotated[bool, Form(description="Also give the lips' outline in each picture.")] = False,
) -> Upload:
    if grammar is not None and not isinstance(grammar, str):
        content = await grammar.read(4 * MAX_GRAMMAR_CHARACTERS + 4)
        grammar = await run_sync(decode_text, content, grammar.filename or "grammar", "invalid_grammar")
    options = Options(modality, grammar, audio_weight, False, added_noise_db, outlines, min_confidence, require_lips)
    return Upload(file, model, options, timeout)


UploadForm = Annotated[Upload, Depends(_upload)]


def json_response(body: object, status: int = 200) -> Response:
    """Skips FastAPI's second validation of what our own types have produced."""
    return Response(msgspec.json.encode(body), status, media_type="application/json")
