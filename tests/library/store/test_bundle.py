import shutil
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

from speechread.errors import SpeechreadError
from speechread.hmm.lexicon import TrainedLexicon
from speechread.hmm.topology import Topology
from speechread.store import bundle
from speechread.store.models import BUNDLED, ModelStore
from tests.support.media import corrupted


def test_a_model_is_stored_whole(model_path):
    assert bundle.encode_model(bundle.load_model(model_path)) == model_path.read_bytes()


def test_any_damage_is_noticed(model_path):
    for seed in range(60):
        with pytest.raises(SpeechreadError, match=r'"mine" is not a speechread model, or is damaged'):
            bundle.decode_model(corrupted(model_path.read_bytes(), seed), "mine")


def test_parts_that_do_not_fit_together_are_refused_despite_a_right_checksum(recognizer):
    model = recognizer.model
    trained = model.lexicon.topology()
    words, counts, stay = trained.words, trained.state_counts, trained.stay_probabilities
    for topology in (Topology(words, [99, *counts[1:]], stay), Topology(words, counts, stay * np.nan)):
        scorers = {
            name: replace(scorer, first_pass=replace(scorer.first_pass, lexicon=TrainedLexicon(topology)))
            for name, scorer in model.scorers.items()
        }
        with pytest.raises(SpeechreadError, match="stay_probabilities"):
            bundle.decode_model(bundle.encode_model(replace(model, scorers=scorers)), "mine")


def test_a_newer_format_asks_for_a_newer_release(recognizer, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(bundle, "FORMAT_VERSION", bundle.FORMAT_VERSION + 1)
        content = bundle.encode_model(recognizer.model)
    with pytest.raises(SpeechreadError, match="newer speechread"):
        bundle.decode_model(content, "mine")


def test_names_stay_inside_the_models_folder(tmp_path, model_path):
    (tmp_path / "models").mkdir()
    shutil.copy(model_path, tmp_path / "outside.speechread")
    shutil.copy(model_path, tmp_path / "models" / "no-suffix")
    (tmp_path / "models" / "notes.txt").write_text("Some notes.")
    store = ModelStore(tmp_path / "models")

    assert sorted(store.paths()) == ["grid-demo", "no-suffix"]
    for name in ("../outside", "../outside.speechread", str(tmp_path / "outside.speechread"), "..", "a\0b"):
        with pytest.raises(SpeechreadError):
            store.get(name)
        # A name may hold slashes, which its file's name then spells out.
        with suppress(SpeechreadError):
            assert store.path_for(name).resolve().parent == (tmp_path / "models").resolve()


def test_the_bundled_model_is_small_and_says_where_it_came_from():
    model = ModelStore().get("grid-demo")
    assert (BUNDLED / "grid-demo.speechread").stat().st_size <= 5_000_000
    assert (len(model.lexicon.words), model.provenance.clips, model.provenance.data) == (51, 700, "train.csv")
    assert set(model.provenance.word_error_rates) == {"audio", "visual", "av"}
