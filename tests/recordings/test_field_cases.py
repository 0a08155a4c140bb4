"""The bundled model in noise, on other devices, and with what it should refuse."""

import numpy as np
import pytest

import speechread
from benchmarks.cameras import VARIANTS, write_variant
from speechread.corpus.manifest import read_manifest, write_manifest
from speechread.evaluation.results import compare
from speechread.media.noise import excerpt_of, mix
from speechread.media.sound import load_sound
from tests.conftest import ROOT
from tests.support.media import ffmpeg, remuxed, wav

GRAMMAR = (ROOT / "docs" / "grid.jsgf").read_text()


@pytest.fixture(scope="module")
def demo():
    return speechread.load("grid-demo")


@pytest.fixture(scope="module")
def dev(data):
    return read_manifest(data / "grid-s1" / "dev.csv")


@pytest.fixture(scope="module")
def some(tmp_path_factory, dev):
    """Too few to be worth starting processes for."""
    write_manifest(
        path := tmp_path_factory.mktemp("some") / "some.csv",
        [(str(clip.path), " ".join(clip.words)) for clip in dev[:30]],
    )
    return path


def with_sound(clip, samples, folder):
    (folder / "sound.wav").write_bytes(wav(samples / max(1, np.abs(samples).max())))
    return ffmpeg(
        "-i", clip, "-i", folder / "sound.wav", "-map", "0:v", "-map", "1:a", "-c", "copy", folder / "mixed.mkv"
    )


def test_every_device_and_framing_gives_the_same_words(tmp_path, demo, dev):
    plain = {modality: demo.transcribe(dev[0].path, modality=modality).text for modality in ("av", "audio", "visual")}
    assert plain["av"] == " ".join(dev[0].words)
    for name, variant in VARIANTS.items():
        used = variant.leaves
        transcript = demo.transcribe(read_manifest(write_variant(name, dev[:1], tmp_path))[0].path)
        assert (transcript.text, len(transcript.utterances)) == (plain[used], 1), name
        assert transcript.modalities == (["audio", "visual"] if used == "av" else [used]), name
        assert (transcript.face_coverage < 0.95) == (name == "camera-wakes-late") or used == "audio", name


def test_both_are_never_worse_than_either_and_confidence_is_honest(data, demo, some):
    evaluation = speechread.evaluate(some, demo, noise=data / "noise" / "eval" / "babble.flac", snr=[0, -5, -15])
    for first in (0, 3, 6):
        *alone, both = evaluation.outcomes[first : first + 3]
        assert all(compare(both, "alone", outcomes).interval[0] <= 0 for outcomes in alone)
    at_zero, at_minus_five = evaluation.results[2], evaluation.results[5]
    assert at_zero.word_error_rate <= 2.5 and at_zero.accepted >= 90 and at_minus_five.word_error_rate <= 4
    assert at_minus_five.calibration_error <= 0.05 and evaluation.results[3].auroc >= 0.8


def test_the_lips_pick_out_the_person_on_camera_from_the_same_voice(tmp_path, demo, dev):
    right = 0
    for clip, rival in zip(dev[:12], dev[50:], strict=False):
        mixed = with_sound(
            clip.path,
            mix(load_sound(clip.path), np.resize(load_sound(rival.path), len(load_sound(clip.path))), 0),
            tmp_path,
        )
        right += sum(
            said == heard.word
            for said, heard in zip(clip.words, demo.transcribe(mixed).utterances[0].words, strict=True)
        )
    assert right >= 65


def test_a_long_recording_holds_in_babble(tmp_path, data, demo, dev):
    (tmp_path / "list.txt").write_text("".join(f"file '{clip.path}'\n" for clip in dev[:15]))
    joined = ffmpeg(
        "-f",
        "concat",
        "-safe",
        0,
        "-i",
        tmp_path / "list.txt",
        "-c:v",
        "copy",
        "-af",
        "aresample=async=1",
        tmp_path / "joined.mkv",
    )
    speech = load_sound(joined)
    babble = excerpt_of(load_sound(data / "noise" / "eval" / "babble.flac"), len(speech), np.random.default_rng(0))
    heard = demo.transcribe(with_sound(joined, mix(speech, babble, 0), tmp_path)).utterances
    assert (
        sum(
            a != b.word
            for clip, each in zip(dev[:15], heard, strict=True)
            for a, b in zip(clip.words, each.words, strict=True)
        )
        <= 3
    )


@pytest.mark.parametrize("modality", ["av", "visual"])
def test_the_speaking_face_is_read_beside_a_larger_one_that_also_moves(tmp_path, demo, dev, modality):
    # The other face says its sentence backwards, and comes in late.
    other = "[1:v]reverse,scale=480:384,drawbox=c=gray:t=fill:enable='lt(t,0.2)'[other]"
    scene = f"{other};[0:v]pad=840:384:0:40[wide];[wide][other]overlay=360:0"
    both = ffmpeg(
        "-i", dev[0].path, "-i", dev[1].path, "-filter_complex", scene, "-map", "0:a", "-crf", 18, tmp_path / "two.mp4"
    )
    transcript = demo.transcribe(both, modality=modality)
    assert transcript.text == demo.transcribe(dev[0].path, modality=modality).text and "visual" in transcript.modalities
    assert demo.transcribe(remuxed(both, "matroska")).text == [*demo.stream([remuxed(both, "matroska")])][-1].text


def test_silence_chewing_and_a_cough_give_no_text(tmp_path, demo, dev):
    # The first moments of a word, to and fro, open and close the mouth as chewing does.
    chew = "[0:v]trim=1.0:1.3,setpts=PTS-STARTPTS,split[a][b];[b]reverse[c];[a][c]concat,loop=6:16,setpts=N/25/TB"
    chewing = ffmpeg("-i", dev[0].path, "-filter_complex", chew, "-an", tmp_path / "chewing.mp4")
    still = ffmpeg(
        "-i", dev[0].path, "-vf", "trim=end_frame=1,loop=99:1,noise=c0s=4:c0f=t", "-an", tmp_path / "still.mp4"
    )
    room, seconds = np.random.default_rng(0).normal(0, 1e-3, 64000), np.arange(64000) / 16000
    cough = room * (1 + 300 * (seconds > 1.5) * np.exp(-np.abs(seconds - 1.5) / 0.15))
    for picture, sound in ((still, room), (chewing, room), (still, cough), (chewing, cough)):
        assert demo.transcribe(with_sound(picture, sound, tmp_path)).text == ""


def test_near_misses_and_other_words_are_refused_with_a_reason(data, demo, dev):
    only_red = GRAMMAR.replace("blue | green | red | white", "red")
    near = [demo.transcribe(clip.path, grammar=only_red) for clip in dev[:20] if "red" not in clip.words]
    other = demo.transcribe(
        read_manifest(data / "lombard" / "all.csv")[0].path.with_name("s30_l_lgab5p.flac"), grammar="set white soon"
    )
    assert all(each.text == "" and each.utterances[0].reason for each in (*near, other))


def test_a_stranger_is_never_confidently_misheard_and_is_pointed_to_teaching(data, demo):
    evaluation = speechread.evaluate(data / "grid-others" / "all.csv", demo, modality="av")
    wrong = [utterance for outcome in evaluation.outcomes[0] if outcome.errors for utterance in outcome.utterances]
    assert max(utterance.confidence for utterance in wrong) < 0.8
    assert sum("teach" in (utterance.reason or "") for utterance in wrong) > len(wrong) / 2
