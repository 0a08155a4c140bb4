"""From a lesson's takes to checks and to a model."""

import math
from pathlib import Path

import msgspec

from speechread.corpus.manifest import LabelledClip
from speechread.errors import SpeechreadError
from speechread.face.viewers import MouthSource
from speechread.language.grammar import compile_grammar
from speechread.media.clip import Excerpt
from speechread.model.recipe import load_recipe
from speechread.progress import Progress, no_progress
from speechread.teaching.checks import problems_of
from speechread.teaching.lessons import Lesson, Take
from speechread.teaching.script import grammar_of
from speechread.teaching.trimming import trimmed
from speechread.training.dataset import ReadOptions, read_example
from speechread.training.train import Trained, train


def check_take(lesson: Lesson, take: Take) -> list[str]:
    """What is wrong with it, in words for the person. What is read here is kept for the training."""
    voice, recipe = lesson.plan().voice, load_recipe("lda")
    settings = ReadOptions("av" if voice else "visual", MouthSource(recipe), lesson.cache_folder)
    try:
        if take.start or take.end:
            if not (content := trimmed(lesson.recording(take), _clip(lesson, take).excerpt, voice)):
                raise SpeechreadError("invalid_media", "The recording has nothing between that start and end.", "start")
            lesson.replace_recording(take := msgspec.structs.replace(take, start=0.0, end=None), content)
        problems = problems_of(read_example(settings, _clip(lesson, take)), recipe, voice)
    except SpeechreadError as error:
        raise _without_paths(error, lesson) from None
    finally:
        _forget_if_deleted(lesson, [take])
    # Free talk has no set beginning or end.
    return [problem for problem in problems if take.text or "cut off" not in problem]


def teach(lesson: Lesson, out: Path, progress: Progress = no_progress) -> Trained:
    plan = lesson.plan()
    grammar = grammar_of(plan)
    compiled = compile_grammar(grammar)
    words = set(compiled.words)

    def teaches(take: Take) -> bool:
        said = take.text.split()
        return (words.issuperset(said) if plan.grammar else compiled.log_weight(said) == 0) if said else plan.voice

    # Takes of phrases that have been dropped are kept, but teach nothing.
    takes = list(filter(teaches, lesson.takes()))
    missing = sorted(words.difference(*(take.text.split() for take in takes)))
    if missing and all(take.text for take in takes):
        listed = ", ".join(f'"{word}"' for word in missing[:10])
        raise SpeechreadError("invalid_request", f"Record every phrase first. No take has {listed}.")
    clips, modality = [_clip(lesson, take) for take in takes], None if plan.voice else "visual"
    try:
        trained = train(clips, out, grammar=grammar, modality=modality, cache=lesson.cache_folder, progress=progress)  # type: ignore[arg-type]
    except SpeechreadError as error:
        raise _without_paths(error, lesson) from None
    finally:
        _forget_if_deleted(lesson, takes)
    if plan.voice and "audio" not in trained.model.scorers:
        trained.warnings.append("Most takes have no sound, so only the lips were learnt. Record them again aloud.")
    return trained


def hide_paths(message: str, lesson: Lesson) -> str:
    return message.replace(str(lesson.folder / "takes" / "x")[:-1], "")


def _without_paths(error: SpeechreadError, lesson: Lesson) -> SpeechreadError:
    return SpeechreadError(error.code, hide_paths(error.message, lesson), error.param)


def _forget_if_deleted(lesson: Lesson, takes: list[Take]) -> None:
    """A take that was deleted while it was being read may have got into the cache afterwards."""
    for take in takes:
        if not lesson.recording(take).exists():
            lesson.forget_readings(take)


def _clip(lesson: Lesson, take: Take) -> LabelledClip:
    place = f'A take of "{take.text}"' if take.text else "A take of free talk"
    return LabelledClip(
        lesson.recording(take), tuple(take.text.split()), place, excerpt=Excerpt(take.start, take.end or math.inf)
    )
