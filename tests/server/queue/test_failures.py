"""Real processes over a real Redis, killed and stopped."""

import json
import sys
from contextlib import closing
from http.client import HTTPConnection

import msgspec
import pytest
from websockets.sync.client import connect

from speechread import Client, Transcript
from speechread_server.queue import worker
from speechread_server.queue.messages import ROLES
from speechread_server.queue.redis_streams import PREFIX
from tests.support.chaos import run_chaos
from tests.support.media import cut, remuxed
from tests.support.servers import Processes, eventually, frozen, wait_until_ready

# The real audio worker, except that one clip makes it die as a fault in native code would.
FRAGILE_WORKER = """
import os, signal
from speechread_server import audio, processes, settings
serve = audio.serve
audio.serve = lambda channel, model: os.kill(os.getpid(), signal.SIGKILL) if channel.job.clip_name == "poison" else serve(channel, model)
processes.work("audio", settings.read_settings())
"""


@pytest.fixture
def processes(tmp_path, redis_server, model_path):
    with Processes(tmp_path, redis=redis_server.url, default_model="talker") as processes:
        yield processes


def finished(server, job):
    return eventually(
        lambda: (state := server.get(f"/v1/jobs/{job['id']}").json())["state"] in ("done", "failed") and state
    )


def test_no_accepted_clip_is_lost_when_everything_is_killed(processes, redis_server, recognizer, corpus):
    clips = sorted(corpus.parent.glob("train/*.mp4"))[:6]

    report = run_chaos(
        processes, redis_server, {clip: recognizer.transcribe(clip) for clip in clips}, uploads=70, rounds=1
    )

    assert (report.accepted, report.right, report.kills) == (70, 70, {*ROLES, "redis", "gateway"})
    assert report.retries > 0
    assert redis_server.media_keys() == []
    assert all(redis_server.client.pttl(key) != -1 for key in redis_server.client.scan_iter())
    log = processes.log.read_text()
    assert {"job", "stage", "timestamp"} <= json.loads(
        next(line for line in log.splitlines() if "stage ended" in line)
    ).keys()
    assert recognizer.transcribe(clips[0]).text not in log and "Traceback" not in log


def test_a_clip_that_kills_its_worker_is_given_up_and_others_go_on(start, processes, redis_server, clip):
    server = start(redis=redis_server.url, roles=["decoder"])
    poison, innocent = (
        server.post("/v1/jobs", files={"file": (name, clip.content)}, data={"modality": "audio"}).json()
        for name in ("poison", "fine")
    )

    def restart_until_both_end():
        if not processes.alive():
            processes.run(sys.executable, "-c", FRAGILE_WORKER)
        return all(
            server.get(f"/v1/jobs/{job['id']}").json()["state"] in ("done", "failed") for job in (poison, innocent)
        )

    eventually(restart_until_both_end, 120)

    error = finished(server, poison)["error"]
    assert error["code"] == "worker_crashed" and '"poison" stopped the audio worker' in error["message"]
    assert finished(server, innocent)["result"]["text"] == clip.text
    ((_, letter),) = eventually(lambda: redis_server.client.xrange(f"{PREFIX}dead-letters"))
    assert letter[b"job"].decode() == poison["id"]


def test_a_worker_finishes_its_job_on_sigterm(start, processes, redis_server, clip):
    server = start(redis=redis_server.url, roles=["visual", "audio", "decoder"])
    assert server.get("/readyz").json()["error"]["message"] == "No worker is running for: tracker."
    tracker = processes.worker("tracker")
    job = server.post("/v1/jobs", files={"file": remuxed(clip.path, "matroska", repeats=60, options={})}).json()
    eventually(lambda: server.get(f"/v1/jobs/{job['id']}").json()["progress"] > 0)

    tracker.terminate()

    assert tracker.wait(60) == 0
    assert len(finished(server, job)["result"]["utterances"]) == 60
    assert server.get("/readyz").status_code == 503


@pytest.mark.parametrize("spare_workers", [0, 1])
def test_a_session_whose_worker_dies_ends_with_a_retryable_error(start, processes, redis_server, clip, spare_workers):
    server = start(redis=redis_server.url, roles=["tracker", "visual", "decoder"])
    audio = processes.worker("audio")
    wait_until_ready(server.url)
    with connect(f"{server.url.replace('http', 'ws')}/v1/stream") as socket:
        socket.send('{"type": "start"}')
        socket.send(remuxed(clip.path, "matroska"))
        assert json.loads(socket.recv(60))["type"] == "partial"
        if spare_workers:
            processes.worker("audio")
            eventually(lambda: server.get("/readyz").json()["workers"]["audio"] == 2)
        audio.kill()
        error = eventually(lambda: json.loads(socket.recv(60)).get("error"))
    assert error["retryable"] and "audio" in error["message"]
    eventually(lambda: not redis_server.media_keys())


def test_a_dead_gateway_s_session_leaves_nothing_behind(start, processes, redis_server, clip):
    server = start(redis=redis_server.url)
    gateway, url = processes.gateway()
    wait_until_ready(url)
    with connect(f"{url.replace('http', 'ws')}/v1/stream", close_timeout=0) as socket:
        socket.send('{"type": "start"}')
        socket.send(remuxed(clip.path, "matroska"))
        socket.recv(60)
        with frozen(gateway):
            eventually(
                lambda: (
                    not redis_server.media_keys()
                    and not any(stage.queue_depth for stage in server.transport.health().values())
                )
            )


