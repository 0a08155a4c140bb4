import io
import os
import struct
import tracemalloc
import zipfile
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechread import SpeechreadError
from speechread.corpus.manifest import read_manifest
from speechread.language.grammar import compile_grammar
from speechread.store.models import ModelStore
from speechread.teaching.archive import export_lesson, import_lesson
from speechread.teaching.lessons import Lesson, Plan, new_take
from speechread.teaching.script import grammar_of, script
from speechread.teaching.teach import check_take, store_excerpt
from speechread.training.folds import held_out_folds
from tests.conftest import ROOT
from tests.support.media import ffmpeg, remuxed


@pytest.fixture
def lesson(tmp_path):
    lesson = Lesson(ModelStore(tmp_path / "models"), "Sam")
    lesson.save_plan(Plan(True, ["Lift blue, two!", "+1 more"]))
    return lesson


def added(lesson, text, content=b"recording"):
    lesson.add_take(take := new_take(text, "take.mp4"), content)
    return lesson.amend_take(take.id, problems=[])


def test_the_first_format_opens(tmp_path):
    (takes := tmp_path / "lessons" / "Sam" / "takes").mkdir(parents=True)
    (takes.parent / "lesson.json").write_text('{"voice":false,"phrases":["Hi"],"grammar":null,"format_version":1}')
    (takes / f"{'a' * 32}.json").write_text(
        f'{{"id":"{"a" * 32}","text":"hi","container":"webm","created":5,"start":0,"end":null,"problems":[]}}'
    )
    (takes / f"{'a' * 32}.webm").write_bytes(b"recording")
    lesson = Lesson(ModelStore(tmp_path), "Sam")
    assert (lesson.plan().phrases, [take.text for take in lesson.takes()]) == (["Hi"], ["hi"])
    (takes.parent / "lesson.json").write_text('{"format_version":2}')
    with pytest.raises(SpeechreadError, match="newer speechread"):
        lesson.save_plan(Plan(True, ["over it"]))


def test_a_crash_leaves_no_recording_unlisted(lesson):
    half_stored, undescribed = added(lesson, "one"), added(lesson, "two")
    lesson.recording(half_stored).rename(partial := lesson.folder / "takes" / f".{half_stored.id}.partial")
    os.utime(partial, (0, 0))
    lesson.recording(undescribed).with_suffix(".json").write_text("{")
    assert [(take.id, bool(take.problems)) for take in lesson.takes()] == [(undescribed.id, True)]
    assert not partial.exists()


def test_deleting_a_take_deletes_what_was_read_from_it(lesson, clip):
    take = added(lesson, clip.text, clip.content)
    assert check_take(lesson, take) == []
    assert any(lesson.cache_folder.iterdir())
    lesson.delete_take(take)
    assert [path.name for path in lesson.folder.rglob("*") if path.is_file()] == ["lesson.json"]


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (["-vf", "drawbox=c=gray:t=fill"], "No face"),
        (["-vf", "lutyuv=y=val*0.18"], "too dark"),
        (["-vf", "trim=end_frame=1,loop=49:1,noise=c0s=6:c0f=t"], "hardly moved"),
        (["-af", "volume=0"], "No speech"),
        (["-t", 1], "cut off"),
    ],
)
def test_a_bad_take_is_told_at_once(tmp_path, lesson, clip, change, problem):
    take = added(lesson, clip.text, ffmpeg("-i", clip.path, *change, tmp_path / "bad.mp4").read_bytes())
    assert [problem in found for found in check_take(lesson, take)] == [True]


def test_only_the_phrase_of_a_longer_recording_is_kept(lesson, recognizer, clip):
    period = recognizer.transcribe(clip.path).duration + 0.2
    lesson.announce_excerpt(take := new_take(clip.text, "long.mkv", period, 2 * period - 0.2))
    take = store_excerpt(lesson, take.id, io.BytesIO(remuxed(clip.path, "matroska", repeats=3)))
    assert check_take(lesson, take) == [] and lesson.take(take.id).end is None
    kept = recognizer.transcribe(lesson.recording(take))
    assert (kept.text, kept.modalities) == (clip.text, ["audio", "visual"]) and kept.duration < period


