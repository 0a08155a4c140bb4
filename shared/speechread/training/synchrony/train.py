"""From clips of speaking faces to the synchrony model. No transcripts are needed."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from speechread.corpus.manifest import LabelledClip
from speechread.parallel import one_native_thread
from speechread.synchrony.network import SynchronyModel
from speechread.training.noises import Noises, load_noises
from speechread.training.synchrony.contrastive import fit, varied_copies
from speechread.training.synchrony.examples import babbling_clips, read_recordings

COPIES, UPDATES = 2900, 4000
CLIPS_PER_SYNTHETIC = 10


def train_synchrony(
    clips: Sequence[LabelledClip],
    noise_folders: Sequence[Path] = (),
    seed: int = 0,
    copies: int = COPIES,
    updates: int = UPDATES,
) -> SynchronyModel:
    random = np.random.default_rng([seed, 0])
    with one_native_thread(), tempfile.TemporaryDirectory() as folder:
        recordings = read_recordings(clips)
        noises = Noises([each.samples for each in recordings], list(map(load_noises, noise_folders)), random)
        recordings += read_recordings(babbling_clips(1 + len(clips) // CLIPS_PER_SYNTHETIC, Path(folder), random))
        return fit(varied_copies(recordings, noises, copies, seed), updates, seed)
