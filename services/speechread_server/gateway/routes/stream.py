"""Live recognition over a WebSocket."""

import asyncio
import time
from collections import deque
from contextlib import suppress
from typing import Annotated, Any

import anyio
import msgspec
from anyio.to_thread import run_sync
from fastapi import APIRouter, WebSocket, WebSocketDisconnect

from speechread.errors import SpeechreadError
from speechread.evidence import FLUSH, Evidence, Guess, Mark, Seen
from speechread.fusion.assembly import require_a_track, track_warnings
from speechread.fusion.integration import fuse
from speechread.live import STREAM_NAME
from speechread.media.pcm import Pcm, WavWrapper
from speechread.options import Options
from speechread.transcript import ModalityChoice
from speechread_server.gateway.access import bearer_key, require_key
from speechread_server.gateway.dispatch import Dispatch, Dispatcher
from speechread_server.gateway.fields import check_fields, json_fields
from speechread_server.queue.channel import END_OF_STREAM, Channel
from speechread_server.queue.messages import INPUT_LOGS, Message, Piece, RecognitionJob
from speechread_server.queue.transport import JobEndedError, refusal

START_WITHIN_SECONDS = 10.0
# A client that sends nothing for this long after ending an utterance has paused its recorder, and awaits the final.
PAUSED_SECONDS = 0.3
PIECE_BYTES = 128 * 1024
# Small pieces cost several times more than large ones, so the more sessions there are, the longer each gathers them.
PROMPT_SESSIONS, PACE_SECONDS_FOR_EACH, SLOWEST_PACE_SECONDS = 4, 0.01, 0.3
# Normal closure, policy violation, and try again later.
DONE, REFUSED, RETRY = 1000, 1008, 1013

router = APIRouter()
Time = Annotated[float, msgspec.Meta(ge=0, le=1e9)] | None


class Start(msgspec.Struct, tag="start"):
    model: str | None = None
    modality: ModalityChoice = "av"
    grammar: str | None = None
    audio_weight: float | None = None
    min_confidence: float | None = None
    require_lips: bool = False
    push_to_talk: bool = False
    added_noise_db: Annotated[float, msgspec.Meta(ge=-100, le=20)] | None = None
    outlines: bool = False
    pcm: Pcm | None = None
    api_key: str | None = None


class ChangeGrammar(msgspec.Struct, tag="grammar"):
    grammar: str | None
    time: Time = None


class UtteranceStart(msgspec.Struct, tag="utterance_start"):
    time: Time = None


class UtteranceEnd(msgspec.Struct, tag="utterance_end"):
    time: Time = None


class KeepAlive(msgspec.Struct, tag="keep_alive"):
    pass


class End(msgspec.Struct, tag="end"):
    pass


type Command = Start | ChangeGrammar | UtteranceStart | UtteranceEnd | KeepAlive | End
_commands = msgspec.json.Decoder(Command)


@router.websocket("/v1/stream")
async def stream(socket: WebSocket, dispatcher: Dispatch) -> None:
    await socket.accept()
    session = _Session(socket, dispatcher)
    # Sockets that have not started count too, with as much room again as there is for sessions.
    socket.app.state.sockets += 1
    try:
        with suppress(WebSocketDisconnect, TimeoutError):
            try:
                if socket.app.state.sockets > 2 * dispatcher.settings.max_sessions:
                    raise refusal("sessions")
                await session.run()
                await socket.close(DONE)
            except SpeechreadError as error:
                await session.send(type="error", error=error.body())
                await socket.close(RETRY if error.retryable else REFUSED)
    finally:
        socket.app.state.sockets -= 1


