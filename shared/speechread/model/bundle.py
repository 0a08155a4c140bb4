"""The model file: safetensors arrays, one of which holds a JSON description. Loading runs no code."""

import hashlib
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from speechread.atomic_files import write_atomically
from speechread.errors import SpeechreadError
from speechread.features.mfcc import SOUND_DIMS
from speechread.hmm.gaussians import Mixtures
from speechread.hmm.topology import Topology
from speechread.limits import MAX_MODEL_BYTES
from speechread.model.model import Model, Provenance, Scorers
from speechread.model.recipe import Recipe
from speechread.transcript import Modality

FORMAT_VERSION = 1
Arrays = Mapping[str, NDArray[Any]]


class _Versioned(msgspec.Struct):
    format_version: int


class _Description(_Versioned):
    recipe: Recipe
    grammar: str
    mouth_only: bool
    words: list[str]
    state_counts: list[Annotated[int, msgspec.Meta(ge=1)]]
    modalities: Annotated[list[Modality], msgspec.Meta(min_length=1)]
    provenance: Provenance


def save_model(model: Model, path: Path) -> None:
    try:
        write_atomically(path, encode_model(model))
    except OSError as error:
        raise SpeechreadError("invalid_request", f'"{path}" cannot be written: {error.strerror}.', "out") from None


def load_model(path: Path) -> Model:
    try:
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise SpeechreadError("too_large", f'"{path.name}" is over {MAX_MODEL_BYTES // 2**20} MB.', "model")
        return decode_model(path.read_bytes(), path.stem)
    except OSError as error:
        raise SpeechreadError("invalid_model", f'"{path.name}" cannot be read: {error.strerror}.', "model") from None


def encode_model(model: Model) -> bytes:
    topology = model.topology
    description = _Description(
        FORMAT_VERSION,
        model.recipe,
        model.grammar,
        model.mouth_only,
        list(topology.words),
        list(topology.state_counts),
        sorted(model.scorers),
        model.provenance,
    )
    arrays: dict[str, NDArray[Any]] = {
        "description": np.frombuffer(msgspec.json.encode(description), np.uint8),
        "stay_probabilities": topology.stay_probabilities,
    }
    if model.lip_projection is not None:
        arrays["lip_projection"] = model.lip_projection
    for modality, scorers in model.scorers.items():
        for role in fields(scorers):
            for part in fields(Mixtures):
                arrays[f"{modality}.{role.name}.{part.name}"] = getattr(getattr(scorers, role.name), part.name)
    arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    return safetensors.numpy.save({**arrays, "digest": np.frombuffer(_digest(arrays), np.uint8)})


def decode_model(content: bytes, name: str) -> Model:
    try:
        arrays = safetensors.numpy.load(content)
        digest = arrays.pop("digest").tobytes()
        version = msgspec.json.decode(arrays["description"].tobytes(), type=_Versioned).format_version
        if version > FORMAT_VERSION:
            message = f'The model "{name}" has format {version}, which needs a newer speechread.'
            raise SpeechreadError("invalid_model", message, "model")
        if digest != _digest(arrays):
            raise ValueError("its checksum is wrong")
        return _assemble(arrays, name, digest.hex()[:16])
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        message = f'"{name}" is not a speechread model, or is damaged ({error}).'
        raise SpeechreadError("invalid_model", message, "model") from None


def _digest(arrays: Arrays) -> bytes:
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.digest()


def _assemble(arrays: Arrays, name: str, version: str) -> Model:
    """Checks every shape and range, because the compiled loops trust their indices."""
    about = msgspec.json.decode(arrays["description"].tobytes(), type=_Description)
    states = 1 + sum(about.state_counts)
    if not len(about.words) == len(set(about.words)) == len(about.state_counts):
        raise ValueError("its words and their states do not match")
    topology = Topology(about.words, about.state_counts, _checked(arrays, "stay_probabilities", (states,), 0, 1))
    dims = {"audio": SOUND_DIMS}
    projection = None
    if "visual" in about.modalities:
        lips = about.recipe.lips
        projection = _checked(arrays, "lip_projection", (lips.stack * lips.side**2, lips.dimensions), -1e6, 1e6)
        dims["visual"] = 3 * lips.dimensions

    def mixtures(prefix: str, dims: int) -> Mixtures:
        sizes = _checked(arrays, f"{prefix}.sizes", (states,), 0, 1e4, np.int64)
        count = int(sizes.sum())
        return Mixtures(
            sizes,
            _checked(arrays, f"{prefix}.weights", (count,), 0, 1.001),
            _checked(arrays, f"{prefix}.means", (count, dims), -1e6, 1e6),
            _checked(arrays, f"{prefix}.variances", (count, dims), 1e-12, 1e12),
        )

    scorers = {
        modality: Scorers(
            mixtures(f"{modality}.spotter", dims[modality] * 2 // 3), mixtures(f"{modality}.final", dims[modality])
        )
        for modality in about.modalities
    }
    return Model(
        about.recipe, about.grammar, about.mouth_only, topology, scorers, projection, about.provenance, name, version
    )


def _checked(
    arrays: Arrays, name: str, shape: tuple[int, ...], above: float, below: float, dtype: type = np.float32
) -> NDArray[Any]:
    array = arrays[name]
    if array.shape != shape or array.dtype != dtype or not np.all((array > above) & (array < below)):
        raise ValueError(f"{name} has the wrong shape, type or range")
    return array
