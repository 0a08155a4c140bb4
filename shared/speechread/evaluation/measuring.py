"""Recognising labelled clips under each condition, and counting the errors."""

import os
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from speechread.arrays import Floats
from speechread.blocks import FRAME_RATE_HZ, Features, Motion, TrackReport
from speechread.corpus.manifest import LabelledClip, read_manifest
from speechread.errors import SpeechreadError
from speechread.evaluation.overlap import overlap_of, overlap_warnings
from speechread.evaluation.report import write_report
from speechread.evaluation.results import Evaluation, Outcome, result_of
from speechread.evidence import Crosstalk, Mark, Seen, Track
from speechread.fusion.assembly import transcript_of
from speechread.media.clip import Clip, open_file
from speechread.media.noise import excerpt_of, mix
from speechread.media.sound import load_sound
from speechread.model.model import Model
from speechread.options import Options
from speechread.parallel import map_in_processes, one_native_thread
from speechread.progress import Progress, counted, no_progress
from speechread.recognizer import GrammarSource, Recognizer, load
from speechread.transcript import Modality, ModalityChoice

Items = list[Features | Motion | Mark | Seen | Crosstalk | TrackReport]
PathLike = str | os.PathLike[str]
REPORT_SNRS_DB = (10.0, 0.0, -10.0)


@dataclass(frozen=True)
class Noise:
    snrs_db: Sequence[float | None] = ()
    """None stands for the clips as they are."""
    recording: Floats | None = None
    """None means white noise."""


@dataclass(frozen=True)
class _Task:
    model: Model
    conditions: list[tuple[Options, float | None]]
    noise: Noise


NO_NOISE = Noise()


def evaluate(
    manifest: PathLike,
    model: PathLike | Recognizer,
    *,
    modality: ModalityChoice | None = None,
    grammar: GrammarSource = None,
    audio_weight: float | None = None,
    min_confidence: float | None = None,
    require_lips: bool = False,
    noise: PathLike | None = None,
    snr: Sequence[float] = (),
    against: PathLike | Recognizer | None = None,
    report: PathLike | None = None,
    progress: Progress = no_progress,
) -> Evaluation:
    """With no `modality`, measures each that the model has, and both together.

    `noise` is a sound file or "white", mixed in at each ratio of `snr`, in decibels. `against` is a model to compare
    with. `report` is an HTML file to write; it also shows the clips as they are, and white noise if none is given.
    """
    recognizer, rival = (
        each if each is None or isinstance(each, Recognizer) else load(each) for each in (model, against)
    )
    assert recognizer is not None
    options = recognizer.options(modality or "av", grammar, audio_weight, min_confidence, require_lips)
    choices = _choices(recognizer.model, modality, require_lips)
    if rival:
        for choice in choices:
            rival.options(choice, grammar, audio_weight)
    mixed = noise_of(noise, snr)
    if report:
        hears = "audio" in recognizer.model.modalities(modality or "av")
        mixed = replace(mixed, snrs_db=[None, *(snr or (REPORT_SNRS_DB if hears else ()))])
    clips = read_manifest(Path(manifest))

    def evaluated(model: Model) -> Evaluation:
        overlap = overlap_of(model, clips)
        # A pretrained model was not trained here, and its own documents say on what.
        warnings = overlap_warnings(overlap, model.name, len(clips)) if model.provenance.clips else []
        return replace(measure(model, clips, choices, options, mixed, progress), overlap=overlap, warnings=warnings)

    evaluation = evaluated(recognizer.model)
    if rival:
        theirs = evaluated(rival.model)
        pairs = zip(evaluation.outcomes, theirs.outcomes, strict=True)
        results = [result_of(ours, (theirs.model, other)) for ours, other in pairs]
        evaluation = replace(evaluation, results=results, warnings=[*evaluation.warnings, *theirs.warnings])
    if report:
        write_report(evaluation, Path(manifest).name, Path(noise or "white").name, Path(report))
    return evaluation


