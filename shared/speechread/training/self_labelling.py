"""Transcribing clips that have no text with `english`, so that a personal model can be trained on them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from speechread.corpus.manifest import LabelledClip
from speechread.errors import SpeechreadError
from speechread.evidence import Evidence
from speechread.fusion.assembly import transcript_of
from speechread.language.words import split_words
from speechread.media.clip import Clip, Excerpt, open_file
from speechread.options import Options
from speechread.parallel import map_in_processes
from speechread.pretrained import files
from speechread.pretrained.english import english
from speechread.progress import Progress, counted
from speechread.recognizer import Recognizer

LEAST_CONFIDENCE = 0.5
# Some words are never heard with confidence. Doubtful examples of those are better than none.
FEWEST_EXAMPLES = 8
MARGIN_SECONDS = 0.6
# In log score a frame. A sentence of the grammar in a strong accent falls short by less, and other talk by far more.
MOST_SHORTFALL = 1.5


class _Transcribed(NamedTuple):
    clip: LabelledClip
    confidence: float
    """Of its least certain word."""


class SelfLabelled(NamedTuple):
    clips: list[LabelledClip]
    """One for each utterance that was kept."""
    note: str
    problems: list[str]


def self_labelled(clips: Sequence[LabelledClip], grammar: str | None, progress: Progress) -> SelfLabelled:
    """Clips that have words already are passed on as they are."""
    labelled, unlabelled = [clip for clip in clips if clip.words], [clip for clip in clips if not clip.words]
    try:
        english().compiled_grammar(grammar)
        files.pull()
    except SpeechreadError as error:
        if not labelled:
            raise
        return SelfLabelled(labelled, f"The clips with no text were left out. {error}", [])
    results = list(
        counted(map_in_processes(partial(_transcribe, grammar), unlabelled), "Transcribing", len(unlabelled), progress)
    )
    problems = [result for result in results if isinstance(result, str)]
    heard = [each for result in results if not isinstance(result, str) for each in result]
    counts = Counter(word for clip in labelled for word in clip.words)
    kept = set()
    for clip, confidence in sorted(heard, key=lambda each: -each.confidence):
        is_needed = grammar is not None and min(counts[word] for word in clip.words) < FEWEST_EXAMPLES
        if confidence >= LEAST_CONFIDENCE or is_needed:
            counts.update(clip.words)
            kept.add(clip)
    if not (kept or labelled):
        cause = f"The clips have no text, and no English{' of the grammar' if grammar else ''} was heard in them."
        raise SpeechreadError("invalid_manifest", "\n".join([cause, *problems[:5]]))
    note = f'"english" heard {len(heard)} utterances in {len(unlabelled)} clips with no text; {len(kept)} were kept.'
    return SelfLabelled([*labelled, *(clip for clip, _ in heard if clip in kept)], note, problems)


def _transcribe(grammar: str | None, clip: LabelledClip) -> list[_Transcribed] | str:
    recognizer, path, options = Recognizer(english()), clip.audio or clip.path, Options("audio", grammar)
    try:
        with open_file(path) as file, Clip(file, str(path), clip.excerpt) as media:
            events = list(recognizer.decode({"audio": recognizer.track("audio", media)}, options))
        utterances = transcript_of(events, str(path), "", options).utterances
    except SpeechreadError as error:
        return f"{clip.place}: {error}"
    ends, starts = (
        [-float("inf"), *(each.end for each in utterances)],
        [*(each.start for each in utterances[1:]), float("inf")],
    )
    heard = []
    evidence = (event for event in events if isinstance(event, Evidence))
    for utterance, own, before, after in zip(utterances, evidence, ends, starts, strict=False):
        if utterance.accepted or (grammar and _is_close(own)):
            start = max(utterance.start - min(MARGIN_SECONDS, (utterance.start - before) / 2), 0)
            end = utterance.end + min(MARGIN_SECONDS, (after - utterance.end) / 2)
            excerpt = Excerpt(clip.excerpt.start + start, min(clip.excerpt.start + end, clip.excerpt.end))
            labelled = replace(clip, words=tuple(split_words(utterance.text)), excerpt=excerpt)
            heard.append(_Transcribed(labelled, min(word.confidence for word in utterance.words)))
    return heard


def _is_close(evidence: Evidence) -> bool:
    if not evidence.candidates or evidence.crosstalk_seconds:
        return False
    return evidence.gain_and_shortfall(evidence.favourite("audio"), "audio")[1] < MOST_SHORTFALL
