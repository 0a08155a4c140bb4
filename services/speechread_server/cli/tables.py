"""Evaluations as text for a terminal."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from speechread.transcript import CHOICE_NOUNS

if TYPE_CHECKING:
    from speechread.evaluation.results import Evaluation, Result

HEADINGS = (
    *("Model", "Version", "Fold", "Noise", "Using", "WER", "95% interval", "Sub", "Del", "Ins", "Words", "CER"),
    *("Clips right", "Accepted", "Of right", "Of wrong"),
)
TEXT_COLUMNS = 5


def joint_table(evaluations: Sequence[Evaluation]) -> str:
    """For several models, recipes or folds."""
    from speechread.evaluation.table import table_rows

    rows = [HEADINGS, *(_cells(*row) for row in table_rows(evaluations))]
    columns = []
    for number, column in enumerate(zip(*rows, strict=True)):
        pad, width = str.ljust if number < TEXT_COLUMNS else str.rjust, max(map(len, column))
        if any(column[1:]):
            columns.append([pad(cell, width) for cell in column])
    return "\n".join(map("  ".join, zip(*columns, strict=True)))


def _cells(evaluation: Evaluation, fold: str, result: Result) -> tuple[str, ...]:
    return (
        *(evaluation.model, evaluation.version, fold, result.noise, CHOICE_NOUNS[result.modality]),
        *(f"{result.word_error_rate:.1f}%", _interval(result)),
        *map(str, (result.substitutions, result.deletions, result.insertions, result.words)),
        f"{result.character_error_rate:.1f}%",
        *map(_share, (result.sentence_accuracy, result.accepted, result.right_accepted, result.wrong_accepted)),
    )


def table(evaluation: Evaluation) -> str:
    lines = ["   Noise  Using  Word error rate   95% interval  Errors/words  Clips right  Accepted  Of wrong"]
    for result in evaluation.results:
        counts, interval = f"{result.word_errors}/{result.words}", _interval(result)
        shares = f"{result.sentence_accuracy:>12.0f}%{result.accepted:>9.0f}%{_share(result.wrong_accepted):>10}"
        lines.append(f"{_condition(result)}{result.word_error_rate:>15.1f}%{interval:>15}{counts:>14}{shares}")
    return "\n".join(lines)


def details(evaluation: Evaluation) -> str:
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


def _condition(result: Result) -> str:
    return f"{result.noise:>8}  {CHOICE_NOUNS[result.modality]:<6}"


def _interval(result: Result) -> str:
    return "{:.1f} to {:.1f}".format(*result.interval)


def _share(percentage: float | None) -> str:
    return "-" if percentage is None else f"{percentage:.0f}%"
