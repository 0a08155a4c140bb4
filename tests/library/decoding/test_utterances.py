"""Finding utterances in long recordings and live streams."""

import gc
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import speechread
from speechread import Mark, Partial, Utterance
from speechread.blocks import Features
from speechread.decoding.decoder import Decoder
from speechread.errors import SpeechreadError
from speechread.features.mfcc import SoundFrontEnd
from speechread.formats import formatted
from speechread.media.noise import mix
from speechread.media.sound import load_sound
from speechread.recipe import load_recipe
from tests.support.media import STREAM_FORMATS, cut, ffmpeg, remuxed, wav
from tests.support.memory import bytes_held


def finals(events):
    return [event for event in events if isinstance(event, Utterance)]


@pytest.fixture(scope="module")
def streams(clip):
    return {format: remuxed(clip.path, format, repeats=3) for format in STREAM_FORMATS}


@pytest.mark.parametrize("modality", ["av", "audio", "visual"])
def test_a_long_recording_comes_back_as_timed_utterances(recognizer, clip, modality):
    transcript = recognizer.transcribe(remuxed(clip.path, "matroska", repeats=8), modality=modality)
    assert [utterance.text for utterance in transcript.utterances] == [clip.text] * 8
    steps = np.diff([utterance.start for utterance in transcript.utterances])
    np.testing.assert_allclose(steps, recognizer.transcribe(clip.path).duration + 0.2, atol=0.1)


def test_boundaries_hold_when_the_sound_is_drowned(tmp_path, recognizer, clip, streams):
    (tmp_path / "clean.mkv").write_bytes(streams["matroska"])
    speech = load_sound(tmp_path / "clean.mkv")
    (tmp_path / "loud.wav").write_bytes(wav(mix(speech, np.random.default_rng(0).normal(size=len(speech)), -15) / 8))
    inputs = "-i", tmp_path / "clean.mkv", "-i", tmp_path / "loud.wav"
    noisy = ffmpeg(*inputs, "-map", "0:v", "-map", "1:a", "-c", "copy", tmp_path / "noisy.mkv")
    assert [utterance.text for utterance in recognizer.transcribe(noisy).utterances] == [clip.text] * 3


@pytest.mark.parametrize("format", STREAM_FORMATS)
@settings(max_examples=4)
@given(points=st.lists(st.integers(0, 10**6), max_size=40))
def test_streamed_finals_equal_the_upload_s_for_any_cutting(recognizer, streams, format, points):
    expected = recognizer.transcribe(streams[format]).utterances
    assert len(expected) == 3
    assert finals(recognizer.stream(cut(streams[format], points))) == expected


def test_words_come_while_the_bytes_are_still_arriving(recognizer, clip, streams):
    content, sent, seen = streams["matroska"], 0, []

    def pieces():
        nonlocal sent
        for sent in range(0, len(content), 200):
            yield content[sent : sent + 200]

    for event in recognizer.stream(pieces()):
        seen.append((event, sent / len(content)))

    first_final = next(index for index, (event, _) in enumerate(seen) if isinstance(event, Utterance))
    assert {Partial("lift"), Partial("lift blue")} <= {event for event, _ in seen[:first_final]}
    assert seen[first_final][1] < 0.45


def test_the_grammar_changes_between_utterances(recognizer, clip, streams):
    middle_of_second = len(streams["matroska"]) // 2
    first, rest = cut(streams["matroska"], [middle_of_second])
    events = recognizer.stream([first, Mark("grammar", grammar="lift blue three"), rest])
    assert [utterance.text for utterance in finals(events)] == [clip.text, clip.text, "lift blue three"]


def test_push_to_talk_hears_only_what_is_marked(recognizer, clip, streams):
    period = recognizer.transcribe(clip.path).duration + 0.2
    times = [0.0, 0.2, period, 2 * period]
    marks = [Mark(kind, time) for kind, time in zip(["utterance_start", "utterance_end"] * 2, times, strict=True)]
    nothing, second = finals(recognizer.stream([*marks, streams["matroska"]], push_to_talk=True))
    assert (nothing.text, nothing.accepted) == ("", False)
    assert second.text == clip.text and period < second.start < second.end < 2 * period


