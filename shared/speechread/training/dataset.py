"""The read stage: labelled clips into memory, as a dataset."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import msgspec
import numpy as np

from speechread.arrays import Arrays, Floats
from speechread.blocks import FRAME_RATE_HZ, Features, Mouths
from speechread.corpus.digests import clip_digests, speaker_digests
from speechread.corpus.manifest import LabelledClip
from speechread.errors import SpeechreadError
from speechread.features.dynamics import leading
from speechread.features.mfcc import SoundFrontEnd
from speechread.features.mouths import MouthSource
from speechread.limits import MAX_ALIGNED_SECONDS
from speechread.media.clip import Clip, open_file
from speechread.media.sound import SAMPLE_RATE_HZ, read_sound
from speechread.model.model import Provenance
from speechread.parallel import map_in_processes
from speechread.progress import Progress, counted, no_progress
from speechread.recipe import Recipe
from speechread.tracks import mouth_track
from speechread.training.cache import cached, trim
from speechread.training.noises import Noises
from speechread.training.segmentation import FEWEST_STATES
from speechread.transcript import Modality, ModalityChoice

LEAST_FACE_COVERAGE = 0.5


@dataclass(frozen=True)
class Example:
    clip: LabelledClip
    samples: Floats | None
    sound: Features | None
    """As far as Gaussian mixtures read them."""
    mouths: Mouths | None

    def fault(self, modality: Modality) -> str | None:
        """Why it cannot train this modality, if it cannot."""
        if modality == "audio":
            if self.sound is None or not self.sound.present.any():
                cause = "has no sound track" if self.sound is None else "is silent"
                return f"{cause}. Train lips alone with --modality visual"
        elif self.mouths is None:
            return "has no picture. Train sound alone with --modality audio"
        elif self.mouths.found.mean() < LEAST_FACE_COVERAGE:
            return "shows no face for most of its length. Use --mouth-only for clips of a mouth alone"
        return None


@dataclass(frozen=True)
class Dataset:
    """What every later stage works from."""

    name: str
    examples: Sequence[Example]
    modalities: Sequence[Modality]
    """The tracks to train."""
    source: MouthSource
    skipped: Sequence[str] = ()
    """A message for each clip that was left out."""
    seed: int = 0
    noises: Noises | None = None
    """Needed to train the sound."""

    @property
    def recipe(self) -> Recipe:
        return self.source.recipe

    @property
    def transcripts(self) -> list[tuple[str, ...]]:
        return [example.clip.words for example in self.examples]

    @property
    def recordings(self) -> list[Floats]:
        return [example.samples for example in self.examples if example.samples is not None]

    @property
    def sounds(self) -> list[Features]:
        return [example.sound for example in self.examples if example.sound is not None]

    @property
    def mouths(self) -> list[Mouths]:
        return [example.mouths for example in self.examples if example.mouths is not None]

    @property
    def provenance(self) -> Provenance:
        seconds = sum(map(self.frame_count, self.examples)) / FRAME_RATE_HZ
        speakers = {example.clip.speaker for example in self.examples}
        clips = [example.clip for example in self.examples]
        heard, who = (sorted(set(digests(clips)) - {""}) for digests in (clip_digests, speaker_digests))
        return Provenance(
            self.name, len(clips), seconds, len(speakers), self.seed, clip_digests=heard, speaker_digests=who
        )

    @property
    def warnings(self) -> list[str]:
        faceless = [each.clip for each in self.examples if "visual" in self.modalities and each.fault("visual")]
        return [f'{clip.place}: "{clip.path}" shows no face for most of its length.' for clip in faceless]

    def frame_count(self, example: Example) -> int:
        """The length of the track that leads the alignment: the sound, if it is trained."""
        if "audio" in self.modalities and example.sound is not None:
            return len(example.sound)
        return len(example.mouths.found) * FRAME_RATE_HZ // self.recipe.mouth.frame_rate if example.mouths else 0

    def seeded(self, seed: int, noise_folders: Sequence[Sequence[Floats]] = ()) -> Dataset:
        """With the seed of every random choice in training, and the noises that it draws."""
        random = np.random.default_rng([seed, 5])
        noises = Noises(self.recordings, noise_folders, random) if "audio" in self.modalities else None
        return replace(self, seed=seed, noises=noises)


@dataclass(frozen=True)
class ReadOptions:
    modality: ModalityChoice | None
    source: MouthSource
    cache_folder: Path | None

    @cached_property
    def source_key(self) -> object:
        models = b"".join(array.tobytes() for array in self.source.aam.arrays().values()) if self.source.aam else b""
        # Centring does nothing to a face, so its crops serve recipes with and without it.
        mouth = self.source.recipe.mouth
        mouth = mouth if self.source.mouth_only else msgspec.structs.replace(mouth, centred=False)
        return mouth, self.source.mouth_only, hashlib.sha256(models).hexdigest()


def read_dataset(
    name: str, clips: Sequence[LabelledClip], options: ReadOptions, progress: Progress = no_progress
) -> Dataset:
    """Leaves out the clips that cannot be used, and raises if that is most of them."""
    results = list(counted(map_in_processes(partial(_read, options), clips), "Reading clips", len(clips), progress))
    if options.cache_folder:
        trim(options.cache_folder)
    readable = [result for result in results if isinstance(result, Example)]
    modalities = _modalities(readable, options.modality)
    # A clip whose face is lost still trains the sound. If most are like that, something else is wrong.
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
    dataset, usable = Dataset(name, examples, modalities, options.source), []
    for example in examples:
        if dataset.frame_count(example) < FEWEST_STATES * len(example.clip.words):
            problems.append(f'{example.clip.place}: "{example.clip.path}" is too short for its words.')
        else:
            usable.append(example)
    if 2 * len(usable) < len(clips):
        message = f"{len(problems)} of {len(clips)} clips cannot be used.\n" + "\n".join(problems[:5])
        raise SpeechreadError("invalid_manifest", message)
    return replace(dataset, examples=usable, skipped=problems)


def _modalities(examples: list[Example], choice: ModalityChoice | None) -> list[Modality]:
    if choice in ("audio", "visual"):
        return [choice]
    counts: dict[Modality, int] = {
        "audio": sum(example.fault("audio") is None for example in examples),
        "visual": sum(example.mouths is not None for example in examples),
    }
    common = [modality for modality, count in counts.items() if 2 * count > len(examples)]
    return common if common and choice is None else list(counts)


def _read(options: ReadOptions, clip: LabelledClip) -> Example | str:
    try:
        return read_example(options, clip)
    except SpeechreadError as error:
        return f"{clip.place}: {error}"


def read_example(options: ReadOptions, clip: LabelledClip) -> Example:
    sound: Arrays = {}
    lips: Arrays = {}
    recipe = options.source.recipe
    if options.modality != "visual":
        key: object = clip.excerpt, recipe.sound.bands, recipe.mixture_dims("audio")
        sound = cached(options.cache_folder, clip.audio or clip.path, key, partial(_sound, clip, recipe))
    if options.modality != "audio":
        key = clip.excerpt, options.source_key
        lips = cached(options.cache_folder, clip.path, key, partial(_mouths, clip, options))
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


def _mouths(labelled: LabelledClip, options: ReadOptions) -> Arrays:
    blocks, frames = [], 0
    with open_file(labelled.path) as file, Clip(file, str(labelled.path), labelled.excerpt) as clip:
        for block in mouth_track(clip, options.source):
            if isinstance(block, Mouths):
                blocks.append(block)
                _check_length(
                    labelled.path, (frames := frames + len(block.found)) / options.source.recipe.mouth.frame_rate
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
