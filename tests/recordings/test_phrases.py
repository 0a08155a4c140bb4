"""Real people's lips, from three takes. The benchmarks give the figures; these hold them a little looser."""

import numpy as np
import pytest

import speechread
from speechread.corpus.manifest import read_manifest
from speechread.media.sound import load_sound
from speechread.recognizer import Recognizer
from tests.support.media import ffmpeg, wav

TAUGHT, UNTAUGHT = ["zero", "two", "four", "six", "eight"], ["one", "three", "five", "seven", "nine"]


def read(model, clips):
    recognizer = Recognizer(model)
    return [(" ".join(clip.words), recognizer.transcribe(clip.path, modality="visual")) for clip in clips]


def share_right(results):
    return sum([each.text for each in got.utterances] == [said] for said, got in results) / len(results)


def test_a_mouth_filmed_by_hand_is_read_on_another_day(tmp_path, data):
    bearded, shaved = (read_manifest(data / "names" / name) for name in ("a.csv", "b.csv"))
    model = speechread.train(bearded[:60], tmp_path / "model", mouth_only=True, modality="visual").model

    same_sitting, other_day = read(model, bearded[60:120]), read(model, shaved[:60])

    assert share_right(same_sitting) >= 0.85 and share_right(other_day) >= 0.65
    assert sum(got.text not in ("", said) for said, got in same_sitting + other_day) <= 2


@pytest.fixture(scope="module")
def half_taught(tmp_path_factory, data):
    clips = read_manifest(data / "miracl" / "f01.csv")
    phrases = sorted({clip.words for clip in clips})[::2]
    takes = [clip for phrase in phrases for clip in [each for each in clips if each.words == phrase][:3]]
    model = speechread.train(takes, tmp_path_factory.mktemp("miracl") / "model").model
    return model, [clip for clip in clips if clip not in takes], phrases


def test_untaught_phrases_are_not_put_in_anyone_s_mouth(half_taught):
    model, clips, phrases = half_taught
    taught, untaught = (read(model, [c for c in clips if (c.words in phrases) == wanted]) for wanted in (True, False))

    assert sum(got.text == said for said, got in taught) >= 0.45 * len(taught)
    assert sum(got.text not in ("", said) for said, got in taught) <= 1
    assert sum(bool(got.text) for _, got in untaught) <= 0.05 * len(untaught)


def test_a_stranger_is_refused_and_pointed_to_teaching(half_taught, data):
    stranger = [got for _, got in read(half_taught[0], read_manifest(data / "miracl" / "f04.csv")[:40])]
    assert not any(got.text for got in stranger)
    assert all("teach" in each.reason for got in stranger for each in got.utterances)


def test_a_wait_is_no_part_of_a_phrase(tmp_path, half_taught):
    model, clips, phrases = half_taught
    clip = next(clip for clip in clips if clip.words == phrases[-1])
    waiting = "tpad=start_duration=3:stop_duration=3:start_mode=clone:stop_mode=clone,noise=alls=4:allf=t"
    (utterance,) = Recognizer(model).transcribe(ffmpeg("-i", clip.path, "-vf", waiting, tmp_path / "a.mp4")).utterances
    assert utterance.text == " ".join(clip.words) and utterance.start > 2.7 and utterance.end < 5.2


def test_another_word_that_touches_a_phrase_sinks_it(tmp_path, data):
    clips = read_manifest(data / "digits" / "train.csv")
    said = {word: [c for c in clips if c.speaker == "jackson" and c.words == (word,)] for word in TAUGHT + UNTAUGHT}
    recognizer = Recognizer(speechread.train([c for word in TAUGHT for c in said[word][:3]], tmp_path / "m").model)

    def accepted(*words, take=5):
        quiet = np.zeros(8000, np.float32)
        sound = np.concatenate([quiet, *(load_sound(said[word][take].path) for word in words), quiet])
        return recognizer.transcribe(wav(sound + np.random.default_rng(0).normal(0, 1e-3, len(sound)))).text

    assert sum(accepted(word, take=take) == word for word in TAUGHT for take in range(3, 8)) >= 10
    pairs = list(zip(TAUGHT, UNTAUGHT, strict=True))
    # Judged apart, as they would be without the run-on, four of these pass.
    assert sum(bool(accepted(*words)) for pair in pairs for words in (pair, pair[::-1])) <= 1
