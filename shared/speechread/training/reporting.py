"""What training tells the user: how the whole recogniser did on clips that it had not seen, and what would help."""

from collections import Counter, defaultdict
from statistics import fmean

import msgspec
import numpy as np
from scipy.special import softmax

from speechread.calibration import Calibration
from speechread.evidence import Evidence
from speechread.fusion.integration import fuse, rank
from speechread.model.model import CrossValidation
from speechread.training.dataset import Dataset
from speechread.training.trials import Trials
from speechread.transcript import CHOICE_NOUNS

LOOK_ALIKE_POSTERIOR, NEEDY_POSTERIOR, MOST_LISTED = 0.25, 0.75, 10


def report(trials: Trials, calibration: Calibration, dataset: Dataset) -> CrossValidation | None:
    def judged(evidence: Evidence) -> Evidence:
        return msgspec.structs.replace(evidence, calibration=calibration)

    right: dict[str, list[bool]] = defaultdict(list)
    accepted: dict[str, list[bool]] = defaultdict(list)
    posteriors: dict[str, list[float]] = defaultdict(list)
    confusions: dict[tuple[str, str], float] = defaultdict(float)
    weakest = "visual" if "visual" in dataset.modalities else "audio"
    for words, heard, found in trials.recognised:
        said, utterances = " ".join(words), [fuse(judged(evidence)) for evidence in found]
        right[heard].append(" ".join(utterance.text for utterance in utterances) == said)
        accepted[heard].append(right[heard][-1] and all(utterance.accepted for utterance in utterances))
        if heard == weakest:
            rivals = _posteriors(judged(max(found, key=lambda each: each.end - each.start))) if found else {}
            posteriors[said].append(rivals.pop(said, 0.0))
            for rival, posterior in rivals.items():
                if heard == "visual" and posterior >= LOOK_ALIKE_POSTERIOR:
                    confusions[min(said, rival), max(said, rival)] += posterior
    if not right:
        return None
    untaught: dict[str, list[bool]] = defaultdict(list)
    for trial in (trial for trial in trials.staged if trial.untaught and trial.plain):
        tracks = list(trial.evidence.tracks)
        untaught["av" if len(tracks) == 2 else tracks[0]].append(fuse(judged(trial.evidence)).accepted)
    # Only a phrase that is said again and again can be helped by another take of it.
    takes = Counter(" ".join(words) for words in dataset.transcripts)
    needy = {said: fmean(each) for said, each in posteriors.items() if takes[said] > 1}
    return CrossValidation(
        clips=max(map(len, right.values())),
        accuracy=_percentages(right),
        look_alikes=sorted(confusions, key=lambda pair: -confusions[pair])[:MOST_LISTED],
        needs_takes=sorted((said for said in needy if needy[said] < NEEDY_POSTERIOR), key=needy.__getitem__)[
            :MOST_LISTED
        ],
        measured_on=_measured_on(_percentages(accepted), _percentages(untaught)),
    )


def _posteriors(evidence: Evidence) -> dict[str, float]:
    ranking = rank(evidence)
    texts = (" ".join(candidate.words) for candidate in ranking.candidates)
    return dict(zip(texts, softmax(np.array(ranking.log_odds)).tolist(), strict=True))


def _percentages(outcomes: dict[str, list[bool]]) -> dict[str, float]:
    return {heard: round(100 * fmean(each), 1) for heard, each in outcomes.items()}


def _measured_on(accepted: dict[str, float], untaught: dict[str, float]) -> str:
    def listed(shares: dict[str, float]) -> str:
        return ", ".join(f"{CHOICE_NOUNS[heard]} {share:.0f}%" for heard, share in shares.items())

    rates = f"Right and accepted: {listed(accepted)}."
    if untaught:
        rates += f" Accepted as another phrase when their own was left out: {listed(untaught)}."
    return f"{rates} These clips are of the same people and sittings as the rest. Expect less on another day."
