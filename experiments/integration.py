"""Early, state-synchronous and late integration, side by side."""

from collections.abc import Iterable

import numpy as np

from experiments.lab import BOTH, Heard, Lab, Task, heard, recipe_of
from experiments.report import Page
from speechread.arrays import Floats
from speechread.blocks import Features
from speechread.decoding.candidates import gather_evidence
from speechread.decoding.endpointer import Segment
from speechread.decoding.forced import force
from speechread.decoding.graphs import decoding_graph
from speechread.features.dynamics import mean_normalised
from speechread.hmm.gaussians import Mixtures
from speechread.hmm.topology import PAUSE
from speechread.language.grammar import compile_grammar
from speechread.model.model import Model
from speechread.training.augmentation import PADDING_FRAMES
from speechread.training.fitting import ModelTrainer
from speechread.training.frames import LabelledFrames, sound_frames
from speechread.training.lips import lip_features

SNRS_DB = (None, 5.0, 0.0, -5.0)
WEIGHTS = np.linspace(0, 1, 11).round(1).tolist()


def side_by_side(sound: Features, lips: Features) -> Features:
    return Features(np.hstack([sound.values, lips.values]), sound.present & lips.present)


def early_scorer(trainer: ModelTrainer, model: Model) -> Mixtures:
    """One set of mixtures on the joined features, with the same noisy copies of the sound as the other two have."""
    recipe, dataset, segmentation = model.recipe, trainer.dataset, trainer.segmentation
    views = zip(dataset.mouths, segmentation.labels, strict=True)
    lips = segmentation.normalised(
        [lip_features(mouths, len(states), recipe, model.lip_arrays) for mouths, states in views]
    )
    sounds = sound_frames(dataset, segmentation).features
    copies = len(sounds) // len(lips)
    # Noisy copies are padded.
    joined = [
        side_by_side(s[PADDING_FRAMES * (len(s) > len(v)) :][: len(v)], v)
        for s, v in zip(sounds, lips * copies, strict=True)
    ]
    return LabelledFrames(segmentation, joined, segmentation.labels * copies).final(recipe.hmm)


def compare(page: Page, lab: Lab, task: Task) -> None:
    page.section(
        "Early, state-synchronous and late integration",
        f"The recipe lda, {len(task.train)} sentences to train and {len(task.test)} to test, in white noise. Figures are "
        "the percentage of words that are right, at the best of eleven weights. All take each utterance's mean over the same frames.",
    )
    trainer = lab.trainer(task, recipe_of("lda"), BOTH)
    model = trainer.fit()
    early, grammar = early_scorer(trainer, model), compile_grammar(model.grammar)
    graph = decoding_graph(grammar, model.lexicon, model.recipe.hmm.word_penalty)
    forced = (
        force(model, tracks, clip.words) for tracks, clip in zip(lab.tracks(task, model, BOTH), task.test, strict=True)
    )
    speeches = [each.alignment.states != PAUSE for each in forced if each]

    def accuracy(matrices: Iterable[Floats]) -> float:
        words = (graph.words_of(graph.n_best(matrix, 1)[0].words) for matrix in matrices)
        return Heard(list(zip((clip.words for clip in task.test), words, strict=True))).word_accuracy

    rows: list[list[str | float]] = []
    best_weights: list[list[str | float]] = []
    for snr in SNRS_DB:
        clips = list(zip(lab.tracks(task, model, BOTH, snr), speeches, strict=True))
        centred = [[mean_normalised(tracks[name], speech) for name in BOTH] for tracks, speech in clips]
        scores = [[model.scorers[name].log_scores(tracks[name], speech) for name in BOTH] for tracks, speech in clips]
        synchronous = {weight: accuracy(weight * a + (1 - weight) * v for a, v in scores) for weight in WEIGHTS}
        found = [
            list(filter(None, [gather_evidence(model, Segment(grammar, 0, tracks, speech))]))
            for tracks, speech in clips
        ]
        late = {weight: heard(task, found, weight).word_accuracy for weight in WEIGHTS}
        joined = accuracy(early.log_scores(side_by_side(*pair)) for pair in centred)
        name = "clean" if snr is None else f"{snr:g} dB"
        rows.append([name, synchronous[1], synchronous[0], joined, max(synchronous.values()), max(late.values())])
        best_weights.append([name, *(max(curve, key=curve.__getitem__) for curve in (synchronous, late))])
    page.table(["Noise", "Sound", "Lips", "Early", "State-synchronous", "Late"], rows)
    page.paragraph("Those best weights, as the sound's share, are these:")
    page.table(["Noise", "State-synchronous", "Late"], best_weights)
