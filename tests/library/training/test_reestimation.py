import numpy as np
import pytest

from speechread.blocks import Features
from speechread.hmm.forward_backward import occupancies
from speechread.hmm.gaussians import Mixtures
from speechread.hmm.graph import build_graph, sentence_graph
from speechread.hmm.topology import Topology
from speechread.language.grammar import compile_grammar
from speechread.recipe import load_recipe
from speechread.training.reestimation import MMI_SCALE, Reestimator

TOPOLOGY = Topology(["a", "b"], [2, 2], np.full(5, 0.8))
RECIPE = load_recipe("lda").hmm
TRUE_MEANS = np.array([[0, 9], [-4, 0], [-1, 0], [1, 0], [4, 0.0]])


def utterances(sentences, spread):
    random = np.random.default_rng(0)
    for words in sentences:
        chain = [0, *(state for word in words for state in TOPOLOGY.states_of("ab".index(word))), 0]
        values = random.normal(TRUE_MEANS[np.repeat(chain, random.integers(2, 8, len(chain)))], spread)
        yield Features(values.astype(np.float32), np.ones(len(values), bool))


def single_gaussians(means):
    return Mixtures(np.ones(5, np.int64), np.ones(5), means, np.ones((5, 2)))


def test_baum_welch_finds_planted_states_from_a_poor_start_and_never_loses_likelihood():
    sentences = ["ab", "ba", "a", "bb"] * 30
    features = list(utterances(sentences, 0.7))
    trainer = Reestimator(TOPOLOGY, features, sentences, np.arange(5), RECIPE)
    mixtures, likelihoods = single_gaussians(TRUE_MEANS * [0.2, 0.6]), []
    for _ in range(6):
        graphs = (sentence_graph(words, TOPOLOGY) for words in sentences)
        likelihoods.append(
            sum(occupancies(g, TOPOLOGY, mixtures.log_scores(f))[0] for g, f in zip(graphs, features, strict=True))
        )
        mixtures = trainer.baum_welch(mixtures)
    assert likelihoods == sorted(likelihoods)
    np.testing.assert_allclose(mixtures.means, TRUE_MEANS, atol=0.15)


def test_tied_states_pool_their_frames():
    sentences = ["a", "b"] * 60
    trainer = Reestimator(TOPOLOGY, list(utterances(sentences, 0.1)), sentences, np.array([0, 1, 2, 2, 4]), RECIPE)
    means = trainer.baum_welch(single_gaussians(TRUE_MEANS)).means
    assert means[2].tolist() == means[3].tolist() == pytest.approx([0, 0], abs=0.25)


def test_mmi_raises_the_transcripts_probability_against_their_rivals():
    sentences = ["a", "b"] * 60
    features, rivals = list(utterances(sentences, 4)), build_graph(compile_grammar("a\nb"), TOPOLOGY, 0)

    def log_posterior(mixtures):
        def total(graph, clip):
            return occupancies(graph, TOPOLOGY, mixtures.log_scores(clip), MMI_SCALE)[0]

        return sum(
            total(sentence_graph(words, TOPOLOGY), clip) - total(rivals, clip)
            for words, clip in zip(sentences, features, strict=True)
        )

    trainer = Reestimator(TOPOLOGY, features, sentences, np.arange(5), RECIPE)
    start = trainer.baum_welch(trainer.baum_welch(single_gaussians(TRUE_MEANS)))
    first = trainer.mmi(start, rivals)
    assert log_posterior(start) < log_posterior(first) < log_posterior(trainer.mmi(first, rivals))
