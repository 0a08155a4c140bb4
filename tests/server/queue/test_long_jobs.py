"""A job's memory does not grow with its length."""

import tracemalloc

import pytest

from speechread_server import tracker
from tests.support.media import ffmpeg, silence

# Half an hour makes 28 MB of sound features.
SECONDS, MOST_BYTES = 1800, 25e6


@pytest.fixture(params=["no picture", "short picture", "short sound"])
def long_clip(request, tmp_path, clip):
    sound, path = silence(tmp_path / "silence.flac", SECONDS), tmp_path / "long.mkv"
    if request.param == "short picture":
        return ffmpeg("-i", clip.path, "-i", sound, "-map", "0:v", "-map", "1:a", "-c", "copy", path)
    if request.param == "short sound":
        slides = "-f", "lavfi", "-i", f"color=size=64x64:rate=0.1:duration={SECONDS + 10}"
        return ffmpeg(*slides, "-i", clip.path, "-map", "0:v", "-map", "1:a", path)
    return sound


def test_a_small_file_that_lasts_long_fills_neither_redis_nor_the_workers(
    server, transport_settings, request, long_clip, clip
):
    server.post("/v1/transcriptions", files={"file": clip.content})
    tracemalloc.start()
    try:
        answer = server.post("/v1/transcriptions", files={"file": long_clip.read_bytes()}, data={"outlines": True})
        assert tracemalloc.get_traced_memory()[1] < MOST_BYTES
    finally:
        tracemalloc.stop()
    assert answer.json()["duration"] >= SECONDS
    if transport_settings:
        assert request.getfixturevalue("redis_server").client.info()["used_memory_peak"] < MOST_BYTES


def test_an_upload_s_outlines_do_not_grow_without_end(start, clip, monkeypatch):
    monkeypatch.setattr(tracker, "MOST_OUTLINES", 10)
    answer = start().post("/v1/transcriptions", files={"file": clip.content}, data={"outlines": True}).json()
    assert (answer["text"], len(answer["outlines"])) == (clip.text, 10)
    assert answer["warnings"] == ["Outlines are given for the first 10 pictures only."]