def noise_of(noise: PathLike | None, snr: Sequence[float]) -> Noise:
    if (noise is None) != (not snr) or not all(abs(ratio) <= 200 for ratio in snr):
        raise SpeechreadError("invalid_request", "Give a noise and its ratios (-200 to 200 dB) together.", "snr")
    recording = None if noise in (None, "white") else load_sound(Path(noise or ""))
    if recording is not None and not recording.any():
        raise SpeechreadError("invalid_media", f'"{noise}" has no sound to use as noise.', "noise")
    return Noise(list(dict.fromkeys(snr)), recording)


def measure(
    model: Model,
    clips: Sequence[LabelledClip],
    choices: Sequence[ModalityChoice] = (),
    options: Options | None = None,
    noise: Noise = NO_NOISE,
    progress: Progress = no_progress,
) -> Evaluation:
    options = options or Options()
    conditions = [
        (
            msgspec.structs.replace(options, modality=choice, require_lips=options.require_lips and choice != "audio"),
            ratio,
        )
        for ratio in noise.snrs_db or [None]
        for choice in choices or _choices(model, None, options.require_lips)
    ]
    with one_native_thread():
        answers = map_in_processes(partial(_recognise, _Task(model, conditions, noise)), clips)
        heard, problems = zip(*counted(answers, "Measuring", len(clips), progress), strict=True)
    outcomes = [list(column) for column in zip(*heard, strict=True)]
    return Evaluation(model.name, list(map(result_of, outcomes)), list(filter(None, problems)), outcomes, model.version)


def _choices(model: Model, modality: ModalityChoice | None, require_lips: bool) -> list[ModalityChoice]:
    known = model.modalities("av")
    has_both = len(model.tracks("av") if require_lips else known) == 2
    return [modality] if modality else [*known, "av"] if has_both else [*known]


def _recognise(task: _Task, clip: LabelledClip) -> tuple[list[Outcome], str | None]:
    """Under each condition; and what went wrong, if anything did."""
    recognizer = Recognizer(task.model)
    tracks: dict[tuple[Modality, float | None], Items] = {}

    def track(modality: Modality, ratio: float | None) -> Track:
        key = modality, ratio if modality == "audio" else None
        if key not in tracks:
            path = (modality == "audio" and clip.audio) or clip.path
            if key[1] is not None:
                tracks[key] = _noisy_track(load_sound(path, clip.excerpt), clip, task.noise, key[1], task.model)
            else:
                with open_file(path) as file, Clip(file, str(path), clip.excerpt) as media:
                    tracks[key] = list(recognizer.track(modality, media))
        return iter(tracks[key])

    heard = []
    problem = None
    for options, ratio in task.conditions:
        try:
            events = recognizer.decode({m: track(m, ratio) for m in task.model.tracks(options.modality)}, options)
            utterances = transcript_of(events, str(clip.path), task.model.name, options).utterances
        except SpeechreadError as error:
            utterances, problem = [], f"{clip.place}: {error}"
        heard.append(Outcome(str(clip.path), clip.speaker, options.modality, ratio, list(clip.words), utterances))
    return heard, problem


def _noisy_track(samples: Floats, clip: LabelledClip, noise: Noise, snr_db: float, model: Model) -> Items:
    if not len(samples):
        return [TrackReport(exists=False)]
    features = noisy_sound(samples, clip, noise, snr_db, model)
    return [features, TrackReport(True, len(features) / FRAME_RATE_HZ, float(features.present.any()))]


def noisy_sound(samples: Floats, clip: LabelledClip, noise: Noise, snr_db: float, model: Model) -> Features:
    # Seeded by the clip's name, so that its noise does not depend on its place in the manifest.
    random = np.random.default_rng(zlib.crc32(os.fsencode(clip.path.stem)))
    if noise.recording is None:
        added: Floats = random.standard_normal(len(samples))
    else:
        added = excerpt_of(noise.recording, len(samples), random)
    return model.sound_front_end().feed(mix(samples, added, snr_db), last=True)
