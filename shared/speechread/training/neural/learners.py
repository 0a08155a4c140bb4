"""Which learner each track has."""

from collections.abc import Sequence

from speechread.arrays import Ints
from speechread.hmm.topology import Topology
from speechread.training.aligning import Aligner
from speechread.training.examples import Example, mouths_of, recordings_of
from speechread.training.neural.learner import Learner
from speechread.training.neural.listener import Listener
from speechread.training.neural.watcher import Watcher
from speechread.training.noises import Noises
from speechread.transcript import Modality


def learner_for(
    name: Modality,
    aligner: Aligner,
    examples: Sequence[Example],
    labels: Sequence[Ints],
    topology: Topology,
    noises: Noises | None,
) -> Learner:
    if name == "visual":
        return Watcher(mouths_of(examples), labels, topology, aligner.recipe, aligner.seed)
    assert noises is not None
    return Listener(recordings_of(examples), labels, topology, noises, aligner.recipe, aligner.seed)
