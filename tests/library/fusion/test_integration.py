import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechread.decoding.events import Candidate, Evidence, Reading
from speechread.fusion.integration import fuse


def evidence(scores, snr_db=20.0, shortfall=1.0, pauses=(-5000, -5000)):
    """`scores` maps each sentence to its (sound, lips) scores."""

    def candidate(text, pair):
        spans = [(number / 2, number / 2 + 0.5) for number in range(len(text.split()))]
        readings = [Reading(score, spans, [shortfall] * len(spans)) for score in pair]
        return Candidate(text.split(), {"said": text}, dict(zip(("audio", "visual"), readings, strict=True)))

    candidates = [candidate(text, pair) for text, pair in scores.items()]
    return Evidence(0, 1, candidates, dict(zip(("audio", "visual"), pauses, strict=True)), snr_db)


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


def test_noise_moves_the_weight_to_the_lips():
    assert [fuse(evidence(DISAGREEING, snr_db)).text for snr_db in (30, -2, -15)] == ["go m", "go b", "go n"]


def test_only_the_disputed_word_loses_confidence():
    sure, disputed = fuse(evidence({"go m": (-100, -100), "go n": (-100, -100)})).words
    assert (sure.confidence, disputed.confidence) == (1, 0.5)


def test_a_track_that_shows_no_speech_is_left_out():
    assert fuse(evidence(DISAGREEING, pauses=(-5000, 0))).modalities == ["audio"]
    assert fuse(evidence(DISAGREEING, pauses=(0, -5000))).modalities == ["visual"]


@pytest.mark.parametrize(
    ("change", "reason"), [({"shortfall": 9}, "no phrase"), ({"pauses": (-200, -300)}, "background")]
)
def test_a_bad_fit_is_rejected_but_keeps_its_text(change, reason):
    utterance = fuse(evidence(DISAGREEING, **change))
    assert (utterance.accepted, utterance.text) == (False, "go m")
    assert reason in utterance.reason and utterance.confidence < 0.5
