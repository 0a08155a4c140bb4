"""Cross-validation: fitting a model without each fold of the clips, and trying it on them."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from speechread.progress import Progress
from speechread.training.fitting import ModelTrainer
from speechread.training.trials import Trials, trials_of

MOST_FOLDS = 3
# A network has only one fold, on the way to its final form, so it must not lose as many clips.
NETWORK_SHARE = 0.15
# With this many held-out clips, half of the trials are enough, unless a network makes the wait long anyway.
PLENTY_OF_CLIPS = 30


def cross_validate(trainer: ModelTrainer, progress: Progress) -> Trials:
    """Must come before the last fit, after which a network has seen every clip."""
    dataset, recipe, labels = trainer.dataset, trainer.dataset.recipe, trainer.segmentation.labels
    has_network = recipe.has_network(dataset.modalities)
    # A phrase's only take would be read from its words in other phrases, which says nothing about the finished model.
    said = dataset.transcripts
    units = [(" ".join(words),) for words in said] if recipe.prototypes.dimensions else said
    folds = held_out_folds(units, recipe.calibration.held_out_clips, has_network, dataset.seed)
    hasty = not has_network and sum(map(len, folds)) >= PLENTY_OF_CLIPS
    trials = Trials()
    for number, fold in enumerate(folds, start=1):
        model = trainer.fit(progress, f"Draft {number} of {len(folds)}, on", held_out=fold)
        trials.extend(trials_of(model, [(dataset.examples[clip], labels[clip]) for clip in fold], dataset, hasty))
    return trials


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
