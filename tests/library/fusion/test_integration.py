import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechread.calibration import UNCALIBRATED
from speechread.evidence import Candidate, Evidence, Measures, ScoredAlignment
from speechread.fusion.integration import fuse

TRACKS = ("audio", "visual")


def evidence(scores, quality=0.8, shortfall=1.0, regret=0.0, pauses=(-5000, -5000)):
    """`scores` maps each sentence to its (sound, lips) scores."""

    def candidate(text, pair):
        spans = [(number / 2, number / 2 + 0.5) for number in range(len(text.split()))]
        alignments = [ScoredAlignment(score, spans, [shortfall] * len(spans), [regret] * len(spans)) for score in pair]
        return Candidate(text.split(), {"said": text}, dict(zip(TRACKS, alignments, strict=True)))

    candidates = [candidate(text, pair) for text, pair in scores.items()]
    return Evidence(0, 1, candidates, dict(zip(TRACKS, map(Measures, pauses, (quality, 0), strict=True), strict=True)))


DISAGREEING = {"go m": (-100, -300), "go n": (-300, -100), "go b": (-160, -160)}


@pytest.mark.parametrize(
    ("weight", "winner", "modalities"),
    [(1, "go m", ["audio"]), (0, "go n", ["visual"]), (0.5, "go b", ["audio", "visual"])],
)
def test_the_weight_picks_the_winner(weight, winner, modalities):
    utterance = fuse(evidence(DISAGREEING), weight)
    assert (utterance.text, utterance.slots, utterance.modalities) == (winner, {"said": winner}, modalities)


@given(st.floats(0, 1))
def test_scores_are_the_weighted_sum_in_falling_order(weight):
    alternatives = fuse(evidence(DISAGREEING), weight).alternatives
    expected = [weight * each.audio_score + (1 - weight) * each.visual_score for each in alternatives]
    assert [each.score for each in alternatives] == pytest.approx(sorted(expected, reverse=True), abs=0.011)


def test_the_calibration_moves_the_weight_with_the_sound_s_quality():
    steep = msgspec.structs.replace(UNCALIBRATED, scales={"audio": [-3, 0, 0, 2], "visual": [-3, 0, 0, 0]})
    fused = [fuse(msgspec.structs.replace(evidence(DISAGREEING, quality), calibration=steep)) for quality in (1, 0, -1)]
    assert [(each.text, each.audio_weight) for each in fused] == [("go m", 0.88), ("go b", 0.5), ("go n", 0.12)]
    assert fused[1].heard == {"audio": "go m", "visual": "go n"}


def test_only_the_disputed_word_loses_confidence():
    sure, disputed = fuse(evidence({"go m": (-100, -100), "go n": (-100, -100)})).words
    assert sure.confidence > 0.99 and 0.3 < disputed.confidence < 0.6


def test_a_track_that_shows_no_speech_is_left_out():
    assert fuse(evidence(DISAGREEING, pauses=(-5000, 0))).modalities == ["audio"]
    assert fuse(evidence(DISAGREEING, pauses=(0, -5000))).modalities == ["visual"]


@pytest.mark.parametrize(
    ("change", "reason"),
    [({"shortfall": 14}, "unlike"), ({"pauses": (-200, -300)}, "background"), ({"regret": 400}, "only close")],
)
def test_a_bad_fit_is_rejected_but_keeps_its_text(change, reason):
    utterance = fuse(evidence(DISAGREEING, **change))
    assert (utterance.accepted, utterance.text) == (False, "go b")
    assert reason in utterance.reason and utterance.confidence < 0.5
