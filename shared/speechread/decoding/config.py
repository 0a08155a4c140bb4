"""Everything that decides what is speech, and where an utterance ends."""

from dataclasses import dataclass


@dataclass(frozen=True)
class EndpointerConfig:
    """Times are in seconds, levels in decibels against full scale, and scores are log scores."""

    # The pause that ends an utterance: when nothing more can be said, when more could be, and when more has to be.
    pause_when_complete: float = 0.22
    pause_when_open: float = 1.5
    pause_when_unfinished: float = 1.5
    pause_between_sentences: float = 0.36
    """After this, what follows may be another sentence or chatter. With a filler, no shorter pause ends anything."""
    pause_round_lone_word: float = 0.7
    """A command of one word, with chatter this near on both sides, is a word of that chatter."""
    pause_in_dictation: float = 0.8
    lips_patience: float = 2.0
    """Lips get ready and then wait, which looks like a short phrase. With no sound, pauses must be this much longer."""
    margin: float = 0.4
    """The final pass sees this much on each side of the words."""
    idle: float = 5.0
    """A search that has found nothing for this long starts again, so that its lattice stays small."""
    rewind: float = 1.0
    """It starts this far back, in case speech was just beginning."""
    deferred_share: float = 0.85
    """This much of the first word's cost is charged at the sentence's end, so that partials start sooner."""
    filler_penalty: float = 70.0
    """What each word of chatter costs, against a sentence of the grammar that fits badly."""

    # Sounds that no sentence explains get an answer too, unless they are faint or are the aftermath of speech.
    quietest_db: float = -33.0
    breath_db: float = 14.0
    """How far below the last speech a sound is taken for a breath."""
    aftermath: float = 1.5

    # Mixing the tracks frame by frame.
    memory: float = 1.2
    level_ranges_db: tuple[float, float] = (8.0, 30.0)
    sound_weights: tuple[float, float] = (0.15, 0.7)
    """At those distances between the sound's recent peaks and troughs."""
    frozen_speed: float = 0.004
    """In a state's own spread, a frame. A living face moves more than this even at rest."""
    strongest_veto: float = 5.0
    """One track counts against speech by no more than this a frame, lest a covered mouth silence the sound."""
    lips_pause_bonus: float = 1.5
    """Lips also move when nobody speaks, so their evidence has to be stronger than the sound's."""

    # Hearing the sound in windows.
    steady_db: float = 4.0
    """Speech swings by more than this. A sound that does not is never heard, which saves the scorer's time."""
    far_below_db: float = 25.0
    """Nor is one this far below the last peak."""
    peak_decay_db: float = 4.0
    """A second."""
    clearly_speech: float = 3.0
    """A row that beats a pause by this much, at the end of a window, shows that speech goes on."""
    context: float = 2.0
    """Of speech that has been scored, this much is heard again before the next."""
    same_voice_db: float = 10.0
    """Unless the next is this much fainter."""
    lead: float = 0.24
    """Speech may begin this long before its level shows it."""
    lead_in_dictation: float = 0.8
    partial_interval: float = 0.8
    """Longer speech is heard for a partial whenever it has grown by half."""
    shortest_window: float = 0.64
    """A clip no longer than this is heard whatever its level."""
    longest_window: float = 8.0
    longest_window_in_dictation: float = 20.0
