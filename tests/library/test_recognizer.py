import gc
import io
import subprocess
import sys

import numpy as np
import psutil
import pytest
from scipy.io import wavfile

from speechread.errors import SpeechreadError
from speechread.media.sound import load_sound
from tests.support.media import ffmpeg, remuxed, wav

BOTH, SOUND, LIPS = ["audio", "visual"], ["audio"], ["visual"]


@pytest.mark.parametrize(
    ("modality", "used", "tolerance"), [("av", BOTH, 0.06), ("audio", SOUND, 0.06), ("visual", LIPS, 0.12)]
)
def test_words_slots_and_times(recognizer, clip, modality, used, tolerance):
    transcript = recognizer.transcribe(clip.path, modality=modality)
    (utterance,) = transcript.utterances
    assert (transcript.text, transcript.modalities, transcript.warnings) == (clip.text, used, [])
    assert utterance.slots == {"action": "lift", "colour": "blue", "digit": "2"}
    assert (
        np.median(np.abs(np.array([(word.start, word.end) for word in utterance.words]) - clip.word_spans)) < tolerance
    )
    assert len({alternative.text for alternative in utterance.alternatives}) >= 5


def test_paths_bytes_and_open_files_are_alike(recognizer, clip):
    assert (
        recognizer.transcribe(str(clip.path))
        == recognizer.transcribe(clip.content)
        == recognizer.transcribe(io.BytesIO(clip.content))
    )


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("fps15.mp4", "-vf fps=15"),
        ("fps60.mov", "-vf framerate=60"),
        ("variable.mkv", "-vf select='mod(n,7)' -fps_mode vfr"),
        ("ten-bit.mkv", "-pix_fmt yuv420p10le"),
        ("rgb.avi", "-c:v rawvideo -pix_fmt bgr24 -c:a pcm_s16le"),
        ("browser.webm", "-c:v libvpx -b:v 1M -deadline realtime -c:a libopus -live 1"),
        ("far.mp4", "-vf pad=1280:720:900:60:gray"),
        ("tilted-mirrored.mp4", "-vf hflip,rotate=0.25:c=gray"),
        ("late.mp4", "-vf tpad=start_duration=3:start_mode=clone -af adelay=3000:all=1"),
        ("right-channel.mp4", "-af pan=stereo|c1=c0,volume=-20dB -ar 44100"),
    ],
)
def test_other_cameras_give_the_same_words(tmp_path, recognizer, clip, name, options):
    path = ffmpeg("-i", clip.path, *options.split(), tmp_path / name)
    transcript = recognizer.transcribe(path)
    assert (transcript.text, transcript.warnings) == (clip.text, [])
    assert [utterance.text for utterance in recognizer.transcribe(path, modality="visual").utterances] == [clip.text]


@pytest.mark.parametrize(
    ("name", "options", "used", "warning"),
    [
        ("a.mp4", "-an", LIPS, "no sound track"),
        ("a.mp4", "-af volume=0", LIPS, "silent"),
        ("a.flac", "-vn", SOUND, "no picture"),
        ("a.mp3", "-map 0:a -map 0:v -vf trim=end_frame=1 -c:v mjpeg -disposition:v attached_pic", SOUND, "no picture"),
        ("a.mp4", "-vf drawbox=c=gray:t=fill", SOUND, "No face"),
        ("a.mp4", "-vf trim=end_frame=1,loop=50:1", SOUND, "lips were hidden"),
        ("a.mp4", "-vf drawbox=70:138:84:50:white:t=fill", SOUND, "only the sound"),
    ],
)
def test_a_missing_or_dead_track_falls_back_and_says_so(tmp_path, recognizer, clip, name, options, used, warning):
    transcript = recognizer.transcribe(ffmpeg("-i", clip.path, *options.split(), tmp_path / name))
    assert (transcript.text, transcript.modalities) == (clip.text, used)
    assert warning in transcript.warnings[0]


def test_face_coverage_counts_the_frames_with_a_face(tmp_path, recognizer, clip):
    transcript = recognizer.transcribe(
        ffmpeg("-i", clip.path, "-vf", "drawbox=c=gray:t=fill:enable='lt(t,0.8)'", tmp_path / "a.mp4")
    )
    assert transcript.text == clip.text
    assert transcript.face_coverage == pytest.approx(1 - 0.8 / transcript.duration, abs=0.1)


def test_face_coverage_falls_when_the_picture_ends_early(tmp_path, recognizer, clip):
    transcript = recognizer.transcribe(ffmpeg("-i", clip.path, "-vf", "trim=end=0.8", tmp_path / "a.mp4"))
    assert transcript.face_coverage == pytest.approx(0.8 / transcript.duration, abs=0.06)
    assert recognizer.transcribe(clip.path).face_coverage == 1


