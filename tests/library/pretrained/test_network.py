"""Fetching and converting the network, and agreeing with the original."""

import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from speechread.media.sound import load_sound
from speechread.pretrained import files, network
from tests.support.servers import SPEECHREAD, server_in_threads


def test_the_converted_network_agrees_with_transformers(english, data):
    transformers, torch = pytest.importorskip("transformers"), pytest.importorskip("torch")
    try:
        original = transformers.ParakeetForCTC.from_pretrained(
            files.DEFAULT_SOURCE, revision=files.REVISION, local_files_only=True, dtype=torch.float32
        )
    except OSError:
        pytest.skip("needs the original weights in Hugging Face's cache")
    samples = load_sound(min((data / "librispeech" / "clips").iterdir()))[:96000]
    emphasised = torch.tensor(np.append(samples[:1], samples[1:] - 0.97 * samples[:-1]))
    window = torch.hann_window(400, periodic=False)
    powers = torch.stft(emphasised, 512, 160, 400, window, pad_mode="constant", return_complex=True).abs() ** 2
    filters = transformers.audio_utils.mel_filter_bank(257, 80, 0, 8000, 16000, "slaney", "slaney")
    bands = torch.log(powers.T[:-1] @ torch.tensor(filters).float() + 2**-24)
    features = (bands - bands.mean(0)) / (bands.std(0) + 1e-5)
    assert np.abs(network.log_mels(samples) - features.numpy()).max() < 1e-2
    with torch.no_grad():
        expected = original(input_features=features[None]).logits[0].softmax(-1).numpy()
    found = np.exp(network._session(files.source()).run(None, {"log_mels": features.numpy()})[0])
    assert np.abs(found - expected).sum(axis=1).mean() < 0.08
    assert (found.argmax(axis=1) == expected.argmax(axis=1)).mean() >= 0.95


def test_offline_it_fails_clearly_and_says_how_large_the_download_is(tmp_path, monkeypatch, clip):
    for name, value in {"HF_HUB_OFFLINE": 1, "HF_HUB_CACHE": tmp_path, "SPEECHREAD_CACHE": tmp_path}.items():
        monkeypatch.setenv(name, str(value))
    failed = subprocess.run([SPEECHREAD, "transcribe", clip.path], capture_output=True, text=True)
    assert failed.returncode == 1 and "Traceback" not in failed.stderr
    assert 'Run "speechread pull" while online' in failed.stderr and "2.4 GB" in failed.stderr


def test_a_server_shows_how_far_the_download_is(tmp_path, monkeypatch):
    monkeypatch.setenv("SPEECHREAD_CACHE", str(tmp_path))
    with server_in_threads(models=tmp_path / "models") as server:
        assert server.get("/v1/models/grid-demo").json()["download"] is None
        assert server.get("/v1/models/english").json()["download"] == {
            "megabytes": 2436,
            "progress": 0,
            "active": False,
        }
        (partial := files._target().with_suffix(".partial")).mkdir(parents=True)
        with (partial / "model.safetensors").open("wb") as file:
            file.truncate(files.WEIGHTS_BYTES // 4)
        assert server.get("/v1/models/english").json()["download"] == {
            "megabytes": 2436,
            "progress": 0.25,
            "active": True,
        }


def test_a_broken_download_resumes_and_only_the_result_is_kept(tmp_path, clip):
    transformers = pytest.importorskip("transformers")
    pieces = ["<unk>", "▁", "'", *"abcdefghijklmnopqrstuvwxyz"]
    encoder = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 1, "subsampling_conv_channels": 8}
    config = transformers.ParakeetCTCConfig(
        vocab_size=len(pieces) + 1, pad_token_id=len(pieces), encoder_config=encoder
    )
    transformers.ParakeetForCTC(config).save_pretrained(hub := tmp_path / "hub")
    (hub / "tokenizer.json").write_text(json.dumps({"model": {"vocab": {p: n for n, p in enumerate(pieces)}}}))
    starts = []

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            start = int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
            content = (hub / self.path.rpartition("/")[2]).read_bytes()[start:]
            self.send_response(206 if content else 416)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            is_weights = self.path.endswith("safetensors")
            self.wfile.write(content[:100_000] if is_weights and not starts else content)
            starts.extend([start] * is_weights)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        environment = os.environ | {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "NO_PROXY": "127.0.0.1",
            "SPEECHREAD_ENGLISH": "someone/small",
            "SPEECHREAD_CACHE": str(tmp_path / "cache"),
        }

        def run(*arguments):
            return subprocess.run([SPEECHREAD, *arguments], env=environment, capture_output=True).returncode

        codes = [run("pull"), run("pull")]
        server.shutdown()
    assert (codes, starts) == ([1, 0], [0, 100_000])
    kept = {path.name for path in (tmp_path / "cache").rglob("*") if path.is_file() and path.suffix != ".lock"}
    assert kept == {"graph.onnx", "weights.bin", "pieces.json"}
    assert run("transcribe", clip.path) == 0
