"""Clips of a speaking face, and the varied copies of them that the synchrony networks learn from."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from speechread.arrays import Flags, Floats, Ints, Pixels
from speechread.blocks import Features, Mouths, run_stage
from speechread.corpus.manifest import LabelledClip
from speechread.decoding.levels import levels_db
from speechread.errors import SpeechreadError
from speechread.features.mfcc import HOP_SAMPLES, SoundFrontEnd
from speechread.features.mouths import MouthSource
from speechread.media.pictures import Picture
from speechread.recipe import load_recipe
from speechread.synchrony.inputs import REGION, STEP_FRAMES, lip_changes, sound_changes
from speechread.synthetic.corpus import write_clip
from speechread.synthetic.speech import SOUNDS
from speechread.training.augmentation import augment_mouths, augment_sound
from speechread.training.dataset import ReadOptions, read_dataset
from speechread.training.noises import Noises

RECIPE = load_recipe("lda")
# Clips are read as a wider view, from which each copy is framed anew. Lengths are in face units.
WIDE_PIXELS, WIDE_UNITS, WIDE_DROP = 96, 1.5, 0.2
LIPS_DROP = 0.08
CLOSE_UP_SHARE, RESHAPED_SHARE, FIDGETING_SHARE = 0.25, 0.4, 0.16
# A copy lasts between these multiples of its clip. GRID is spoken fast.
PACES = 0.85, 1.5
NOISY_SHARE, LOWEST_NOISY_SNR_DB, LOWEST_QUIET_SNR_DB = 0.7, 0.0, 16.0
# The spread of the log factor by which a voice's pitch and formants are moved.
VOICE_SPREAD = 0.12
SPEECH_DB, LONGEST_CLOSURE_STEPS = 25.0, 5


class Recording(NamedTuple):
    speaker: str
    views: Pixels
    """(steps, WIDE_PIXELS, WIDE_PIXELS)"""
    samples: Floats


class Copy(NamedTuple):
    """One recording at one pace, as several cameras and microphones would have had it."""

    lips: list[Floats]
    sounds: list[Floats]
    speaking: Flags


def read_recordings(clips: Sequence[LabelledClip]) -> list[Recording]:
    wide = {"side": WIDE_PIXELS, "width": WIDE_UNITS, "height": WIDE_UNITS, "drop": WIDE_DROP}
    options = ReadOptions("av", MouthSource(RECIPE.changed({"mouth": wide})), None)
    recordings = [
        Recording(each.clip.speaker, each.mouths.views, each.samples)
        for each in read_dataset("clips", clips, options).examples
        if each.mouths is not None and each.samples is not None and each.mouths.found.all()
    ]
    if not recordings:
        raise SpeechreadError("invalid_request", "No clip has both sound and a face in view throughout.")
    return recordings


def babbling_clips(count: int, folder: Path, random: np.random.Generator) -> list[LabelledClip]:
    """The synthetic talker says made-up words. A corpus of commands has few sequences of sounds, and no short ones."""
    vowels, consonants = list("aeiou"), sorted(SOUNDS.keys() - set("aeiou"))

    def word() -> str:
        sounds = [random.choice(kind) for kind in (consonants, vowels) * 3]
        return "".join(sounds[random.integers(2) : random.integers(3, 6)])

    clips = []
    for number in range(count):
        words = tuple(word() for _ in range(random.integers(1, 6)))
        write_clip(path := folder / f"{number}.mp4", words, int(random.integers(2**31)))
        clips.append(LabelledClip(path, words, path.name, "synthetic"))
    return clips


def varied_copy(recording: Recording, noises: Noises, takes: int, random: np.random.Generator) -> Copy:
    steps = min(len(recording.views), len(recording.samples) // (STEP_FRAMES * HOP_SAMPLES))
    views, samples = recording.views[:steps], recording.samples[: steps * STEP_FRAMES * HOP_SAMPLES]
    speaking = _speaking(samples)
    pace = np.exp(random.uniform(*np.log(PACES)))
    times = np.arange(0, steps - 1, 1 / pace)
    frames = (np.arange(len(times) * STEP_FRAMES) / pace).clip(0, steps * STEP_FRAMES - 1)
    if random.random() < FIDGETING_SHARE and len(idle := _idle_steps(speaking, random)) > 2:
        swing = np.cumsum(random.uniform(0.2, 1.4) * random.uniform(0.6, 1.4, len(times))) / (len(idle) - 1)
        times = idle[0] + (len(idle) - 1) * np.abs(swing % 2 - 1)
        frames = times.repeat(STEP_FRAMES) * STEP_FRAMES
    lips = [lip_changes(_filmed(views, times, random)).astype(np.float16) for _ in range(takes)]
    sounds = [sound_changes(_recorded(samples, frames, noises, random)) for _ in range(takes)]
    return Copy(lips, sounds, speaking[times.round().astype(np.int64)][1:])


def _features(samples: Floats) -> Features:
    return Features.join(list(run_stage(SoundFrontEnd(RECIPE.sound), [samples])))


def _speaking(samples: Floats) -> Flags:
    """For each step of a clean recording. The silence of a stop consonant counts as speech."""
    levels = levels_db(_features(samples)).reshape(-1, STEP_FRAMES).max(axis=1)
    loud = np.flatnonzero(levels > levels.max() - SPEECH_DB)
    speaking = np.zeros(len(levels), np.bool_)
    for run in np.split(loud, 1 + np.flatnonzero(np.diff(loud) > LONGEST_CLOSURE_STEPS)):
        # A shorter sound is a click or a breath.
        speaking[run[0] : run[-1] + 1] = len(run) > 3
    return speaking


def _idle_steps(speaking: Flags, random: np.random.Generator) -> Ints:
    """A run of steps before or after the speech. Played to and fro, it shows lips that move and say nothing."""
    spoken = np.flatnonzero(speaking) if speaking.any() else [0]
    idle = np.arange(spoken[0] - 3) if random.random() < 0.6 else np.arange(spoken[-1] + 3, len(speaking))
    first = random.integers(max(len(idle) - 4, 1))
    return idle[first : first + random.integers(4, 14)]


def _filmed(views: Pixels, times: Floats, random: np.random.Generator) -> Pixels:
    unit = WIDE_PIXELS / WIDE_UNITS
    is_close_up = random.random() < CLOSE_UP_SHARE
    width, height = np.exp(random.normal(0, 0.12) + random.normal(0, 0.08, 2)) * (REGION.width, REGION.height)
    centre = complex(*random.normal(0, 0.04, 2)) + 1j * (REGION.drop - WIDE_DROP)
    # The tracker trembles a little, and a camera in the hand sways.
    tremble = random.exponential(0.002) * random.standard_normal((len(views), 2))
    sway = random.exponential(0.012 if is_close_up else 0.004) * np.sin(
        np.outer(np.arange(len(views)), random.uniform(0.05, 0.5, 2)) + random.uniform(0, 7, 2)
    )
    offsets = (tremble + sway) @ np.array([1, 1j])
    if is_close_up:
        width = random.uniform(0.7, 1.15)
        height, centre = width * random.uniform(0.45, 0.8), centre + 1j * (LIPS_DROP - REGION.drop)
    step = unit * width / REGION.side * np.exp(1j * random.normal(0, 0.06))
    crops = [
        Picture(view).patch(unit * (centre + offset), step, REGION.side, REGION.side, height / width)
        for view, offset in zip(views, offsets.tolist(), strict=True)
    ]
    crops = _as_another_face(crops, random) if random.random() < RESHAPED_SHARE else crops
    paced = _resampled(np.array(crops, np.float32), times)
    return augment_mouths(Mouths(paced, np.ones(len(paced), np.bool_)), random).views


def _as_another_face(crops: Sequence[Pixels], random: np.random.Generator) -> list[Pixels]:
    """Bent smoothly, and with other tones for skin, lips and teeth."""
    side = REGION.side
    bend = cv2.resize(random.normal(0, 1.2, (4, 4, 2)), (side, side), interpolation=cv2.INTER_CUBIC)
    across, down = (np.mgrid[:side, :side][::-1] + bend.transpose(2, 0, 1)).astype(np.float32)
    curve = np.interp(np.arange(256), np.linspace(0, 255, 9), np.cumsum(np.exp(random.normal(0, 0.6, 9))))
    tones = (255 * curve / curve[-1]).astype(np.uint8)
    return [
        tones.take(cv2.remap(crop, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)) for crop in crops
    ]


def _recorded(samples: Floats, frames: Floats, noises: Noises, random: np.random.Generator) -> Floats:
    # In place of states, each frame's number goes through, which shows where the copy's frames came from.
    numbers = 1 + np.arange(len(samples) // HOP_SAMPLES)
    lowest_snr_db = LOWEST_NOISY_SNR_DB if random.random() < NOISY_SHARE else LOWEST_QUIET_SNR_DB
    sound, origins = augment_sound(samples, numbers, noises, lowest_snr_db, random, VOICE_SPREAD)
    kept = np.flatnonzero(origins)
    cepstra = _features(sound).statics
    return _resampled(cepstra, np.interp(frames, [0, len(numbers) - 1], kept[[0, -1]]))


def _resampled(rows: Floats, places: Floats) -> Floats:
    before = places.astype(np.int64)
    share = (places - before).astype(np.float32).reshape(-1, *[1] * (rows.ndim - 1))
    blended: Floats = rows[before] * (1 - share) + rows[np.minimum(before + 1, len(rows) - 1)] * share
    return blended
