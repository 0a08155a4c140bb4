"""From a lesson's takes to checks and to a model."""

import math
import uuid
from dataclasses import replace
from pathlib import Path
from typing import IO

import msgspec
import numpy as np
from scipy.ndimage import uniform_filter1d

from speechread.blocks import Features, Mouths
from speechread.corpus.manifest import LabelledClip
from speechread.decoding.levels import levels_db, loud_span
from speechread.errors import SpeechreadError
from speechread.features.lips import ViewStacker
from speechread.features.mouths import MouthSource
from speechread.hmm.topology import untaught_words
from speechread.media.clip import Excerpt, open_file
from speechread.media.writing import trimmed
from speechread.model.model import Model
from speechread.parallel import one_native_thread
from speechread.progress import Progress, no_progress
from speechread.recipe import Recipe, load_recipe
from speechread.store.bundle import load_model, save_model
from speechread.store.models import ModelStore
from speechread.teaching.lessons import NO_FACE, Lesson, Take
from speechread.teaching.material import Material, base_model, recorded_part
from speechread.training.dataset import Dataset, Example, ReadOptions, read_example
from speechread.training.train import Trained, train
from speechread.training.updating import updated
from speechread.transcript import ModalityChoice

LEAST_FACE_COVERAGE = 0.8
DARKEST, BRIGHTEST = 40, 235
# How far the crop strays from its usual look, as a share of its own contrast.
LEAST_MOVEMENT = 0.14
# Speech lies within this much of its loudest moment, and a breath does not.
EDGE_FRAMES, SPEECH_RANGE_DB = 5, 15.0


def store_excerpt(lesson: Lesson, take_id: str, recording: IO[bytes]) -> Take:
    """Stores the part of `recording` that the announced take names. The rest never reaches the lesson's folder."""
    return lesson.store_excerpt(
        take_id, trimmed(recording, "take", _excerpt(lesson.announced(take_id)), lesson.plan().voice)
    )


def check_take(lesson: Lesson, take: Take) -> list[str]:
    """What is wrong with it, in words for the person. What is read here is kept for the training."""
    voice, recipe = lesson.plan().voice, load_recipe("lda")
    settings = ReadOptions("av" if voice else "visual", MouthSource(recipe), lesson.cache_folder)
    try:
        problems = _problems_of(read_example(settings, _clip(lesson, take)), recipe, voice)
    except SpeechreadError as error:
        raise _without_paths(error, lesson) from None
    finally:
        lesson.forget_deleted()
    # Free talk has no set beginning or end.
    return [problem for problem in problems if take.text or "cut off" not in problem]


def teach(
    lesson: Lesson,
    models: ModelStore,
    out: Path,
    progress: Progress = no_progress,
    recorded_only: bool = False,
    afresh: bool = False,
) -> Trained:
    """With `recorded_only`, phrases that have no takes yet are left out. With `afresh`, no shortcut is taken."""
    plan, present = lesson.plan(), models.find(lesson.name)
    takes = [_cut_down(lesson, take) for take in lesson.takes()]
    material = Material.of(recorded_part(plan, takes, present) if recorded_only else plan, takes)
    _require_every_word(material)
    try:
        trained = _at_once(lesson, material, None if afresh else present) or _in_full(
            lesson, material.recent(), base_model(plan, lesson.name, models), out, progress
        )
    except SpeechreadError as error:
        raise _without_paths(error, lesson) from None
    finally:
        lesson.forget_deleted()
    trained.warnings.extend(f"{_place(take)} was left out. {' '.join(take.problems)}" for take in material.faulty)
    if material.voice and "audio" not in trained.model.scorers:
        trained.warnings.append("Most takes have no sound, so only the lips were learnt. Record them again aloud.")
    provenance = msgspec.structs.replace(trained.model.provenance, lesson_digest=material.digest)
    save_model(replace(trained.model, provenance=provenance), out)
    return replace(trained, model=load_model(out))


def _at_once(lesson: Lesson, material: Material, present: Model | None) -> Trained | None:
    """A correction should be in use for the next phrase. None if more has changed, or the model cannot do that."""
    if present is None or not present.recipe.prototypes.dimensions:
        return None
    added = [_clip(lesson, take) for take in material.added_since(present)]
    if not added or not all(clip.words and all(map(present.lexicon.forms, clip.words)) for clip in added):
        return None
    options = ReadOptions("av" if material.voice else "visual", present.mouth_source, lesson.cache_folder)
    with one_native_thread():
        examples = [read_example(options, clip) for clip in added]
        if any(example.fault(name) for example in examples for name in present.scorers):
            return None
        model = updated(present, Dataset("takes", examples, sorted(present.scorers), present.mouth_source))
    return Trained(model, "as given", [], [])


