"""Lessons and their takes. Takes show people's faces, so even reading them needs the admin key."""

import tempfile
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Annotated, Any, Literal

import anyio
import msgspec
from anyio.to_thread import run_sync
from fastapi import APIRouter, Depends, File, Form, Response, UploadFile
from fastapi.responses import FileResponse, StreamingResponse
from starlette.background import BackgroundTask

from speechread.errors import SpeechreadError
from speechread.model.model import Model
from speechread.teaching.archive import export_lesson, import_lesson
from speechread.teaching.lessons import Lesson, Plan, Take, check_take_size, lessons_in, new_take, take_text
from speechread.teaching.material import Material, base_model
from speechread.teaching.script import require_distinct, reworded_texts, script
from speechread_server.gateway.access import AdminRoute
from speechread_server.gateway.dispatch import Dispatch
from speechread_server.gateway.slashes import Name
from speechread_server.queue.transport import CHUNK_BYTES

router = APIRouter(prefix="/v1/lessons", tags=["Teaching"], route_class=AdminRoute)
PRIVATE = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
ModelState = Literal["untrained", "current", "behind", "unknown"]


@dataclass(frozen=True)
class PlanBody:
    """Give `phrases`, or a `grammar`. Without a `voice`, only the lips are learnt.

    With the `revision` that was read, or an empty one for a new lesson, nobody else's change is overwritten.
    `reworded` leads from old phrases to new ones, which get their takes.
    `start_from` names a model to adapt, which needs far fewer takes. Its grammar is the default.
    The other fields have no effect. They let a lesson that was read be edited and sent back whole.
    """

    voice: bool
    phrases: list[str] = field(default_factory=list)
    grammar: str | None = None
    revision: str | None = None
    reworded: dict[str, str] = field(default_factory=dict)
    start_from: str | None = None
    name: str | None = None
    script: list[Any] | None = None
    takes: list[Any] | None = None
    model_state: str | None = None


@dataclass(frozen=True)
class Label:
    """What a take says: a `text`, or `none_of_these`."""

    text: str = ""
    none_of_these: bool = False


@dataclass(frozen=True)
class ScriptLine:
    shown: str
    text: str
    wanted: int
    recorded: int


@dataclass(frozen=True)
class TakeInfo:
    id: str
    text: str
    created: float
    problems: list[str]
    kept: bool
    has_face: bool
    none_of_these: bool
    correction: bool

    @classmethod
    def of(cls, take: Take) -> TakeInfo:
        return cls(*(getattr(take, each.name) for each in fields(cls)))


@dataclass(frozen=True)
class LessonInfo:
    name: str
    voice: bool
    phrases: list[str]
    grammar: str | None
    script: list[ScriptLine]
    takes: list[TakeInfo]
    revision: str
    model_state: ModelState
    start_from: str | None


def _lesson(name: Name, dispatcher: Dispatch) -> Lesson:
    lesson = Lesson(dispatcher.models, name)
    if dispatcher.models.is_ours(name):
        raise SpeechreadError("invalid_request", f'"{name}" comes with speechread. Choose another name.', "name")
    return lesson


Named = Annotated[Lesson, Depends(_lesson)]


@router.get("")
def list_lessons(dispatcher: Dispatch) -> list[LessonInfo]:
    """Every lesson that opens."""
    lessons = []
    for lesson in lessons_in(dispatcher.models):
        with suppress(SpeechreadError):
            lessons.append(read_lesson(lesson, dispatcher))
    return lessons


@router.get("/{name}")
def read_lesson(lesson: Named, dispatcher: Dispatch) -> LessonInfo:
    """With its script: what to record, and how much of it has been."""
    plan, takes = lesson.plan(), lesson.takes()
    texts = [take.text for take in takes if take.usable]
    counts = Counter(texts)
    lines = [ScriptLine(*line, counts[line.text]) for line in script(plan, texts)]
    described = list(map(TakeInfo.of, takes))
    state = _model_state(dispatcher.models.find(lesson.name), Material.of(plan, takes))
    return LessonInfo(
        lesson.name, plan.voice, plan.phrases, plan.grammar, lines, described, plan.revision, state, plan.start_from
    )


def _model_state(model: Model | None, material: Material) -> ModelState:
    if model is None:
        return "untrained"
    digest = model.provenance.lesson_digest
    return "current" if digest == material.digest else "behind" if digest else "unknown"


@router.put("/{name}")
def put_lesson(lesson: Named, body: PlanBody, dispatcher: Dispatch) -> LessonInfo:
    """Begins a lesson for the model of this name, or changes what it is to say. Takes stay."""
    plan = Plan(body.voice, body.phrases, body.grammar, start_from=body.start_from)
    base = base_model(plan, lesson.name, dispatcher.models)
    if base and not plan.phrases and plan.grammar is None:
        plan = msgspec.structs.replace(plan, grammar=base.grammar)
    script(plan)
    try:
        require_distinct(plan.phrases, lesson.plan().phrases if lesson.exists else ())
        lesson.save_plan(plan, body.revision, reworded_texts(body.reworded, plan))
    except UnicodeEncodeError:
        raise SpeechreadError("invalid_request", "The text holds half of a character.", "phrases") from None
    return read_lesson(lesson, dispatcher)


