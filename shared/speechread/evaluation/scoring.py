"""The arithmetic of evaluation: which words are right, how sure a rate is, and how honest confidences are."""

from collections.abc import Iterator, Sequence

import numpy as np
from rapidfuzz.distance import Levenshtein

from speechread.arrays import Floats

RESAMPLINGS = 2000
CALIBRATION_BINS = 10


def right_words(said: Sequence[str], heard: Sequence[str]) -> list[bool]:
    """For each word that was heard."""
    steps = Levenshtein.opcodes(said, heard)
    return [step.tag == "equal" for step in steps for _ in range(step.dest_start, step.dest_end)]


def confusions(said: Sequence[str], heard: Sequence[str]) -> Iterator[tuple[str, str]]:
    """(said, heard) for each error. The first is empty for an insertion, and the second for a deletion."""
    for edit in Levenshtein.editops(said, heard):
        yield "" if edit.tag == "insert" else said[edit.src_pos], "" if edit.tag == "delete" else heard[edit.dest_pos]


def resampled_rates(errors: Sequence[int], words: Sequence[int]) -> Floats:
    """Error rates in percent for new draws of whole clips (the bootstrap). Equally many clips get the same draws."""
    random, counts = np.random.default_rng(0), np.array([errors, words])
    totals = np.array([counts[:, random.integers(len(words), size=len(words))].sum(axis=1) for _ in range(RESAMPLINGS)])
    rates: Floats = 100 * totals[:, 0] / totals[:, 1]
    return rates


def interval(rates: Floats) -> tuple[float, float]:
    """The middle 95%."""
    low, high = np.percentile(rates, [2.5, 97.5]).tolist()
    return low, high


def error_interval(errors: Sequence[int], words: Sequence[int]) -> tuple[float, float]:
    """Of the error rate. Resampling clips with no errors would claim certainty, so those get the binomial bound."""
    return interval(resampled_rates(errors, words)) if any(errors) else (0.0, 100 * (1 - 0.025 ** (1 / sum(words))))


def p_value(differences: Floats, differing_clips: int) -> float:
    """Two-sided, for resampled differences against none."""
    resampled = 2 * (1 + min((differences <= 0).sum(), (differences >= 0).sum())) / (1 + len(differences))
    # Resampling a few clips overstates the evidence: chance alone would put them all on one side this often.
    return float(min(1, max(resampled, 2.0 ** (1 - differing_clips))))


def calibration_bins(confidences: Sequence[float], right: Sequence[bool]) -> list[tuple[float, float, int]]:
    """(mean confidence, share right, words) for each tenth of the range that holds any."""
    values, marks = np.array(confidences), np.array(right)
    bins = np.minimum(values * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    return [
        (float(values[bins == n].mean()), float(marks[bins == n].mean()), int((bins == n).sum()))
        for n in np.unique(bins)
    ]


def calibration_error(confidences: Sequence[float], right: Sequence[bool]) -> float | None:
    bins = calibration_bins(confidences, right)
    return sum(abs(mean - share) * count for mean, share, count in bins) / len(right) if bins else None


def auroc(confidences: Sequence[float], right: Sequence[bool]) -> float | None:
    """The chance that a right word is more confident than a wrong one. None unless there are both."""
    values, marks = np.array(confidences), np.array(right, np.bool_)
    if marks.all() or not marks.any():
        return None
    wrong = np.sort(values[~marks])
    below = np.searchsorted(wrong, values[marks], "left") + np.searchsorted(wrong, values[marks], "right")
    return float(below.mean() / (2 * len(wrong)))