def test_an_exported_lesson_imports_whole_and_is_a_manifest(tmp_path, lesson):
    takes, archive = [added(lesson, "+1 more", b"first"), added(lesson, "lift blue two", b"second")], io.BytesIO()
    export_lesson(lesson, archive)
    copy = Lesson(ModelStore(tmp_path / "other"), "Copy")
    for _ in range(2):
        import_lesson(copy, archive)
    assert (copy.plan(), copy.takes()) == (lesson.plan(), takes)
    assert [copy.recording(take).read_bytes() for take in takes] == [b"first", b"second"]
    zipfile.ZipFile(archive).extractall(tmp_path / "unpacked")
    assert ",+1" not in (tmp_path / "unpacked" / "manifest.csv").read_text()
    assert [(each.words, each.path.read_bytes()) for each in read_manifest(tmp_path / "unpacked" / "manifest.csv")] == [
        (("+1", "more"), b"first"),
        (("lift", "blue", "two"), b"second"),
    ]


@pytest.mark.parametrize("damage", [lambda zipped: zipped[:-30], lambda zipped: zipped.replace(b"second", b"secant")])
def test_a_damaged_archive_changes_nothing(tmp_path, lesson, damage):
    added(lesson, "one", b"first"), added(lesson, "two", b"second")
    export_lesson(lesson, archive := io.BytesIO())
    with pytest.raises(SpeechreadError, match="damaged"):
        import_lesson(copy := Lesson(ModelStore(tmp_path / "other"), "Copy"), io.BytesIO(damage(archive.getvalue())))
    assert not copy.folder.exists()


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
def test_an_archive_that_understates_its_sizes_is_not_inflated(lesson, method):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", method) as archive:
        archive.writestr("lesson.json", bytes(size := 50_000_000))
    understated = io.BytesIO(packed.getvalue().replace(struct.pack("<I", size), struct.pack("<I", 100)))
    tracemalloc.start()
    try:
        with pytest.raises(SpeechreadError, match=r"damaged|unusual"):
            import_lesson(lesson, understated)
        assert tracemalloc.get_traced_memory()[1] < size / 10
    finally:
        tracemalloc.stop()


def test_phrases_keep_their_typing_and_none_becomes_a_comment():
    plan = Plan(False, [" I'm cold. ", "", "i’m COLD", "# 1 please"])
    assert [(line.shown, line.text) for line in script(plan)] == [
        ("I'm cold.", "i'm cold"),
        ("# 1 please", "# 1 please"),
    ]
    assert compile_grammar(grammar_of(plan)).words == ["#", "1", "cold", "i'm", "please"]


@pytest.mark.parametrize(
    ("text", "most"),
    [
        ((ROOT / "docs" / "grid.jsgf").read_text(), 75),
        ("public <a> = [please] call (ann | bob (at home)*) | stop;", 15),
    ],
)
def test_a_short_script_covers_a_grammar_and_stays_as_it_is_recorded(text, most):
    plan, grammar = Plan(True, grammar=text), compile_grammar(text)
    sentences = [line.text for line in script(plan) for _ in range(line.wanted)]
    counts = Counter(" ".join(sentences).split())
    assert len(sentences) <= most and min(counts[word] for word in grammar.words) >= 3
    assert all(grammar.log_weight(sentence.split()) == 0 for sentence in sentences)
    assert sum(line.wanted for line in script(plan, sentences[:5])) <= most + 1


@given(st.lists(st.lists(st.sampled_from("abcdef"), min_size=1, max_size=3).map(tuple), min_size=1, max_size=30))
def test_no_draft_loses_a_word_or_sees_its_own_trials(transcripts):
    folds = held_out_folds(transcripts, 20, False, 0)
    held = [clip for fold in folds for clip in fold]
    assert len(set(held)) == len(held) <= 20
    for fold in folds:
        assert {word for n, words in enumerate(transcripts) if n not in fold for word in words} == set().union(
            *transcripts
        )
