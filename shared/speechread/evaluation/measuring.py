"""Recognising labelled clips under each condition, and counting the errors."""

import os
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from rapidfuzz.distance import Levenshtein

from speechread.arrays import Floats
from speechread.blocks import FRAME_RATE_HZ, Features, TrackReport
from speechread.corpus.manifest import LabelledClip, read_manifest
from speechread.decoding.events import Mark
from speechread.errors import SpeechreadError
from speechread.features.mfcc import SoundFrontEnd
from speechread.fusion.assembly import transcript_of
from speechread.media.clip import Clip, open_file
from speechread.media.noise import excerpt_of, mix
from speechread.media.sound import load_sound
from speechread.model.model import ModalityChoice, Model
from speechread.options import Options
from speechread.parallel import map_in_processes, one_native_thread
from speechread.progress import Progress, counted, no_progress
from speechread.recognizer import GrammarSource, Recognizer, load
from speechread.transcript import Modality

Items = list[Features | Mark | TrackReport]


@dataclass(frozen=True)
class Result:
    modality: ModalityChoice
    snr_db: float | None
    """None for the clips as they are."""
    clips: int
    words: int
    word_errors: int
    word_error_rate: float
    """Substitutions, deletions and insertions, as a percentage of the words."""
    sentence_accuracy: float
    accepted: float
    """The percentage of clips with an accepted utterance and no rejected one."""


@dataclass(frozen=True)
class Evaluation:
    model: str
    results: list[Result]
    problems: list[str]
    """A message for each clip that could not be read. Its words count as errors."""


@dataclass(frozen=True)
class Noise:
    snrs_db: Sequence[float] = ()
    recording: Floats | None = None
    """None means white noise."""


@dataclass(frozen=True)
class _Task:
    model: Model
    conditions: list[tuple[Options, float | None]]
    noise: Noise


NO_NOISE = Noise()


def evaluate(
    manifest: str | os.PathLike[str],
    model: str | os.PathLike[str] | Recognizer,
    *,
    modality: ModalityChoice | None = None,
    grammar: GrammarSource = None,
    audio_weight: float | None = None,
    noise: str | os.PathLike[str] | None = None,
    snr: Sequence[float] = (),
    progress: Progress = no_progress,
) -> Evaluation:
    """With no `modality`, measures each that the model has, and both together.

    `noise` is a sound file or "white", mixed in at each ratio of `snr`, in decibels.
    """
    recognizer = model if isinstance(model, Recognizer) else load(model)
    options = recognizer.options(modality or "av", grammar, audio_weight)
    if (noise is None) != (not snr) or not all(abs(ratio) <= 200 for ratio in snr):
        raise SpeechreadError("invalid_request", "Give a noise and its ratios (-200 to 200 dB) together.", "snr")
    recording = None if noise in (None, "white") else load_sound(Path(noise or ""))
    if recording is not None and not recording.any():
        raise SpeechreadError("invalid_media", f'"{noise}" has no sound to use as noise.', "noise")
    return measure(recognizer.model, read_manifest(Path(manifest)), modality, options, Noise(snr, recording), progress)


def measure(
    model: Model,
    clips: Sequence[LabelledClip],
    modality: ModalityChoice | None = None,
    options: Options | None = None,
    noise: Noise = NO_NOISE,
    progress: Progress = no_progress,
) -> Evaluation:
    options, known = options or Options(), model.modalities("av")
    choices: list[ModalityChoice] = [modality] if modality else [*known, "av"] if len(known) == 2 else [*known]
    ratios: Sequence[float | None] = noise.snrs_db
    conditions = [
        (Options(choice, options.grammar, options.audio_weight), ratio)
        for ratio in ratios or [None]
        for choice in choices
    ]
    with one_native_thread():
        outcomes = map_in_processes(partial(_recognise, _Task(model, conditions, noise)), clips)
        heard, problems = zip(*counted(outcomes, "Measuring", len(clips), progress), strict=True)
    words = sum(len(clip.words) for clip in clips)
    results = []
    for index, (condition, ratio) in enumerate(conditions):
        errors = [Levenshtein.distance(clip.words, row[index][0]) for clip, row in zip(clips, heard, strict=True)]
        results.append(
            Result(
                condition.modality,
                ratio,
                len(clips),
                words,
                sum(errors),
                word_error_rate=100 * sum(errors) / words,
                sentence_accuracy=100 * errors.count(0) / len(clips),
                accepted=100 * sum(row[index][1] for row in heard) / len(clips),
            )
        )
    return Evaluation(model.name, results, [problem for problem in problems if problem])


def _recognise(task: _Task, clip: LabelledClip) -> tuple[list[tuple[list[str], bool]], str | None]:
    """For each condition, the words and whether they were accepted; and what went wrong, if anything did."""
    recognizer = Recognizer(task.model)
    tracks: dict[tuple[Modality, float | None], Items] = {}

    def track(modality: Modality, ratio: float | None) -> Iterator[Features | Mark | TrackReport]:
        key = modality, ratio if modality == "audio" else None
        if key not in tracks:
            path = (modality == "audio" and clip.audio) or clip.path
            if key[1] is not None:
                tracks[key] = _noisy_track(load_sound(path, clip.excerpt), clip, task.noise, key[1])
            else:
                with open_file(path) as file, Clip(file, str(path), clip.excerpt) as media:
                    tracks[key] = list(recognizer.track(modality, media))
        return iter(tracks[key])

    heard: list[tuple[list[str], bool]] = []
    problem = None
    for options, ratio in task.conditions:
        try:
            events = recognizer.decode({m: track(m, ratio) for m in task.model.modalities(options.modality)}, options)
            utterances = transcript_of(events, str(clip.path), task.model.name, options.audio_weight).utterances
        except SpeechreadError as error:
            utterances, problem = [], f"{clip.place}: {error}"
        words = [word.word for utterance in utterances for word in utterance.words]
        heard.append((words, bool(utterances) and all(utterance.accepted for utterance in utterances)))
    return heard, problem


def _noisy_track(samples: Floats, clip: LabelledClip, noise: Noise, snr_db: float) -> Items:
    if not len(samples):
        return [TrackReport(exists=False)]
    features = noisy_sound(samples, clip, noise, snr_db)
    return [features, TrackReport(True, len(features) / FRAME_RATE_HZ, float(features.present.any()))]


def noisy_sound(samples: Floats, clip: LabelledClip, noise: Noise, snr_db: float) -> Features:
    # Seeded by the clip's name, so that its noise does not depend on its place in the manifest.
    random = np.random.default_rng(zlib.crc32(os.fsencode(clip.path.stem)))
    if noise.recording is None:
        added: Floats = random.standard_normal(len(samples))
    else:
        added = excerpt_of(noise.recording, len(samples), random)
    return SoundFrontEnd().feed(mix(samples, added, snr_db), last=True)
