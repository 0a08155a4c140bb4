"""What both transports promise."""

import io
import threading
import time

import numpy as np
import pytest
from structlog.testing import capture_logs

from speechread.blocks import Features
from speechread.errors import SpeechreadError
from speechread.options import Options
from speechread_server.queue.local import LocalTransport
from speechread_server.queue.messages import CheckJob, Failure, RecognitionJob, TrainingJob, decode_message, encode
from speechread_server.queue.redis_streams import GROUP, PREFIX, RedisTransport
from speechread_server.queue.transport import CHUNK_BYTES, Capacity, JobEndedError, UnreachableError, backlog_limit
from tests.support.servers import eventually

ROOM = Capacity(jobs=2, bytes=3 * CHUNK_BYTES, sessions=1)
QUEUE = f"{PREFIX}queue:audio:short"


@pytest.fixture
def transport(transport_settings):
    return RedisTransport(transport_settings["redis"], 600) if transport_settings else LocalTransport()


def submit(transport, content=b"media", **changes):
    fields = {"kind": "detached", "size_bytes": len(content), "timeout_seconds": 60, "result_seconds": 60} | changes
    job = RecognitionJob("clip", "model", "1", Options(), ["audio"], **fields)
    transport.submit(job, None if job.live else io.BytesIO(content), ROOM)
    return job


def test_each_needed_stage_gets_the_job_once(transport):
    job = submit(transport, content := bytes(range(256)) * 5000)
    claims = [transport.claim(role, "short", 0.05) for role in ("audio", "decoder", "audio", "tracker")]
    assert [claim and claim.job for claim in claims] == [job, job, None, None]
    assert transport.chunk(job, 0) + transport.chunk(job, 1) == content
    assert transport.health()["audio"].queue_depth == 1
    transport.release(claims[0], {"jobs": 1})
    assert (transport.health()["audio"].queue_depth, transport.health()["audio"].counters) == (0, {"jobs": 1})


def test_a_job_reaches_its_worker_with_its_own_type(transport):
    fields = {"kind": "awaited", "timeout_seconds": 60, "result_seconds": 60}
    for job in (TrainingJob("anna", **fields), CheckJob("anna", "7", **fields)):
        transport.submit(job, None, ROOM)
        assert transport.claim("trainer", job.lane, 0.05).job == job


def test_repeated_numbers_are_dropped(transport):
    job = submit(transport)
    for number, payload in [(1, b"a"), (2, b"b"), (1, b"x"), (2, b"y"), (3, b"c")]:
        transport.append(job, "sound", number, payload)
    assert transport.read(job, "sound", 0, 0.01) == [b"a", b"b", b"c"]
    assert transport.read(job, "sound", 3, 0.01) == []


def test_ending_keeps_the_results_and_nothing_else(transport):
    job = submit(transport)
    transport.append(job, "sound", 1, b"features")
    transport.append(job, "results", 1, b"words")

    assert transport.end(job, None) and not transport.end(job, Failure("cancelled", "late"))

    assert transport.read(job, "results", 0, 0.01) == transport.read(job, "results", 0, 0.01) == [b"words"]
    assert (transport.status(job.id).ended, transport.status(job.id).failure) == (True, None)
    for use in (
        lambda: transport.chunk(job, 0),
        lambda: transport.read(job, "sound", 0, 9),
        lambda: transport.append(job, "sound", 2, b""),
    ):
        with pytest.raises(JobEndedError):
            use()
    transport.forget(job)
    assert transport.status(job.id) is None


def test_room_is_limited_and_given_back(transport):
    first = submit(transport, bytes(2 * CHUNK_BYTES))
    with pytest.raises(SpeechreadError, match="bytes"):
        submit(transport, bytes(2 * CHUNK_BYTES))
    submit(transport)
    with pytest.raises(SpeechreadError, match="clips"):
        submit(transport)
    submit(transport, b"", kind="live")
    with pytest.raises(SpeechreadError, match="sessions"):
        submit(transport, b"", kind="live")
    transport.end(first, None)
    assert transport.status(submit(transport, bytes(2 * CHUNK_BYTES)).id)


def test_a_deadline_fails_the_job_and_then_its_result_expires(transport):
    job = submit(transport, timeout_seconds=0.1, result_seconds=1)

    def status():
        transport.heartbeat("decoder", "worker", [])
        return transport.status(job.id)

    assert eventually(lambda: status().failure).code == "deadline_exceeded"
    # Redis keeps a key through the millisecond in which it expires.
    time.sleep(0.002)
    with pytest.raises(JobEndedError):
        transport.chunk(job, 0)
    eventually(lambda: status() is None)


def test_a_stream_s_writer_waits_for_its_reader(transport):
    job = submit(transport, b"", kind="live")
    limit = backlog_limit(job, "audio-input").blocks
    writer = threading.Thread(
        target=lambda: [transport.append(job, "audio-input", n + 1, b"%d" % n) for n in range(3 * limit)]
    )
    writer.start()
    writer.join(0.3)
    assert writer.is_alive()
    received = []
    while len(received) < 3 * limit:
        received += (blocks := transport.read(job, "audio-input", len(received), 1))
        assert len(blocks) <= limit
    assert received == [b"%d" % n for n in range(3 * limit)]


@pytest.mark.parametrize("kind", ["detached", "live"])
def test_large_blocks_do_not_pile_up_before_a_slow_reader(transport, kind):
    job = submit(transport, b"", kind=kind)
    block = bytes(backlog_limit(job, "sound").bytes // 4)
    writer = threading.Thread(target=lambda: [transport.append(job, "sound", n + 1, block) for n in range(12)])
    writer.start()
    received = 0
    while received < 12:
        writer.join(0.2)
        received += len(blocks := transport.read(job, "sound", received, 1))
        assert len(blocks) <= 4


@pytest.mark.parametrize(
    ("command", "cause"),
    [(("ACL", "SETUSER", "default", "-xreadgroup"), "xreadgroup"), (("SET", QUEUE, "text"), "WRONGTYPE")],
)
def test_a_refusal_to_claim_is_not_taken_for_a_missing_queue(redis_server, command, cause):
    redis_server.client.execute_command(*command)
    with capture_logs() as logs, pytest.raises(UnreachableError):
        RedisTransport(redis_server.url, 600).claim("audio", "short", 0.01)
    assert cause in logs[0]["cause"]


def test_a_queue_that_has_lost_its_group_gets_a_new_one(redis_server):
    job = submit(transport := RedisTransport(redis_server.url, 600))
    redis_server.client.xgroup_destroy(QUEUE, GROUP)
    assert transport.claim("audio", "short", 0.01) is None
    assert transport.claim("audio", "short", 0.01).job == job


def test_arrays_travel_exactly():
    sent = Features(np.random.default_rng(0).normal(size=(5, 6)).astype(np.float32)[:, ::2], np.arange(5) > 1)
    received = decode_message(encode(sent))
    assert received.values.tobytes() == sent.values.tobytes() and received.present.tolist() == sent.present.tolist()
