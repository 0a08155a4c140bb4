"""The model file: safetensors arrays, one of which holds a JSON description. Loading runs no code."""

import hashlib
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from speechread.aam.tracker import FaceAndLips
from speechread.arrays import Arrays
from speechread.atomic_files import write_output
from speechread.blocks import Features, Mouths
from speechread.calibration import Calibration
from speechread.errors import SpeechreadError
from speechread.features.lips import LipFrontEnd
from speechread.hmm.gaussians import Mixtures
from speechread.hmm.lexicon import TrainedLexicon
from speechread.hmm.prototypes import Prototypes
from speechread.hmm.topology import Entry, Topology
from speechread.language.upgrading import grammar_without_marks, respelled
from speechread.limits import MAX_MODEL_BYTES
from speechread.model.model import Model, Provenance
from speechread.model.scorers import Emissions, Ensemble, FirstPass, Scorer, TrainedScorer
from speechread.networks.sequences import StateNetwork
from speechread.pretrained import english
from speechread.recipe import Recipe
from speechread.transcript import Modality

FORMAT_VERSION = 2
FIRST_PASS = "spotter"
"""What the format calls its arrays."""


class _Versioned(msgspec.Struct):
    format_version: int


class _Description(_Versioned):
    recipe: Recipe
    grammar: str
    mouth_only: bool
    units: Annotated[list[str], msgspec.Meta(min_length=1)]
    entries: list[Entry] | None
    lexicon: dict[str, list[Annotated[list[str], msgspec.Meta(min_length=1)]]] | None
    state_counts: list[Annotated[int, msgspec.Meta(ge=1)]]
    modalities: Annotated[list[Modality], msgspec.Meta(min_length=1)]
    provenance: Provenance
    calibration: Calibration


def save_model(model: Model, path: Path) -> None:
    write_output(path, encode_model(model), "out")


def load_model(path: Path) -> Model:
    try:
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise SpeechreadError("too_large", f'"{path.name}" is over {MAX_MODEL_BYTES // 2**20} MB.', "model")
        return decode_model(path.read_bytes(), path.stem)
    except OSError as error:
        raise SpeechreadError("invalid_model", f'"{path.name}" cannot be read: {error.strerror}.', "model") from None


def encode_model(model: Model) -> bytes:
    lexicon = model.lexicon
    assert isinstance(lexicon, TrainedLexicon)
    topology = lexicon.trained
    description = _Description(
        FORMAT_VERSION,
        model.recipe,
        model.grammar,
        model.mouth_only,
        list(topology.units),
        None if topology.spelled is None else list(topology.spelled),
        None if lexicon.dictionary is None else dict(lexicon.dictionary),
        list(topology.state_counts),
        sorted(model.scorers),
        model.provenance,
        model.calibration,
    )
    arrays: dict[str, NDArray[Any]] = {
        "description": np.frombuffer(msgspec.json.encode(description), np.uint8),
        "stay_probabilities": topology.stay_probabilities,
    }
    for prefix, group in (("lips", model.lip_arrays), ("aam", model.aam.arrays() if model.aam else {})):
        arrays |= {f"{prefix}.{name}": array for name, array in group.items()}
    for modality, scorer in model.scorers.items():
        final = scorer.emissions if isinstance(scorer, TrainedScorer) else None
        first = scorer.first_pass.emissions if scorer.first_pass else None
        for role, emissions in ((FIRST_PASS, first), ("final", final)):
            arrays |= {f"{modality}.{role}.{name}": array for name, array in _arrays_of(emissions).items()}
    arrays = {name: _narrowed(np.ascontiguousarray(array)) for name, array in arrays.items()}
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
        widened = {
            key: array.astype(np.float32) if array.dtype == np.float16 else array for key, array in arrays.items()
        }
        return _assemble(widened, name, digest.hex()[:16])
    except (safetensors.SafetensorError, LookupError, TypeError, ValueError) as error:
        message = f'"{name}" is not a speechread model, or is damaged ({error}).'
        raise SpeechreadError("invalid_model", message, "model") from None


def _arrays_of(scorer: Emissions | None) -> Arrays:
    if isinstance(scorer, Ensemble):
        return {**_arrays_of(scorer.network), **_arrays_of(scorer.mixtures)}
    if isinstance(scorer, Mixtures | Prototypes):
        return {part.name: getattr(scorer, part.name) for part in fields(scorer)}
    return scorer.arrays() if isinstance(scorer, StateNetwork) else {}


def _narrowed(array: NDArray[Any]) -> NDArray[Any]:
    """In half precision, if that loses nothing."""
    if (
        array.dtype == np.float32
        and np.abs(array).max(initial=0) < 6e4
        and np.array_equal(array, half := array.astype(np.float16))
    ):
        return half
    return array


def _digest(arrays: Arrays) -> bytes:
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.digest()