def _in_full(lesson: Lesson, material: Material, base: Model | None, out: Path, progress: Progress) -> Trained:
    if base and not material.takes:
        raise SpeechreadError("invalid_request", "Record a few lines of the script first.")
    # Prototypes' spaces suit one person's face. Even one take of each phrase reads the lips better than adapted ones.
    if base and base.recipe.prototypes.dimensions and material.stands_alone:
        base = None
    clips = [_clip(lesson, take) for take in material.takes]
    # An adapted model keeps its units, so it has none for these.
    for number, take in enumerate(() if base else material.none_of_these):
        clips.append(replace(_clip(lesson, take), words=untaught_words(number)))
    modality: ModalityChoice | None = None if material.voice else "visual"
    return train(
        clips,
        out,
        grammar=material.grammar,
        modality=modality,
        adapt=base,
        cache=lesson.cache_folder,
        progress=progress,
    )


def hide_paths(message: str, lesson: Lesson) -> str:
    return message.replace(str(lesson.folder / "takes" / "x")[:-1], "")


def _require_every_word(material: Material) -> None:
    if (missing := material.missing_words) and not material.has_free_talk:
        listed = ", ".join(f'"{word}"' for word in missing[:10])
        message = f"Record every phrase first. No take has {listed}"
        faulty = (take for take in material.faulty if not take.none_of_these)
        if any(not take.text or set(missing) & set(take.text.split()) for take in faulty):
            message += ", apart from takes with problems, which are left out unless you keep them"
        raise SpeechreadError("invalid_request", f"{message}.")


def _without_paths(error: SpeechreadError, lesson: Lesson) -> SpeechreadError:
    return SpeechreadError(error.code, hide_paths(error.message, lesson), error.param)


def _cut_down(lesson: Lesson, take: Take) -> Take:
    """Version 0.1.0 stored a recording whole before cutting it, and left it so if it was stopped in between."""
    if not take.is_excerpt:
        return take
    cut = msgspec.structs.replace(take, id=uuid.uuid4().hex, container="mp4", start=0.0, end=None)
    try:
        with open_file(lesson.recording(take)) as file:
            lesson.add_take(cut, trimmed(file, "take", _excerpt(take), lesson.plan().voice))
    except SpeechreadError as error:
        return msgspec.structs.replace(take, problems=[hide_paths(error.message, lesson)], kept=False)
    lesson.delete_take(take)
    return lesson.amend_take(cut.id, problems=check_take(lesson, cut))


def _clip(lesson: Lesson, take: Take) -> LabelledClip:
    return LabelledClip(lesson.recording(take), tuple(take.text.split()), _place(take), excerpt=_excerpt(take))


def _excerpt(take: Take) -> Excerpt:
    return Excerpt(take.start, take.end or math.inf)


def _place(take: Take) -> str:
    if take.none_of_these:
        return 'A take of "none of these"'
    return f'A take of "{take.text}"' if take.text else "A take of free talk"


def _problems_of(example: Example, recipe: Recipe, voice: bool) -> list[str]:
    return [*_lip_problems(example.mouths, recipe), *(_sound_problems(example.sound) if voice else ())]


def _lip_problems(mouths: Mouths | None, recipe: Recipe) -> list[str]:
    if mouths is None or not mouths.found.any():
        return [NO_FACE]
    problems = []
    if mouths.found.mean() < LEAST_FACE_COVERAGE:
        problems.append("Your face was out of sight for part of the take.")
    if (light := mouths.views[mouths.found].mean()) < DARKEST:
        problems.append("Your face is too dark. Turn towards a lamp or a window.")
    elif light > BRIGHTEST:
        problems.append("Your face is too bright. Move out of the direct light.")
    vectors, found = ViewStacker(recipe).stack(mouths, last=True)
    crops = uniform_filter1d(vectors[found, : recipe.lips.side**2], 3, axis=0)
    if not len(crops) or np.sqrt(np.square(crops - np.median(crops, axis=0)).mean(axis=1)).max() < LEAST_MOVEMENT:
        problems.append("Your lips hardly moved. Form the words clearly.")
    return problems


def _sound_problems(sound: Features | None) -> list[str]:
    if sound is None or not len(loud_span(sound)):
        return ["No speech was heard above the background. Speak up, or move nearer to the microphone."]
    levels = levels_db(sound)
    if max(levels[:EDGE_FRAMES].max(), levels[-EDGE_FRAMES:].max()) > levels.max() - SPEECH_RANGE_DB:
        return ["The speech may be cut off. Leave a moment of quiet before and after it."]
    return []
