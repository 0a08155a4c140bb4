"""Recipes: the settings that configure training and every stage of recognition."""

from collections.abc import Iterable, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from speechread.errors import SpeechreadError
from speechread.text_files import read_text
from speechread.transcript import Modality

BASE_RECIPE = "lda"
USUAL_CEPSTRA = 13
_BUILT_IN = files("speechread") / "recipes"

Share = Annotated[float, Meta(gt=0, le=1)]
FaceUnits = Annotated[float, Meta(ge=0.1, le=4)]
MixtureCount = Annotated[int, Meta(ge=1, le=128)]
Rounds = Annotated[int, Meta(ge=0, le=50)]
Copies = Annotated[int, Meta(ge=0, le=16)]


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class MouthRecipe(Section, frozen=True):
    region: Literal["crop", "aam-lips", "aam-face"]
    side: Annotated[int, Meta(ge=4, le=128)]
    width: FaceUnits
    height: FaceUnits
    drop: Annotated[float, Meta(ge=-2, le=2)]
    frame_rate: Literal[10, 20, 25, 50, 100]
    centred: bool = False


class AamRecipe(Section, frozen=True):
    pictures: Annotated[int, Meta(ge=12, le=2000)]
    face_modes: Annotated[int, Meta(ge=1, le=64)]
    lip_modes: Annotated[int, Meta(ge=1, le=64)]


class LipRecipe(Section, frozen=True):
    front_end: str
    side: Annotated[int, Meta(ge=2, le=32)]
    stack: Annotated[int, Meta(ge=1, le=9)]
    ahead: Annotated[int, Meta(ge=0, le=8)]
    dimensions: Annotated[int, Meta(ge=1, le=128)]
    delta_half_width: Annotated[int, Meta(ge=1, le=10)]
    pause_prior: Share
    shrinkage: Share
    classes_per_word: Annotated[int, Meta(ge=0)]
    pca_first: Annotated[int, Meta(ge=0)]
    standardise: bool
    interpolation: Literal["linear", "cubic"]
    jittered_copies: Copies
    options: dict[str, bool | int | float | str]


class SoundRecipe(Section, frozen=True):
    scorer: Literal["own", "english"]
    bands: Annotated[int, Meta(ge=13, le=128)]
    cepstra: Annotated[int, Meta(ge=13, le=128)]
    noisy_copies: Copies


class NetworkRecipe(Section, frozen=True):
    passes: Annotated[int, Meta(ge=0, le=2000)]
    width: Annotated[int, Meta(ge=8, le=1024)]
    blocks: Annotated[int, Meta(ge=0, le=8)]
    stride: Annotated[int, Meta(ge=1, le=8)]
    taps: Annotated[int, Meta(ge=1, le=24)]
    dropout: Annotated[float, Meta(ge=0, le=0.9)]
    mixture_share: Annotated[float, Meta(ge=0, le=0.9)]


class LipNetworkRecipe(NetworkRecipe, frozen=True):
    channels: Annotated[tuple[Annotated[int, Meta(ge=1, le=256)], ...], Meta(min_length=1, max_length=4)]
    dimensions: Annotated[int, Meta(ge=1, le=256)]


class HmmRecipe(Section, frozen=True):
    units: Literal["words", "phones", "visemes"]
    baum_welch_rounds: Rounds
    mmi_rounds: Rounds
    frames_per_state: Annotated[float, Meta(ge=1, le=50)]
    mixtures: MixtureCount
    pause_mixtures: MixtureCount
    frames_per_mixture: Annotated[int, Meta(ge=2)]
    variance_prior_frames: Annotated[float, Meta(gt=0, le=10_000)]
    word_penalty: Annotated[float, Meta(ge=0, le=1000)]
    run_on: bool = False


class PrototypeRecipe(Section, frozen=True):
    dimensions: Annotated[int, Meta(ge=0, le=128)] = 0
    shrinkage: Share = 0.03
    lip_streams: Annotated[int, Meta(ge=1, le=8)] = 1


class CalibrationRecipe(Section, frozen=True):
    held_out_clips: Annotated[int, Meta(ge=0, le=10_000)]


