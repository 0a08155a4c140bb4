"""Writes a release's models and lesson, from the synthetic talker. Run it once for each release, with that release:

python tests/compatibility/make_fixtures.py tests/compatibility/VERSION
"""

import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import httpx

import speechread
from speechread.synthetic.corpus import GRAMMAR, write_clip, write_corpus

PHRASES = ["Lift blue two", "Go red one!", "Stop green four"]
# Each kind of model file, as small as it can be while it still recognises.
SMALL = "[calibration]\nheld_out_clips = 12\n[hmm]\nmixtures = 1\npause_mixtures = 2\nframes_per_state = 4\n"
LIPS = "[lips]\nside = 8\ndimensions = 12\njittered_copies = 1\n"
NETWORK = "passes = 30\nwidth = 24\nblocks = 1\n"
RECIPES = {
    "mixtures": SMALL + LIPS,
    "networks": f"{SMALL}{LIPS}[sound_network]\n{NETWORK}[lip_network]\n{NETWORK}channels = [4, 8]\ndimensions = 8\n",
    "aam-visemes": SMALL
    + 'units = "visemes"\n[mouth]\nregion = "aam-lips"\n[aam]\npictures = 24\nface_modes = 4\nlip_modes = 6\n'
    + '[lips]\nfront_end = "identity"\nstack = 1\ndimensions = 6\njittered_copies = 0\n',
    "english-sound": f'{SMALL}{LIPS}[sound]\nscorer = "english"\n',
}


def write_models(out, scratch):
    manifest = write_corpus(scratch, "train", 36, seed=1)
    for name, recipe in RECIPES.items():
        (scratch / "recipe.toml").write_text(recipe)
        speechread.train(manifest, out / f"{name}.speechread", grammar=GRAMMAR, recipe=str(scratch / "recipe.toml"))


def write_lesson(out, scratch, port=18764):
    """Two takes of each phrase, of which one was sent with a start and an end, and one more that is cut off."""
    models = scratch / "models"
    command = [Path(sys.executable).with_name("speechread"), "serve", "--port", str(port), "--models", models]
    with subprocess.Popen(command) as server, httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120) as client:
        try:
            while not _is_ready(client):
                time.sleep(0.5)
            client.put("/v1/lessons/Zoë", json={"voice": True, "phrases": PHRASES}).raise_for_status()
            for seed, phrase in enumerate([*PHRASES, *PHRASES, PHRASES[0]]):
                seconds = write_clip(scratch / "take.mp4", phrase.lower().strip("!").split(), seed).seconds
                fields = {"text": phrase} | {5: {"start": 0.04, "end": seconds}, 6: {"end": 1}}.get(seed, {})
                file = "take.mp4", (scratch / "take.mp4").read_bytes()
                client.post("/v1/lessons/Zoë/takes", data=fields, files={"file": file}).raise_for_status()
            (out / "lesson-exported.zip").write_bytes(client.get("/v1/lessons/Zoë/archive").content)
            client.post("/v1/models/grid-demo/default").raise_for_status()
        finally:
            server.terminate()
    shutil.rmtree(models / "lessons" / "Zoë" / "cache")
    with zipfile.ZipFile(out / "models-folder.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for path in filter(Path.is_file, sorted(models.rglob("*"))):
            archive.write(path, path.relative_to(models))


def _is_ready(client):
    try:
        return client.get("/readyz").is_success
    except httpx.TransportError:
        return False


if __name__ == "__main__":
    (folder := Path(sys.argv[1])).mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as temporary:
        write_lesson(folder, Path(temporary))
        write_models(folder, Path(temporary))
