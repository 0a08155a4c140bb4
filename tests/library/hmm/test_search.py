"""The search, the N-best list and alignment, against trying every path."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from speechread.hmm.alignment import align
from speechread.hmm.forward_backward import occupancies
from speechread.hmm.graph import GRAMMAR_SCALE, build_graph
from speechread.hmm.nbest import n_best
from speechread.hmm.topology import PAUSE, Entry, Topology
from speechread.hmm.viterbi import Pruning, Viterbi
from speechread.language.grammar import compile_grammar
from tests.support.media import cut

WORDS, STATES = "abc", {"a": [1, 2], "b": [3], "c": [4, 5]}
FRAMES, PENALTY = 6, 0.7
# Each grammar beside its own definition: a sentence's weight, or 0 if it is not allowed.
GRAMMARS = {
    "public <s> = (a | b | c)+;": lambda s: 1,
    "a b\nb c\nc": lambda s: s in ("ab", "bc", "c"),
    "public <s> = [a] b* (/4/ c | /3/ a);": lambda s: (
        set(s[:-1].removeprefix("a")) <= {"b"} and {"c": 1, "a": 0.75, "b": 0}[s[-1]]
    ),
    "public <s> = /2/ a b | /1/ a (b | c);": lambda s: {"ab": 1, "ac": 0.5}.get(s, 0),
}


def problem(seed):
    random = np.random.default_rng(seed)
    topology = Topology(WORDS, [2, 1, 2], random.uniform(0.2, 0.8, 6))
    return topology, random.normal(0, 3, (FRAMES, 6)).astype(np.float32)


def every_path(topology, scores, sentence):
    """Yields (log score, states), by giving each state and pause every possible length."""
    slots = [PAUSE] + [state for word in sentence for state in (*STATES[word], PAUSE)]
    spare = len(scores) - sum(state != PAUSE for state in slots)
    stay = topology.stay_probabilities
    for extras in itertools.combinations_with_replacement(range(len(slots)), spare) if spare >= 0 else ():
        states, total = [], 0.0
        for index, state in enumerate(slots):
            total += extras.count(index) * np.log(stay[state]) + (state != PAUSE) * np.log(1 - stay[state])
            states += [state] * (extras.count(index) + (state != PAUSE))
        yield total + scores[np.arange(len(scores)), states].sum(dtype=np.float64), states


def every_sentence(topology, scores, weight_of):
    ranked = []
    for length in range(1, FRAMES + 1):
        for sentence in map("".join, itertools.product(WORDS, repeat=length)):
            if (weight := weight_of(sentence)) and (paths := list(every_path(topology, scores, sentence))):
                ranked.append((max(paths)[0] + GRAMMAR_SCALE * np.log(float(weight)) - PENALTY * length, sentence))
    return sorted(ranked, reverse=True)


@pytest.mark.parametrize("text", GRAMMARS)
@given(seed=st.integers(0, 10**6))
def test_viterbi_and_n_best_agree_with_enumeration(text, seed):
    topology, scores = problem(seed)
    graph = build_graph(compile_grammar(text), topology, PENALTY)
    expected = every_sentence(topology, scores, GRAMMARS[text])[:7]

    search = Viterbi(graph, topology.chains)
    search.feed(scores)
    best_score, last = search.best_ending()
    found = n_best(graph, topology.chains, scores, 7)

    assert "".join(WORDS[word] for word in graph.word[search.word_ends.arc[search.history(last)]]) == expected[0][1]
    assert best_score == pytest.approx(expected[0][0])
    assert [hypothesis.log_score for hypothesis in found] == pytest.approx([score for score, _ in expected])
    for hypothesis in found:
        aligned = align(topology.chains, hypothesis.words, scores)
        assert aligned.log_score + hypothesis.grammar_log_weight == pytest.approx(hypothesis.log_score)
    assert len({hypothesis.words for hypothesis in found}) == len(found)


@given(seed=st.integers(0, 10**6), sentence=st.sampled_from(["a", "cb", "ba", "abc"]))
def test_alignment_agrees_with_enumeration(seed, sentence):
    topology, scores = problem(seed)
    paths = list(every_path(topology, scores, sentence))
    words = [WORDS.index(word) for word in sentence]

    best, summed = align(topology.chains, words, scores), align(topology.chains, words, scores, seed=seed)

    assert (best.log_score, best.states.tolist()) == (pytest.approx(max(paths)[0]), max(paths)[1])
    assert summed.log_score == pytest.approx(np.logaddexp.reduce([score for score, _ in paths]), abs=1e-4)
    for word, (start, end) in zip(sentence, best.spans, strict=True):
        assert np.flatnonzero(np.isin(best.states, STATES[word])).tolist() == list(range(start, end))


@pytest.mark.parametrize("text", list(GRAMMARS)[:2])
@settings(max_examples=8)
@given(seed=st.integers(0, 10**6))
def test_forward_backward_agrees_with_enumeration(text, seed):
    topology, scores = problem(seed)
    sentences = ("".join(s) for n in range(1, FRAMES + 1) for s in itertools.product(WORDS, repeat=n))
    paths = [
        (np.exp(score - PENALTY * len(s)), states)
        for s in sentences
        if GRAMMARS[text](s)
        for score, states in every_path(topology, scores, s)
    ]
    total = sum(probability for probability, _ in paths)

    log_total, shares = occupancies(build_graph(compile_grammar(text), topology, PENALTY), topology, scores)

    assert log_total == pytest.approx(np.log(total), abs=1e-4)
    np.testing.assert_allclose(shares, sum(p * np.eye(6)[states] for p, states in paths) / total, atol=1e-4)


def test_a_word_with_two_pronunciations_is_listed_once_at_its_best():
    topology, scores = problem(4)
    spelled = Topology(
        WORDS, [2, 1, 2], topology.stay_probabilities, [Entry("x", (0,)), Entry("x", (2,)), Entry("y", (1,))]
    )
    found = n_best(build_graph(compile_grammar("x\ny\nx y"), spelled, 0), spelled.chains, scores, 9)
    best = {
        text: max(max(every_path(topology, scores, s))[0] for s in ways)
        for text, ways in {"x": "ac", "y": "b", "xy": ["ab", "cb"]}.items()
    }
    assert {"".join(spelled.words[entry] for entry in each.words): each.log_score for each in found} == pytest.approx(
        best
    )
    assert len(found) == 3


def test_sampled_alignments_follow_their_probabilities():
    topology, scores = problem(3)
    scores /= 3
    paths = {tuple(states): np.exp(score) for score, states in every_path(topology, scores, "ab")}
    drawn = [tuple(align(topology.chains, [0, 1], scores, seed=seed).states) for seed in range(4000)]
    for states, probability in paths.items():
        assert drawn.count(states) / len(drawn) == pytest.approx(probability / sum(paths.values()), abs=0.025)


def test_a_sentence_longer_than_the_frames_has_no_path():
    topology, scores = problem(0)
    graph = build_graph(compile_grammar("a c a c"), topology, 0)
    assert align(topology.chains, [0, 2, 0, 2], scores) is None
    assert n_best(graph, topology.chains, scores, 3) == []


@given(points=st.lists(st.integers(0, 100), max_size=5))
def test_the_search_does_not_depend_on_how_frames_are_cut(points):
    topology, _ = problem(1)
    scores = np.random.default_rng(1).normal(0, 3, (40, 6))
    graph = build_graph(compile_grammar("public <s> = (a | b | c)+;"), topology, PENALTY)
    whole, pieces = Viterbi(graph, topology.chains), Viterbi(graph, topology.chains)
    whole.feed(scores)
    for piece in cut(scores, points):
        pieces.feed(piece)
    np.testing.assert_array_equal(whole.word_ends, pieces.word_ends)


def test_a_planted_phrase_survives_pruning_among_thousands():
    random = np.random.default_rng(0)
    words = [f"w{number}" for number in range(60)]
    topology = Topology(words, [4] * 60, np.full(241, 0.6))
    phrases = random.integers(60, size=(3000, 4))
    graph = build_graph(compile_grammar("\n".join(" ".join(words[w] for w in row) for row in phrases)), topology, 0)
    planted = np.concatenate([[PAUSE] * 3, *map(topology.states_of, phrases[1234]), [PAUSE] * 3]).repeat(3)
    scores = random.normal(0, 1, (len(planted), 241))
    scores[np.arange(len(planted)), planted] += 2.5

    assert n_best(graph, topology.chains, scores, 3, Pruning(min_active=100, max_active=100))[0].words == tuple(
        phrases[1234]
    )


def test_scores_that_tie_everywhere_still_give_a_list():
    topology = Topology(WORDS, [2, 2, 2], np.full(7, 0.5))
    graph = build_graph(compile_grammar("public <s> = " + "(a | b | c) " * 20 + ";"), topology, 0)
    assert len(n_best(graph, topology.chains, np.zeros((100, 7)), 5)) == 5
