"""What the synchrony networks read. Both inputs are changes, which depend little on a face, a voice or a room."""

import math
from typing import Final

import numpy as np

from speechread.arrays import Floats, Pixels
from speechread.blocks import FRAME_RATE_HZ
from speechread.features.descriptors import DIRECTIONS, FLOW_GRID, GRADIENT_GRID, optical_flow, oriented_gradients
from speechread.recipe import USUAL_CEPSTRA, MouthRecipe, SoundRecipe

STEP_RATE_HZ: Final = 25
STEP_FRAMES = FRAME_RATE_HZ // STEP_RATE_HZ
REGION = MouthRecipe("crop", side=32, width=0.85, height=0.8, drop=0.13, frame_rate=STEP_RATE_HZ)
LIP_DIMS = DIRECTIONS * math.prod(GRADIENT_GRID) + 2 * math.prod(FLOW_GRID)
USUAL_BANDS = 26
# These bring each kind of change to a spread of about 1 in speech.
GRADIENT_GAIN, FLOW_GAIN, POWER_GAIN, CEPSTRUM_GAIN = 16.0, 1.0, 1.5, 0.7


def lip_changes(crops: Pixels) -> Floats:
    """(1 + steps, side, side) -> (steps, LIP_DIMS): how each crop differs from the one before it."""
    pixels = crops.astype(np.float32)
    edges = np.arcsinh(GRADIENT_GAIN * np.diff(oriented_gradients(pixels), axis=0))
    return np.hstack([edges, FLOW_GAIN * optical_flow(pixels[:-1], pixels[1:])], dtype=np.float32)


def usual_cepstra(statics: Floats, recipe: SoundRecipe) -> Floats:
    """(frames, any model's cepstra) -> (frames, USUAL_CEPSTRA), as if from USUAL_BANDS filters."""
    cepstra = np.zeros((len(statics), USUAL_CEPSTRA), np.float32)
    cepstra[:, : statics.shape[1]] = statics[:, :USUAL_CEPSTRA]
    cepstra[:, 1:] *= math.sqrt(USUAL_BANDS / recipe.bands)
    return cepstra


def sound_changes(cepstra: Floats) -> Floats:
    """((1 + steps) · STEP_FRAMES, USUAL_CEPSTRA) -> (steps, 2 · USUAL_CEPSTRA): the changes in each half of a step."""
    halves = cepstra.reshape(-1, STEP_FRAMES // 2, USUAL_CEPSTRA).mean(axis=1)[1:]
    gains = np.array([POWER_GAIN] + [CEPSTRUM_GAIN] * (USUAL_CEPSTRA - 1), np.float32)
    # The edge of digital silence is a far larger change than any in speech.
    changes: Floats = np.arcsinh(gains * np.diff(halves, axis=0)).reshape(-1, 2 * USUAL_CEPSTRA)
    return changes
