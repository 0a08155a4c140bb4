"""Whether an utterance is the taught phrase that it most resembles, for tracks that are scored by prototypes.

A few takes cannot teach a check with many weights. Cosines mean the same for everyone, so the weights are fixed, and a
model learns only where its threshold lies.
"""

import math
from collections.abc import Mapping
from statistics import fmean

from speechread.evidence import Candidate, Evidence
from speechread.fusion.cues import weighed
from speechread.hmm.prototypes import SCALE
from speechread.transcript import Modality

# On the cues of `score`. A step of 1 in the result is about a step of 1 in the log odds.
WEIGHTS: dict[Modality, list[float]] = {"audio": [18.0, 7.0, -20.0, 1.2, -2.7], "visual": [12.0, 1.0, -30.0, 1.0, -1.0]}
# With no other sentence to lead, there is no evidence of this kind, so a modest lead is assumed.
LONE_LEAD = 2.0
# Leaving a whole phrase out does not show how well one with a single other word would sound. The lips' threshold allows
# for that already, since to them many phrases are near misses.
NEAR_MISS_COST, MOST_COSTED_WORDS = 1.4, 3
# A worse stretch than this is a word too many, which no good fit elsewhere can make up for.
LONGEST_USUAL_STRETCH = 3.0
# On another day the lips fit badly whatever is said, which must not silence a clear voice.
STRONGEST_LIP_VETO = -2.0
# Two tracks pass together by chance less often than one does.
AGREEMENT = 0.3
# About 22 dB.
CLEAN_QUALITY = 0.8


def score(evidence: Evidence, winner: Candidate, name: Modality) -> float:
    alignment, untaught = winner.alignments[name], evidence.tracks[name].untaught_log_score
    rivals = [each.alignments[name].log_score for each in evidence.candidates if each is not winner]
    lead = min(((alignment.log_score - rival) / SCALE for rival in rivals), default=LONE_LEAD)
    if untaught is not None:
        lead = min(lead, (alignment.log_score - untaught) / SCALE)
    cues = [
        fmean(alignment.fits, [max(end - start, 0.01) for start, end in alignment.spans]) / SCALE,
        min(alignment.fits) / SCALE,
        evidence.gain_and_shortfall(winner, name)[1] / SCALE,
        math.copysign(math.log1p(abs(lead)), lead),
        math.log1p(alignment.worst_stretch / SCALE),
    ]
    return weighed(WEIGHTS[name], cues)


def shares(evidence: Evidence, scales: Mapping[Modality, float]) -> dict[Modality, float]:
    """Each track's say in the checks. Noisy sound still helps to choose a phrase when it can no longer confirm one."""
    weights = dict(scales)
    if "audio" in weights and "audio" in evidence.calibration.thresholds:
        weights["audio"] *= min(max(evidence.tracks["audio"].quality / CLEAN_QUALITY, 0.05), 1) ** 2
    return {name: weight / sum(weights.values()) for name, weight in weights.items()}


def log_odds(evidence: Evidence, winner: Candidate, name: Modality, with_both: bool) -> float:
    """0 at the model's threshold, which falls as the sound gets noisier, since every score does."""
    track = evidence.tracks[name]
    odds = score(evidence, winner, name) - weighed(evidence.calibration.thresholds[name], [1.0, track.quality])
    odds -= max(winner.alignments[name].worst_stretch / SCALE - LONGEST_USUAL_STRETCH, 0)
    if name == "audio":
        odds -= NEAR_MISS_COST * math.log(min(len(winner.words), MOST_COSTED_WORDS))
    if with_both:
        odds = (max(odds, STRONGEST_LIP_VETO) if name == "visual" else odds) + AGREEMENT
    if track.untaught_log_score is None:
        return odds
    # However well it fits, it must not look more like something that was marked as none of the phrases.
    return min(odds, (winner.alignments[name].log_score - track.untaught_log_score) / SCALE)
