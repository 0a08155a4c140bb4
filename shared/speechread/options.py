"""What a user may choose for one clip or stream."""

from typing import get_args

import msgspec

from speechread.errors import SpeechreadError
from speechread.transcript import ModalityChoice

DEFAULT_MIN_CONFIDENCE = 0.5
LEAST_LIPS_MATCH = 0.5


class Options(msgspec.Struct, frozen=True):
    modality: ModalityChoice = "av"
    grammar: str | None = None
    """JSGF or a phrase list. None means the model's own."""
    audio_weight: float | None = None
    push_to_talk: bool = False
    added_noise_db: float | None = None
    """The level of hiss to add to the sound, against full scale, to show what the lips contribute."""
    outlines: bool = False
    min_confidence: float | None = None
    """From which an utterance under a grammar is accepted. None means DEFAULT_MIN_CONFIDENCE."""
    require_lips: bool = False
    """Accept only speech that a face in view is saying."""

    def __post_init__(self) -> None:
        if self.modality not in get_args(ModalityChoice):
            message = f'The modality is "{self.modality}"; it must be av, audio or visual.'
            raise SpeechreadError("invalid_request", message, "modality")
        for name, noun in (("audio_weight", "audio weight"), ("min_confidence", "least confidence")):
            if (value := getattr(self, name)) is not None and not 0 <= value <= 1:
                raise SpeechreadError("invalid_request", f"The {noun} is {value}; it must be from 0 to 1.", name)
