"""Listing, adding and removing models."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from fastapi import APIRouter, Response, UploadFile

from speechread.errors import SpeechreadError
from speechread.limits import MAX_MODEL_BYTES
from speechread.model.bundle import decode_model, save_model
from speechread.model.store import BUNDLED
from speechread.transcript import Modality
from speechread_server.gateway.dispatch import Dispatch, Dispatcher

router = APIRouter(prefix="/v1/models", tags=["Models"])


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


@dataclass(frozen=True)
class ModelList:
    object: Literal["list"]
    data: list[ModelInfo]


@router.get("")
def list_models(dispatcher: Dispatch) -> ModelList:
    """Every model that loads."""
    models = []
    for name in sorted(dispatcher.models.paths()):
        with suppress(SpeechreadError):
            models.append(read_model(name, dispatcher))
    return ModelList("list", models)


@router.get("/{name}")
def read_model(name: str, dispatcher: Dispatch) -> ModelInfo:
    model, path = dispatcher.models.get(name), dispatcher.models.path(name)
    return ModelInfo(
        model.name,
        "model",
        int(path.stat().st_mtime),
        "speechread" if path.parent == BUNDLED else "user",
        model.version,
        model.modalities("av"),
        model.mouth_only,
        list(model.topology.word_numbers),
    )


@router.put("/{name}")
def put_model(name: str, file: UploadFile, dispatcher: Dispatch) -> ModelInfo:
    """Stores a file made by `speechread train`, replacing any of that name. Needs the admin key."""
    path = dispatcher.models.path_for(name)
    if (file.size or 0) > MAX_MODEL_BYTES:
        raise SpeechreadError("too_large", f"A model may have at most {MAX_MODEL_BYTES // 2**20} MB.", "file")
    model = decode_model(file.file.read(), name)
    model.language()
    save_model(model, path)
    return read_model(name, dispatcher)


@router.delete("/{name}", status_code=204)
def delete_model(name: str, dispatcher: Dispatch) -> Response:
    """Needs the admin key."""
    try:
        _own_path(dispatcher, name).unlink(missing_ok=True)
    except OSError as error:
        raise SpeechreadError("forbidden", f"The model cannot be deleted: {error.strerror}.", "name") from None
    return Response(status_code=204)


def _own_path(dispatcher: Dispatcher, name: str) -> Path:
    path = dispatcher.models.path(name)
    if path.parent == BUNDLED:
        raise SpeechreadError("forbidden", f'"{name}" comes with speechread and cannot be deleted.', "name")
    return path
