"""Measuring a recipe: training a model without each fold of the clips, and testing it on that fold."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from speechread.corpus.manifest import LabelledClip, read_manifest
from speechread.errors import SpeechreadError
from speechread.evaluation.measuring import PathLike, measure, noise_of
from speechread.evaluation.overlap import Overlap, overlap_of, overlap_warnings
from speechread.evaluation.results import Evaluation, Outcome, result_of
from speechread.options import Options
from speechread.progress import Progress, no_progress
from speechread.recognizer import GrammarSource
from speechread.training.train import AUTOMATIC, train
from speechread.transcript import ModalityChoice

Folds = Literal["speaker"] | int


def cross_validate(
    manifest: PathLike | Sequence[PathLike],
    folds: Folds,
    *,
    recipe: PathLike = AUTOMATIC,
    modality: ModalityChoice | None = None,
    mouth_only: bool = False,
    grammar: GrammarSource = None,
    audio_weight: float | None = None,
    min_confidence: float | None = None,
    require_lips: bool = False,
    noise: PathLike | None = None,
    snr: Sequence[float] = (),
    seed: int = 0,
    progress: Progress = no_progress,
) -> Evaluation:
    """All folds together, with each one's own evaluation in `folds`. The clips of several manifests are pooled.

    `noise` is mixed into the tests, as for `evaluate`. The models are not kept.
    """
    options = Options(audio_weight=audio_weight, min_confidence=min_confidence, require_lips=require_lips)
    mixed = noise_of(noise, snr)
    manifests = [manifest] if isinstance(manifest, str | os.PathLike) else manifest
    clips = [clip for each in manifests for clip in read_manifest(Path(each))]
    owners, name = assign_folds(clips, folds, seed), os.fspath(recipe)

    def evaluated(fold: str, path: Path) -> Evaluation:
        def told(step: str, done: float, total: float) -> None:
            progress(f"Fold {fold}: {step}", done, total)

        held_out, rest = (
            [clip for clip, owner in zip(clips, owners, strict=True) if (owner == fold) == wanted]
            for wanted in (True, False)
        )
        try:
            trained = train(
                rest,
                path,
                grammar=grammar,
                recipe=recipe,
                modality=modality,
                mouth_only=mouth_only,
                seed=seed,
                progress=told,
            )
        except SpeechreadError as error:
            raise SpeechreadError(error.code, f"Training without fold {fold}: {error}", error.param) from None
        measured = measure(trained.model, held_out, [modality] if modality else (), options, mixed, told)
        left_out = [f"Left out of training: {problem}" for problem in trained.skipped]
        return replace(measured, model=name, overlap=overlap_of(trained.model, held_out), warnings=left_out)

    with tempfile.TemporaryDirectory() as folder:
        names = sorted(set(owners), key=None if folds == "speaker" else int)
        return _pooled(name, {fold: evaluated(fold, Path(folder, "fold.speechread")) for fold in names})


def assign_folds(clips: Sequence[LabelledClip], folds: Folds, seed: int = 0) -> list[str]:
    """The name of each clip's fold. Numbered folds share out the takes of each speaker's phrases evenly."""
    if folds == "speaker":
        for clip in (clip for clip in clips if not clip.speaker):
            message = f'{clip.place}: "{clip.path}" has no speaker. Fill in the column "speaker", or number the folds.'
            raise SpeechreadError("invalid_manifest", message, "folds")
        spellings = {clip.speaker.casefold(): clip.speaker for clip in clips}
        if len(spellings) < 2:
            raise SpeechreadError("invalid_request", "Folds by speaker need two speakers or more.", "folds")
        return [spellings[clip.speaker.casefold()] for clip in clips]
    if not isinstance(folds, int) or not 2 <= folds <= len(clips):
        message = f'The folds are "{folds}"; give "speaker", or a number from 2 to that of the clips ({len(clips)}).'
        raise SpeechreadError("invalid_request", message, "folds")
    # `train` names what is wrong with a seed below 0.
    order = np.random.default_rng(abs(seed)).permutation(len(clips)).tolist()
    order.sort(key=lambda number: (clips[number].words, clips[number].speaker))
    return [str(place % folds + 1) for place in np.argsort(order).tolist()]


def _pooled(name: str, folds: dict[str, Evaluation]) -> Evaluation:
    conditions: dict[tuple[ModalityChoice, float | None], list[Outcome]] = {}
    for fold in folds.values():
        for result, own in zip(fold.results, fold.outcomes, strict=True):
            conditions.setdefault((result.modality, result.snr_db), []).extend(own)
    outcomes = list(conditions.values())
    # Only a clip that is listed twice, or copied, can lie on both sides.
    overlaps = [fold.overlap for fold in folds.values() if fold.overlap]
    overlap = Overlap(sum(each.clips for each in overlaps), sorted({who for each in overlaps for who in each.speakers}))
    warnings = dict.fromkeys(warning for fold in folds.values() for warning in fold.warnings)
    return Evaluation(
        name,
        list(map(result_of, outcomes)),
        [problem for fold in folds.values() for problem in fold.problems],
        outcomes,
        overlap=overlap,
        warnings=[*warnings, *overlap_warnings(overlap, name, len(outcomes[0]))],
        folds=folds,
    )
