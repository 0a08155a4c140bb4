"""The recipe that suits the amount of data."""

from collections.abc import Sequence

from speechread.corpus.manifest import LabelledClip
from speechread.model.recipe import Recipe, load_recipe

AUTOMATIC = "auto"
FEWEST_CLIPS_FOR_LIP_NETWORK, FEWEST_CLIPS_FOR_SOUND_NETWORK, MANY_CLIPS = 96, 300, 1200
# A network is shown about this many words in all, which takes two minutes, unless that is too few or too many passes.
WORDS_SHOWN, FEWEST_PASSES, MOST_PASSES = 165_000, 15, 80
# What the pauses round a clip cost, in words.
PAUSE_WORDS = 5


def suited_recipe(clips: Sequence[LabelledClip]) -> Recipe:
    if len(clips) < FEWEST_CLIPS_FOR_LIP_NETWORK:
        return load_recipe("few")
    words = sum(len(clip.words) for clip in clips)
    passes = {"passes": min(max(WORDS_SHOWN // (words + PAUSE_WORDS * len(clips)), FEWEST_PASSES), MOST_PASSES)}
    # Many clips vary enough by themselves, and every copy costs memory.
    copies = {"lips": {"jittered_copies": 1}, "sound": {"noisy_copies": 1}} if len(clips) > MANY_CLIPS else {}
    # A network that has only heard single words takes the pauses round them for part of them, and fails on strings.
    if len(clips) < FEWEST_CLIPS_FOR_SOUND_NETWORK or words < 2 * len(clips):
        return load_recipe("lda").changed({"lip_network": passes, **copies})
    return load_recipe("neural").changed({"lip_network": passes, "sound_network": passes, **copies})