def test_any_gateway_answers_for_any_job(start, redis_server, clip):
    first, second = start(redis=redis_server.url), start(redis=redis_server.url, roles=[])
    job = first.post("/v1/jobs", files={"file": clip.content}).json()
    assert finished(second, job)["result"]["text"] == clip.text


def test_work_for_a_client_that_has_left_is_dropped(start, redis_server, clip):
    server = start(redis=redis_server.url, roles=[])
    upload = server.build_request("POST", "/v1/transcriptions", files={"file": clip.content})
    with closing(HTTPConnection(upload.url.host, upload.url.port)) as client:
        client.request("POST", upload.url.path, upload.read(), upload.headers)
        eventually(lambda: server.transport.health()["tracker"].queue_depth == 1 and redis_server.media_keys())
    eventually(lambda: not redis_server.media_keys(), 20)


def test_deleted_media_leaves_the_disk(start, redis_server, clip):
    def on_disk():
        files = list(redis_server.folder.rglob("*.aof"))
        return any(clip.content[9000:9100] in path.read_bytes() for path in files if path.exists())

    job = (gateway := start(redis=redis_server.url, roles=[])).post("/v1/jobs", files={"file": clip.content}).json()
    eventually(on_disk)
    start(redis=redis_server.url, compact_seconds=1)
    assert finished(gateway, job)["state"] == "done"
    rewrites = redis_server.client.info()["aof_rewrites"]
    eventually(lambda: redis_server.client.info()["aof_rewrites"] > rewrites + 1)
    assert not on_disk() and sum(path.stat().st_size for path in redis_server.folder.rglob("*.rdb")) < len(clip.content)


def test_without_redis_the_gateway_refuses_clearly_and_recovers(start, redis_server, clip):
    server = start(redis=redis_server.url)
    redis_server.__exit__()
    refused = server.post("/v1/transcriptions", files={"file": clip.content})
    assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
    assert (server.get("/readyz").status_code, server.get("/healthz").status_code) == (503, 200)
    redis_server.__enter__()
    with Client(server.url) as client:
        assert [*client.stream(cut(remuxed(clip.path, "mpegts"), [999]))][-1].text == clip.text


def test_a_session_does_not_hang_with_a_redis_that_hangs(start, redis_server, clip):
    server = start(redis=redis_server.url)
    with connect(f"{server.url.replace('http', 'ws')}/v1/stream") as socket:
        socket.send('{"type": "start"}')
        socket.send(remuxed(clip.path, "matroska"))
        socket.recv(60)
        with frozen(redis_server.process):
            assert eventually(lambda: json.loads(socket.recv(60)).get("error"))["retryable"]


def test_a_full_redis_is_named_as_the_cause_and_recovers(start, redis_server, clip):
    server = start(redis=redis_server.url, roles=["tracker", "visual", "audio"])
    redis_server.client.config_set("maxmemory", "6mb")
    job = server.post("/v1/jobs", files={"file": remuxed(clip.path, "matroska", repeats=60, options={})}).json()
    eventually(lambda: redis_server.client.info()["used_memory"] > 4e6)

    assert server.post("/v1/jobs", files={"file": clip.content}).status_code in (429, 503)

    error = finished(server, job)["error"]
    assert error["retryable"] and "out of memory" in error["message"]
    redis_server.client.config_set("maxmemory", "16mb")
    start(redis=redis_server.url, roles=["decoder"])
    assert (
        eventually(lambda: server.post("/v1/transcriptions", files={"file": clip.content}).json().get("text"))
        == clip.text
    )


def test_a_job_is_replayed_if_redis_forgets_its_last_blocks(start, redis_server, clip):
    server = start(redis=redis_server.url, roles=["tracker"])
    job = server.post("/v1/jobs", files={"file": remuxed(clip.path, "matroska", repeats=60, options={})}).json()
    eventually(lambda: redis_server.client.delete(f"{PREFIX}job:{job['id']}:mouths"))
    start(redis=redis_server.url)
    assert len(finished(server, job)["result"]["utterances"]) == 60


def test_a_job_that_loses_a_worker_midway_gives_each_result_once(start, processes, redis_server, recognizer, clip):
    server = start(redis=redis_server.url, roles=["visual", "audio", "decoder"])
    tracker = processes.worker("tracker")
    (long := redis_server.folder / "long.mkv").write_bytes(remuxed(clip.path, "matroska", repeats=40, options={}))
    job = server.post("/v1/jobs", files={"file": long.read_bytes()}).json()
    eventually(lambda: redis_server.client.xlen(f"{PREFIX}job:{job['id']}:results"))

    tracker.kill()
    start(redis=redis_server.url, roles=["tracker"])

    assert msgspec.convert(finished(server, job)["result"], Transcript) == recognizer.transcribe(long)
    assert server.transport.health()["tracker"].counters["retries"] == 1
    eventually(lambda: not any(stage.queue_depth for stage in server.transport.health().values()))


def test_full_workers_do_not_wait_for_each_other_after_a_takeover(start, redis_server, clip, monkeypatch):
    """The decoder has room for one job, and takes the first. The only living audio worker takes the second."""
    monkeypatch.setitem(worker.MOST_UPLOADS, "short", 1)
    server = start(redis=redis_server.url, roles=["decoder"])
    content = remuxed(clip.path, "matroska", repeats=30, kinds=["audio"], options={})
    jobs = [server.post("/v1/jobs", files={"file": content}, data={"modality": "audio"}).json() for _ in range(2)]
    assert server.transport.claim("audio", "short", 1).job.id == jobs[0]["id"]

    start(redis=redis_server.url, roles=["audio"])

    assert [len(finished(server, job)["result"]["utterances"]) for job in jobs] == [30, 30]
