"""The calibrate stage: the acoustic scales, the checks and the confidence, learnt from trials."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import get_args

import msgspec
import numpy as np
from rapidfuzz.distance import Levenshtein
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from speechread.arrays import Floats
from speechread.calibration import UNCALIBRATED, Calibration, Check, Checks, Heard, Weights
from speechread.evaluation.scoring import right_words
from speechread.fusion import cues
from speechread.fusion.integration import LOG_SCALES, Ranking, checked, rank
from speechread.model.model import Model
from speechread.training.dataset import Dataset
from speechread.training.folds import PLENTY_OF_CLIPS
from speechread.training.reporting import report
from speechread.training.thresholds import threshold
from speechread.training.trials import Trial, Trials
from speechread.transcript import Modality

MODALITIES: tuple[Modality, ...] = get_args(Modality)
# Each L2 penalty holds a set of weights near where it started. In trials.
SCALE_L2_WEIGHT, CHECK_L2_WEIGHT, WORD_L2_WEIGHT = 2.0, 0.02, 1.0
# What all the trials that ought to fail a check count for, beside all that ought to pass.
REFUSALS_SHARE: dict[Check, float] = {"speech": 0.15, "known": 0.3, "allowed": 0.15}
# A sentence with more of its words wrong than this is no example of what should be accepted.
MOST_WRONG_SHARE = 0.2
# Real words that were not taught are far harder to refuse than the made-up kinds, and matter most.
UNTAUGHT_WEIGHT = 6.0
# The finished mixtures fit all speech better than the drafts did, untaught words too, so a wide margin is needed.
UNTAUGHT_DEVIATIONS, MOST_MARGIN = 2.5, 3.0
# In log odds, for when no clip could be held out.
UNTRIED_HANDICAP = 8.0
# A word is as likely as the share of the odds that it has.
SUPPORT_ALONE = [0.0, 1.0, 0.0, 0.0]


def calibrated(model: Model, trials: Trials, dataset: Dataset) -> Model:
    """With its calibration, and with how the trials went in its provenance."""
    # A draft's network is half trained, and the finished one passes the checks by far more. A weight on that margin,
    # if it is learnt from few clips, can make every word seem certain.
    has_network = model.recipe.has_network(model.scorers)
    is_scarce = max(Counter(each.heard for each in trials.recognised).values(), default=0) < PLENTY_OF_CLIPS
    calibration = calibrate(model, trials.staged, words_weigh_checks=not (has_network and is_scarce))
    provenance = msgspec.structs.replace(model.provenance, cross_validation=report(trials, calibration, dataset))
    return replace(model, calibration=calibration, provenance=provenance)


def calibrate(
    model: Model, trials: Sequence[Trial], start: Calibration = UNCALIBRATED, words_weigh_checks: bool = True
) -> Calibration:
    """Each part is learnt with those before it in place."""
    spoken = [trial for trial in trials if trial.fault is None]
    calibration = msgspec.structs.replace(start, scales=_acoustic_scales(spoken, start))
    if model.recipe.prototypes.dimensions:
        thresholds = {**start.thresholds, **{name: threshold(trials, name) for name in model.scorers}}
        return msgspec.structs.replace(calibration, thresholds=thresholds, words=SUPPORT_ALONE)
    ranked = _ranked(trials, calibration)
    calibration = msgspec.structs.replace(calibration, checks=_against_untaught(ranked, _checks(ranked, start)))
    return msgspec.structs.replace(calibration, words=_words(_ranked(spoken, calibration), start, words_weigh_checks))


def _ranked(trials: Sequence[Trial], calibration: Calibration) -> list[tuple[Trial, Ranking]]:
    judged = [
        trial._replace(evidence=msgspec.structs.replace(trial.evidence, calibration=calibration)) for trial in trials
    ]
    return [(trial, rank(trial.evidence)) for trial in judged]


def _acoustic_scales(trials: Sequence[Trial], before: Calibration) -> dict[Modality, Weights]:
    """Makes the true sentence as likely as it can be among its rivals."""
    trials = [trial for trial in trials if any(each.words == trial.words for each in trial.evidence.candidates)]
    start = np.array([before.scales[name] for name in MODALITIES])
    width = max((len(trial.evidence.candidates) for trial in trials), default=1)
    rows, margins = np.zeros((len(trials), *start.shape)), np.zeros((len(trials), len(start), width))
    padding = np.full((len(trials), width), -np.inf)
    for number, (words, *_, evidence) in enumerate(trials):
        candidates = sorted(evidence.candidates, key=lambda each: each.words != words)
        padding[number, : len(candidates)] = 0
        for name in evidence.tracks:
            scores = np.array([each.alignments[name].log_score for each in candidates])
            rows[number, MODALITIES.index(name)] = cues.scale_cues(evidence, name)
            margins[number, MODALITIES.index(name), : len(scores)] = scores - scores[0]

    def loss(weights: Floats) -> tuple[float, Floats]:
        parts = np.exp(np.einsum("ntc,tc->nt", rows, weights).clip(None, LOG_SCALES[1]))[:, :, np.newaxis] * margins
        log_posteriors = log_softmax(parts.sum(axis=1) + padding, axis=1)
        return float(-log_posteriors[:, 0].sum()), np.einsum(
            "nk,ntk,ntc->tc", np.exp(log_posteriors), parts, rows, optimize=True
        )

    return dict(zip(MODALITIES, _minimised(loss, start, SCALE_L2_WEIGHT).tolist(), strict=True))


def _checks(trials: Sequence[tuple[Trial, Ranking]], before: Calibration) -> Checks:
    groups: dict[tuple[Heard, Check | None], list[tuple[list[float], float]]] = {}
    for trial, ranking in trials:
        winner = ranking.candidates[0]
        if trial.fault or Levenshtein.distance(winner.words, trial.words) <= MOST_WRONG_SHARE * len(trial.words):
            row = cues.check_cues(trial.evidence, winner, ranking.scales)
            groups.setdefault((ranking.heard, trial.fault), []).append(
                (row, UNTAUGHT_WEIGHT if trial.untaught else 1.0)
            )

    def learnt(check: Check, heard: Heard, start: Weights) -> Weights:
        passing, failing = groups.get((heard, None), []), groups.get((heard, check), [])
        if not (passing and failing):
            return start
        share = REFUSALS_SHARE[check] * len(passing) / len(failing)
        counts = [1.0] * len(passing) + [share * weight for _, weight in failing]
        truths = [True] * len(passing) + [False] * len(failing)
        return _logistic([row for row, _ in passing + failing], truths, counts, start, CHECK_L2_WEIGHT)

    return {
        check: {heard: learnt(check, heard, start) for heard, start in starts.items()}
        for check, starts in before.checks.items()
    }


def _against_untaught(trials: Sequence[tuple[Trial, Ranking]], checks: Checks) -> Checks:
    """Makes the check for known words as strict as it must be to refuse nearly all that was mostly untaught."""
    known = {}
    for heard, weights in checks["known"].items():
        odds = [
            cues.weighed(weights, cues.check_cues(trial.evidence, ranking.candidates[0], ranking.scales))
            for trial, ranking in trials
            if trial.untaught >= 0.5 and ranking.heard == heard
        ]
        # A few hopeless trials widen the spread, and must not push the limit far past the best of them.
        limit = min(np.mean(odds) + UNTAUGHT_DEVIATIONS * np.std(odds), max(odds) + MOST_MARGIN) if odds else 0
        excess = max(float(limit), 0) + UNTRIED_HANDICAP * (not trials)
        known[heard] = [round(weights[0] - excess, 4), *weights[1:]]
    return {**checks, "known": known}


def _words(trials: Sequence[tuple[Trial, Ranking]], before: Calibration, weigh_checks: bool) -> Weights:
    rows: list[list[float]] = []
    right: list[bool] = []
    for trial, ranking in trials:
        winner, passes = ranking.candidates[0], math.prod(checked(trial.evidence, ranking).values())
        rows += cues.word_cues(winner, ranking.supports(), ranking.scales, passes)
        right += right_words(trial.words, winner.words)
    # The checks' cue is the last.
    used = len(before.words) - (not weigh_checks)
    weights = _logistic([row[:used] for row in rows], right, [1.0] * len(rows), before.words[:used], WORD_L2_WEIGHT)
    return weights if weigh_checks else [*weights, 0.0]


def _logistic(
    rows: list[list[float]], truths: list[bool], counts: list[float], start: Weights, l2_weight: float
) -> Weights:
    signed = np.reshape(rows, (-1, len(start))) * np.where(truths, 1, -1)[:, np.newaxis]

    def loss(weights: Floats) -> tuple[float, Floats]:
        margins = signed @ weights
        return float(np.logaddexp(0, -margins) @ counts), -(expit(-margins) * counts) @ signed

    learnt: Weights = _minimised(loss, np.array(start), l2_weight).tolist()
    return learnt


def _minimised(loss: Callable[[Floats], tuple[float, Floats]], start: Floats, l2_weight: float) -> Floats:
    """`loss` also gives its gradient."""

    def penalised(flat: Floats) -> tuple[float, Floats]:
        value, gradient = loss(flat.reshape(start.shape))
        away = flat - start.ravel()
        return value + l2_weight * float(away @ away) / 2, gradient.ravel() + l2_weight * away

    best: Floats = minimize(penalised, start.ravel(), jac=True, method="L-BFGS-B").x.reshape(start.shape).round(4)
    return best
