"""The first pass: a running search that finds where each utterance lies.

Speech is whatever a sentence of the grammar, or else the filler, explains better than a pause does. That needs no
threshold on loudness or movement, so it holds in noise, with no sound at all, and while someone chews.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from speechread.arrays import Flags, Floats, Ints
from speechread.blocks import FRAME_RATE_HZ, Features
from speechread.decoding.config import EndpointerConfig
from speechread.decoding.first_pass import Frames, Scored, Windows, first_pass_of
from speechread.decoding.graphs import DICTATION, DecodingGraph, decoding_graph
from speechread.decoding.levels import levels_db, loud_span
from speechread.hmm.graph import NONE
from speechread.hmm.topology import FILLER, PAUSE
from speechread.hmm.viterbi import Viterbi
from speechread.language.grammar import Grammar
from speechread.limits import MAX_UTTERANCE_SECONDS
from speechread.model.model import Model

NO_WORDS = np.zeros((0, 2), np.int64)


class Segment(NamedTuple):
    """One utterance with its margins, for the final pass."""

    grammar: Grammar
    first_frame: int
    tracks: Frames
    speech: Flags
    """The frames that were taken for words."""
    log_scores: Floats | None = None
    """The sound's, if the first pass has run its scorer already."""
    is_explained: bool = True
    """False for a mere loud sound."""

    @property
    def seconds(self) -> tuple[float, float]:
        start, end = (self.first_frame + np.flatnonzero(self.speech)[[0, -1]] + [0, 1]) / FRAME_RATE_HZ
        return float(start), float(end)


class _Search:
    """One search for one utterance. Its rows count from `first_row`, and come at `rate` a second."""

    def __init__(
        self, graph: DecodingGraph, first_row: int, rate: int, config: EndpointerConfig, patience: float
    ) -> None:
        self.graph, self.first_row, self._rate, self._config = graph, first_row, rate, config
        arcs = graph.graph
        is_final, is_open = arcs.final_log_weight > -np.inf, np.diff(arcs.first_arc) > 0
        pauses = np.where(is_open, config.pause_when_open, config.pause_when_complete)
        pauses = np.where(is_final, pauses, config.pause_when_unfinished)
        shifts = np.zeros(len(pauses))
        if graph.grammar is not DICTATION:
            shifts[0] = -config.deferred_share * arcs.best_log_weight[0]
        final_log_weight = arcs.final_log_weight - shifts[0]
        if arcs.filler_node != NONE:
            pauses = np.maximum(pauses, config.pause_between_sentences)
            is_dictation = graph.grammar is DICTATION
            pauses[arcs.filler_node] = config.pause_in_dictation if is_dictation else config.pause_between_sentences
            shifts[arcs.filler_node] = -arcs.best_log_weight[arcs.filler_node] - config.filler_penalty * (
                not is_dictation
            )
            final_log_weight[arcs.filler_node] = 0
        self._pauses = np.round(patience * pauses * rate)
        self._gap = round(config.pause_between_sentences * rate) if patience < math.inf else 10**9
        arcs = arcs._replace(
            log_weight=arcs.log_weight + shifts[arcs.source],
            best_log_weight=arcs.best_log_weight + shifts,
            final_log_weight=final_log_weight,
        )
        self.viterbi = Viterbi(arcs, graph.topology.chains, restart_frames=self._gap * (arcs.filler_node != NONE))
        self._leader = NONE, NONE

    def feed(self, log_scores: Floats) -> int | None:
        """The number of rows after which the search should stop, if it should within these."""
        rows = self.viterbi.frames + 1 + np.arange(len(log_scores))
        leaders = self.viterbi.feed(log_scores)
        self._leader = int(leaders.arc[-1]), int(leaders.previous[-1])
        paused = np.where(leaders.node == NONE, -1, rows - leaders.start)
        needed = np.where(leaders.previous == NONE, self._config.idle * self._rate, self._pauses[leaders.node])
        stops = (paused >= needed) | (rows >= MAX_UTTERANCE_SECONDS * self._rate)
        # A sentence is over once another has followed it, even if that one may go on.
        for row in np.flatnonzero(paused == self._gap):
            stops[row] |= len(self._sentences(leaders.previous[row])) > 1
        return int(rows[stops.argmax()]) if stops.any() else None

    def words(self) -> list[str]:
        """Of the sentence that is being said."""
        arc, previous = self._leader
        arcs = self.viterbi.word_ends.arc[self._sentences(previous)[-1]].tolist() + [arc] * (arc != NONE)
        return self.graph.words_of(self.viterbi.graph.word[arcs].tolist())

    def best_sentence(self, log_scores: Floats) -> tuple[Ints, int]:
        """The spans of the first sentence on the best path through these rows, and the row at which it was decided.

        There are none unless that path beats pausing throughout.
        """
        ends, graph, rows = self.viterbi.word_ends, self.viterbi.graph, len(log_scores)
        count = np.searchsorted(ends.end, rows, side="right")
        pausing = np.cumsum(log_scores[:, PAUSE] + self.viterbi.chains.log_stay[PAUSE], dtype=np.float64)
        gains = ends.log_score[:count] + graph.final_log_weight[graph.target[ends.arc[:count]]]
        gains -= pausing[ends.end[:count] - 1]
        if not count or gains.max() <= 0:
            return NO_WORDS, rows
        path, *later = self._sentences(int(gains.argmax()))
        spans = np.column_stack([ends.start[path], ends.end[path]]).astype(np.int64)
        if later:
            return spans, int(ends.start[later[0][0]])
        if rows >= MAX_UTTERANCE_SECONDS * self._rate and len(path) > 2 and graph.source[ends.arc[path[0]]]:
            # Talk that goes on past the limit is parted at its longest late pause.
            gaps = (spans[1:, 0] - spans[:-1, 1] + 1) * spans[1:, 0]
            return spans[: gaps.argmax() + 1], int(spans[gaps.argmax() + 1, 0])
        return spans, rows

    def _sentences(self, word_end: int) -> list[Ints]:
        path, graph = np.array(self.viterbi.history(word_end), np.int64), self.viterbi.graph
        arcs = self.viterbi.word_ends.arc[path]
        return np.split(path, 1 + np.flatnonzero(graph.source[arcs[1:]] != graph.target[arcs[:-1]]))


