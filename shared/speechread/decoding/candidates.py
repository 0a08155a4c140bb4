"""The final pass over one utterance: gathering candidate sentences, and scoring each under each modality."""

from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np

from speechread.arrays import Flags, Floats
from speechread.blocks import FRAME_RATE_HZ, Features
from speechread.decoding.events import Candidate, Evidence, Measures, Reading
from speechread.decoding.readings import Reader
from speechread.decoding.reliability import quality
from speechread.features.dynamics import without_mean
from speechread.hmm.alignment import align, best_path
from speechread.hmm.nbest import Hypothesis, n_best
from speechread.hmm.topology import PAUSE
from speechread.model.language import Language
from speechread.model.model import Model
from speechread.pretrained import dictation
from speechread.transcript import Modality

# Two separate lists often miss the sentence that fusion would pick, so mixed scores are searched too.
CANDIDATES_BY_AUDIO_WEIGHT = {0.3: 5, 0.7: 5, 1.0: 1}
CANDIDATES_FROM_ONE_TRACK = 8
# A track that is present for less of the speech than this is dead.
LEAST_PRESENCE = 0.3
# Log score a frame. Where no track has any signal, nobody is speaking.
NO_SIGNAL_PAUSE_BONUS = 3.0
# How many frames the sound may come after the picture. The first that fits best is taken.
LAGS = np.array([0, 4, -4, 8, -8, 12, -12, 16, -16, 20, 25, 30])


def favour_pause_without_signal(log_scores: Floats, tracks: Mapping[Modality, Features]) -> None:
    """Changes (frames, states) scores in place."""
    log_scores[~np.any([track.any_present for track in tracks.values()], axis=0), PAUSE] += NO_SIGNAL_PAUSE_BONUS


def gather_evidence(
    model: Model, language: Language, frames: Mapping[Modality, Features], speech: Flags, first_frame: int
) -> Evidence | None:
    """`speech` marks the frames that the first pass took for words. None if no track is alive or no sentence fits."""
    if language is dictation.any_letters():
        if (dictated := dictation.language_for(frames["audio"])) is None:
            return None
        language = dictated
    tracks: dict[Modality, Features] = {}
    scores: dict[Modality, Floats] = {}
    for name, track in sorted(frames.items()):
        if alive := [face for face in track.each_face() if face.present[speech].mean() >= LEAST_PRESENCE]:
            matrices = [model.scorers[name].final.log_scores(without_mean(face, speech)) for face in alive]
            sound = None if language.for_sound else scores.get("audio")
            chosen = _speaking_face(language, matrices, sound) if len(alive) > 1 else 0
            tracks[name], scores[name] = alive[chosen], matrices[chosen]
    for matrix in scores.values():
        favour_pause_without_signal(matrix, tracks)
    qualities = {name: quality(name, track, speech) for name, track in tracks.items()}
    return weigh_up(model, language, scores, qualities, first_frame) if scores else None


def weigh_up(
    model: Model,
    language: Language,
    scores: Mapping[Modality, Floats],
    qualities: Mapping[Modality, float],
    first_frame: int = 0,
) -> Evidence | None:
    """From each live track's (frames, states) log scores."""
    readers = {name: Reader(language.of(name), matrix, first_frame) for name, matrix in scores.items()}
    candidates = []
    for words, hypotheses in _hypotheses(language, scores).items():
        penalty = model.recipe.hmm.word_penalty
        readings = {
            name: reader.read(hypotheses[name]) if name in hypotheses else reader.read_words(words, penalty)
            for name, reader in readers.items()
        }
        if None not in readings.values():
            candidates.append(
                Candidate(list(words), language.grammar.slots(words), cast(dict[Modality, Reading], readings))
            )
    if not candidates:
        return None
    tracks = {
        name: Measures(_pause_log_score(language.of(name), matrix), qualities[name]) for name, matrix in scores.items()
    }
    end = first_frame + len(next(iter(scores.values())))
    return Evidence(first_frame / FRAME_RATE_HZ, end / FRAME_RATE_HZ, candidates, tracks, model.calibration)


def _pause_log_score(language: Language, log_scores: Floats) -> float:
    return float((log_scores[:, PAUSE] + language.topology.chains.log_stay[PAUSE]).sum())


def _speaking_face(language: Language, faces: Sequence[Floats], sound: Floats | None) -> int:
    """The one whose lips, with the sound if there is any, make a sentence most likely beside a pause."""

    def gain(lips: Floats) -> float:
        together = lips
        if sound is not None:
            seen = n_best(language.graph, language.topology.chains, lips, 1)
            together = _in_step(language, lips, sound, seen) + _columns(language, lips)
        best = best_path(language.graph, language.topology.chains, together)
        return best.log_score - _pause_log_score(language, together) if best else -np.inf

    return int(np.argmax(list(map(gain, faces))))


def _columns(language: Language, log_scores: Floats) -> Floats:
    """Without any that a scorer has besides the states'."""
    return log_scores[:, : language.topology.state_count]


def _in_step(language: Language, lips: Floats, sound: Floats, reading: Sequence[Hypothesis]) -> Floats:
    """The sound's scores, moved in time to where they best fit the lips' own reading."""
    frames = (np.arange(len(sound)) + LAGS[:, np.newaxis]).clip(0, len(sound) - 1)
    seen = align(language.topology.chains, reading[0].words, lips) if reading else None
    fits = (sound[frames, seen.states] - sound[frames, PAUSE]).sum(axis=1) if seen else [0]
    moved: Floats = _columns(language, sound)[frames[np.argmax(fits)]]
    return moved


def _hypotheses(
    language: Language, scores: Mapping[Modality, Floats]
) -> dict[tuple[str, ...], dict[Modality, Hypothesis]]:
    """Each sentence, as it was found for the tracks in whose units it was searched."""

    def search(name: Modality, matrix: Floats, count: int) -> list[Hypothesis]:
        return n_best(language.of(name).graph, language.of(name).topology.chains, matrix, count)

    lists: list[tuple[list[Modality], list[Hypothesis]]]
    if len(scores) == 1 or language.for_sound:
        lists = [([name], search(name, matrix, CANDIDATES_FROM_ONE_TRACK)) for name, matrix in scores.items()]
    else:
        lips = np.ascontiguousarray(_columns(language, scores["visual"]))
        seen = search("visual", lips, 1)
        difference = _in_step(language, lips, scores["audio"], seen) - lips
        mixed = (search("visual", lips + weight * difference, n) for weight, n in CANDIDATES_BY_AUDIO_WEIGHT.items())
        lists = [(list(scores), hypotheses) for hypotheses in (seen, *mixed)]
    found: dict[tuple[str, ...], dict[Modality, Hypothesis]] = {}
    for names, hypotheses in lists:
        words = language.of(names[0]).topology.words
        for hypothesis in hypotheses:
            sentence = tuple(words[entry] for entry in hypothesis.words)
            found.setdefault(sentence, {}).update(dict.fromkeys(names, hypothesis))
    return found
