"""Each model's metrics and log lines, on both transports."""

import queue

import pytest
from prometheus_client.parser import text_string_to_metric_families

from speechread import Client, Utterance
from speechread_server.decoder import metering
from tests.support.media import ffmpeg, remuxed


def usage(server, model):
    samples = (
        each for family in text_string_to_metric_families(server.get("/metrics").text) for each in family.samples
    )
    return {
        " ".join(
            [each.name.removeprefix("speechread_model_"), *(v for k, v in each.labels.items() if k != "model")]
        ): each.value
        for each in samples
        if each.labels.get("model") == model
    }


def test_an_operator_sees_whose_camera_has_slipped(start, transport_settings, tmp_path, model_path, clip, monkeypatch):
    lines = []
    monkeypatch.setattr(metering.log, "info", lambda event, **fields: lines.append(fields))
    slipped = ffmpeg("-i", clip.path, "-vf", "drawbox=c=gray:t=fill", "-c:a", "copy", tmp_path / "slipped.mp4")
    server = start(models=tmp_path / "models", **transport_settings)
    with Client(server.url) as client:
        for name in ("Zoë 1", "bob"):
            client.import_model(name, model_path)
        good = client.wait(job := client.submit(clip.path, model="Zoë 1"))
        client.job(job)
        client.transcribe(clip.path, model="Zoë 1", grammar="lift red two")
        client.transcribe(slipped, model="bob")
        zoe, bob, page = usage(server, "Zoë 1"), usage(server, "bob"), server.get("/metrics").text
        client.delete_model("bob")

    assert (zoe["accepted_total"], zoe["confidence_count"], zoe["audio_weight_count"]) == (1, 2, 2)
    assert not lines[1]["accepted"] and zoe[f"rejected_total {lines[1]['reason']}"] == 1
    assert lines[1]["reason"] in ("unknown_speech", "not_in_grammar")
    assert zoe["face_seconds_total"] == zoe["picture_seconds_total"] == pytest.approx(2 * good.duration, abs=0.2)
    assert zoe["confidence_sum"] == pytest.approx(good.utterances[0].confidence + lines[1]["confidence"])
    assert (zoe["face_coverage_sum"], zoe["face_coverage_bucket 0.9"]) == (2, 0)
    assert (bob["face_seconds_total"], bob["face_coverage_bucket 0.1"], bob["audio_weight_sum"]) == (0, 1, 1)
    assert [(line["model"], line["face_coverage"]) for line in lines] == [("Zoë 1", 1), ("Zoë 1", 1), ("bob", 0)]
    assert "lift" not in page + str(lines) and not usage(server, "bob")


def test_a_session_counts_while_it_is_open(start, clip):
    server, pieces = start(), queue.SimpleQueue()
    pieces.put(remuxed(clip.path, "matroska", repeats=2))
    with Client(server.url) as client:
        events = client.stream(iter(pieces.get, None))
        next(event for event in events if isinstance(event, Utterance))
        assert usage(server, "talker")["accepted_total"] >= 1
        pieces.put(None)
        list(events)
    assert usage(server, "talker")["accepted_total"] == 2
