"""The grammar that a new model gets."""

from collections.abc import Sequence

from speechread.corpus.manifest import LabelledClip
from speechread.errors import SpeechreadError
from speechread.hmm.graph import require_known_words
from speechread.language.grammar import compile_grammar, phrase_list, word_loop
from speechread.model.model import spell
from speechread.training.aligning import Aligner

# Transcripts that repeat this often, on average, are taken to be all that will ever be said.
TAKES_OF_A_FIXED_PHRASE = 2


def check_grammar(
    text: str | None, name: str, clips: Sequence[LabelledClip], aligner: Aligner, skipped: Sequence[str] = ()
) -> None:
    """Refuses words that the model would be unable to form, before any time is spent on it."""
    try:
        phones = aligner.phones([clip.words for clip in clips])
        if text is not None:
            grammar, known = compile_grammar(text, name), {word for clip in clips for word in clip.words}
            if phones:
                known |= {entry.word for entry in spell(grammar.words, phones.units, aligner.lexicon)}
            require_known_words(grammar.words, known, name)
    except SpeechreadError as error:
        raise SpeechreadError(error.code, "\n".join([error.message, *skipped[:5]]), error.param) from None


def fitting_grammar(clips: Sequence[LabelledClip]) -> tuple[str, str]:
    """The transcripts' own list of phrases if they repeat or share few words, otherwise a loop over their words."""
    phrases = [" ".join(clip.words) for clip in clips]
    distinct = sorted(set(phrases))
    words = sorted({word for clip in clips for word in clip.words})
    repeats = len(phrases) >= TAKES_OF_A_FIXED_PHRASE * len(distinct)
    if repeats or len(distinct) <= len(words):
        return phrase_list(distinct), f"the {len(distinct)} phrases in the transcripts"
    return word_loop(words), f"any string of the {len(words)} words in the transcripts"
