"""require_lips through the services, with and without Redis."""

import json
import subprocess

import pytest
from websockets.sync.client import connect

from speechread import Client, SpeechreadError, Utterance
from speechread.fusion.integration import OTHER_VOICE
from tests.support import scenes
from tests.support.media import cut
from tests.support.scenes import Scene
from tests.support.servers import SPEECHREAD


@pytest.fixture(scope="module")
def own(clip):
    return Scene.of(clip.path)


@pytest.fixture(scope="module")
def overheard(own):
    """The face says the clip's sentence, and then rests while it is heard again."""
    return (own + own.resting(len(own.pictures), at_end=True).dubbed(own.samples)).encoded()


def test_uploads_and_streams_refuse_a_bystander_and_count_it(server, recognizer, clip, overheard):
    expected = recognizer.transcribe(overheard, require_lips=True).utterances
    assert [(each.text, each.reason) for each in expected] == [(clip.text, None), (clip.text, OTHER_VOICE)]
    with Client(server.url) as client:
        assert client.transcribe(overheard, require_lips=True).utterances == expected
        events = client.stream(cut(overheard, range(0, len(overheard), 5000)), require_lips=True)
        assert [each for each in events if isinstance(each, Utterance)] == expected
        with pytest.raises(SpeechreadError, match="picture unread"):
            client.transcribe(overheard, require_lips=True, modality="audio")
    (line,) = [line for line in server.get("/metrics").text.splitlines() if 'reason="other_voice"' in line]
    assert float(line.split()[-1]) == 2


def test_the_command_line_takes_it(tmp_path, model_path, clip, overheard):
    (path := tmp_path / "clip.mkv").write_bytes(overheard)
    done = subprocess.run(
        [SPEECHREAD, "transcribe", path, "--model", model_path, "--require-lips"], capture_output=True, text=True
    )
    assert done.stdout == f"{clip.text}\n" and OTHER_VOICE in " ".join(done.stderr.split())


def test_a_live_outline_moves_to_whoever_speaks(start, own):
    scene = scenes.taking_turns(own, own)
    with connect(f"ws{start().url[4:]}/v1/stream", max_queue=None) as socket:
        for message in (json.dumps({"type": "start", "outlines": True}), scene.encoded(), json.dumps({"type": "end"})):
            socket.send(message)
        messages = list(map(json.loads, socket))
    outlines = [each["outline"] for each in messages if each["type"] == "outline"]
    ends = [each["utterance"]["end"] for each in messages if each["type"] == "final"]
    assert [next(each for each in outlines if each["time"] >= end)["points"][0][0] > 0.5 for end in ends] == [
        False,
        True,
    ]
