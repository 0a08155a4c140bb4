"""Recipes: the settings that configure training and every stage of recognition."""

from importlib.resources import files
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from speechread.errors import SpeechreadError
from speechread.text_files import read_text

DEFAULT_RECIPE = "lda"
_BUILT_IN = files("speechread.model") / "recipes"

Share = Annotated[float, Meta(gt=0, le=1)]
FaceUnits = Annotated[float, Meta(ge=0.1, le=4)]
Mixtures = Annotated[int, Meta(ge=1, le=128)]
Copies = Annotated[int, Meta(ge=0, le=16)]


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class MouthRecipe(Section, frozen=True):
    side: Annotated[int, Meta(ge=4, le=128)]
    width: FaceUnits
    height: FaceUnits
    drop: Annotated[float, Meta(ge=-2, le=2)]
    frame_rate: Literal[10, 20, 25, 50, 100]


class LipRecipe(Section, frozen=True):
    side: Annotated[int, Meta(ge=2, le=32)]
    stack: Annotated[int, Meta(ge=1, le=9)]
    ahead: Annotated[int, Meta(ge=0, le=8)]
    dimensions: Annotated[int, Meta(ge=1, le=128)]
    delta_half_width: Annotated[int, Meta(ge=1, le=10)]
    pause_prior: Share
    shrinkage: Share
    jittered_copies: Copies


class SoundRecipe(Section, frozen=True):
    noisy_copies: Copies


class HmmRecipe(Section, frozen=True):
    frames_per_state: Annotated[float, Meta(ge=1, le=50)]
    mixtures: Mixtures
    pause_mixtures: Mixtures
    frames_per_mixture: Annotated[int, Meta(ge=2)]
    variance_prior_frames: Annotated[float, Meta(gt=0, le=10_000)]
    word_penalty: Annotated[float, Meta(ge=0, le=1000)]


class Recipe(Section, frozen=True):
    """recipes/lda.toml explains each setting."""

    mouth: MouthRecipe
    lips: LipRecipe
    sound: SoundRecipe
    hmm: HmmRecipe

    def __post_init__(self) -> None:
        if self.lips.ahead >= self.lips.stack:
            raise ValueError(f"lips.ahead ({self.lips.ahead}) must be less than lips.stack ({self.lips.stack})")
        if self.mouth.side % self.lips.side:
            raise ValueError(f"mouth.side ({self.mouth.side}) must be a multiple of lips.side ({self.lips.side})")


def load_recipe(name_or_path: str | Path) -> Recipe:
    """A built-in recipe, or a TOML file that gives the settings in which it differs from the default one."""
    built_in = {entry.name.removesuffix(".toml"): entry for entry in _BUILT_IN.iterdir()}
    if name_or_path in built_in:
        text = built_in[str(name_or_path)].read_text("utf-8")
    elif Path(name_or_path).is_file():
        text = read_text(Path(name_or_path), "invalid_recipe")
    else:
        message = f'"{name_or_path}" is neither a file nor a built-in recipe ({", ".join(sorted(built_in))}).'
        raise SpeechreadError("invalid_recipe", message, "recipe")
    settings = msgspec.toml.decode(built_in[DEFAULT_RECIPE].read_bytes())
    try:
        for section, changes in msgspec.toml.decode(text, type=dict[str, dict[str, object]]).items():
            settings[section] = settings.get(section, {}) | changes
        return msgspec.convert(settings, Recipe)
    except msgspec.DecodeError as error:
        raise SpeechreadError("invalid_recipe", f"{name_or_path}: {error}.", "recipe") from None
