"""Which sounds deserve an answer though the first pass found no sentence, such as a word that is no command."""

from speechread.arrays import Ints
from speechread.blocks import Features
from speechread.decoding.reliability import levels_db, loud_span

# A sound is passed over if it is this quiet, or this far below the last speech.
QUIETEST_DB, BREATH_DB = -33.0, 14.0
# So is one that follows speech this closely: an echo, a breath, or another talker who has not finished yet.
AFTERMATH_FRAMES = 150


class UnexplainedSounds:
    def __init__(self) -> None:
        self._quietest_db = QUIETEST_DB
        self.first_frame = 0
        """Earlier frames are left to the last speech."""

    def note_speech(self, sound: Features, end_frame: int) -> None:
        self.first_frame = end_frame + AFTERMATH_FRAMES
        self._quietest_db = max(QUIETEST_DB, levels_db(sound).max() - BREATH_DB)

    def span_in(self, sound: Features) -> Ints:
        """(1, 2), or (0, 2) if there is none."""
        return loud_span(sound, self._quietest_db)