def _assemble(arrays: Arrays, name: str, version: str) -> Model:
    """Checks every shape and range, because the compiled loops trust their indices."""
    about = msgspec.json.decode(arrays["description"].tobytes(), type=_Description)
    if about.format_version == 1:
        _upgrade(about)
    states = 1 + sum(about.state_counts)
    if not len(about.units) == len(set(about.units)) == len(about.state_counts):
        raise ValueError("its units and their states do not match")
    if not all(
        entry.units and 0 <= min(entry.units) <= max(entry.units) < len(about.units) for entry in about.entries or ()
    ):
        raise ValueError("its words have unknown phones")
    stay = _checked(arrays, "stay_probabilities", (states,), 0, 1)
    lexicon = TrainedLexicon(Topology(about.units, about.state_counts, stay, about.entries), about.lexicon)
    recipe, lip_arrays = about.recipe, _group(arrays, "lips.")
    about.calibration.check_shape()
    aam = None
    if "visual" in about.modalities:
        view = Mouths(np.ones((1, *recipe.view_shape)), np.ones(1, np.bool_))
        if LipFrontEnd(recipe, lip_arrays).feed(view, last=True).values.shape[1] != 3 * recipe.static_dims("visual"):
            raise ValueError("its lip front end gives the wrong number of features")
        if recipe.mouth.region != "crop":
            aam = FaceAndLips.from_arrays(_group(arrays, "aam."))
            if (len(aam.face.shape_modes), len(aam.lips.shape_modes)) != (recipe.aam.face_modes, recipe.aam.lip_modes):
                raise ValueError("its appearance models do not match its recipe")

    def mixtures(prefix: str, dims: int) -> Mixtures:
        sizes = _checked(arrays, f"{prefix}.sizes", (states,), 0, 1e4, np.int64)
        count = int(sizes.sum())
        return Mixtures(
            sizes,
            _checked(arrays, f"{prefix}.weights", (count,), 0, 1.001),
            _checked(arrays, f"{prefix}.means", (count, dims), -1e6, 1e6),
            _checked(arrays, f"{prefix}.variances", (count, dims), 1e-12, 1e12),
        )

    def prototypes(prefix: str, features: int, streams: int) -> Prototypes:
        dims = min(recipe.prototypes.dimensions, features // streams)
        return Prototypes(
            _checked(arrays, f"{prefix}.projections", (streams, features // streams, dims), -1e12, 1e12),
            _checked(arrays, f"{prefix}.offsets", (streams,), 0, 1e12),
            _checked(arrays, f"{prefix}.centres", (states, streams * (dims + 1)), -1.001, 1.001),
        )

    def final(modality: Modality) -> Emissions:
        prefix, dims, own = f"{modality}.final", 3 * recipe.mixture_dims(modality), recipe.network(modality)
        if recipe.prototypes.dimensions:
            return prototypes(prefix, dims, recipe.streams(modality))
        if not own.passes:
            return mixtures(prefix, dims)
        network = StateNetwork.from_arrays(_group(arrays, f"{prefix}."), own)
        if network.log_scores(Features.absent(1, 3 * recipe.static_dims(modality))).shape != (1, states + 1):
            raise ValueError("its network does not match its states")
        return Ensemble(network, mixtures(prefix, dims), own.mixture_share) if own.mixture_share else network

    def scorer(modality: Modality) -> Scorer:
        prefix, dims = f"{modality}.{FIRST_PASS}", 2 * recipe.mixture_dims(modality)
        by_prototypes = recipe.prototypes.dimensions and modality == "visual"
        first = prototypes(prefix, dims, recipe.streams(modality)) if by_prototypes else mixtures(prefix, dims)
        first_pass = FirstPass(lexicon, first)
        if modality == "audio" and recipe.sound.scorer == english.NAME:
            return english.CtcScorer(first_pass)
        return TrainedScorer(lexicon, final(modality), first_pass)

    scorers = {modality: scorer(modality) for modality in about.modalities}
    # The file holds the sound's calibration for whichever network `english` was then.
    calibration = (
        english.paired_calibration(about.calibration) if recipe.sound.scorer == english.NAME else about.calibration
    )
    return Model(
        recipe, about.grammar, about.mouth_only, scorers, lip_arrays, about.provenance, aam, calibration, name, version
    )


def _upgrade(about: _Description) -> None:
    about.grammar = grammar_without_marks(about.grammar)
    if about.entries is None:
        about.units = list(map(respelled, about.units))
    else:
        about.entries = [entry._replace(word=respelled(entry.word)) for entry in about.entries]


def _group(arrays: Arrays, prefix: str) -> Arrays:
    group = {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
    if not all(np.isfinite(array).all() for array in group.values()):
        raise ValueError(f"{prefix}* are not all numbers")
    return group


def _checked(
    arrays: Arrays, name: str, shape: tuple[int, ...], above: float, below: float, dtype: type = np.float32
) -> NDArray[Any]:
    array = arrays[name]
    if array.shape != shape or array.dtype != dtype or not np.all((array > above) & (array < below)):
        raise ValueError(f"{name} has the wrong shape, type or range")
    return array
