"""One teacher for each modality and kind of scorer. Each makes drafts from some of the clips, then the real thing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

from speechread.arrays import Arrays
from speechread.model.recipe import HmmRecipe
from speechread.model.scorers import Ensemble, Scorers
from speechread.networks.layers import rounded, to_arrays
from speechread.training.neural.learner import CLIPS_PER_STEP, Learner
from speechread.training.scorers import Aligned

# A network spends this share of its steps on the way to its draft, while its learning rate falls to the second figure.
DRAFT_SHARE, DRAFT_RATE = 0.65, 0.35
LEAST_STEPS = 150

Report = Callable[[float], None]
"""Is told the share of the work that is done. It raises if the training is called off."""
Align = Callable[[Sequence[int] | None], tuple[Aligned, Arrays]]
"""Gives the frames of these clips, or of all, and the lip front end that was learnt for them."""


class Learnt(NamedTuple):
    scorers: Scorers
    lip_arrays: Arrays


class Teacher(Protocol):
    def draft(self, clips: Sequence[int], report: Report) -> Learnt:
        """It has no spotter."""

    def finish(self, report: Report) -> Learnt: ...


@dataclass(frozen=True)
class MixtureTeacher:
    align: Align
    recipe: HmmRecipe

    def draft(self, clips: Sequence[int], report: Report) -> Learnt:
        aligned, arrays = self.align(clips)
        return Learnt(Scorers(None, aligned.final(self.recipe)), arrays)

    def finish(self, report: Report) -> Learnt:
        aligned, arrays = self.align(None)
        return Learnt(Scorers(aligned.spotter(self.recipe), aligned.final(self.recipe)), arrays)


class NetworkTeacher:
    """The draft is an early stage of the final network, which then sees the held-out clips too."""

    def __init__(self, learner: Learner, align: Align, recipe: HmmRecipe) -> None:
        self._learner, self._align, self._recipe = learner, align, recipe
        self._steps = max(learner.recipe.passes * len(learner.labels) // CLIPS_PER_STEP, LEAST_STEPS)
        self._rate = 1.0

    def draft(self, clips: Sequence[int], report: Report) -> Learnt:
        self._study(clips, round(DRAFT_SHARE * self._steps), DRAFT_RATE, report)
        needs_frames = self._learner.front or self._learner.recipe.mixture_share
        return self._learnt(*self._align(clips)) if needs_frames else self._learnt(None, {})

    def finish(self, report: Report) -> Learnt:
        self._study(range(len(self._learner.labels)), self._steps, 0.0, report)
        aligned, arrays = self._align(None)
        scorers, arrays = self._learnt(aligned, arrays)
        return Learnt(replace(scorers, spotter=aligned.spotter(self._recipe)), arrays)

    def _study(self, clips: Sequence[int], steps: int, rate: float, report: Report) -> None:
        for done, _ in enumerate(self._learner.study(clips, steps, (self._rate, rate))):
            report(done / steps)
        self._steps, self._rate = self._steps - steps, rate

    def _learnt(self, aligned: Aligned | None, arrays: Arrays) -> Learnt:
        front, network = self._learner.learnt()
        network, share = replace(network, layers=rounded(network.layers)), network.recipe.mixture_share
        final = Ensemble(network, aligned.final(self._recipe), share) if aligned and share else network
        return Learnt(Scorers(None, final), {**arrays, **to_arrays(rounded(front))})
