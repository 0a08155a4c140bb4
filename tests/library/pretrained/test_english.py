import json
import subprocess
import sys

import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein

import speechread
from speechread.corpus.manifest import read_manifest, write_manifest
from speechread.media.sound import load_sound
from speechread.pretrained import network
from speechread.pretrained.spelling import spellings
from tests.conftest import ROOT
from tests.support.media import cut, ffmpeg, remuxed, wav
from tests.support.servers import SPEECHREAD, eventually, server_in_threads

GRID = ROOT / "docs" / "grid.jsgf"


@pytest.fixture(scope="module")
def lombard(data):
    return read_manifest(data / "lombard" / "all.csv")


@pytest.mark.parametrize(
    ("word", "some"),
    [
        ("b", {"b", "be", "bee"}),
        ("two", {"too", "to"}),
        ("42", {"fortytwo", "fourtwo"}),
        ("café", {"cafe"}),
        ("x-ray", {"exray"}),
        ("zq", {"zcue"}),
    ],
)
def test_words_letters_and_numbers_get_their_spellings(word, some):
    assert some & spellings(word).keys()
    assert len(some) < 3 or some <= spellings(word).keys()


def test_a_word_in_another_script_is_refused_by_name():
    with pytest.raises(speechread.SpeechreadError, match='cannot form: "سلام"'):
        speechread.load("english").transcribe(b"", grammar="hello\nسلام")


def test_offline_it_fails_clearly_and_other_models_still_serve(tmp_path, monkeypatch, model_path, clip):
    for name, value in {"HF_HUB_OFFLINE": 1, "HF_HOME": tmp_path, "SPEECHREAD_CACHE": tmp_path}.items():
        monkeypatch.setenv(name, str(value))
    failed = subprocess.run([SPEECHREAD, "transcribe", clip.path], capture_output=True, text=True)
    assert (
        failed.returncode == 1
        and 'Run "speechread pull" while online' in failed.stderr
        and "Traceback" not in failed.stderr
    )
    assert speechread.load("talker").transcribe(clip.path).text == clip.text


def test_the_converted_network_agrees_with_transformers(tmp_path, monkeypatch, english, lombard):
    transformers, torch = pytest.importorskip("transformers"), pytest.importorskip("torch")
    samples = load_sound(lombard[0].path)[:32000]
    # The same kind of model in its other layout, small and untrained, given as a folder.
    sizes = {
        "hidden_size": 128,
        "intermediate_size": 128,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "conv_dim": [128] * 7,
    }
    torch.manual_seed(0)
    other = transformers.Wav2Vec2ForCTC(
        transformers.Wav2Vec2Config(
            **sizes, do_stable_layer_norm=True, feat_extract_norm="layer", conv_bias=True, initializer_range=0.1
        )
    )
    other.save_pretrained(tmp_path)
    processor = transformers.Wav2Vec2Processor.from_pretrained(network.DEFAULT_SOURCE)
    processor.feature_extractor.save_pretrained(tmp_path)
    tokens = sorted(processor.tokenizer.get_vocab(), key=processor.tokenizer.get_vocab().get)
    (tmp_path / "vocab.json").write_text(json.dumps(processor.tokenizer.get_vocab()))
    for source in (network.DEFAULT_SOURCE, str(tmp_path)):
        monkeypatch.setenv("SPEECHREAD_ENGLISH", source)
        inputs = processor(np.pad(samples, 40), sampling_rate=16000, return_tensors="pt").input_values
        with torch.no_grad():
            expected = transformers.Wav2Vec2ForCTC.from_pretrained(source)(inputs).logits[0].softmax(-1).numpy()
        found = network.posteriors(samples, [token.lower() for token in tokens])
        assert np.abs(found - expected).sum(axis=1).mean() < 0.05
        assert (found.argmax(axis=1) == expected.argmax(axis=1)).mean() >= 0.9


def test_strangers_are_understood_with_a_grammar_and_without(english, lombard):
    clips, errors = lombard[::8], {}
    for grammar in (GRID, None):
        heard = [english.transcribe(clip.path, grammar=grammar) for clip in clips]
        errors[grammar] = sum(
            Levenshtein.distance(each.text.split(), clip.words) for each, clip in zip(heard, clips, strict=True)
        )
    assert errors[GRID] <= 5 and errors[None] <= 45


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
        assert "only the sound" in heard("bin blue", data / "grid-s1" / "clips" / "bbaf2n.mp4")["warnings"][0]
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
