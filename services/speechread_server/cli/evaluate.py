"""speechread evaluate."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from speechread.errors import SpeechreadError
from speechread.transcript import CHOICE_NOUNS
from speechread_server.cli.console import (
    ConfidenceOption,
    GrammarOption,
    ManifestArgument,
    Modality,
    ModelOption,
    ModelsOption,
    WeightOption,
    complain,
    showing_progress,
)

if TYPE_CHECKING:
    from speechread.evaluation.results import Evaluation, Result

# An option takes one value here, so the further ratios of "--snr 5 0 -5" arrive as extra arguments.
CONTEXT = {"allow_extra_args": True, "ignore_unknown_options": True}


def evaluate(
    context: typer.Context,
    manifest: ManifestArgument,
    model: ModelOption = None,
    modality: Annotated[Modality | None, typer.Option(help="By default, each and both.")] = None,
    grammar: GrammarOption = None,
    audio_weight: WeightOption = None,
    min_confidence: ConfidenceOption = None,
    noise: Annotated[str | None, typer.Option(metavar="FILE|white", help="Noise to mix into the sound.")] = None,
    snr: Annotated[list[float] | None, typer.Option(metavar="DB...", help="Signal-to-noise ratios.")] = None,
    against: Annotated[
        str | None, typer.Option(metavar="NAME|PATH", help="A model to compare with, by a paired test.")
    ] = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write a page of charts and tables.")] = None,
    utterances: Annotated[
        Path | None, typer.Option(metavar="FILE.jsonl", help="Write each clip's result under each condition.")
    ] = None,
    format: Literal["text", "json"] = "text",
    models: ModelsOption = None,
) -> None:
    """Measure a model's word error rate on labelled clips."""
    import msgspec

    from speechread.atomic_files import write_output
    from speechread.evaluation import measuring
    from speechread.recognizer import load

    ratios = [*(snr or ()), *(_ratio(argument, follows_snr=bool(snr)) for argument in context.args)]
    with showing_progress() as progress:
        evaluation = measuring.evaluate(
            manifest,
            load(model, models),
            modality=modality,
            grammar=grammar,
            audio_weight=audio_weight,
            min_confidence=min_confidence,
            noise=noise,
            snr=ratios,
            against=load(against, models) if against else None,
            report=report,
            progress=progress,
        )
    summary = {"model": evaluation.model, "results": evaluation.results, "problems": evaluation.problems}
    print(msgspec.json.encode(summary).decode() if format == "json" else table(evaluation) + _details(evaluation))
    if utterances:
        rows = (
            {**vars(each), "heard": each.heard, "errors": each.errors}
            for outcomes in evaluation.outcomes
            for each in outcomes
        )
        write_output(utterances, msgspec.json.Encoder().encode_lines(rows), "utterances")
    for problem in evaluation.problems:
        complain(f"counted as wrong: {problem}")
    if evaluation.problems:
        raise typer.Exit(1)


def table(evaluation: "Evaluation") -> str:
    lines = ["   Noise  Using  Word error rate   95% interval  Errors/words  Clips right  Accepted"]
    for result in evaluation.results:
        counts, interval = f"{result.word_errors}/{result.words}", "{:.1f} to {:.1f}".format(*result.interval)
        shares = f"{result.sentence_accuracy:>12.0f}%{result.accepted:>9.0f}%"
        lines.append(f"{_condition(result)}{result.word_error_rate:>15.1f}%{interval:>15}{counts:>14}{shares}")
    return "\n".join(lines)


def _details(evaluation: "Evaluation") -> str:
    lines = []
    if len(evaluation.results[0].by_speaker) > 1:
        lines += ["", "Word error rate by speaker:"]
        for result in evaluation.results:
            lines.append(
                _condition(result) + ", ".join(f"{name} {rate:.1f}%" for name, rate in result.by_speaker.items())
            )
    if rival := evaluation.results[0].comparison:
        lines += ["", f"Against {rival.model}, in points of word error rate (below 0, {evaluation.model} is better):"]
        for result in evaluation.results:
            if paired := result.comparison:
                interval = "{:+.1f} to {:+.1f}".format(*paired.interval)
                lines.append(
                    f"{_condition(result)}{paired.difference:+6.1f}  (95%: {interval}; p = {paired.p_value:.3f})"
                )
    return "".join(f"\n{line}" for line in lines)


def _condition(result: "Result") -> str:
    return f"{result.noise:>8}  {CHOICE_NOUNS[result.modality]:<6}"


def _ratio(argument: str, follows_snr: bool) -> float:
    try:
        if follows_snr:
            return float(argument)
    except ValueError:
        pass
    raise SpeechreadError("invalid_request", f'"{argument}" is not an option of evaluate; see --help.')
