"""The final pass over one utterance: gathering candidate sentences, and scoring each under each modality."""

from collections.abc import Mapping

import numpy as np

from speechread.arrays import Flags, Floats
from speechread.blocks import FRAME_RATE_HZ, Features
from speechread.decoding.events import Candidate, Evidence, Reading
from speechread.decoding.reliability import snr_db
from speechread.features.dynamics import without_mean
from speechread.hmm.alignment import align
from speechread.hmm.graph import Graph
from speechread.hmm.nbest import Hypothesis, n_best
from speechread.hmm.topology import PAUSE, Chains, Topology
from speechread.model.model import Language, Model
from speechread.transcript import Modality

# Two separate lists often miss the sentence that fusion would pick, so mixed scores are searched too.
CANDIDATES_BY_AUDIO_WEIGHT = {0.0: 2, 0.3: 5, 0.7: 5, 1.0: 2}
CANDIDATES_FROM_ONE_TRACK = 8
# A track that is present for less of the speech than this is dead.
LEAST_PRESENCE = 0.3
# Log score a frame. Where no track has any signal, nobody is speaking.
NO_SIGNAL_PAUSE_BONUS = 3.0


def favour_pause_without_signal(log_scores: Floats, tracks: Mapping[Modality, Features]) -> None:
    """Changes (frames, states) scores in place."""
    log_scores[~np.any([track.present for track in tracks.values()], axis=0), PAUSE] += NO_SIGNAL_PAUSE_BONUS


def gather_evidence(
    model: Model, language: Language, frames: Mapping[Modality, Features], speech: Flags, first_frame: int
) -> Evidence | None:
    """`speech` marks the frames that the first pass took for words. None if no track is alive or no sentence fits."""
    alive = {name: track for name, track in frames.items() if track.present[speech].mean() >= LEAST_PRESENCE}
    if not alive:
        return None
    scores = {name: model.scorers[name].final.log_scores(without_mean(track, speech)) for name, track in alive.items()}
    for matrix in scores.values():
        favour_pause_without_signal(matrix, alive)
    grammar, graph, topology = language
    chains = topology.chains
    ceilings = {name: matrix.max(axis=1) for name, matrix in scores.items()}
    candidates = []
    for hypothesis in _hypotheses(graph, topology, scores):
        words = [topology.words[word] for word in hypothesis.words]
        readings = {name: _read(chains, hypothesis, scores[name], ceilings[name], first_frame) for name in scores}
        candidates.append(Candidate(words, grammar.slots(words), readings))
    if not candidates:
        return None
    snr = snr_db(alive["audio"], speech) if "audio" in alive else None
    pauses = {name: float((matrix[:, PAUSE] + chains.log_stay[PAUSE]).sum()) for name, matrix in scores.items()}
    return Evidence(first_frame / FRAME_RATE_HZ, (first_frame + len(speech)) / FRAME_RATE_HZ, candidates, pauses, snr)


def _hypotheses(graph: Graph, topology: Topology, scores: Mapping[Modality, Floats]) -> list[Hypothesis]:
    chains = topology.chains
    if len(scores) == 1:
        return n_best(graph, chains, next(iter(scores.values())), CANDIDATES_FROM_ONE_TRACK)
    difference = scores["audio"] - scores["visual"]
    found = {
        tuple(topology.words[entry] for entry in hypothesis.words): hypothesis
        for weight, count in CANDIDATES_BY_AUDIO_WEIGHT.items()
        for hypothesis in n_best(graph, chains, scores["visual"] + weight * difference, count)
    }
    return list(found.values())


def _read(chains: Chains, hypothesis: Hypothesis, log_scores: Floats, ceiling: Floats, first_frame: int) -> Reading:
    alignment = align(chains, hypothesis.words, log_scores)
    assert alignment is not None, "the search has just found a path for these words"
    lost = np.append(0, np.cumsum(ceiling - log_scores[np.arange(len(ceiling)), alignment.states], dtype=np.float64))
    starts, ends = alignment.spans.T
    spans = [(start, end) for start, end in ((first_frame + alignment.spans) / FRAME_RATE_HZ).tolist()]
    shortfalls = ((lost[ends] - lost[starts]) / (ends - starts)).tolist()
    return Reading(alignment.log_score + hypothesis.grammar_log_weight, spans, shortfalls)
