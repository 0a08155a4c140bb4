"""Telling a person at once whether a take is worth keeping."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from speechread.blocks import Features, Mouths
from speechread.decoding.levels import levels_db, loud_span
from speechread.features.lips import ViewStacker
from speechread.recipe import Recipe
from speechread.training.dataset import Example

LEAST_FACE_COVERAGE = 0.8
DARKEST, BRIGHTEST = 40, 235
# How far the crop strays from its usual look, as a share of its own contrast.
LEAST_MOVEMENT = 0.14
# Speech lies within this much of its loudest moment, and a breath does not.
EDGE_FRAMES, SPEECH_RANGE_DB = 5, 15.0


def problems_of(example: Example, recipe: Recipe, voice: bool) -> list[str]:
    return [*_lip_problems(example.mouths, recipe), *(_sound_problems(example.sound) if voice else ())]


def _lip_problems(mouths: Mouths | None, recipe: Recipe) -> list[str]:
    if mouths is None or not mouths.found.any():
        return ["No face was seen. Face the camera, with light on your face."]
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
