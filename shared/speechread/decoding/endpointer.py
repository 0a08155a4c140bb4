"""The first pass: a running search that finds where each utterance lies.

Speech is whatever a sentence of the grammar, or else the filler, explains better than a pause does. That needs no
threshold on loudness or movement, so it holds in noise, with no sound at all, and while someone chews.
"""

import math
from collections import deque
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from speechread.arrays import Flags, Floats, Ints
from speechread.blocks import FRAME_RATE_HZ, Features
from speechread.decoding.config import EndpointerConfig
from speechread.decoding.first_pass import Frames, MixedFrames, Scored
from speechread.decoding.graphs import DICTATION, DecodingGraph, decoding_graph, run_on_graph
from speechread.decoding.levels import levels_db, loud_span
from speechread.decoding.windows import Windows
from speechread.hmm.graph import NONE, Graph
from speechread.hmm.topology import FILLER, PAUSE
from speechread.hmm.viterbi import Viterbi
from speechread.language.grammar import Grammar
from speechread.language.ranges import whole_words
from speechread.limits import MAX_UTTERANCE_SECONDS, MAX_WAITING_MARKS
from speechread.model.model import Model
from speechread.model.scorers import Scorer
from speechread.transcript import Modality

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
    def bounds(self) -> tuple[float, float]:
        """In seconds, with the margins."""
        return self.first_frame / FRAME_RATE_HZ, (self.first_frame + len(self.speech)) / FRAME_RATE_HZ

    @property
    def seconds(self) -> tuple[float, float]:
        start, end = (self.first_frame + np.flatnonzero(self.speech)[[0, -1]] + [0, 1]) / FRAME_RATE_HZ
        return float(start), float(end)


@lru_cache(maxsize=2)
def _for_listening(graph: DecodingGraph, config: EndpointerConfig) -> tuple[Graph, Floats]:
    """The graph with the first pass's weights, and the pause in seconds that ends an utterance at each node."""
    arcs = graph.graph
    is_final, is_open = arcs.final_log_weight > -np.inf, np.diff(arcs.first_arc) > 0
    pauses = np.where(is_open, config.pause_when_open, config.pause_when_complete)
    if arcs.filler_node == NONE:
        # Where just what may begin a sentence may follow, waiting would join separate commands of a word loop.
        pauses[arcs.root == arcs.root[0]] = config.pause_between_sentences
    pauses = np.where(is_final, pauses, config.pause_when_unfinished)
    shifts = np.zeros(len(pauses))
    if graph.grammar is not DICTATION:
        shifts[0] = -config.deferred_share * arcs.best_log_weight[0]
    final_log_weight = arcs.final_log_weight - shifts[0]
    if arcs.filler_node != NONE:
        pauses = np.maximum(pauses, config.pause_between_sentences)
        is_dictation = graph.grammar is DICTATION
        pauses[arcs.filler_node] = config.pause_in_dictation if is_dictation else config.pause_between_sentences
        shifts[arcs.filler_node] = -arcs.best_log_weight[arcs.filler_node] - config.filler_penalty * (not is_dictation)
        # A sentence that breaks off is found whole, and refused. Its first part must not pass with chatter after.
        final_log_weight[1:][~is_final[1:]] = -shifts[0] - 0.9 * config.filler_penalty
        final_log_weight[arcs.filler_node] = 0
    arcs = arcs._replace(
        log_weight=arcs.log_weight + shifts[arcs.source],
        best_log_weight=arcs.best_log_weight + shifts,
        final_log_weight=final_log_weight,
    )
    return arcs, pauses


