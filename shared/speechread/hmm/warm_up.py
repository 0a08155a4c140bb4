"""Getting the compiled loops ready before the first clip needs them."""

import numpy as np

from speechread.blocks import Features
from speechread.hmm.alignment import align
from speechread.hmm.gaussians import Mixtures
from speechread.hmm.graph import build_graph
from speechread.hmm.nbest import n_best
from speechread.hmm.topology import Topology
from speechread.language.grammar import compile_grammar


def warm_up() -> None:
    """Decodes two frames with a one-word model. The first time after installing, this compiles for some seconds."""
    topology = Topology(["a"], [1], np.full(2, 0.5))
    ones = np.ones((2, 1), np.float32)
    mixtures = Mixtures(np.ones(2, np.int64), ones[:, 0], ones, ones)
    scores = mixtures.log_scores(Features.absent(2, 1)) + mixtures.rough_log_scores(Features.absent(2, 1))
    n_best(build_graph(compile_grammar("a"), topology, 0.0), topology.chains, scores, 1)
    align(topology.chains, [0], scores)
