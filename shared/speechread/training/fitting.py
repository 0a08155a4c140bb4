"""The order in which a model's parts are learnt: alignments, drafts and their trials, then the scorers."""

import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, partial

import msgspec

from speechread.arrays import Arrays, Floats
from speechread.model.model import Model
from speechread.training.aligning import Aligner
from speechread.training.calibrating import calibrate, cross_validation
from speechread.training.examples import Example
from speechread.training.folds import held_out_folds
from speechread.training.neural.learners import learner_for
from speechread.training.noises import Noises
from speechread.training.scorers import Aligned
from speechread.training.segmentation import Segmentation
from speechread.training.sound import aligned_sound
from speechread.training.teachers import Learnt, MixtureTeacher, NetworkTeacher, Report, Teacher
from speechread.training.trials import Trial, trials_of
from speechread.transcript import CHOICE_NOUNS, Modality

# With this many held-out clips, half of the trials are enough, unless a network makes the wait long anyway.
PLENTY_OF_CLIPS = 30


@dataclass(frozen=True)
class Fitter:
    aligner: Aligner
    examples: Sequence[Example]
    segmentation: Segmentation
    noise_folders: Sequence[Sequence[Floats]] = ()

    def fit(self, blank: Model) -> Model:
        """`blank` has all but its scorers, lip front end and calibration."""
        recipe, seed = self.aligner.recipe, self.aligner.seed
        noises = self.aligner.noises(self.examples, self.noise_folders)
        teachers = {name: self._teacher(name, noises) for name in self.aligner.modalities}
        transcripts = [example.clip.words for example in self.examples]
        has_network = any(recipe.network(name).passes for name in teachers)
        folds = held_out_folds(transcripts, recipe.calibration.held_out_clips, has_network, seed)
        trials: list[Trial] = []
        for number, fold in enumerate(folds, start=1):
            rest = sorted(set(range(len(transcripts))) - set(fold))
            step = f"Draft {number} of {len(folds)}, on"
            draft = self._taught(
                blank, {name: partial(teacher.draft, rest) for name, teacher in teachers.items()}, step
            )
            held_out = [(self.examples[clip], self.segmentation.alignments[clip].states) for clip in fold]
            trials += trials_of(
                draft, held_out, noises, hasty=not has_network and sum(map(len, folds)) >= PLENTY_OF_CLIPS
            )
        calibration = calibrate(trials)
        provenance = msgspec.structs.replace(blank.provenance, cross_validation=cross_validation(trials, calibration))
        model = self._taught(blank, {name: teacher.finish for name, teacher in teachers.items()}, "Training on")
        return replace(model, calibration=calibration, provenance=provenance)

    def _teacher(self, name: Modality, noises: Noises | None) -> Teacher:
        recipe, segmentation = self.aligner.recipe, self.segmentation
        if name == "visual":
            trainer = self.aligner.lip_trainer(self.examples, segmentation)

            def align(clips: Sequence[int] | None) -> tuple[Aligned, Arrays]:
                own = trainer if clips is None else trainer.of_clips(clips)
                return own.aligned(arrays := own.learn_front_end()), arrays

        else:
            assert noises is not None
            every_clip = cache(partial(aligned_sound, segmentation, self.examples, noises, recipe, self.aligner.seed))

            def align(clips: Sequence[int] | None) -> tuple[Aligned, Arrays]:
                return every_clip() if clips is None else every_clip().of_clips(clips), {}

        if not recipe.network(name).passes:
            return MixtureTeacher(align, recipe.hmm)
        learner = learner_for(name, self.aligner, self.examples, segmentation.labels, segmentation.topology, noises)
        return NetworkTeacher(learner, align, recipe.hmm)

    def _taught(self, blank: Model, lessons: Mapping[Modality, Callable[[Report], Learnt]], step: str) -> Model:
        """The tracks learn side by side."""
        called_off = threading.Event()

        def teach(name: Modality) -> Learnt:
            def report(share: float) -> None:
                if called_off.is_set():
                    raise CancelledError
                self.aligner.progress(f"{step} {CHOICE_NOUNS[name]}", share, 1)

            report(0)
            learnt = lessons[name](report)
            report(1)
            return learnt

        with ThreadPoolExecutor(len(lessons)) as pool:
            try:
                learnt = dict(zip(lessons, pool.map(teach, lessons), strict=True))
            finally:
                called_off.set()
        arrays = learnt["visual"].lip_arrays if "visual" in learnt else {}
        return replace(blank, scorers={name: each.scorers for name, each in learnt.items()}, lip_arrays=arrays)
