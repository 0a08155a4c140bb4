"""Forced alignment of a whole clip to words that are known."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from speechread.arrays import Floats
from speechread.blocks import FRAME_RATE_HZ, Features
from speechread.decoding.config import EndpointerConfig
from speechread.decoding.first_pass import Frames, favour_pause_without_signal
from speechread.decoding.graphs import free_graph
from speechread.decoding.windows import Windows
from speechread.errors import SpeechreadError
from speechread.features.dynamics import movement
from speechread.hmm.alignment import Alignment, align, best_path, pronounced
from speechread.hmm.lexicon import Lexicon
from speechread.hmm.topology import PAUSE, Topology
from speechread.language.grammar import require_known_words
from speechread.limits import MAX_ALIGNED_SECONDS
from speechread.model.model import Model
from speechread.transcript import Interval, Modality

AUDIO_WEIGHT = 0.8
# Another sentence of a small grammar, which shares some words with the true one, scores up to about this.
DEFAULT_MIN_SCORE = 0.8


class Forced(NamedTuple):
    topology: Topology
    entries: Sequence[int]
    alignment: Alignment
    log_scores: Floats
    """(rows, states), of the tracks together."""
    frame_rate: int
    lexicon: Lexicon

    def scores(self) -> tuple[float, list[float]]:
        """Of the text and of each word, from 0 to 1.

        The best string of any units gains so much over a pause; the text's score is its own share of that gain. As a
        ratio it holds for every kind of scorer. A word's loss is measured against the mean gain of a word.
        """
        free, rows = free_graph(self.lexicon), np.arange(len(self.log_scores))
        best = best_path(free.graph, free.topology.chains, self.log_scores) or self.alignment
        own, rival = (self.log_scores[rows, path.states].astype(np.float64) for path in (self.alignment, best))
        gain = max(own.sum(), rival.sum()) - self.log_scores[:, PAUSE].sum(dtype=np.float64)
        if gain <= 0:
            return 0.0, [0.0] * len(self.entries)
        # Each word also answers for the pause after it, and the first for the one before: speech may lie there too.
        losses = np.add.reduceat(rival - own, [0, *self.alignment.spans[1:, 0]]) / gain
        whole, *each_word = (1 - np.append(losses.sum(), losses * len(losses))).clip(0, 1).round(3).tolist()
        return whole, each_word

    def words(self) -> list[Interval]:
        spans = (self.alignment.spans / self.frame_rate).tolist()
        return [Interval(self.topology.words[entry], *span) for entry, span in zip(self.entries, spans, strict=True)]

    def phones(self) -> list[Interval]:
        phones: list[Interval] = []
        for entry, (start, end) in zip(self.entries, self.alignment.spans, strict=True):
            units = self.topology.entries[entry].units
            # Every state lasts a frame or more, so the changes of state mark out the word's chain.
            changes = start + np.flatnonzero(np.diff(self.alignment.states[start:end], prepend=PAUSE, append=PAUSE))
            edges = changes[np.cumsum([0, *(self.topology.state_counts[unit] for unit in units)])] / self.frame_rate
            names = (self.topology.units[unit] for unit in units)
            phones += map(Interval, names, edges[:-1].tolist(), edges[1:].tolist(), strict=True)
        return phones


def activity(face: Features) -> float:
    return float(movement(face).sum())


def require_alignable(frames: int, clip_name: str) -> None:
    if frames > MAX_ALIGNED_SECONDS * FRAME_RATE_HZ:
        raise SpeechreadError("too_large", f'"{clip_name}" is over {MAX_ALIGNED_SECONDS} s, too long to align.')


def force_text(model: Model, tracks: Frames, words: Sequence[str], clip_name: str) -> Forced:
    """For a user's text, which may not fit the model or the clip."""
    require_known_words(dict.fromkeys(words), model.lexicon.forms, "The text")
    require_alignable(max(map(len, tracks.values()), default=0), clip_name)
    if not tracks or (forced := force(model, tracks, words)) is None:
        raise SpeechreadError("invalid_media", f'"{clip_name}" has too little sound or face for these words.', "file")
    return forced


def force(model: Model, tracks: Frames, words: Sequence[str]) -> Forced | None:
    """None if there are too few frames. The first pass finds the words, so that their mean can be subtracted."""
    topology, length = model.lexicon.topology(words), max(map(len, tracks.values()))
    tracks = {
        name: max(track.fitted(length).each_face(), key=activity)
        for name, track in tracks.items()
        if track.any_present.any()
    }
    if not tracks:
        return None
    shares = {"audio": AUDIO_WEIGHT, "visual": 1 - AUDIO_WEIGHT} if len(tracks) == 2 else dict.fromkeys(tracks, 1.0)

    def aligned(each: Mapping[Modality, Floats], frame_rate: int = FRAME_RATE_HZ) -> Forced | None:
        scores = np.sum([shares[name] * matrix[:, : topology.state_count] for name, matrix in each.items()], axis=0)
        favour_pause_without_signal(scores, tracks)
        entries = pronounced(topology, words, scores)
        alignment = align(topology.chains, entries, scores)
        return Forced(topology, entries, alignment, scores, frame_rate, model.lexicon) if alignment else None

    scorers = {name: model.scorers[name] for name in tracks}
    passes = {name: scorer.first_pass for name, scorer in scorers.items() if scorer.first_pass}
    if not passes:
        windows = Windows(scorers["audio"], EndpointerConfig())
        heard = [scored.log_scores for scored in (*windows.feed(tracks, dictating=True), *windows.flush())]
        return aligned({"audio": np.concatenate(heard)}, windows.frame_rate) if heard else None
    rough = aligned({name: passes[name].log_scores(track) for name, track in tracks.items()})
    # Scorers with units of their own cannot improve on an alignment of the first pass's.
    if rough is None or any(scorer.lexicon is not model.lexicon for scorer in scorers.values()):
        return rough
    return aligned({name: scorers[name].log_scores(t, rough.alignment.states != PAUSE) for name, t in tracks.items()})
