"""Speech recognition from sound and lips together.

>>> import speechread
>>> speechread.load("grid-demo").transcribe("clip.mp4").text
"""

from importlib import import_module
from typing import TYPE_CHECKING

from speechread.errors import SpeechreadError

if TYPE_CHECKING:
    from speechread.client import Client
    from speechread.cross_validation import cross_validate
    from speechread.evaluation.measuring import evaluate
    from speechread.evidence import Mark
    from speechread.exporting.files import export
    from speechread.recognizer import Recognizer, load
    from speechread.training.train import train
    from speechread.transcript import Partial, Transcript, Utterance

__all__ = [
    "Client",
    "Mark",
    "Partial",
    "Recognizer",
    "SpeechreadError",
    "Transcript",
    "Utterance",
    "cross_validate",
    "evaluate",
    "export",
    "load",
    "train",
]

# Imported on first use, so that each service and command loads only the libraries that it needs.
_HOMES = {
    "Client": "client",
    "Mark": "evidence",
    "Partial": "transcript",
    "Recognizer": "recognizer",
    "load": "recognizer",
    "Transcript": "transcript",
    "Utterance": "transcript",
    "cross_validate": "cross_validation",
    "evaluate": "evaluation.measuring",
    "export": "exporting.files",
    "train": "training.train",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'speechread' has no attribute '{name}'")
    return getattr(import_module(f"speechread.{_HOMES[name]}"), name)