def test_a_stream_goes_on_when_its_picture_stops(tmp_path, recognizer, clip, streams):
    (tmp_path / "all.mkv").write_bytes(remuxed(clip.path, "matroska", repeats=6))
    pieces = iter(
        cut(
            ffmpeg("-i", tmp_path / "all.mkv", "-vf", "trim=end=2.2", "-live", 1, tmp_path / "a.mkv").read_bytes(),
            range(0, 10**5, 500),
        )
    )
    events = (event for event in recognizer.stream(pieces) if isinstance(event, Utterance))
    assert [next(events).modalities, next(events).modalities] == [["audio", "visual"], ["audio"]]
    assert any(pieces), "the second final waited for the end of the stream"


def test_bytes_with_no_container_are_refused_early(recognizer):
    pieces = iter([np.random.default_rng(0).integers(-900, 900, 1600, dtype=np.int16).tobytes()] * 100)
    with pytest.raises(SpeechreadError, match="raw samples"):
        list(recognizer.stream(pieces))
    assert len(list(pieces)) > 80


def test_a_quiet_hour_takes_no_more_memory_than_a_quiet_minute(recognizer):
    room = SoundFrontEnd(load_recipe("lda").sound).feed(
        np.random.default_rng(0).normal(0, 1e-3, 16000 * 20).astype(np.float32), last=True
    )
    frames = {"audio": room, "visual": Features.absent(len(room), 3 * recognizer.model.recipe.lips.dimensions)}
    decoder = Decoder(recognizer.model, partials=True)

    def most_held():
        """Over some minutes: the decoder's bytes, and the objects of the whole process."""
        sizes = []
        for _ in range(20):
            assert not list(decoder.feed(frames))
            gc.collect()
            sizes.append((bytes_held(decoder), sys.getallocatedblocks()))
        return np.max(sizes, axis=0)

    first = most_held()
    assert not [event for _ in range(140) for event in decoder.feed(frames)]
    more_bytes, more_objects = most_held() - first
    assert more_bytes < 300_000 and more_objects < 3000


def test_subtitles_have_a_cue_for_each_utterance(recognizer, clip, streams):
    transcript = recognizer.transcribe(streams["matroska"])
    start, end = (f"00:00:{time:06.3f}" for time in (transcript.utterances[1].start, transcript.utterances[1].end))
    assert formatted(transcript, "vtt").split("\n\n")[::2] == ["WEBVTT", f"{start} --> {end}\n{clip.text}", ""]
    assert formatted(transcript, "srt").split("\n\n")[1] == f"2\n{start} --> {end}\n{clip.text}".replace(".", ",")


@pytest.mark.parametrize("format", ["mpegts", "matroska"])
def test_recordings_joined_end_to_end_are_all_heard(recognizer, clip, format):
    content = remuxed(clip.path, format) * 3
    utterances = recognizer.transcribe(content).utterances
    assert [(each.text, each.modalities) for each in utterances] == [(clip.text, ["audio", "visual"])] * 3
    assert finals(recognizer.stream([content])) == utterances


def test_a_feed_joined_between_key_frames_falls_back_to_the_sound(recognizer, clip):
    transcript = recognizer.transcribe(remuxed(clip.path, "mpegts")[188 * 25 :])
    assert (transcript.text, transcript.modalities) == (clip.text, ["audio"])


def test_a_mark_for_later_holds_up_no_other_and_none_is_lost_at_the_end(recognizer, clip, streams):
    later, now = Mark("grammar", 100.0), Mark("grammar", grammar="lift blue three")
    pair = Mark("utterance_start"), Mark("utterance_end")
    events = recognizer.stream([later, now, streams["matroska"], *pair, *pair])
    assert [utterance.text for utterance in finals(events)] == ["lift blue three"] * 3 + [""] * 2


def test_steady_noise_gives_no_partials():
    hiss = wav(np.random.default_rng(0).normal(0, 1e-3, 16000 * 60))
    assert list(speechread.load("grid-demo").stream([hiss])) == []
