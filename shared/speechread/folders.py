"""Where speechread keeps things on this machine."""

import os
from pathlib import Path

import platformdirs


def models_folder() -> Path:
    return Path(os.environ.get("SPEECHREAD_MODELS") or platformdirs.user_data_path("speechread") / "models")


def cache_folder() -> Path:
    return Path(os.environ.get("SPEECHREAD_CACHE") or platformdirs.user_cache_path("speechread"))