class Recipe(Section, frozen=True):
    """recipes/lda.toml explains each setting."""

    mouth: MouthRecipe
    aam: AamRecipe
    lips: LipRecipe
    sound: SoundRecipe
    lip_network: LipNetworkRecipe
    sound_network: NetworkRecipe
    hmm: HmmRecipe
    calibration: CalibrationRecipe
    prototypes: PrototypeRecipe = PrototypeRecipe()

    def static_dims(self, modality: Modality) -> int:
        if modality == "audio":
            return self.sound.cepstra
        return self.lips.dimensions + (self.lip_network.dimensions if self.lip_network.passes else 0)

    def mixture_dims(self, modality: Modality) -> int:
        """How many of the statics, from the first on, Gaussian mixtures read."""
        if modality == "visual":
            return self.lips.dimensions
        return USUAL_CEPSTRA if self.sound_network.passes else self.sound.cepstra

    def streams(self, modality: Modality) -> int:
        return self.prototypes.lip_streams if modality == "visual" else 1

    def has_network(self, tracks: Iterable[Modality]) -> bool:
        return any(self.network(name).passes for name in tracks)

    def network(self, modality: Modality) -> NetworkRecipe:
        return self.sound_network if modality == "audio" else self.lip_network

    @property
    def view_shape(self) -> tuple[int, ...]:
        """Of what the tracker takes from one picture."""
        modes = self.aam.face_modes if self.mouth.region == "aam-face" else self.aam.lip_modes
        return (self.mouth.side, self.mouth.side) if self.mouth.region == "crop" else (modes,)

    @property
    def vector_dims(self) -> int:
        """How many values the lip front end is given for each frame."""
        return self.lips.stack * (self.lips.side**2 if self.mouth.region == "crop" else self.view_shape[0])

    def changed(self, changes: Mapping[str, Mapping[str, object]]) -> Recipe:
        """A copy with these settings of these sections. Raises msgspec.ValidationError."""
        settings = msgspec.to_builtins(self)
        for section, values in changes.items():
            settings[section] = {**settings.get(section, {}), **values}
        return msgspec.convert(settings, Recipe)

    def __post_init__(self) -> None:
        lips = self.lips
        if not lips.dimensions <= (lips.pca_first or self.vector_dims) <= self.vector_dims:
            raise ValueError(
                f"lips.dimensions and lips.pca_first must rise, in that order, to at most {self.vector_dims}"
            )
        if self.mouth.region != "crop" and (
            lips.jittered_copies or self.lip_network.passes or lips.front_end in ("dct", "dwt")
        ):
            raise ValueError(
                'lips.jittered_copies, lip_network, "dct" and "dwt" work on pixels, so they need mouth.region = "crop"'
            )
        if self.lip_network.passes and self.mouth.side % 2:
            raise ValueError("mouth.side must be even for the lip network")
        if self.prototypes.dimensions and (self.lip_network.passes or self.sound_network.passes):
            raise ValueError("prototypes and networks both score the states, so a recipe can have only one of them")
        if self.prototypes.dimensions and self.hmm.units == "visemes":
            raise ValueError('prototypes cannot share states, so they need hmm.units = "words" or "phones"')
        if lips.dimensions % self.prototypes.lip_streams:
            raise ValueError(f"lips.dimensions ({lips.dimensions}) must be a multiple of prototypes.lip_streams")
        if self.sound.cepstra > self.sound.bands:
            raise ValueError(f"sound.cepstra ({self.sound.cepstra}) must be at most sound.bands ({self.sound.bands})")
        if self.lips.ahead >= self.lips.stack:
            raise ValueError(f"lips.ahead ({self.lips.ahead}) must be less than lips.stack ({self.lips.stack})")
        if self.mouth.side % self.lips.side:
            raise ValueError(f"mouth.side ({self.mouth.side}) must be a multiple of lips.side ({self.lips.side})")


def load_recipe(name_or_path: str | Path) -> Recipe:
    """A built-in recipe, or a TOML file that gives the settings in which it differs from lda."""
    built_in = {entry.name.removesuffix(".toml"): entry for entry in _BUILT_IN.iterdir()}
    if name_or_path in built_in:
        text = built_in[str(name_or_path)].read_text("utf-8")
    elif Path(name_or_path).is_file():
        text = read_text(Path(name_or_path), "invalid_recipe")
    else:
        message = f'"{name_or_path}" is neither a file nor a built-in recipe ({", ".join(sorted(built_in))}).'
        raise SpeechreadError("invalid_recipe", message, "recipe")
    default = msgspec.toml.decode(built_in[BASE_RECIPE].read_bytes(), type=Recipe)
    try:
        return default.changed(msgspec.toml.decode(text, type=dict[str, dict[str, object]]))
    except msgspec.DecodeError as error:
        raise SpeechreadError("invalid_recipe", f"{name_or_path}: {error}.", "recipe") from None
