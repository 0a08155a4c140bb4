"""What a user may choose for one clip or stream."""

from typing import get_args

import msgspec

from speechread.errors import SpeechreadError
from speechread.transcript import ModalityChoice


class Options(msgspec.Struct, frozen=True):
    modality: ModalityChoice = "av"
    grammar: str | None = None
    """JSGF or a phrase list. None means the model's own."""
    audio_weight: float | None = None
    push_to_talk: bool = False
    added_noise_db: float | None = None
    """The level of hiss to add to the sound, against full scale, to show what the lips contribute."""
    outlines: bool = False

    def __post_init__(self) -> None:
        if self.modality not in get_args(ModalityChoice):
            message = f'The modality is "{self.modality}"; it must be av, audio or visual.'
            raise SpeechreadError("invalid_request", message, "modality")
        if self.audio_weight is not None and not 0 <= self.audio_weight <= 1:
            message = f"The audio weight is {self.audio_weight}; it must be from 0 to 1."
            raise SpeechreadError("invalid_request", message, "audio_weight")
