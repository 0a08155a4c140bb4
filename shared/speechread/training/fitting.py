"""The fit stage: each track's front end and scorers, from an aligned dataset."""

import threading
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property

from speechread.arrays import Arrays
from speechread.hmm.gaussians import Mixtures
from speechread.hmm.lexicon import TrainedLexicon
from speechread.hmm.prototypes import Prototypes
from speechread.language.pronunciations import Dictionary
from speechread.model.model import Model
from speechread.model.scorers import Ensemble, FirstPass, TrainedScorer
from speechread.networks.layers import rounded, to_arrays
from speechread.progress import Progress, no_progress
from speechread.training.dataset import Dataset
from speechread.training.frames import LabelledFrames, sound_frames
from speechread.training.lips import LipDataset
from speechread.training.neural.tracks import network_trainer
from speechread.training.neural.trainer import CLIPS_PER_STEP
from speechread.training.prototypes import estimate_for_both_passes, estimate_prototypes, realigned_lips
from speechread.training.segmentation import Segmentation
from speechread.transcript import CHOICE_NOUNS, Modality

# A network spends this share of its steps on its one fold, while its learning rate falls to the second figure.
FOLD_SHARE, FOLD_RATE = 0.65, 0.35
LEAST_STEPS = 150


def step_count(passes: int, clips: int) -> int:
    """For a network, over its fold and its last fit together."""
    return max(passes * clips // CLIPS_PER_STEP, LEAST_STEPS)


class ModelTrainer:
    """Fits a model without each fold's clips, if there are folds, and last on all of them."""

    def __init__(
        self, dataset: Dataset, segmentation: Segmentation, grammar: str, dictionary: Dictionary | None = None
    ) -> None:
        self.dataset, self.segmentation = dataset, segmentation
        source, lexicon = dataset.source, TrainedLexicon(segmentation.topology, dictionary)
        self._tracks = {name: _TrackTrainer(name, dataset, segmentation, lexicon) for name in dataset.modalities}
        self._untrained = Model(source.recipe, grammar, source.mouth_only, {}, {}, dataset.provenance, source.aam)

    def fit(self, progress: Progress = no_progress, step: str = "Training on", held_out: Collection[int] = ()) -> Model:
        """An uncalibrated model, whose tracks train side by side."""
        clips = sorted(set(range(len(self.dataset.examples))).difference(held_out))
        called_off = threading.Event()

        def fit_track(name: Modality) -> tuple[TrainedScorer, Arrays]:
            def report(share: float) -> None:
                if called_off.is_set():
                    raise CancelledError
                progress(f"{step} {CHOICE_NOUNS[name]}", share, 1)

            report(0)
            fitted = self._tracks[name].fit(clips, not held_out, report)
            report(1)
            return fitted

        with ThreadPoolExecutor(len(self._tracks)) as pool:
            try:
                scorers, front_ends = zip(*pool.map(fit_track, self._tracks), strict=True)
            finally:
                called_off.set()
        arrays = {key: array for front_end in front_ends for key, array in front_end.items()}
        return replace(self._untrained, scorers=dict(zip(self._tracks, scorers, strict=True)), lip_arrays=arrays)


class _TrackTrainer:
    """Mixtures are estimated anew by each fit. A network goes on from where the fit before left it."""

    def __init__(self, name: Modality, dataset: Dataset, segmentation: Segmentation, lexicon: TrainedLexicon) -> None:
        self._name, self._dataset, self._segmentation, self._lexicon = name, dataset, segmentation, lexicon
        passes = dataset.recipe.network(name).passes
        self._network = network_trainer(name, dataset, segmentation) if passes else None
        self._steps_left, self._rate = step_count(passes, len(dataset.examples)), 1.0

    def fit(self, clips: Sequence[int], is_last: bool, report: Callable[[float], None]) -> tuple[TrainedScorer, Arrays]:
        """The scorer and the front end's arrays. `report` is told the share done, and raises to call it off."""
        if self._network:
            steps, rate = (self._steps_left, 0.0) if is_last else (round(FOLD_SHARE * self._steps_left), FOLD_RATE)
            for done, _ in enumerate(self._network.train(clips, steps, (self._rate, rate))):
                report(done / steps)
            self._steps_left, self._rate = self._steps_left - steps, rate
        recipe = self._dataset.recipe
        frames, hmm = self._frames(clips), recipe.hmm
        if recipe.prototypes.dimensions:
            first: Mixtures | Prototypes
            if self._name == "visual":
                prototypes, first = estimate_for_both_passes(frames, recipe.prototypes, recipe.streams("visual"))
            else:
                prototypes = estimate_prototypes(frames, recipe.prototypes, recipe.streams("audio"))
                # In a wait of any length and noise, mixtures tell the sound's pauses from speech better.
                first = frames.first_pass(hmm)
            return TrainedScorer(self._lexicon, prototypes, FirstPass(self._lexicon, first)), frames.front_end
        first_pass = FirstPass(self._lexicon, frames.first_pass(hmm))
        if not self._network:
            return TrainedScorer(self._lexicon, frames.final(hmm), first_pass), frames.front_end
        front, network = self._network.averaged()
        network, share = replace(network, layers=rounded(network.layers)), network.recipe.mixture_share
        final = Ensemble(network, frames.final(hmm), share) if share else network
        return TrainedScorer(self._lexicon, final, first_pass), {**frames.front_end, **to_arrays(rounded(front))}

    def _frames(self, clips: Sequence[int]) -> LabelledFrames:
        if self._name == "audio":
            return self._sound.subset(clips)
        if self._dataset.recipe.prototypes.dimensions:
            return self._lip_frames.subset(clips)
        # The front end learns from labels, so it must not see the held-out clips either.
        lips = self._lips.subset(clips)
        return lips.frames(lips.fit_front_end())

    @cached_property
    def _sound(self) -> LabelledFrames:
        return sound_frames(self._dataset, self._segmentation)

    @cached_property
    def _lip_frames(self) -> LabelledFrames:
        """For prototypes, whose front end needs no labels and so serves every fold."""
        frames = self._lips.frames(self._lips.fit_front_end(), realignments=0)
        return realigned_lips(frames, self._dataset.recipe.prototypes)

    @cached_property
    def _lips(self) -> LipDataset:
        return LipDataset.augmented(self._dataset, self._segmentation)
