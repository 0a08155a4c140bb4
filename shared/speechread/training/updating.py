"""Taking a few new takes into a model of prototypes at once, without training it again."""

from dataclasses import replace

import msgspec
import numpy as np

from speechread.arrays import Ints
from speechread.blocks import Features
from speechread.decoding.forced import force
from speechread.features.dynamics import mean_normalised
from speechread.hmm.prototypes import Prototypes
from speechread.hmm.topology import PAUSE
from speechread.model.model import Model
from speechread.model.scorers import TrainedScorer
from speechread.training.dataset import Dataset
from speechread.training.lips import example_tracks

# How far a take moves the prototypes of its words. It is the same for every take, so older ones fade.
NEW_TAKE_SHARE = 0.25


def updated(model: Model, dataset: Dataset) -> Model:
    """Its discriminant spaces and its calibration stay. The clips are taken in order."""
    for example in dataset.examples:
        for name, track in example_tracks(model, dataset, example).items():
            scorer, forced = model.scorers[name], force(model, {name: track}, example.clip.words)
            if forced and isinstance(scorer, TrainedScorer):
                model = replace(model, scorers={**model.scorers, name: _moved(scorer, track, forced.alignment.states)})
    old, new = model.provenance, dataset.provenance.after(model.provenance)
    provenance = msgspec.structs.replace(
        old, clips=old.clips + new.clips, seconds=old.seconds + new.seconds, clip_digests=new.clip_digests
    )
    return replace(model, provenance=provenance)


def _moved(scorer: TrainedScorer, track: Features, states: Ints) -> TrainedScorer:
    first_pass = scorer.first_pass
    assert first_pass and isinstance(scorer.emissions, Prototypes)
    if isinstance(first_pass.emissions, Prototypes):
        first_pass = replace(first_pass, emissions=_towards(first_pass.emissions, first_pass.input(track), states))
    emissions = _towards(scorer.emissions, mean_normalised(track, states != PAUSE), states)
    return replace(scorer, emissions=emissions, first_pass=first_pass)


def _towards(prototypes: Prototypes, track: Features, states: Ints) -> Prototypes:
    centres = prototypes.centres.copy()
    for state in np.unique(states[track.present & (states != PAUSE)]):
        mean = track.values[track.present & (states == state)].mean(axis=0, keepdims=True)
        centres[state] += NEW_TAKE_SHARE * (prototypes.directions_of(mean)[0] - centres[state])
    return prototypes.turned_to(centres)
