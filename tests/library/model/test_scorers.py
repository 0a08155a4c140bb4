"""Adding a scorer through the interface alone, as docs/architecture.md describes."""

import numpy as np
import pytest

from speechread import Recognizer, Utterance
from speechread.blocks import FRAME_RATE_HZ
from speechread.hmm.lexicon import TrainedLexicon
from speechread.hmm.topology import Topology
from speechread.model.model import Model, Provenance
from speechread.recipe import load_recipe
from tests.support.media import cut, wav

TONES_HZ = {"low": 400, "high": 1600}
RATE_HZ = 16000


class ToneScorer:
    """Each word is a tone, and one state."""

    reads = "waveform"
    first_pass = None
    lexicon = TrainedLexicon(Topology(list(TONES_HZ), [1, 1], np.full(3, 0.9)))

    def __init__(self, frame_rate):
        self.frame_rate = frame_rate

    def second_opinion(self, features, regret):
        return None

    def log_scores(self, features, speech):
        width = RATE_HZ // self.frame_rate
        rows = features.samples.ravel()[: features.samples.size // width * width].reshape(-1, width)
        waves = np.exp(2j * np.pi * np.outer(np.arange(width), list(TONES_HZ.values())) / RATE_HZ)
        # The pause, the two words, and anything else.
        strengths = np.column_stack([np.full(len(rows), 0.01), np.abs(rows @ waves) / width, np.zeros(len(rows))])
        log_shares = np.log((strengths + 1e-6) / strengths.sum(axis=1, keepdims=True))
        # The default calibration expects a row to count once for each frame of features that it spans.
        return (log_shares * FRAME_RATE_HZ / self.frame_rate).astype(np.float32)


def sound_of(*parts):
    """Each part is a word, which lasts 0.4 s, or the seconds of a pause."""
    tones = {word: 0.3 * np.sin(2 * np.pi * hertz * np.arange(6400) / RATE_HZ) for word, hertz in TONES_HZ.items()}
    samples = np.concatenate([tones[part] if part in tones else np.zeros(round(part * RATE_HZ)) for part in parts])
    return wav(samples + np.random.default_rng(0).normal(0, 1e-3, len(samples)))


@pytest.mark.parametrize("frame_rate", [25, 50, 100])
def test_a_new_scorer_transcribes_streams_and_aligns(frame_rate):
    scorers = {"audio": ToneScorer(frame_rate)}
    model = Model(load_recipe("lda"), "low high\nhigh low", False, scorers, {}, Provenance("tones", 0, 0, 0, 0))
    recognizer, clip = Recognizer(model), sound_of(1, "low", "high", 2, "high", "low", 1)

    utterances = recognizer.transcribe(clip).utterances
    streamed = recognizer.stream(cut(clip, range(0, len(clip), 3001)))
    aligned = recognizer.align(clip, "low high high low")

    assert [(each.text, each.accepted) for each in utterances] == [("low high", True), ("high low", True)]
    assert [event for event in streamed if isinstance(event, Utterance)] == utterances
    for words in ([word for each in utterances for word in each.words], aligned.words):
        assert [word.start for word in words] == pytest.approx([1, 1.4, 3.8, 4.2], abs=0.05)
