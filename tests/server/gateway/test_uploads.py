"""The upload routes, on both transports."""

import io
from concurrent.futures import ThreadPoolExecutor

import msgspec
import openai
import pytest

from speechread import Client, SpeechreadError
from tests.support.chaos import stage_metric
from tests.support.media import remuxed
from tests.support.servers import eventually


def post(server, content, route="/v1/transcriptions", **fields):
    return server.post(route, files={"file": ("my clip.mp4", content)}, data=fields)


@pytest.fixture(scope="module")
def long_clip(clip):
    """Ten minutes, in a file that is small enough to queue with the short ones."""
    return remuxed(clip.path, "matroska", repeats=280, kinds=["video"], options={})


def test_uploads_give_the_library_s_transcript(server, recognizer, clip):
    choices = [
        {},
        {"modality": "audio"},
        {"modality": "visual"},
        {"audio_weight": 0.3},
        {"grammar": "go red one\nlift blue two"},
    ] * 3
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda fields: post(server, clip.content, **fields).json(), choices))
    assert answers == [msgspec.to_builtins(recognizer.transcribe(clip.path, **fields)) for fields in choices]
    as_file = server.post(
        "/v1/transcriptions", files={"file": clip.content, "grammar": "Lift blue three".encode("utf-16")}
    )
    assert as_file.json()["utterances"][0]["text"] == "lift blue three"
    assert post(server, clip.content, format="vtt").text.startswith("WEBVTT\n\n00:00:00.")
    eventually(
        lambda: (
            stage_metric(server.url, "speechread_stage_jobs_total")
            == {"tracker": 14, "visual": 14, "audio": 14, "decoder": 17, "trainer": 0}
        )
    )
    assert stage_metric(server.url, "speechread_stage_seconds_count")["decoder"] == 17


def test_bad_requests_get_a_4xx_naming_the_cause(server, clip):
    cases = [
        (b"", {}, 422, '"my clip.mp4" is empty'),
        (clip.content[:4000], {}, 422, "cut off"),
        (b"ffconcat version 1.0\nfile clip.mp4\n", {}, 422, "not a video or sound file"),
        (remuxed(clip.path, "mp4", kinds=["video"]), {"modality": "audio"}, 422, "has no sound track"),
        (clip.content, {"model": "../talker"}, 404, "Available: english, grid-demo, talker"),
        (clip.content, {"grammar": "public <s> = (go;"}, 400, "line 1"),
        (clip.content, {"grammar": "go purple"}, 400, '"purple"'),
        (clip.content, {"modality": "smell"}, 400, "modality"),
        (clip.content, {"audio_weight": "nan"}, 400, "audio_weight"),
    ]
    for content, fields, status, cause in cases:
        response = post(server, content, **fields)
        assert (response.status_code, cause in response.json()["error"]["message"]) == (status, True), response.text
        assert response.json()["error"].keys() >= {"message", "type", "param", "code"}
    assert server.post("/v1/transcriptions").json()["error"]["param"] == "file"
    assert server.get("/nowhere").json()["error"]["code"] == "not_found"
    eventually(lambda: sum(stage_metric(server.url, "speechread_stage_failures_total").values()) == 3)
    with Client(server.url) as client, pytest.raises(SpeechreadError, match="is empty"):
        assert client.transcribe(clip.path).text == clip.text
        client.transcribe(b"")


def test_a_long_job_shows_progress_lets_short_ones_by_and_can_be_cancelled(server, clip, long_clip):
    created = [post(server, long_clip, "/v1/jobs") for _ in range(9)]
    address = created[0].headers["location"]
    assert (created[0].status_code, created[0].json()["state"]) == (202, "queued")
    eventually(lambda: 0 < server.get(address).json()["progress"] < 1)

    assert post(server, clip.content).json()["text"] == clip.text

    assert server.get(address).json()["state"] == "running"
    assert [server.delete(job.headers["location"]).json()["state"] for job in created] == ["cancelled"] * 9
    assert server.get(address).status_code == 404
    eventually(lambda: not any(stage_metric(server.url, "speechread_stage_queue_depth").values()))
    assert sum(stage_metric(server.url, "speechread_stage_cpu_seconds_total").values()) > 0


def test_jobs_end_done_failed_or_late_and_then_expire(start, transport_settings, clip, long_clip):
    server = start(result_seconds=3, **transport_settings)
    jobs = [
        post(server, clip.content, "/v1/jobs"),
        post(server, b"text", "/v1/jobs"),
        post(server, long_clip, "/v1/jobs", timeout=0.2),
    ]
    addresses = [job.headers["location"] for job in jobs]

    done, failed, late = (
        eventually(lambda a=a: (state := server.get(a).json())["state"] in ("done", "failed") and state)
        for a in addresses
    )

    assert (done["progress"], done["result"]["text"]) == (1, clip.text)
    assert (failed["error"]["code"], late["error"]["code"]) == ("invalid_media", "deadline_exceeded")
    assert post(server, long_clip, timeout=0.2).status_code == 504
    eventually(lambda: [server.get(address).status_code for address in addresses] == [404] * 3)


def test_a_full_server_refuses_and_says_when_to_retry(start, transport_settings, clip, long_clip):
    server = start(max_jobs=1, **transport_settings)
    job = post(server, long_clip, "/v1/jobs")
    refused = post(server, clip.content)
    assert (refused.status_code, refused.headers["retry-after"], refused.json()["error"]["retryable"]) == (
        429,
        "1",
        True,
    )
    server.delete(job.headers["location"])
    assert post(server, clip.content).status_code == 200


def test_an_oversized_upload_is_refused_whether_or_not_it_states_its_size(start):
    server = start(max_upload_mb=1)
    head = b'--x\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'
    unstated = server.post(
        "/v1/jobs", content=iter([head, bytes(2**21)]), headers={"Content-Type": "multipart/form-data; boundary=x"}
    )
    for response in (post(server, bytes(2**21)), unstated):
        assert (response.status_code, response.json()["error"]["code"]) == (413, "too_large")


def test_openai_s_sdk(server, clip):
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused") as sdk:

        def create(content=clip.content, model="talker", **options):
            return sdk.audio.transcriptions.create(file=("clip.mp4", io.BytesIO(content)), model=model, **options)

        assert [model.id for model in sdk.models.list()] == ["english", "grid-demo", "talker"]
        assert create(model="whisper-1", prompt="commands", temperature=0, language="en").text == clip.text
        assert create(remuxed(clip.path, "mp4", kinds=["video"])).text == clip.text
        assert create(response_format="text").strip() == clip.text
        assert create(response_format="srt").startswith("1\n00:00:00,") and create(response_format="vtt").startswith(
            "WEBVTT"
        )
        plain = create(response_format="verbose_json")
        timed = create(response_format="verbose_json", timestamp_granularities=["word", "segment"])
        openai.types.audio.TranscriptionVerbose.model_validate(timed.to_dict())
        assert (plain.words, plain.segments[0].text) == (None, clip.text)
        assert [word.word for word in timed.words] == clip.text.split() and timed.words[0].start == timed.segments[
            0
        ].start
        with pytest.raises(openai.UnprocessableEntityError, match="not a video"):
            create(b"not media")
        with pytest.raises(openai.NotFoundError):
            create(model="gpt")
    unbracketed = post(
        server, clip.content, "/v1/audio/transcriptions", response_format="verbose_json", timestamp_granularities="word"
    )
    assert len(unbracketed.json()["words"]) == 3
