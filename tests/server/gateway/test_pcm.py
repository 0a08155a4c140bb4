"""Raw samples on the socket and in the library."""

import io
import queue
import wave

import numpy as np
import pytest

from speechread import Client, SpeechreadError, Utterance
from speechread.media.sound import load_sound
from tests.support.media import cut


def finals(events):
    return [event for event in events if isinstance(event, Utterance)]


def samples_of(clip, rate, channels):
    sound = np.pad(load_sound(clip.path), (0, 16000))
    resampled = np.interp(np.arange(len(sound) * rate // 16000) / rate, np.arange(len(sound)) / 16000, sound)
    return (32767 * resampled.clip(-1, 1)).astype("<i2").repeat(channels).tobytes()


def test_raw_samples_cut_anywhere_equal_their_wav_file(start, recognizer, clip):
    with Client(start().url) as client:
        for rate, channels in ((16000, 1), (44100, 2)):
            samples, file = samples_of(clip, rate, channels), io.BytesIO()
            with wave.open(file, "wb") as writer:
                writer.setparams((channels, 2, rate, 0, "NONE", ""))
                writer.writeframes(samples)
            expected = client.transcribe(file.getvalue()).utterances
            pieces = cut(samples, [1, 2, 3, *range(0, len(samples), 3001)])
            assert [each.text for each in expected] == [clip.text]
            for reader in (client, recognizer):
                assert finals(reader.stream(pieces, pcm={"sample_rate": rate, "channels": channels})) == expected


def test_the_first_final_does_not_wait_for_more_sound(recognizer, clip):
    samples = samples_of(clip, 16000, 1) + bytes(10 * 32000)
    pieces = iter(cut(samples, range(0, len(samples), 640)))
    final = next(each for each in recognizer.stream(pieces, pcm={"sample_rate": 16000}) if isinstance(each, Utterance))
    assert (len(samples) - sum(map(len, pieces))) / 32000 < final.end + 0.7 < 3


def test_push_to_talk_is_answered_while_the_microphone_rests(start, clip):
    pieces = queue.SimpleQueue()
    for piece in ({"type": "utterance_start"}, samples_of(clip, 16000, 1)[:-32000], {"type": "utterance_end"}):
        pieces.put(piece)
    with Client(start().url) as client:
        events = client.stream(iter(pieces.get, None), pcm={"sample_rate": 16000}, push_to_talk=True)
        assert next(event for event in events if isinstance(event, Utterance)).text == clip.text
        pieces.put(None)
        assert finals(events) == []


def test_a_wrong_format_or_no_sound_at_all_is_refused_by_name(start, recognizer):
    wrong = {"sample_rate": {"sample_rate": 16}, "channels": {"sample_rate": 8000, "channels": 0}}
    with Client(start().url) as client:
        for name, pcm in (*wrong.items(), ("bits", {"sample_rate": 8000, "bits": 24})):
            for reader in (client, recognizer):
                with pytest.raises(SpeechreadError, match=name):
                    list(reader.stream([bytes(100)], pcm=pcm))
        for reader in (client, recognizer):
            with pytest.raises(SpeechreadError, match="it is empty"):
                list(reader.stream([], pcm={"sample_rate": 8000}))
