"""The final pass over one utterance: gathering candidate sentences, and scoring each under each modality."""

import math
from collections.abc import Mapping, Sequence

import msgspec
import numpy as np

from speechread.arrays import Flags, Floats
from speechread.blocks import Features
from speechread.decoding.aligner import Aligner
from speechread.decoding.endpointer import Segment
from speechread.decoding.first_pass import favour_pause_without_signal
from speechread.decoding.graphs import DICTATION, DecodingGraph, decoding_graph, dictation_graph
from speechread.decoding.levels import snr_db
from speechread.decoding.speakers import LEAST_PRESENCE
from speechread.evidence import Candidate, Evidence, Measures, ScoredAlignment
from speechread.hmm.alignment import align, best_path
from speechread.hmm.nbest import Hypothesis
from speechread.hmm.topology import PAUSE, Topology
from speechread.language.ranges import whole_words
from speechread.model.model import Model
from speechread.transcript import Modality

# Two separate lists often miss the sentence that fusion would pick, so mixed scores are searched too.
CANDIDATES_BY_AUDIO_WEIGHT = {0.3: 5, 0.7: 5, 1.0: 1}
CANDIDATES_FROM_ONE_TRACK = 8
# How many frames the sound may come after the picture. The first that fits best is taken.
LAGS = np.array([0, 4, -4, 8, -8, 12, -12, 16, -16, 20, 25, 30])


def gather_evidence(model: Model, segment: Segment) -> Evidence | None:
    """None if no track is alive or no sentence fits."""
    graphs: dict[Modality, DecodingGraph] = {}
    tracks: dict[Modality, Features] = {}
    scores: dict[Modality, Floats] = {}
    read: int | None = None
    for name, track in sorted(segment.tracks.items()):
        scorer, heard = model.scorers[name], segment.log_scores
        faces = track.each_face()
        places = [place for place, face in enumerate(faces) if face.present[segment.speech].mean() >= LEAST_PRESENCE]
        alive = [faces[place] for place in places]
        matrices = [scorer.log_scores(face, segment.speech) if heard is None else heard for face in alive]
        if not alive:
            continue
        if segment.grammar is not DICTATION:
            graph = decoding_graph(segment.grammar, scorer.lexicon, model.recipe.hmm.word_penalty)
        elif sentences := scorer.lexicon.dictated(matrices[0]):
            graph = dictation_graph(sentences, scorer.lexicon)
        else:
            continue
        sound = scores["audio"] if graphs.get("audio") is graph else None
        chosen = _speaking_face(graph, matrices, sound) if len(alive) > 1 else 0
        graphs[name], tracks[name], scores[name] = graph, alive[chosen], matrices[chosen]
        read = places[chosen] if name == "visual" else None
    for matrix in scores.values() if segment.log_scores is None else ():
        favour_pause_without_signal(matrix, tracks)
    evidence = evidence_from(model, graphs, scores, segment._replace(tracks=tracks)) if scores else None
    return evidence and msgspec.structs.replace(evidence, face=read)


def evidence_from(
    model: Model, graphs: Mapping[Modality, DecodingGraph], scores: Mapping[Modality, Floats], segment: Segment
) -> Evidence | None:
    """From each live track's (rows, states) log scores."""
    penalty, dictated = model.recipe.hmm.word_penalty, segment.grammar is DICTATION
    aligners = {name: Aligner(graphs[name], model.scorers[name], each, segment) for name, each in scores.items()}
    sentences: dict[tuple[str, ...], dict[Modality, ScoredAlignment]] = {}
    for words, found in _hypotheses(graphs, scores).items():
        alignments = {
            name: aligner.align(found[name]) if name in found else aligner.align_words(words, penalty)
            for name, aligner in aligners.items()
        }
        if None not in alignments.values():
            sentences[words] = {name: each for name, each in alignments.items() if each}
    for name in scores if sentences and not dictated else ():
        best = max((each[name] for each in sentences.values()), key=lambda each: each.log_score)
        if (again := model.scorers[name].second_opinion(segment.tracks[name], max(best.regrets))) is not None:
            aligner = Aligner(graphs[name], model.scorers[name], again, segment)
            shift = _pause_log_score(graphs[name], scores[name]) - _pause_log_score(graphs[name], again)
            for words, each in sentences.items():
                each[name] = _averaged(each[name], aligner.align_words(words, penalty), shift)
    candidates: dict[tuple[str, ...], Candidate] = {}
    for words, each in sentences.items():
        whole, parts = zip(*whole_words(words), strict=True)
        joined = {name: _joined(alignment, parts) for name, alignment in each.items()}
        earlier = (candidate.alignments for candidate in candidates.values())
        is_beaten = any(all(other[n].log_score > each[n].log_score for n in each) for other in earlier)
        slots = {} if is_beaten else segment.grammar.slots(words)
        candidates.setdefault(whole, Candidate(list(whole), slots, joined))
    tracks = {
        name: Measures(
            _pause_log_score(graphs[name], matrix),
            _quality(name, segment.tracks[name], segment.speech),
            _untaught_log_score(graphs[name].topology, matrix, penalty),
        )
        for name, matrix in scores.items()
    }
    evidence = Evidence(*segment.bounds, list(candidates.values()), tracks, model.calibration, dictated=dictated)
    return evidence if candidates else None


