"""speechread evaluate."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from speechread.errors import SpeechreadError
from speechread_server.cli.console import (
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
    from speechread.evaluation.measuring import Evaluation

# An option takes one value here, so the further ratios of "--snr 5 0 -5" arrive as extra arguments.
CONTEXT = {"allow_extra_args": True, "ignore_unknown_options": True}
NAMES = {"audio": "sound", "visual": "lips", "av": "both"}


def evaluate(
    context: typer.Context,
    manifest: ManifestArgument,
    model: ModelOption = "grid-demo",
    modality: Annotated[Modality | None, typer.Option(help="By default, each and both.")] = None,
    grammar: GrammarOption = None,
    audio_weight: WeightOption = None,
    noise: Annotated[str | None, typer.Option(metavar="FILE|white", help="Noise to mix into the sound.")] = None,
    snr: Annotated[list[float] | None, typer.Option(metavar="DB...", help="Signal-to-noise ratios.")] = None,
    format: Literal["text", "json"] = "text",
    models: ModelsOption = None,
) -> None:
    """Measure a model's word error rate on labelled clips."""
    import msgspec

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
            noise=noise,
            snr=ratios,
            progress=progress,
        )
    print(msgspec.json.encode(evaluation).decode() if format == "json" else table(evaluation))
    for problem in evaluation.problems:
        complain(f"counted as wrong: {problem}")
    if evaluation.problems:
        raise typer.Exit(1)


def table(evaluation: "Evaluation") -> str:
    lines = [
        f"{'Noise':>8}  {'Using':<6}{'Word error rate':>16}{'Errors/words':>14}{'Clips right':>13}{'Accepted':>10}"
    ]
    for result in evaluation.results:
        noise = "none" if result.snr_db is None else f"{result.snr_db:g} dB"
        counts = f"{result.word_errors}/{result.words}"
        rates = (
            f"{result.word_error_rate:>15.1f}%{counts:>14}{result.sentence_accuracy:>12.0f}%{result.accepted:>9.0f}%"
        )
        lines.append(f"{noise:>8}  {NAMES[result.modality]:<6}{rates}")
    return "\n".join(lines)


def _ratio(argument: str, follows_snr: bool) -> float:
    try:
        if follows_snr:
            return float(argument)
    except ValueError:
        pass
    raise SpeechreadError("invalid_request", f'"{argument}" is not an option of evaluate; see --help.')