@router.delete("/{name}", status_code=204)
def delete_lesson(lesson: Named) -> None:
    """Deletes it with every take. Its model stays."""
    lesson.delete()


@router.post("/{name}/takes", status_code=201)
async def add_take(
    lesson: Named,
    dispatcher: Dispatch,
    file: Annotated[UploadFile, File(description="One phrase, with a moment's rest before and after.")],
    text: Annotated[str, Form(description="What is said. Empty for free talk in English.")] = "",
    start: Annotated[
        float, Form(ge=0, le=1e6, description="Where the phrase lies in a longer recording. Only that part is kept.")
    ] = 0,
    end: Annotated[float | None, Form(gt=0, le=1e6)] = None,
    none_of_these: Annotated[bool, Form(description="It says something that is none of the phrases.")] = False,
    correction: Annotated[bool, Form(description="Marks a take that was labelled in use.")] = False,
) -> TakeInfo:
    """Stores and checks a take. One with `problems` is stored, but not learnt from unless it is kept."""
    take = new_take(text, file.filename or "", start, end, none_of_these=none_of_these, correction=correction)
    if not (take.text or none_of_these) and not (await run_sync(lesson.plan)).voice:
        raise SpeechreadError("invalid_request", "Without a voice, a take needs its text.", "text")
    check_take_size(size := file.size or 0)
    if not size:
        raise SpeechreadError("invalid_media", "The recording is empty.", "file")
    # A longer recording travels with the job, and the trainer stores only the excerpt.
    if take.is_excerpt:
        await run_sync(lesson.announce_excerpt, take)
    else:
        await run_sync(lesson.add_take, take, await file.read())
    try:
        upload = file.file if take.is_excerpt else None
        job = await run_sync(dispatcher.submit_check, lesson.name, take.id, upload)
        async with dispatcher.attending(job):
            (checked,) = [event async for event in dispatcher.events(job)]
        return TakeInfo.of(await run_sync(partial(lesson.amend_take, take.id, problems=checked.remarks)))
    except BaseException:
        # The client gets no id for it, and will send it again.
        with anyio.CancelScope(shield=True):
            await run_sync(lesson.delete_take, take)
        raise


@router.post("/{name}/takes/{id}/keep")
def keep_take(lesson: Named, id: str) -> TakeInfo:
    """Has a take learnt from in spite of its `problems`."""
    return TakeInfo.of(lesson.keep_take(id))


@router.put("/{name}/takes/{id}/label")
def relabel_take(lesson: Named, id: str, label: Label) -> TakeInfo:
    """Changes what a take is held to say."""
    if not ((text := take_text(label.text, label.none_of_these)) or label.none_of_these):
        raise SpeechreadError("invalid_request", 'Give a "text", or "none_of_these".', "text")
    return TakeInfo.of(lesson.amend_take(lesson.take(id).id, text=text, none_of_these=label.none_of_these))


@router.get("/{name}/takes/{id}", response_class=Response, responses={200: {"content": {"video/*": {}}}})
def read_take(lesson: Named, id: str) -> Response:
    """The recording, as it was sent."""
    take = lesson.take(id)
    return FileResponse(lesson.recording(take), headers=PRIVATE, media_type=f"video/{take.container}")


@router.delete("/{name}/takes/{id}", status_code=204)
def delete_take(lesson: Named, id: str) -> None:
    """Deletes the recording and all that was read from it. Models that have learnt from it stay as they are."""
    lesson.delete_take(lesson.take(id))


@router.get("/{name}/archive", response_class=Response, responses={200: {"content": {"application/zip": {}}}})
def export_archive(lesson: Named) -> Response:
    """The lesson and its takes as a ZIP file."""
    with ExitStack() as on_failure:
        file = on_failure.enter_context(tempfile.TemporaryFile())
        export_lesson(lesson, file)
        file.seek(0)
        on_failure.pop_all()
    pieces = iter(partial(file.read, CHUNK_BYTES), b"")
    return StreamingResponse(
        pieces, headers=PRIVATE, media_type="application/zip", background=BackgroundTask(file.close)
    )


@router.post("/{name}/archive")
def import_archive(lesson: Named, file: UploadFile, dispatcher: Dispatch) -> LessonInfo:
    """Adds an exported lesson's phrases and takes to this one, which need not exist."""
    import_lesson(lesson, file.file)
    return read_lesson(lesson, dispatcher)
