"""Choosing which clips each draft of a model goes without."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

MOST_FOLDS = 3
# A network is drafted only once, on the way to its final form, so it must not lose as many clips.
NETWORK_SHARE = 0.15


def held_out_folds(
    transcripts: Sequence[tuple[str, ...]], most_clips: int, only_one: bool, seed: int
) -> list[list[int]]:
    """Each fold leaves every word at least one clip to be learnt from. A phrase's takes go to different folds."""
    order = np.random.default_rng([seed, 4]).permutation(len(transcripts)).tolist()
    taken: Counter[tuple[str, ...]] = Counter()
    take_numbers = {}
    for clip in order:
        take_numbers[clip] = taken[transcripts[clip]]
        taken[transcripts[clip]] += 1
    order.sort(key=take_numbers.__getitem__)
    size = round(NETWORK_SHARE * len(order)) if only_one else -(-len(order) // MOST_FOLDS)
    folds: list[list[int]] = []
    for _ in range(1 if only_one else MOST_FOLDS):
        left = Counter(word for transcript in transcripts for word in set(transcript))
        fold: list[int] = []
        for clip in order:
            if len(fold) < min(size, most_clips) and all(left[word] > 1 for word in transcripts[clip]):
                left.subtract(set(transcripts[clip]))
                fold.append(clip)
        folds.append(fold)
        used = set(fold)
        order, most_clips = [clip for clip in order if clip not in used], most_clips - len(fold)
    return list(filter(None, folds))