def _untaught_log_score(topology: Topology, log_scores: Floats, word_penalty: float) -> float | None:
    alignments = filter(None, (align(topology.chains, [entry], log_scores) for entry in topology.untaught))
    return max((float(each.log_score) - word_penalty for each in alignments), default=None)


def _averaged(first: ScoredAlignment, second: ScoredAlignment | None, shift: float) -> ScoredAlignment:
    """At the first one's times. `shift` puts the second's log score on the first's footing."""
    if second is None:
        return first
    shortfalls, regrets = (np.add([first.shortfalls, first.regrets], [second.shortfalls, second.regrets]) / 2).tolist()
    log_score = (first.log_score + second.log_score + shift) / 2
    return msgspec.structs.replace(first, log_score=log_score, shortfalls=shortfalls, regrets=regrets)


def _joined(alignment: ScoredAlignment, parts: Sequence[slice]) -> ScoredAlignment:
    """With each number's parts as one word."""
    if len(parts) == len(alignment.spans):
        return alignment
    spans = [(alignment.spans[part][0][0], alignment.spans[part][-1][1]) for part in parts]
    shortfalls, regrets = ([max(each[part]) for part in parts] for each in (alignment.shortfalls, alignment.regrets))
    fits = [min(alignment.fits[part]) for part in parts]
    return ScoredAlignment(alignment.log_score, spans, shortfalls, regrets, fits, alignment.worst_stretch)


def _quality(name: Modality, track: Features, speech: Flags) -> float:
    return float(track.present[speech].mean()) - 1 if name == "visual" else math.tanh(snr_db(track, speech) / 20)


def _pause_log_score(graph: DecodingGraph, log_scores: Floats) -> float:
    return float((log_scores[:, PAUSE] + graph.topology.chains.log_stay[PAUSE]).sum())


def _speaking_face(graph: DecodingGraph, faces: Sequence[Floats], sound: Floats | None) -> int:
    """The one whose lips, with the sound if there is any, make a sentence most likely beside a pause."""

    def gain(lips: Floats) -> float:
        together = lips
        if sound is not None:
            together = _in_step(graph, lips, sound, graph.n_best(lips, 1)) + lips[:, : graph.topology.state_count]
        best = best_path(graph.graph, graph.topology.chains, together)
        return best.log_score - _pause_log_score(graph, together) if best else -np.inf

    return int(np.argmax(list(map(gain, faces))))


def _in_step(graph: DecodingGraph, lips: Floats, sound: Floats, seen: Sequence[Hypothesis]) -> Floats:
    """The sound's scores of the states, moved in time to where they best fit the sentence that the lips show."""
    frames = (np.arange(len(sound)) + LAGS[:, np.newaxis]).clip(0, len(sound) - 1)
    path = align(graph.topology.chains, seen[0].words, lips) if seen else None
    fits = (sound[frames, path.states] - sound[frames, PAUSE]).sum(axis=1) if path else [0]
    moved: Floats = sound[frames[np.argmax(fits)], : graph.topology.state_count]
    return moved


def _hypotheses(
    graphs: Mapping[Modality, DecodingGraph], scores: Mapping[Modality, Floats]
) -> dict[tuple[str, ...], dict[Modality, Hypothesis]]:
    """Each sentence, as it was found for the tracks in whose units it was searched."""
    lists: list[tuple[list[Modality], list[Hypothesis]]]
    if len(scores) == 1 or (graph := graphs["visual"]) is not graphs["audio"]:
        lists = [([name], graphs[name].n_best(matrix, CANDIDATES_FROM_ONE_TRACK)) for name, matrix in scores.items()]
    else:
        lips = np.ascontiguousarray(scores["visual"][:, : graph.topology.state_count])
        seen = graph.n_best(lips, 1)
        difference = _in_step(graph, lips, scores["audio"], seen) - lips
        mixed = (graph.n_best(lips + weight * difference, n) for weight, n in CANDIDATES_BY_AUDIO_WEIGHT.items())
        lists = [(list(scores), hypotheses) for hypotheses in (seen, *mixed)]
    found: dict[tuple[str, ...], dict[Modality, Hypothesis]] = {}
    for names, hypotheses in lists:
        for hypothesis in hypotheses:
            sentence = tuple(graphs[names[0]].words_of(hypothesis.words))
            found.setdefault(sentence, {}).update(dict.fromkeys(names, hypothesis))
    return found
