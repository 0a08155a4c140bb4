"""speechread evaluate."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from speechread.errors import SpeechreadError
from speechread_server.cli.console import (
    ConfidenceOption,
    GrammarOption,
    LipsOption,
    ManifestArgument,
    Modality,
    ModelsOption,
    WeightOption,
    complain,
    remark,
    showing_progress,
)
from speechread_server.cli.tables import details, joint_table, table

if TYPE_CHECKING:
    from speechread.evaluation.results import Evaluation

Format = Literal["text", "json", "csv"]
# An option takes one value here, so the further ratios of "--snr 5 0 -5" arrive as extra arguments.
CONTEXT = {"allow_extra_args": True, "ignore_unknown_options": True}


def evaluate(
    context: typer.Context,
    manifest: ManifestArgument,
    model: Annotated[
        list[str] | None, typer.Option(metavar="NAME|PATH", help="May be repeated. Without it, the default model.")
    ] = None,
    modality: Annotated[Modality | None, typer.Option(help="By default, each and both.")] = None,
    grammar: GrammarOption = None,
    audio_weight: WeightOption = None,
    min_confidence: ConfidenceOption = None,
    require_lips: LipsOption = False,
    noise: Annotated[str | None, typer.Option(metavar="FILE|white", help="Noise to mix into the sound.")] = None,
    snr: Annotated[list[float] | None, typer.Option(metavar="DB...", help="Signal-to-noise ratios.")] = None,
    against: Annotated[
        str | None, typer.Option(metavar="NAME|PATH", help="A model to compare with, by a paired test.")
    ] = None,
    folds: Annotated[
        str | None,
        typer.Option(metavar="speaker|N", help="Train without each fold and test on it. Takes several manifests."),
    ] = None,
    recipe: Annotated[list[str] | None, typer.Option(metavar="NAME|FILE", help="For --folds. May be repeated.")] = None,
    mouth_only: Annotated[bool, typer.Option("--mouth-only", help="For --folds: the clips show only a mouth.")] = False,
    seed: Annotated[int | None, typer.Option(min=0, show_default="0", help="For --folds.")] = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write a page of charts and tables.")] = None,
    utterances: Annotated[
        Path | None, typer.Option(metavar="FILE.jsonl", help="Write each clip's result under each condition.")
    ] = None,
    format: Format = "text",
    models: ModelsOption = None,
) -> None:
    """Measure the word error rate of models, or with --folds of recipes, on labelled clips."""
    more_manifests = [Path(each) for each in context.args if folds and not each.startswith("-") and Path(each).exists()]
    ratios = [_ratio(each, follows_snr=bool(snr)) for each in context.args if Path(each) not in more_manifests]
    conditions: dict[str, Any] = {"modality": modality, "grammar": grammar, "audio_weight": audio_weight}
    conditions |= {"min_confidence": min_confidence, "require_lips": require_lips}
    conditions |= {"noise": noise, "snr": [*(snr or ()), *ratios]}
    if folds is not None:
        _refuse("does not go with --folds, which trains its own models", model=model, against=against, report=report)
        evaluations = _of_recipes([manifest, *more_manifests], folds, recipe, mouth_only, seed or 0, conditions)
    else:
        _refuse("needs --folds", recipe=recipe, mouth_only=mouth_only, seed=seed is not None)
        if model and len(model) > 1:
            _refuse("takes one --model", against=against, report=report)
        evaluations = _of_models(manifest, model, models, against, conditions | {"report": report})
    print(_formatted(evaluations, format), end="", flush=True)
    if utterances:
        _write_utterances(evaluations, utterances)
    for warning in dict.fromkeys(warning for each in evaluations for warning in each.warnings):
        remark(f"Warning: {warning}")
    for problem in dict.fromkeys(problem for each in evaluations for problem in each.problems):
        complain(f"counted as wrong: {problem}")
    if any(each.problems for each in evaluations):
        raise typer.Exit(1)


def _of_models(
    manifest: Path, names: list[str] | None, folder: Path | None, against: str | None, conditions: dict[str, Any]
) -> list[Evaluation]:
    from speechread.evaluation import measuring
    from speechread.recognizer import load

    recognizers = [load(name, folder) for name in names or ()] or [load(None, folder)]
    # A mistake about the last one must not cost the work on the others.
    for each in recognizers:
        each.options(conditions["modality"] or "av", conditions["grammar"], None)
    rival = load(against, folder) if against else None
    with showing_progress() as progress:
        return [
            measuring.evaluate(manifest, each, against=rival, progress=progress, **conditions) for each in recognizers
        ]


def _of_recipes(
    manifests: list[Path], folds: str, names: list[str] | None, mouth_only: bool, seed: int, conditions: dict[str, Any]
) -> list[Evaluation]:
    from speechread.cross_validation import cross_validate
    from speechread.recipe import load_recipe
    from speechread.training.train import AUTOMATIC

    for name in set(names or ()) - {AUTOMATIC}:
        load_recipe(name)
    conditions = conditions | {"folds": int(folds) if folds.isdecimal() else folds, "mouth_only": mouth_only}
    with showing_progress() as progress:
        return [
            cross_validate(manifests, recipe=name, seed=seed, progress=progress, **conditions)
            for name in names or [AUTOMATIC]
        ]


def _formatted(evaluations: Sequence[Evaluation], format: Format) -> str:
    import msgspec

    from speechread.evaluation.table import csv_table

    first = evaluations[0]
    if format == "json":
        return msgspec.json.Encoder().encode_lines(map(_summary, evaluations)).decode()
    if format == "csv":
        return csv_table(evaluations)
    return (joint_table(evaluations) if len(evaluations) > 1 or first.folds else table(first) + details(first)) + "\n"


def _summary(evaluation: Evaluation) -> dict[str, object]:
    summary = {name: value for name, value in vars(evaluation).items() if name != "outcomes"}
    return summary | {"folds": {name: _summary(fold) for name, fold in evaluation.folds.items()}}


def _write_utterances(evaluations: Sequence[Evaluation], path: Path) -> None:
    import msgspec

    from speechread.atomic_files import write_output

    rows = (
        {"model": part.model, "fold": fold, **vars(each), "heard": each.heard, "errors": each.errors}
        for whole in evaluations
        for fold, part in list(whole.folds.items()) or [("", whole)]
        for outcomes in part.outcomes
        for each in outcomes
    )
    write_output(path, msgspec.json.Encoder().encode_lines(rows), "utterances")


def _refuse(cause: str, **options: object) -> None:
    for name in (name for name, value in options.items() if value):
        raise SpeechreadError("invalid_request", f"--{name.replace('_', '-')} {cause}.", name)


def _ratio(argument: str, follows_snr: bool) -> float:
    try:
        if follows_snr:
            return float(argument)
    except ValueError:
        pass
    raise SpeechreadError("invalid_request", f'"{argument}" is not an option of evaluate; see --help.')
