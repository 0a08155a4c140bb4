"""Reading a known sentence from one track."""

from collections.abc import Sequence

import numpy as np

from speechread.arrays import Floats
from speechread.blocks import FRAME_RATE_HZ
from speechread.decoding.events import Reading
from speechread.hmm.alignment import Alignment, align, best_path
from speechread.hmm.graph import GRAMMAR_SCALE, free_search, sentence_graph
from speechread.hmm.nbest import Hypothesis, n_best
from speechread.model.language import Language
from speechread.pretrained.letters import whole_words


class Reader:
    """Aligns sentences to one track, and measures each word against what would have fitted there instead."""

    def __init__(self, language: Language, log_scores: Floats, first_frame: int) -> None:
        self._chains, self._scores, self._first_frame = language.topology.chains, log_scores, first_frame
        self._language = language
        self._ceiling = np.append(0, np.cumsum(log_scores.max(axis=1), dtype=np.float64))
        free = best_path(*free_search(language.topology), log_scores)
        self._free = self._running_score(free) if free else self._ceiling

    def read_words(self, words: Sequence[str], word_penalty: float) -> Reading | None:
        """For a sentence that was found in the other track's units. None if it does not fit into these frames."""
        for best in n_best(sentence_graph(words, self._language.topology, word_penalty), self._chains, self._scores, 1):
            weight = best.grammar_log_weight + GRAMMAR_SCALE * self._language.grammar.log_weight(words)
            return self.read(best._replace(grammar_log_weight=weight))
        return None

    def read(self, hypothesis: Hypothesis) -> Reading:
        alignment = align(self._chains, hypothesis.words, self._scores)
        assert alignment is not None, "the search has just found a path for these words"
        own, (starts, ends) = self._running_score(alignment), alignment.spans.T
        lost, regretted = self._ceiling - own, self._free - own
        edges = whole_words(self._language.topology, alignment.spans, len(self._scores))
        spans = [(start, end) for start, end in ((self._first_frame + edges) / FRAME_RATE_HZ).tolist()]
        # Each word also answers for the pause after it, and the first for the one before: speech may lie there too.
        regrets = np.diff(regretted[[0, *starts[1:], -1]])
        shortfalls = (lost[ends] - lost[starts]) / (ends - starts)
        return Reading(
            alignment.log_score + hypothesis.grammar_log_weight, spans, shortfalls.clip(0).tolist(), regrets.tolist()
        )

    def _running_score(self, alignment: Alignment) -> Floats:
        return np.append(0, np.cumsum(self._scores[np.arange(len(self._scores)), alignment.states], dtype=np.float64))