class _Search:
    """One search for one utterance. Its rows count from `first_row`, and come at `rate` a second."""

    def __init__(
        self,
        graph: DecodingGraph,
        first_row: int,
        rate: int,
        config: EndpointerConfig,
        patience: float,
        after_chatter: bool = False,
    ) -> None:
        """`after_chatter` says that the first row is where chatter ended."""
        self.graph, self.first_row, self._rate, self._config = graph, first_row, rate, config
        arcs, pauses = _for_listening(graph, config)
        self._pauses = np.round(patience * rate * pauses)
        self._gap = round(min(patience * config.pause_between_sentences * rate, 10**9))
        self.viterbi = Viterbi(arcs, graph.topology.chains, restart_frames=self._gap)
        self._leader = NONE, NONE
        self._lone_word_gap = round(config.pause_round_lone_word * rate) * after_chatter
        self.found_chatter = False
        """Whether that is what `best_sentence` last found."""

    def feed(self, log_scores: Floats) -> int | None:
        """The number of rows after which the search should stop, if it should within these."""
        rows = self.viterbi.frames + 1 + np.arange(len(log_scores))
        leaders = self.viterbi.feed(log_scores)
        self._leader = int(leaders.arc[-1]), int(leaders.previous[-1])
        paused = np.where(leaders.node == NONE, -1, rows - leaders.start)
        needed = np.where(leaders.previous == NONE, self._config.idle * self._rate, self._pauses[leaders.node])
        if self._lone_word_gap and len((ends := self.viterbi.word_ends).arc):
            is_lone = (ends.previous[leaders.previous] == NONE) & (ends.start[leaders.previous] < self._lone_word_gap)
            needed = np.maximum(needed, is_lone * self._lone_word_gap)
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
        is_chatter = [graph.source[ends.arc[each[0]]] == graph.filler_node for each in (path, *later)]
        if len(path) == 1 and later and is_chatter[1]:
            gaps = ends.start[[path[0], later[0][0]]] - [0, ends.end[path[0]]]
            if gaps.max() < self._lone_word_gap:
                path, is_chatter[0] = np.append(path, later.pop(0)), True
        self.found_chatter = is_chatter[0] and self.graph.grammar is not DICTATION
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
        self._first_pass = _first_pass_of(model.scorers, config)
        self._hop = FRAME_RATE_HZ // self._first_pass.frame_rate
        self._held: list[Scored] = []
        self._held_from = self._now = self._floor = self._calm_from = 0
        """Rows: the first that is held, the first without scores, and the first that is no utterance's or its echo."""
        self._fed = 0
        self._changes: deque[tuple[int, Grammar]] = deque(maxlen=MAX_WAITING_MARKS)
        self._quietest_db = config.quietest_db
        self._patience = 1.0
        self._search: _Search | None = None

    @property
    def seconds(self) -> float:
        return min(self._now * self._hop, self._fed) / FRAME_RATE_HZ

    @property
    def first_held_frame(self) -> int:
        """No later segment begins before this."""
        return self._held_from * self._hop

    @property
    def latest_grammar(self) -> Grammar:
        return self._changes[-1][1] if self._changes else self._grammar

    def listen(self, marked: bool) -> None:
        """From now on. No pause ends an utterance that a client has `marked`."""
        self._patience = math.inf if marked else 1.0 if "audio" in self._model.scorers else self._config.lips_patience
        self._floor = self._now
        self._restart(self._now)

    def feed(self, frames: Frames) -> Iterator[Segment]:
        self._fed += len(next(iter(frames.values())))
        for scored in self._first_pass.feed(frames, self.latest_grammar is DICTATION):
            yield from self._advance(scored)

    def change_grammar(self, grammar: Grammar) -> None:
        """For the utterances that begin after the frames so far, whose scores may be yet to come."""
        self._changes.append((self._fed // self._hop, grammar))
        self._apply_changes()

    def close(self, is_last: bool) -> Iterator[Segment]:
        """Ends the utterance that is open, and stops listening."""
        for scored in self._first_pass.flush(is_last):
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
            loudest = float(levels_db(segment.tracks["audio"]).max())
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
        words = [word for word, _ in whole_words([word for word in search.words() if word != FILLER])]
        return "" if self._first_pass.doubts(len(words)) else " ".join(words)

    def _advance(self, scored: Scored) -> Iterator[Segment]:
        if self._changes and 0 < (rows := self._changes[0][0] - self._now) < len(scored.log_scores):
            for part in (slice(rows), slice(rows, None)):
                frames = slice(*(None if at is None else at * self._hop for at in (part.start, part.stop)))
                tracks = {name: track[frames] for name, track in scored.tracks.items()}
                yield from self._advance(Scored(tracks, scored.log_scores[part]))
            return
        self._held.append(scored)
        self._now += len(scored.log_scores)
        yield from self._searched(scored.log_scores)
        self._apply_changes()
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
            self._restart(search.first_row + resume, search.found_chatter)
            log_scores = history[resume:]
            yield from self._segment(search, spans, decided)

    def _apply_changes(self) -> None:
        while self._changes and self._changes[0][0] <= self._now:
            self._grammar = self._changes.popleft()[1]
            self._take_up_grammar()

    def _take_up_grammar(self) -> None:
        if self._search and self._search.graph.grammar is not self._grammar and not self._search.words():
            self._restart(self._now)

    def _restart(self, first_row: int, after_chatter: bool = False) -> None:
        hmm = self._model.recipe.hmm
        graph = (run_on_graph if hmm.run_on else decoding_graph)(self._grammar, self._model.lexicon, hmm.word_penalty)
        self._search = _Search(
            graph, first_row, self._first_pass.frame_rate, self._config, self._patience, after_chatter
        )

    def _segment(self, search: _Search, spans: Ints, decided: int) -> Iterator[Segment]:
        is_explained, decided = len(spans) > 0, search.first_row + decided
        spans = search.first_row + spans if is_explained else self._loud_sound(search.first_row, decided)
        if len(spans):
            margin = self._rows(self._config.margin)
            first, last = max(int(spans[0, 0]) - margin, self._floor), min(int(spans[-1, 1]) + margin, decided)
            first = min(first, (self._fed - 1) // self._hop)
            speech = np.zeros((last - first) * self._hop, np.bool_)
            for start, end in (spans - first) * self._hop:
                speech[start:end] = True
            self._floor = int(spans[-1, 1])
            scores = self._scores(first, last) if isinstance(self._first_pass, Windows) else None
            # The last scores may lie past the last frame.
            frames = min(len(speech), self._fed - first * self._hop)
            speech[frames - 1] |= speech[frames:].any()
            tracks = {name: track[:frames] for name, track in self._tracks(first, last).items()}
            yield Segment(search.graph.grammar, first * self._hop, tracks, speech[:frames], scores, is_explained)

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


def _first_pass_of(scorers: Mapping[Modality, Scorer], config: EndpointerConfig) -> MixedFrames | Windows:
    passes = {name: scorer.first_pass for name, scorer in scorers.items() if scorer.first_pass}
    return MixedFrames(passes, config) if passes else Windows(scorers["audio"], config)
