"""Whose voice it is, with the synthetic talker's own model and the bundled synchrony networks."""

import io
from dataclasses import replace

import pytest

import speechread
from speechread.formats import formatted
from speechread.fusion.assembly import transcript_of
from speechread.fusion.integration import NO_FACE, OTHER_VOICE
from speechread.media.clip import Clip
from speechread.options import Options
from speechread.recognizer import Recognizer
from speechread.synthetic.corpus import write_clip
from speechread.tracks import lip_track, picture_track
from tests.support import scenes
from tests.support.media import cut, wav
from tests.support.scenes import Scene

OWN, OTHER = "lift blue two", "stop green four"


@pytest.fixture(scope="module")
def own(clip):
    return Scene.of(clip.path)


@pytest.fixture(scope="module")
def other(tmp_path_factory):
    write_clip(path := tmp_path_factory.mktemp("other") / "other.mp4", OTHER.split(), seed=98)
    return Scene.of(path)


@pytest.fixture(scope="module")
def by_ear(recognizer):
    """Like `english`, it reads no lips."""
    return Recognizer(replace(recognizer.model, scorers={"audio": recognizer.model.scorers["audio"]}))


@pytest.fixture(params=["recognizer", "by_ear"])
def either(request):
    return request.getfixturevalue(request.param)


def finals(events):
    return sorted((each for each in events if isinstance(each, speechread.Utterance)), key=lambda each: each.start)


def test_a_face_that_says_it_is_accepted(either, own):
    transcript = either.transcribe(own.encoded(), require_lips=True)
    (utterance,) = transcript.utterances
    assert (transcript.text, transcript.faces, transcript.warnings, utterance.face) == (OWN, 1, [], 0)
    assert utterance.lips_match > 0.9 and transcript.face_coverage > 0.9


@pytest.mark.parametrize("face", ["rests", "says something else"])
def test_another_s_voice_is_refused_only_if_lips_are_required(by_ear, own, other, face):
    content = (own.resting(len(other.pictures)) if face == "rests" else own).dubbed(other.samples).encoded()
    (ordinary,) = by_ear.transcribe(content).utterances
    assert (ordinary.text, ordinary.accepted, ordinary.face) == (OTHER, True, 0) and ordinary.lips_match < 0.1
    strict = by_ear.transcribe(content, require_lips=True)
    assert strict.text == "" and OTHER_VOICE in [each.reason for each in strict.utterances]


def test_with_no_face_or_no_sound_there_is_no_match(recognizer, by_ear, own):
    for transcript in (by_ear.transcribe(wav(own.samples)), by_ear.transcribe(own.encoded(), modality="audio")):
        assert (transcript.text, transcript.warnings, transcript.faces) == (OWN, [], 0)
        assert (transcript.utterances[0].lips_match, transcript.utterances[0].face) == (None, None)
    assert [each.reason for each in by_ear.transcribe(wav(own.samples), require_lips=True).utterances] == [NO_FACE]
    (mouthed,) = recognizer.transcribe(own.dubbed(0 * own.samples).encoded(), require_lips=True).utterances
    assert (mouthed.text, mouthed.accepted, mouthed.lips_match, mouthed.face) == (OWN, True, None, 0)
    with pytest.raises(speechread.SpeechreadError, match="picture unread"):
        by_ear.transcribe(own.encoded(), modality="audio", require_lips=True)


def test_a_picture_that_is_only_watched_cannot_cost_the_words(recognizer, by_ear, own, monkeypatch):
    monkeypatch.setattr("speechread.media.pictures.MAX_PICTURE_PIXELS", 1000)
    transcript = by_ear.transcribe(own.encoded())
    assert transcript.text == OWN and "picture was not used" in transcript.warnings[0]
    with pytest.raises(speechread.SpeechreadError, match="megapixels"):
        recognizer.transcribe(own.encoded())


def test_a_bystander_s_commands_on_both_sides_are_kept_out(either, own, other):
    content = scenes.between_bystanders(own, other.samples, other.samples, gap_seconds=0.25).encoded()
    assert either.transcribe(content, modality="audio").text != OWN
    transcript = either.transcribe(content, require_lips=True)
    assert transcript.text == OWN
    assert [each.reason for each in transcript.utterances] == [OTHER_VOICE, None, OTHER_VOICE]
    for size in (1000, 77777):
        assert (
            finals(either.stream(cut(content, range(0, len(content), size)), require_lips=True))
            == transcript.utterances
        )


def test_a_bystander_in_a_pause_does_not_cost_the_command(by_ear, clip, own, other):
    voice = scenes.words_as_loud(other.samples, own.samples)[:12000]
    content = scenes.interrupted(own, clip.word_spans[1][1], voice).encoded()
    assert by_ear.transcribe(content).text != OWN
    assert by_ear.transcribe(content, require_lips=True).text == OWN


def test_a_marked_utterance_gets_one_answer_whoever_speaks(by_ear, own, other):
    def answers(scene):
        pieces = [speechread.Mark("utterance_start", 0), scene.encoded()]
        return [
            (each.text, each.reason) for each in finals(by_ear.stream(pieces, require_lips=True, push_to_talk=True))
        ]

    assert answers(scenes.between_bystanders(own, other.samples, other.samples, 0.5)) == [(OWN, None)]
    assert answers(own.resting(len(other.pictures)).dubbed(other.samples)) == [(OTHER, OTHER_VOICE)]


def test_faces_that_take_turns_get_their_own_words_subtitles_and_outlines(either, own, other):
    content, model = scenes.taking_turns(own, other).encoded(), either.model
    with Clip(io.BytesIO(content), "clip") as sound, Clip(io.BytesIO(content), "clip") as picture:
        lips = lip_track(picture_track(picture, model, outlines=True), model.lip_front_end())
        events = either.decode({"audio": either.track("audio", sound), "visual": lips}, Options())
        transcript = transcript_of(events, "clip", "talker", Options())
    first, second = transcript.utterances
    assert (first.text, second.text, {first.face, second.face}, transcript.faces) == (OWN, OTHER, {0, 1}, 2)
    for utterance, is_right in ((first, False), (second, True)):
        sides = [
            each.points[0][0] > 0.5 for each in transcript.outlines if utterance.start <= each.time <= utterance.end
        ]
        assert set(sides) == {is_right}
        assert f"\n<v Face {utterance.face}>{utterance.text}\n" in formatted(transcript, "vtt")
        assert f"\nFace {utterance.face}: {utterance.text}\n" in formatted(transcript, "srt")
    assert "Face" not in formatted(either.transcribe(own.encoded()), "srt")


def test_a_long_stream_matches_its_last_utterance_as_well_as_its_first(by_ear, own):
    content = sum([own.resting(30) + own] * 5, own).encoded()
    upload = by_ear.transcribe(content, require_lips=True).utterances
    assert [each.accepted for each in upload] == [True] * 6
    assert finals(by_ear.stream(cut(content, range(0, len(content), 20000)), require_lips=True)) == upload