class Endpointer:
    """Fed frames, yields segments. It keeps only the utterance in progress, so it can run all day."""

    def __init__(self, model: Model, grammar: Grammar, config: EndpointerConfig) -> None:
        self._model, self._grammar, self._config = model, grammar, config
        self._first_pass = first_pass_of(model.scorers, config)
        self._hop = FRAME_RATE_HZ // self._first_pass.frame_rate
        self._held: list[Scored] = []
        self._held_from = self._now = self._floor = self._calm_from = 0
        """Rows: the first that is held, the first without scores, and the first that is no utterance's or its echo."""
        self._quietest_db = config.quietest_db
        self._patience = 1.0
        self._search: _Search | None = None

    @property
    def seconds(self) -> float:
        return self._now / self._first_pass.frame_rate

    def listen(self, marked: bool) -> None:
        """From now on. No pause ends an utterance that a client has `marked`."""
        self._patience = math.inf if marked else 1.0 if "audio" in self._model.scorers else self._config.lips_patience
        self._floor = self._now
        self._restart(self._now)

    def feed(self, frames: Frames) -> Iterator[Segment]:
        for scored in self._first_pass.feed(frames, self._grammar is DICTATION):
            yield from self._advance(scored)

    def change_grammar(self, grammar: Grammar) -> Iterator[Segment]:
        """For the utterances that begin after this."""
        for scored in self._first_pass.flush():
            yield from self._advance(scored)
        self._grammar = grammar
        self._take_up_grammar()

    def close(self) -> Iterator[Segment]:
        """Ends the utterance that is open, and stops listening."""
        for scored in self._first_pass.flush():
            yield from self._advance(scored)
        while (search := self._search) and search.viterbi.frames:
            history = self._scores(search.first_row, self._now)
            spans, decided = search.best_sentence(history)
            yield from self._segment(search, spans, decided)
            self._restart(search.first_row + decided)
            yield from self._searched(history[decided:])
        self._search = None

    def note_speech(self, segment: Segment) -> None:
        """The final pass has found that this was speech."""
        if "audio" in segment.tracks:
            self._calm_from = self._floor + self._rows(self._config.aftermath)
            loudest = levels_db(segment.tracks["audio"]).max()
            self._quietest_db = max(self._config.quietest_db, loudest - self._config.breath_db)

    def partial(self, is_behind: bool) -> str | None:
        """The best guess at the utterance in progress. None if there is nothing new."""
        if (search := self._search) is None:
            return ""
        if (preview := self._first_pass.preview(is_behind)) is None:
            return None
        if len(preview) or search.graph.grammar is DICTATION:
            history = [self._scores(search.first_row, self._now)] if self._now > search.first_row else []
            scores = np.concatenate([*history, preview])
            if search.graph.grammar is DICTATION:
                return " ".join(entry.word for said in self._model.lexicon.dictated(scores)[:1] for entry in said)
            search = _Search(search.graph, 0, self._first_pass.frame_rate, self._config, self._patience)
            search.feed(scores)
        words = [word for word in search.words() if word != FILLER]
        return "" if self._first_pass.doubts(len(words)) else " ".join(words)

    def _advance(self, scored: Scored) -> Iterator[Segment]:
        self._held.append(scored)
        self._now += len(scored.log_scores)
        yield from self._searched(scored.log_scores)
        if self._patience < math.inf:
            self._take_up_grammar()
        needed_from = (self._search.first_row if self._search else self._now) - self._rows(self._config.margin)
        while self._held and self._held_from + len(self._held[0].log_scores) <= needed_from:
            self._held_from += len(self._held.pop(0).log_scores)

    def _searched(self, log_scores: Floats) -> Iterator[Segment]:
        while (search := self._search) and len(log_scores) and (stop := search.feed(log_scores)):
            history = self._scores(search.first_row, self._now)
            spans, decided = search.best_sentence(history[:stop])
            if len(spans):
                resume = max(int(spans[-1, 1]), decided - self._rows(self._config.idle))
            else:
                resume = decided = max(stop - self._rows(self._config.rewind), 1)
            self._restart(search.first_row + resume)
            log_scores = history[resume:]
            yield from self._segment(search, spans, decided)

    def _take_up_grammar(self) -> None:
        if self._search and self._search.graph.grammar is not self._grammar and not self._search.words():
            self._restart(self._now)

    def _restart(self, first_row: int) -> None:
        graph = decoding_graph(self._grammar, self._model.lexicon, self._model.recipe.hmm.word_penalty)
        self._search = _Search(graph, first_row, self._first_pass.frame_rate, self._config, self._patience)

    def _segment(self, search: _Search, spans: Ints, decided: int) -> Iterator[Segment]:
        is_explained, decided = len(spans) > 0, search.first_row + decided
        spans = search.first_row + spans if is_explained else self._loud_sound(search.first_row, decided)
        if len(spans):
            margin = self._rows(self._config.margin)
            first, last = max(int(spans[0, 0]) - margin, self._floor), min(int(spans[-1, 1]) + margin, decided)
            speech = np.zeros((last - first) * self._hop, np.bool_)
            for start, end in (spans - first) * self._hop:
                speech[start:end] = True
            self._floor = int(spans[-1, 1])
            scores = self._scores(first, last) if isinstance(self._first_pass, Windows) else None
            yield Segment(
                search.graph.grammar, first * self._hop, self._tracks(first, last), speech, scores, is_explained
            )

    def _loud_sound(self, start: int, end: int) -> Ints:
        """One that deserves an answer though no sentence explains it, such as a word that is no command."""
        start = max(self._calm_from, self._floor, start)
        if start >= end or "audio" not in self._held[0].tracks:
            return NO_WORDS
        spans: Ints = start + loud_span(self._tracks(start, end)["audio"], self._quietest_db) // self._hop
        return spans

    def _scores(self, first: int, last: int) -> Floats:
        return np.concatenate([held.log_scores for held in self._held])[
            first - self._held_from : last - self._held_from
        ]

    def _tracks(self, first: int, last: int) -> Frames:
        window = slice((first - self._held_from) * self._hop, (last - self._held_from) * self._hop)
        return {
            name: Features.join([held.tracks[name] for held in self._held])[window] for name in self._held[0].tracks
        }

    def _rows(self, seconds: float) -> int:
        return round(seconds * self._first_pass.frame_rate)