@pytest.mark.parametrize("name", ["a.wav", "a.mp3", "a.opus", "a.webm", "ten-bit.mkv"])
def test_no_decoder_or_thread_waits_for_the_garbage_collector(tmp_path, recognizer, clip, name):
    options = ["-pix_fmt", "yuv420p10le"] if "ten" in name else ["-deadline", "realtime"]
    content = ffmpeg("-i", clip.path, *options, "-ar", 48000, "-ac", 2, tmp_path / name).read_bytes()

    def dropped():
        yield content[: len(content) // 2]
        raise ConnectionError

    def use():
        recognizer.transcribe(content)
        list(recognizer.stream([content]))
        with pytest.raises(ConnectionError):
            list(recognizer.stream(dropped()))

    def held():
        return psutil.Process().num_threads(), sum(type(each).__module__.startswith("av.") for each in gc.get_objects() if isinstance(type(each).__module__, str))  # fmt: skip

    use()
    gc.collect()
    gc.disable()
    try:
        threads, objects = held()
        use()
        assert held()[0] <= threads and held()[1] <= objects
    finally:
        gc.enable()


def test_a_later_piece_gets_the_same_message_on_a_stream(tmp_path, recognizer, clip):
    content = ffmpeg("-stream_loop", 5, "-i", clip.path, "-c:v", "libvpx", "-deadline", "realtime", "-live", 1, tmp_path / "a.webm").read_bytes()  # fmt: skip
    for start in range(5000, 45000, 1000):
        with pytest.raises(SpeechreadError, match="later piece"):
            list(recognizer.stream([content[start:]]))
    with pytest.raises(SpeechreadError, match="not fragmented"):
        list(recognizer.stream([remuxed(clip.path, "mp4", repeats=9, options={})]))


@pytest.mark.parametrize("level", [0, 1e-3, 0.2])
def test_silence_and_steady_noise_give_no_words(recognizer, level):
    assert recognizer.transcribe(wav(np.random.default_rng(0).normal(0, level, 48000))).text == ""


def test_a_cut_off_file_gives_what_could_be_read_and_a_warning(recognizer, clip):
    content = remuxed(clip.path, "matroska", repeats=4, options={})
    transcript = recognizer.transcribe(content[: len(content) * 51 // 100])
    assert transcript.text == f"{clip.text} {clip.text}"
    assert any("cut off" in warning for warning in transcript.warnings)
    assert recognizer.transcribe(content).warnings == []


def test_bad_input_is_named_with_its_cause(tmp_path, recognizer, clip):
    files = {
        "is empty": b"",
        "cut off": clip.content[:5000],
        "not a video": b"Dear diary" * 99,
        "later piece": remuxed(clip.path, "matroska")[4000:],
    }
    for cause, content in files.items():
        (tmp_path / "bad.mp4").write_bytes(content)
        with pytest.raises(SpeechreadError, match=f"bad.mp4.*{cause}"):
            recognizer.transcribe(tmp_path / "bad.mp4")
    with pytest.raises(SpeechreadError, match="has no picture"):
        recognizer.transcribe(wav(np.zeros(999)), modality="visual")
    with pytest.raises(SpeechreadError, match='cannot form: "purple"'):
        recognizer.transcribe(clip.path, grammar="go purple")


def test_recognition_imports_neither_training_nor_the_server(clip, model_path):
    program = f"import sys, speechread; speechread.load({str(model_path)!r}).transcribe({str(clip.path)!r}); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "speechread.recognizer" in modules
    assert not {"speechread.training", "speechread_server", "fastapi", "redis", "torch"} & set(modules)


def test_accepted_means_a_confidence_of_at_least_min_confidence(recognizer, clip):
    for grammar in (None, "lift blue one", "stop red four"):
        (usual,) = recognizer.transcribe(clip.path, grammar=grammar).utterances
        assert usual.accepted == (usual.confidence >= 0.5)
        for least in (0, usual.confidence, min(usual.confidence + 0.001, 1)) if usual.text else ():
            (utterance,) = recognizer.transcribe(clip.path, grammar=grammar, min_confidence=least).utterances
            assert (utterance.accepted, utterance.reason is None) == (usual.confidence >= least,) * 2
    with pytest.raises(SpeechreadError, match="from 0 to 1"):
        recognizer.transcribe(clip.path, min_confidence=50)


def test_a_taught_model_says_a_range_in_the_words_that_it_knows(recognizer, clip):
    (utterance,) = recognizer.transcribe(clip.path, grammar="lift (red | blue) {1..4:count}").utterances
    assert (utterance.text, utterance.slots) == ("lift blue 2", {"count": 2})


@pytest.mark.parametrize("second", ["another voice", "the same voice, echoing", "noise", "another voice, later"])
def test_only_two_voices_at_once_on_two_channels_are_refused(tmp_path, recognizer, clip, second):
    random, voice = np.random.default_rng(0), load_sound(clip.path)
    room = np.append(1, random.normal(0, 0.06, 3000) * np.exp(-np.arange(3000) / 600))
    # Played faster, it has another pitch and other words at each moment.
    other = np.resize(np.interp(np.arange(0, len(voice), 1.37), np.arange(len(voice)), voice)[::-1], len(voice))
    right = {
        "another voice": other,
        "the same voice, echoing": np.convolve(np.roll(voice, 20), room)[: len(voice)],
        "noise": random.normal(0, voice.std() / 4, len(voice)),
        "another voice, later": np.concatenate([0 * voice, 0 * voice, other]),
    }[second]
    channels = np.column_stack([np.pad(voice, (0, len(right) - len(voice))), right])
    wavfile.write(tmp_path / "two.wav", 16000, channels.astype("f"))
    first = recognizer.transcribe(tmp_path / "two.wav", modality="audio").utterances[0]
    assert ("Two voices" in (first.reason or "")) == (second == "another voice")
