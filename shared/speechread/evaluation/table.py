"""Several evaluations as one table, with a row for each model, fold and condition."""

import csv
import io
from collections.abc import Iterator, Sequence

from speechread.corpus.manifest import spreadsheet_text
from speechread.evaluation.results import Evaluation, Result

ALL_FOLDS = "all"


def table_rows(evaluations: Sequence[Evaluation]) -> Iterator[tuple[Evaluation, str, Result]]:
    """Each result with its evaluation and the name of its fold, which is empty where there are no folds."""
    for whole in evaluations:
        for fold, part in (*whole.folds.items(), (ALL_FOLDS if whole.folds else "", whole)):
            yield from ((part, fold, result) for result in part.results)


def csv_table(evaluations: Sequence[Evaluation]) -> str:
    """Rates are percentages. A figure that is not known is left empty."""
    rows = [_cells(*row) for row in table_rows(evaluations)]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([rows[0].keys(), *(map(_written, row.values()) for row in rows)])
    return text.getvalue()


def _cells(evaluation: Evaluation, fold: str, result: Result) -> dict[str, str | float | None]:
    overlap = evaluation.overlap
    figures = (
        *("modality", "snr_db", "clips", "words", "substitutions", "deletions", "insertions", "word_error_rate"),
        *("character_error_rate", "sentence_accuracy", "accepted", "right_accepted", "wrong_accepted"),
    )
    return {
        "model": evaluation.model,
        "version": evaluation.version,
        "fold": fold,
        **{name: getattr(result, name) for name in figures},
        "interval_low": result.interval[0],
        "interval_high": result.interval[1],
        "clips_in_training": overlap.clips if overlap else None,
        "speakers_in_training": len(overlap.speakers) if overlap else None,
    }


def _written(cell: str | float | None) -> str | float | None:
    return spreadsheet_text(cell) if isinstance(cell, str) else cell and round(cell, 2)
