"""An evaluation as one HTML page that needs no other file."""

from collections import Counter
from pathlib import Path

from speechread.atomic_files import write_output
from speechread.evaluation import scoring
from speechread.evaluation.results import Evaluation, judged_words
from speechread.transcript import CHOICE_NOUNS

MOST_CONFUSIONS, MOST_CLIPS = 15, 20


def write_report(evaluation: Evaluation, clips_name: str, noise_name: str, path: Path) -> None:
    import jinja2

    outcomes = [outcome for column in evaluation.outcomes for outcome in column]
    choices = list(dict.fromkeys(result.modality for result in evaluation.results))
    # The lips give the same result in every noise, and must count once.
    distinct = [each for each in outcomes if each.modality != "visual" or each.snr_db is None]
    by_choice = {choice: [each for each in distinct if each.modality == choice] for choice in choices}
    confusions = {
        choice: Counter(pair for each in own for pair in scoring.confusions(each.said, each.heard)).most_common(
            MOST_CONFUSIONS
        )
        for choice, own in by_choice.items()
    }
    ratios = sorted({result.snr_db for result in evaluation.results if result.snr_db is not None})
    worst = sorted(
        (each for each in by_choice[choices[-1]] if each.errors),
        key=lambda each: (each.snr_db is not None, -(each.snr_db or 0), -each.errors / len(each.said)),
    )
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("speechread.evaluation", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    page = templates.get_template("report.html").render(
        evaluation=evaluation,
        clips_name=clips_name,
        noise_name=noise_name,
        nouns=CHOICE_NOUNS,
        ratios=[*ratios, None],
        highest=10 * (1 + int(max(result.interval[1] for result in evaluation.results)) // 10),
        confusions=confusions,
        bins={choice: scoring.calibration_bins(*judged_words(own)) for choice, own in by_choice.items()},
        worst=worst[:MOST_CLIPS],
    )
    write_output(path, page.encode(errors="replace"), "report")
