"""Reading labelled clips into memory for training."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from speechread.arrays import Arrays, Floats
from speechread.blocks import Features, Mouths
from speechread.corpus.manifest import LabelledClip
from speechread.errors import SpeechreadError
from speechread.face.viewers import MouthSource
from speechread.features.dynamics import leading
from speechread.features.mfcc import SoundFrontEnd
from speechread.limits import MAX_ALIGNED_SECONDS
from speechread.media.clip import Clip, open_file
from speechread.media.sound import SAMPLE_RATE_HZ, read_sound
from speechread.model.model import ModalityChoice
from speechread.model.recipe import Recipe
from speechread.parallel import map_in_processes
from speechread.progress import Progress, counted
from speechread.tracks import mouth_track
from speechread.training.cache import cached, trim
from speechread.transcript import Modality

LEAST_FACE_COVERAGE = 0.5


@dataclass(frozen=True)
class Example:
    clip: LabelledClip
    samples: Floats | None
    sound: Features | None
    """As far as Gaussian mixtures read them."""
    mouths: Mouths | None

    def fault(self, modality: Modality) -> str | None:
        """Why it cannot teach this modality, if it cannot."""
        if modality == "audio":
            if self.sound is None or not self.sound.present.any():
                cause = "has no sound track" if self.sound is None else "is silent"
                return f"{cause}. Train lips alone with --modality visual"
        elif self.mouths is None:
            return "has no picture. Train sound alone with --modality audio"
        elif self.mouths.found.mean() < LEAST_FACE_COVERAGE:
            return "shows no face for most of its length. Use --mouth-only for clips of a mouth alone"
        return None


def recordings_of(examples: Sequence[Example]) -> list[Floats]:
    return [example.samples for example in examples if example.samples is not None]


def mouths_of(examples: Sequence[Example]) -> list[Mouths]:
    return [example.mouths for example in examples if example.mouths is not None]


@dataclass(frozen=True)
class ReadingSettings:
    modality: ModalityChoice | None
    source: MouthSource
    cache_folder: Path | None

    @cached_property
    def source_key(self) -> object:
        models = b"".join(array.tobytes() for array in self.source.aam.arrays().values()) if self.source.aam else b""
        return self.source.recipe.mouth, self.source.mouth_only, hashlib.sha256(models).hexdigest()


def read_examples(
    clips: Sequence[LabelledClip], settings: ReadingSettings, progress: Progress
) -> tuple[list[Example], list[Modality], list[str]]:
    """The usable examples, the modalities to train, and a message for each clip that was left out."""
    results = list(counted(map_in_processes(partial(_read, settings), clips), "Reading clips", len(clips), progress))
    if settings.cache_folder:
        trim(settings.cache_folder)
    readable = [result for result in results if isinstance(result, Example)]
    modalities = _modalities(readable, settings.modality)
    # A clip whose face is lost still teaches the sound. If most are like that, something else is wrong.
    faces_are_usual = 2 * sum(example.fault("visual") is None for example in readable) > len(readable)
    examples, problems = [], []
    for result in results:
        if isinstance(result, str):
            problems.append(result)
            continue
        needed = modalities[:1] if faces_are_usual and result.mouths else modalities
        if fault := next(filter(None, map(result.fault, needed)), None):
            problems.append(f'{result.clip.place}: "{result.clip.path}" {fault}.')
        else:
            examples.append(result)
    return examples, modalities, problems


def _modalities(examples: list[Example], choice: ModalityChoice | None) -> list[Modality]:
    if choice in ("audio", "visual"):
        return [choice]
    counts: dict[Modality, int] = {
        "audio": sum(example.fault("audio") is None for example in examples),
        "visual": sum(example.mouths is not None for example in examples),
    }
    common = [modality for modality, count in counts.items() if 2 * count > len(examples)]
    return common if common and choice is None else list(counts)


def _read(settings: ReadingSettings, clip: LabelledClip) -> Example | str:
    try:
        return read_example(settings, clip)
    except SpeechreadError as error:
        return f"{clip.place}: {error}"


def read_example(settings: ReadingSettings, clip: LabelledClip) -> Example:
    sound: Arrays = {}
    lips: Arrays = {}
    recipe = settings.source.recipe
    if settings.modality != "visual":
        key: object = clip.excerpt, recipe.sound.bands, recipe.mixture_dims("audio")
        sound = cached(settings.cache_folder, clip.audio or clip.path, key, partial(_sound, clip, recipe))
    if settings.modality != "audio":
        key = clip.excerpt, settings.source_key
        lips = cached(settings.cache_folder, clip.path, key, partial(_mouths, clip, settings))
    features = Features(sound["values"], sound["present"]) if sound else None
    return Example(clip, sound.get("samples"), features, Mouths(lips["views"], lips["found"]) if lips else None)


def _sound(labelled: LabelledClip, recipe: Recipe) -> Arrays:
    path = labelled.audio or labelled.path
    pieces, length = [], 0
    with open_file(path) as file, Clip(file, str(path), labelled.excerpt) as clip:
        for piece in read_sound(clip):
            pieces.append(piece)
            _check_length(path, (length := length + len(piece)) / SAMPLE_RATE_HZ)
    if not pieces:
        return {}
    samples = np.concatenate(pieces)
    features = leading(SoundFrontEnd(recipe.sound).feed(samples, last=True), recipe.mixture_dims("audio"))
    # Half precision is plenty for samples that are only kept to have noise added.
    return {
        "samples": samples.clip(-6e4, 6e4).astype(np.float16),
        "values": features.values,
        "present": features.present,
    }


def _mouths(labelled: LabelledClip, settings: ReadingSettings) -> Arrays:
    blocks, frames = [], 0
    with open_file(labelled.path) as file, Clip(file, str(labelled.path), labelled.excerpt) as clip:
        for block in mouth_track(clip, settings.source):
            if isinstance(block, Mouths):
                blocks.append(block)
                _check_length(
                    labelled.path, (frames := frames + len(block.found)) / settings.source.recipe.mouth.frame_rate
                )
    if not blocks:
        return {}
    mouths = max(Mouths.join(blocks).each_face(), key=_movement)
    return {"views": mouths.views, "found": mouths.found}


def _movement(face: Mouths) -> float:
    """Of several faces in a training clip, the one whose mouth changes most is taken to be speaking."""
    changes = np.diff(face.views.reshape(len(face.found), -1).astype(np.float32), axis=0)
    return float(np.square(changes[face.found[1:] & face.found[:-1]]).sum())


def _check_length(path: Path, seconds: float) -> None:
    if seconds > MAX_ALIGNED_SECONDS:
        advice = 'List its sentences in rows with "start" and "end"'
        raise SpeechreadError("too_large", f'"{path}" is over {MAX_ALIGNED_SECONDS} s, too long to train on. {advice}.')
