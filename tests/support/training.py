"""Shortening a training by the parts that only repeat what it has done already."""

from contextlib import contextmanager

import pytest

from speechread.training import adapting, fitting, folds


@contextmanager
def network_steps(most):
    """Whatever its recipe says, a network is trained or adapted in this many steps, on the usual schedule of rates."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fitting, "step_count", lambda passes, clips: most)
        patch.setattr(adapting, "MOST_STEPS", most)
        yield


@contextmanager
def first_fold_only():
    every_fold = folds.held_out_folds
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(folds, "held_out_folds", lambda *arguments: every_fold(*arguments)[:1])
        yield
