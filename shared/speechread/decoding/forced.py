"""Forced alignment of a whole clip to words that are known."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from speechread.arrays import Floats
from speechread.blocks import FRAME_RATE_HZ, Features
from speechread.decoding.candidates import favour_pause_without_signal
from speechread.features.dynamics import movement, without_mean
from speechread.hmm.alignment import Alignment, align, pronounced
from speechread.hmm.topology import PAUSE, Topology
from speechread.model.model import Model
from speechread.pretrained.letters import is_letters, whole_words
from speechread.transcript import Interval, Modality

AUDIO_WEIGHT = 0.8


class Forced(NamedTuple):
    topology: Topology
    entries: Sequence[int]
    alignment: Alignment
    log_scores: Floats
    """(frames, states), of the tracks together."""

    def words(self) -> list[Interval]:
        edges = whole_words(self.topology, self.alignment.spans, len(self.log_scores))
        spans = (edges / FRAME_RATE_HZ).tolist()
        return [Interval(self.topology.words[entry], *span) for entry, span in zip(self.entries, spans, strict=True)]

    def phones(self) -> list[Interval]:
        """Empty for a model of whole words or of letters."""
        phones: list[Interval] = []
        for entry, (start, end) in (
            zip(self.entries, self.alignment.spans, strict=True)
            if self.topology.spelled and not is_letters(self.topology)
            else ()
        ):
            units = self.topology.entries[entry].units
            # Every state lasts a frame or more, so the changes of state mark out the word's chain.
            changes = start + np.flatnonzero(np.diff(self.alignment.states[start:end], prepend=PAUSE, append=PAUSE))
            edges = changes[np.cumsum([0, *(self.topology.state_counts[unit] for unit in units)])] / FRAME_RATE_HZ
            phones += map(Interval, (self.topology.units[unit] for unit in units), edges.tolist(), edges[1:].tolist())
        return phones


def _activity(face: Features) -> float:
    return float(movement(face).sum())


def force(model: Model, tracks: Mapping[Modality, Features], words: Sequence[str]) -> Forced | None:
    """None if there are too few frames. The spotter first finds the words, so that their mean can be subtracted."""
    topology, length = model.topology_for(words), max(map(len, tracks.values()))
    tracks = {
        name: max(track.fitted(length).each_face(), key=_activity)
        for name, track in tracks.items()
        if track.any_present.any()
    }
    if not tracks:
        return None
    shares = {"audio": AUDIO_WEIGHT, "visual": 1 - AUDIO_WEIGHT} if len(tracks) == 2 else dict.fromkeys(tracks, 1.0)

    def aligned(each: Mapping[Modality, Floats]) -> Forced | None:
        scores = np.sum([shares[name] * matrix[:, : topology.state_count] for name, matrix in each.items()], axis=0)
        favour_pause_without_signal(scores, tracks)
        entries = pronounced(topology, words, scores)
        alignment = align(topology.chains, entries, scores)
        return Forced(topology, entries, alignment, scores) if alignment else None

    rough = aligned({name: model.scorers[name].spotting_scores(t) for name, t in tracks.items()})
    # The pretrained scorer needs no mean, and in a personal model it does not share the lips' states.
    if rough is None or model.recipe.sound.scorer == "english":
        return rough
    speech = rough.alignment.states != PAUSE
    return aligned({name: model.scorers[name].final.log_scores(without_mean(t, speech)) for name, t in tracks.items()})
