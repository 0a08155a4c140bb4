"""Listing and managing models. All but listing needs the admin key."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response, UploadFile

from speechread.errors import SpeechreadError
from speechread.limits import MAX_MODEL_BYTES
from speechread.model.model import CrossValidation, Model
from speechread.pretrained import english
from speechread.pretrained.files import Download, pending_download
from speechread.store.models import Stored
from speechread.store.names import normal_name
from speechread.teaching.script import listed_phrases
from speechread.transcript import Modality
from speechread_server.gateway.access import AdminRoute
from speechread_server.gateway.dispatch import Dispatch, Dispatcher
from speechread_server.gateway.slashes import Name

# Programs have these built in: whisper-1, gpt-transcribe, gpt-4o-mini-transcribe-2025-12-15 and so on.
OPENAI_MODELS = re.compile(r"whisper-1|gpt(-[a-z0-9.]+){0,4}-transcribe(-[a-z0-9.]+){0,4}")

router = APIRouter(prefix="/v1/models", tags=["Models"])
admin_router = APIRouter(prefix="/v1/models", tags=["Models"], route_class=AdminRoute)


@dataclass(frozen=True)
class ModelInfo:
    id: str
    object: Literal["model"]
    created: int
    owned_by: Literal["speechread", "user"]
    version: str
    modalities: list[Modality]
    mouth_only: bool
    words: list[str]
    phrases: list[str]
    default: bool
    can_roll_back: bool
    cross_validation: CrossValidation | None
    download: Download | None


@dataclass(frozen=True)
class ModelList:
    object: Literal["list"]
    data: list[ModelInfo]


@router.get("")
def list_models(dispatcher: Dispatch) -> ModelList:
    """Every model that loads."""
    default = dispatcher.default_model
    return ModelList("list", [_described(stored, default) for stored in dispatcher.models.everything()])


@router.get("/{name}")
def read_model(name: Name, dispatcher: Dispatch) -> ModelInfo:
    """The names of OpenAI's transcription models give the default model."""
    default = dispatcher.default_model
    return _described(dispatcher.models.stored(default if means_the_default(name, dispatcher) else name), default)


def means_the_default(name: str, dispatcher: Dispatcher) -> bool:
    return OPENAI_MODELS.fullmatch(name) is not None and name not in dispatcher.models.names()


def _described(stored: Stored, default: str) -> ModelInfo:
    model = stored.model
    return ModelInfo(
        model.name,
        "model",
        stored.created,
        "speechread" if stored.is_bundled else "user",
        model.version,
        model.modalities("av"),
        model.mouth_only,
        list(model.lexicon.words),
        _phrases(model),
        model.name == normal_name(default),
        stored.previous is not None,
        model.provenance.cross_validation,
        pending_download() if model.recipe.sound.scorer == english.NAME else None,
    )


def _phrases(model: Model) -> list[str]:
    # A model whose grammar no longer compiles must still be listed, so that it can be deleted.
    with suppress(SpeechreadError):
        return list(listed_phrases(model.grammar)) if model.grammar else []
    return []


@admin_router.put("/{name}")
def put_model(name: Name, file: UploadFile, dispatcher: Dispatch) -> ModelInfo:
    """Stores a file made by `speechread train`. It replaces any of that name, which is kept for rolling back."""
    if (file.size or 0) > MAX_MODEL_BYTES:
        raise SpeechreadError("too_large", f"A model may have at most {MAX_MODEL_BYTES // 2**20} MB.", "file")
    dispatcher.models.install(name, file.file.read())
    return read_model(name, dispatcher)


@admin_router.get(
    "/{name}/file", response_class=Response, responses={200: {"content": {"application/octet-stream": {}}}}
)
def export_model(name: Name, dispatcher: Dispatch) -> Response:
    """The file that `PUT` takes."""
    return Response(dispatcher.models.path(name).read_bytes(), media_type="application/octet-stream")


@admin_router.post("/{name}/rollback")
def roll_back(
    name: Name,
    dispatcher: Dispatch,
    version: Annotated[str | None, Query(description="Undo this version only.")] = None,
) -> ModelInfo:
    """Returns to the version before this one. Doing it again undoes that."""
    dispatcher.models.roll_back(name, version)
    return read_model(name, dispatcher)


@admin_router.post("/{name}/default")
def choose_default(name: Name, dispatcher: Dispatch) -> ModelInfo:
    """Makes this the model for requests that name none."""
    dispatcher.models.choose_default(name)
    return read_model(name, dispatcher)


@admin_router.delete("/{name}", status_code=204)
def delete_model(name: Name, dispatcher: Dispatch) -> Response:
    """Deletes every version. A lesson of this name stays."""
    dispatcher.models.delete(name)
    return Response(status_code=204)