class _Session:
    def __init__(self, socket: WebSocket, dispatcher: Dispatcher) -> None:
        self._socket, self._dispatcher = socket, dispatcher
        self._idle_seconds = dispatcher.settings.idle_seconds

    async def run(self) -> None:
        start = await self._receive(min(START_WITHIN_SECONDS, self._idle_seconds))
        if not isinstance(start, Start):
            code = "idle_timeout" if start is None else "invalid_request"
            raise SpeechreadError(code, 'A session must begin with the message {"type": "start"}.')  # type: ignore[arg-type]
        check_fields(list(self._socket.query_params), (), "query parameter")
        require_key(self._dispatcher.settings, start.api_key or bearer_key(self._socket.headers))
        options = Options(**{name: getattr(start, name) for name in Options.__struct_fields__})
        job = await run_sync(self._dispatcher.submit, "live", start.model, options, STREAM_NAME)
        async with self._dispatcher.attending(job):
            try:
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(self._pass_media_in, job, WavWrapper(start.pcm) if start.pcm else None)
                    await self._pass_results_out(job)
                    tasks.cancel_scope.cancel()
            except ExceptionGroup as errors:
                raise errors.exceptions[0] from None

    async def send(self, **message: Any) -> None:
        # A client that does not read would otherwise hold its session for ever.
        async with asyncio.timeout(self._idle_seconds):
            await self._socket.send_text(msgspec.json.encode(message).decode())

    async def _receive(self, timeout: float | None) -> bytes | Command | None:
        try:
            async with asyncio.timeout(timeout):
                message = await self._socket.receive()
        except TimeoutError:
            return None
        if message["type"] == "websocket.disconnect":
            raise WebSocketDisconnect
        content: bytes | None = message.get("bytes")
        if content is not None:
            return content
        try:
            command: Command = _commands.decode(message["text"])
        except (msgspec.DecodeError, RecursionError) as error:
            raise SpeechreadError("invalid_request", f"A message was not understood: {error}.") from None
        check_fields(json_fields(message["text"]), ("type", *command.__struct_fields__))
        return command

    async def _pass_media_in(self, job: RecognitionJob, wrapper: WavWrapper | None) -> None:
        channel = Channel(self._dispatcher.transport, job)

        def put(message: Message) -> None:
            for modality in job.modalities:
                channel.send(INPUT_LOGS[modality], message)

        async def pass_on(message: Message) -> None:
            # This waits while the workers are behind. The socket is then not read, which slows the client down.
            await run_sync(put, message, abandon_on_cancel=True)

        following: deque[bytes | Command] = deque()

        async def receive(timeout: float) -> bytes | Command | None:
            item = following.popleft() if following else await self._receive(timeout)
            crowd = 0 if job.options.push_to_talk else self._socket.app.state.sockets - PROMPT_SESSIONS
            due = time.monotonic() + min(crowd * PACE_SECONDS_FOR_EACH, SLOWEST_PACE_SECONDS)
            while isinstance(item, bytes) and len(item) < PIECE_BYTES and (left := due - time.monotonic()) > 0:
                if isinstance(more := await self._receive(left), bytes):
                    item += more
                elif more is not None:
                    following.append(more)
                    break
            return item

        ends_utterances = may_await_final = False
        # If the job ends, the other direction reports why.
        with suppress(JobEndedError):
            if wrapper:
                await pass_on(Piece(wrapper.feed(b"")))
            while True:
                item = await receive(PAUSED_SECONDS if may_await_final else self._idle_seconds)
                if isinstance(item, End):
                    break
                if isinstance(item, bytes):
                    for first in range(0, len(item), PIECE_BYTES):
                        piece = item[first : first + PIECE_BYTES]
                        # Part of a sample gives nothing yet, and an empty piece would end the stream.
                        if piece := wrapper.feed(piece) if wrapper else piece:
                            await pass_on(Piece(piece))
                elif item is None and not may_await_final:
                    raise SpeechreadError("idle_timeout", f"Nothing was sent for {self._idle_seconds:g} seconds.")
                elif item is None:
                    await pass_on(FLUSH)
                elif not isinstance(item, KeepAlive):
                    await pass_on(await run_sync(self._mark, job, item))
                ends_utterances |= isinstance(item, UtteranceEnd)
                may_await_final = ends_utterances and item is not None
            await pass_on(END_OF_STREAM)
        while True:
            await self._receive(None)

    def _mark(self, job: RecognitionJob, command: Start | ChangeGrammar | UtteranceStart | UtteranceEnd) -> Mark:
        if isinstance(command, Start):
            raise SpeechreadError("invalid_request", "This session has already started.")
        if isinstance(command, ChangeGrammar):
            job.model_from(self._dispatcher.models).compiled_grammar(command.grammar)
            return Mark("grammar", command.time, command.grammar)
        return Mark("utterance_start" if isinstance(command, UtteranceStart) else "utterance_end", command.time)

    async def _pass_results_out(self, job: RecognitionJob) -> None:
        async for event in self._dispatcher.events(job):
            if isinstance(event, Guess):
                await self.send(type="partial", text=event.text)
            elif isinstance(event, Seen):
                await self.send(type="outline", outline=event.outline)
            elif isinstance(event, Evidence):
                utterance = fuse(event, job.options.audio_weight, job.options.min_confidence, job.options.require_lips)
                await self.send(type="final", utterance=utterance)
            else:
                require_a_track(event.reports, STREAM_NAME)
                await self.send(type="done", warnings=track_warnings(event))
