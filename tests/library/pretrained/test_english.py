import subprocess
import sys

import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein

import speechread
from speechread.corpus.manifest import read_manifest, write_manifest
from speechread.formats import formatted
from speechread.media.sound import load_sound
from speechread.pretrained.spelling import spellings
from tests.conftest import ROOT
from tests.support.media import cut, ffmpeg, remuxed, wav
from tests.support.servers import eventually, server_in_threads

GRID = ROOT / "docs" / "grid.jsgf"


@pytest.fixture(scope="module")
def lombard(data):
    return read_manifest(data / "lombard" / "all.csv")


@pytest.mark.parametrize(
    ("word", "some"),
    [
        ("b", {"b", "be", "bee"}),
        ("two", {"too", "to"}),
        ("42", {"forty two", "four two"}),
        ("café", {"cafe"}),
        ("x-ray", {"x ray", "ex ray"}),
        ("zq", {"z q"}),
        ("-2.5", {"minus two point five", "negative two and a half"}),
        ("21st", {"twenty first"}),
        ("7:45", {"seven forty five", "quarter to eight"}),
        ("3/4", {"three quarters"}),
        ("$5.50", {"five dollars and fifty cents", "five fifty"}),
        ("20°c", {"twenty degrees celsius"}),
        ("5mg/kg", {"five milligrams per kilogram"}),
        ("5m²", {"five meters squared"}),
        ("555-1234", {"five five five one two three four"}),
        ("1_1/2", {"one and a half"}),
        ("$5_million", {"five million dollars"}),
        ("o-", {"o negative"}),
        ("<5%", {"less than five percent"}),
    ],
)
def test_words_letters_and_numbers_get_their_spellings(word, some):
    assert some <= spellings(word, 40).keys()


@pytest.mark.parametrize(
    ("word", "other"),
    [
        ("no", "now"),
        ("-5", "five"),
        (".5", "five"),
        ("15", "fifty"),
        ("can't", "can"),
        ("cold", "coal"),
        ("1_1/2", "one half"),
    ],
)
def test_a_word_is_never_spelled_as_another(word, other):
    assert other not in spellings(word, 60)


def test_a_word_in_another_script_is_refused_by_name():
    with pytest.raises(speechread.SpeechreadError, match='cannot form: "سلام"'):
        speechread.load("english").transcribe(b"", grammar="hello\nسلام")


def test_strangers_are_understood_with_a_grammar_and_without(english, lombard):
    clips, errors = lombard[::8], {}
    for grammar in (GRID, None):
        heard = [english.transcribe(clip.path, grammar=grammar) for clip in clips]
        errors[grammar] = sum(
            Levenshtein.distance([word.word for u in each.utterances for word in u.words], clip.words)
            for each, clip in zip(heard, clips, strict=True)
        )
    assert errors[GRID] <= 2 and errors[None] <= 30


def test_it_is_the_default_takes_numbers_and_refuses_other_speech(tmp_path, english, data):
    clip = data / "lombard" / "clips" / "s30_l_lgab5p.flac"
    with server_in_threads(models=tmp_path) as server:

        def heard(grammar, path=clip):
            return server.post(
                "/v1/transcriptions", files={"file": path.read_bytes()}, data={"grammar": grammar}
            ).json()

        result = heard("lay green at b 5 please\nlay green at b 9 please\nopen the door")
        assert (result["model"], result["text"], result["modalities"]) == (
            "english",
            "lay green at b 5 please",
            ["audio"],
        )
        for grammar in ("open the door\nturn on the light", "lay red at b five please"):
            refused = heard(grammar)
            assert refused["text"] == "" and refused["utterances"][0]["reason"]
        assert (result["warnings"], result["utterances"][0]["lips_match"]) == ([], None)
        seen = heard("bin blue at f two now", data / "grid-s1" / "clips" / "bbaf2n.mp4")
        assert (seen["warnings"], seen["modalities"], seen["face_coverage"]) == ([], ["audio"], 1.0)
        assert seen["utterances"][0]["lips_match"] > 0.5
    assert (
        "torch"
        not in subprocess.run(
            [
                sys.executable,
                "-c",
                f"import speechread, sys; speechread.load('english').transcribe(r'{clip}'); print(*sys.modules)",
            ],
            capture_output=True,
            check=True,
            text=True,
        ).stdout.split()
    )


def test_a_stream_gives_partials_and_the_upload_s_finals(tmp_path, english, lombard):
    room = np.random.default_rng(0).normal(0, 1e-4, 12000)
    (tmp_path / "all.wav").write_bytes(
        wav(np.concatenate([part for clip in lombard[:3] for part in (room, load_sound(clip.path))]))
    )
    content = remuxed(ffmpeg("-i", tmp_path / "all.wav", tmp_path / "all.flac"), "matroska")
    events = list(english.stream(cut(content, range(0, len(content), 999)), grammar=GRID))
    finals = [event for event in events if isinstance(event, speechread.Utterance)]
    assert finals == english.transcribe(content, grammar=GRID).utterances
    assert [final.text.split()[:2] for final in finals] == [list(clip.words[:2]) for clip in lombard[:3]]
    assert any(event.text.startswith(" ".join(lombard[0].words[:2])) for event in events[: events.index(finals[0])])


def test_dictation_of_any_length_is_as_good_as_clip_by_clip_and_as_sure(english, data):
    clips = read_manifest(data / "librispeech" / "all.csv")[:6]
    # With their quiet ends cut off, they leave no pause to cut at.
    talk = np.concatenate([load_sound(clip.path)[4800:-4800] for clip in clips])
    said, transcript = [word for clip in clips for word in clip.words], english.transcribe(wav(talk))
    alone = " ".join(english.transcribe(clip.path).text for clip in clips)
    assert len(talk) > 35 * 16000
    assert Levenshtein.distance(said, transcript.text.split()) <= Levenshtein.distance(said, alone.split()) + 3
    assert max(transcript.utterances, key=lambda each: len(each.words)).confidence > 0.85
    cues = [cue.split("\n")[2:] for cue in formatted(transcript, "srt").strip().split("\n\n")]
    assert all(len(lines) <= 2 and max(map(len, lines)) <= 50 for lines in cues)


