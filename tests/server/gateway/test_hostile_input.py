"""Nothing that a client sends may cause a 5xx, a hang or a crash."""

import subprocess
import sys
from pathlib import Path

from speechread.synthetic.corpus import GRAMMAR
from tests.support.media import STREAM_FORMATS, corrupted, remuxed


def test_schemathesis_finds_no_fault(start, tmp_path, model_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "models" / "talker.speechread").write_bytes(model_path.read_bytes())
    server = start(models=tmp_path / "models")
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json", "--checks", checks]
    result = subprocess.run([*command, "--seed=1", "--max-examples=25"], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_damaged_media_grammars_and_models(start, tmp_path, model_path, clip):
    server = start(models=tmp_path)
    assert server.put("/v1/models/talker", files={"file": model_path.read_bytes()}).is_success
    media = [clip.content, *(remuxed(clip.path, format) for format in STREAM_FORMATS)]
    statuses = set()
    for seed in range(100, 160):
        answers = [
            server.post("/v1/transcriptions", files={"file": corrupted(media[seed % 4], seed)}),
            server.post(
                "/v1/transcriptions", files={"file": clip.content, "grammar": corrupted(GRAMMAR.encode(), seed)}
            ),
            server.put("/v1/models/other", files={"file": corrupted(model_path.read_bytes(), seed)}),
        ]
        statuses |= {answer.status_code for answer in answers}
    assert {200, 400, 422} <= statuses <= {200, 400, 413, 422}
    assert server.post("/v1/transcriptions", files={"file": clip.content}).json()["text"] == clip.text
