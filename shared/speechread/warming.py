"""Running each compiled loop once, so that no client waits for it. After installing, this compiles for some seconds."""

import numpy as np


def warm_sound() -> None:
    from speechread.features.mfcc import WINDOW_SAMPLES, mfcc
    from speechread.recipe import USUAL_CEPSTRA, SoundRecipe

    mfcc(np.zeros((1, WINDOW_SAMPLES), np.float32), SoundRecipe("own", USUAL_CEPSTRA, USUAL_CEPSTRA, 0))


def warm_lips() -> None:
    from speechread.synchrony.inputs import REGION, lip_changes

    lip_changes(np.zeros((2, REGION.side, REGION.side), np.uint8))


def warm_search() -> None:
    from speechread.blocks import Features
    from speechread.decoding.aligner import word_measures
    from speechread.hmm.alignment import align
    from speechread.hmm.gaussians import Mixtures
    from speechread.hmm.graph import sentence_graph
    from speechread.hmm.nbest import n_best
    from speechread.hmm.topology import Topology
    from speechread.synchrony.turns import own_steps

    topology, ones = Topology(["a"], [1], np.full(2, 0.5)), np.ones((2, 1), np.float32)
    mixtures = Mixtures(np.ones(2, np.int64), ones[:, 0], ones, ones)
    scores = mixtures.log_scores(Features.absent(2, 1)) + mixtures.rough_log_scores(Features.absent(2, 1))
    path = align(topology.chains, n_best(sentence_graph("a", topology), topology.chains, scores, 2)[0].words, scores)
    assert path is not None
    word_measures(scores, path.states, path.spans, path.states, path.states, path.states[:0], np.zeros(0))
    own_steps(np.zeros((2, 2)), np.zeros(2), np.zeros(2), 0, 1)