def test_chatter_costs_no_command_and_a_hesitation_gives_no_half(english, data, lombard):
    chatter = load_sound(min((data / "librispeech" / "clips").iterdir()))[:48000]
    command, words = load_sound(lombard[1].path), lombard[1].words
    chatter *= np.abs(command).max() / np.abs(chatter).max()
    grammar = f"{' '.join(words[:4])} [{' '.join(words[4:])}]"
    middle = round(16000 * english.align(lombard[1].path, " ".join(words)).words[4].start) - 640

    def accepted(*parts):
        sound = np.concatenate([np.zeros(round(16000 * part)) if np.isscalar(part) else part for part in parts])
        sound += np.random.default_rng(0).normal(0, 2e-4, len(sound))
        return [
            each.text.split() for each in english.transcribe(wav(sound), grammar=grammar).utterances if each.accepted
        ]

    assert accepted(chatter, 0.4, command, 0.4, chatter) == [list(words)]
    assert accepted(command[:middle], 1.1, command[middle:], 2) == [list(words)]
    assert accepted(command[:middle], 2) == [list(words[:4])]


@pytest.mark.parametrize("into_speech", [-0.4, 0.05, 0.15, 0.9])
def test_changing_the_grammar_never_cuts_a_word(english, lombard, into_speech):
    content = remuxed(lombard[1].path, "matroska")
    upload = english.transcribe(content, grammar=GRID).utterances
    mark = speechread.Mark("grammar", max(upload[0].start + into_speech, 0), GRID.read_text() + "// again")
    finals = [each for each in english.stream([mark, content], grammar=GRID) if isinstance(each, speechread.Utterance)]
    assert [(each.text, each.accepted) for each in finals] == [(" ".join(lombard[1].words), True)]


def test_quiet_speech_after_a_knock_is_heard(english, lombard):
    speech = load_sound(lombard[1].path)
    knock = np.random.default_rng(0).normal(0, 0.3, 1600)
    sound = np.concatenate([np.zeros(8000), knock, np.zeros(16000), speech * 0.003 / speech.std()])
    assert english.transcribe(wav(sound), grammar=GRID).text == " ".join(lombard[1].words)


def test_a_word_between_two_pauses_of_other_talk_is_no_command(english, data):
    """The reader says "and I know … no … young woman"."""
    (clip,) = (data / "librispeech" / "clips").glob("3080-5032-0009.*")
    assert not english.transcribe(clip, grammar="yes\nno").text


def test_the_letter_a_is_not_overheard(english, data):
    assert not english.transcribe(data / "lombard" / "clips" / "s32_l_lrba7p.flac", grammar="lay red by 7 please").text


def test_free_talk_teaches_a_lesson(tmp_path, english, data):
    clips = read_manifest(data / "grid-s1" / "train.csv")[:2]
    (tmp_path / "list").write_text("".join(f"file '{clip.path}'\n" for clip in clips * 2))
    talk = ffmpeg("-f", "concat", "-safe", 0, "-i", tmp_path / "list", "-c", "copy", tmp_path / "talk.mkv")
    phrases = [" ".join(clip.words) for clip in clips]
    with server_in_threads(models=tmp_path / "models") as server:
        server.put("/v1/lessons/Sam", json={"voice": True, "phrases": phrases}).raise_for_status()
        assert server.post("/v1/lessons/Sam/takes", files={"file": talk.read_bytes()}).json()["problems"] == []
        location = server.post("/v1/lessons/Sam/trainings").headers["Location"]
        eventually(lambda: server.get(location).json()["state"] in ("done", "failed"), 120)
        heard = server.post(
            "/v1/transcriptions", data={"model": "Sam", "modality": "visual"}, files={"file": talk.read_bytes()}
        ).json()
    assert (heard["model"], [each["text"] for each in heard["utterances"]]) == ("Sam", phrases * 2)


def test_untranscribed_talk_teaches_lips_that_pair_with_english(tmp_path, english, data):
    clips = read_manifest(data / "grid-s1" / "train.csv")[:4]
    (tmp_path / "talk").mkdir()
    (tmp_path / "list").write_text("".join(f"file '{clip.path}'\n" for clip in clips * 2))
    ffmpeg("-f", "concat", "-safe", 0, "-i", tmp_path / "list", "-c", "copy", tmp_path / "talk" / "long.mkv")
    (tmp_path / "paired.toml").write_text('[sound]\nscorer = "english"\n[hmm]\nmixtures = 1\n')
    phrases = [" ".join(clip.words) for clip in clips]
    trained = speechread.train(
        tmp_path / "talk", tmp_path / "model", grammar="\n".join(phrases), recipe=tmp_path / "paired.toml"
    )
    assert trained.model.provenance.clips == 8 and "8 utterances" in trained.warnings[0]
    write_manifest(
        tmp_path / "said.csv", [(str(clip.path), phrase) for clip, phrase in zip(clips, phrases, strict=True)]
    )
    evaluation = speechread.evaluate(tmp_path / "said.csv", tmp_path / "model")
    assert [(result.modality, result.word_errors) for result in evaluation.results] == [
        ("audio", 0),
        ("visual", 0),
        ("av", 0),
    ]
    assert evaluation.outcomes[2][0].utterances[0].modalities == ["audio", "visual"]
