"""The beam search against the unpruned search, and both against a plain Viterbi with no trees."""

import numpy as np
import pytest

from speechread.hmm.alignment import align
from speechread.hmm.graph import GRAMMAR_SCALE, NONE, build_graph
from speechread.hmm.nbest import n_best
from speechread.hmm.topology import PAUSE, Entry, Topology
from speechread.hmm.viterbi import DEFAULT_PRUNING, Pruning, Viterbi
from speechread.language.grammar import Arc, Grammar, grammar_from
from tests.support.media import cut

UNPRUNED = Pruning(np.inf, 200_000, 200_000)
TIGHT = Pruning(200.0, 30, 100)
UNITS, PENALTY = 40, 2.0


def topology_of(random, entries, units=UNITS):
    counts = random.integers(1, 4, units).tolist()
    return Topology([f"u{unit}" for unit in range(units)], counts, random.uniform(0.3, 0.8, 1 + sum(counts)), entries)


def random_entries(random, words, units=UNITS, longest=8):
    """Some units are far commoner than others, so words share beginnings, and some are homophones."""
    shares = 1 / np.arange(1, units + 1)
    return [
        Entry(
            f"w{word}",
            tuple(random.choice(units, random.integers(1, longest + 1), p=shares / shares.sum()).tolist()),
            random.uniform(-3, 3),
        )
        for word in range(words)
        for _ in range(random.choice([1, 1, 2, 3]))
    ]


def one_of(topology):
    return grammar_from([word] for word in topology.word_numbers)


def planted(random, topology, entries, lead=4.0, noise=1.0, pause_frames=6):
    """Scores in which the states of these entries, with pauses around them, stand `lead` above the rest."""
    pause = np.full(pause_frames, PAUSE)
    words = [states.repeat(random.integers(1, 4, len(states))) for states in map(topology.states_of, entries)]
    path = np.concatenate([pause, *(np.append(word, pause[: random.integers(3)]) for word in words), pause])
    scores = random.normal(0, noise, (len(path), topology.state_count)).astype(np.float32)
    scores[np.arange(len(path)), path] += lead
    return scores


def plain_viterbi(grammar, topology, scores):
    """Each sentence's best log score. Every arc has its own states for each pronunciation and each history."""
    stay, leave = np.log(topology.stay_probabilities), np.log1p(-topology.stay_probabilities)
    at_nodes, inside = {(0, ()): 0.0}, {}

    def offer(table, key, score):
        table[key] = max(table.get(key, -np.inf), score)

    for row in scores.astype(np.float64):
        before, inside = inside, {}
        for (target, words, states), score in before.items():
            offer(inside, (target, words, states), score + stay[states[0]] + row[states[0]])
            if len(states) > 1:
                offer(inside, (target, words, states[1:]), score + leave[states[0]] + row[states[1]])
        for (node, words), score in at_nodes.items():
            for arc in (arc for arc in grammar.arcs if arc.source == node):
                for entry in (entry for entry in topology.entries if entry.word == arc.word):
                    states = tuple(state for unit in entry.units for state in topology.unit_states[unit].tolist())
                    weight = GRAMMAR_SCALE * arc.log_weight - PENALTY + entry.log_weight
                    offer(inside, (arc.target, (*words, arc.word), states), score + weight + row[states[0]])
        at_nodes = {key: score + stay[PAUSE] + row[PAUSE] for key, score in at_nodes.items()}
        for (target, words, states), score in inside.items():
            if len(states) == 1:
                offer(at_nodes, (target, words), score + leave[states[0]])
    sentences = {}
    for (node, words), score in at_nodes.items():
        if node in grammar.final_log_weights:
            offer(sentences, words, score + GRAMMAR_SCALE * grammar.final_log_weights[node])
    return sentences


def said(topology, hypothesis):
    return tuple(topology.words[entry] for entry in hypothesis.words)


@pytest.mark.parametrize("seed", range(40))
def test_the_unpruned_search_agrees_with_a_plain_viterbi(seed):
    random = np.random.default_rng(seed)
    topology = topology_of(random, random_entries(random, 8, units=4, longest=2), units=4)
    arcs = [
        Arc(source, int(random.integers(source + 1, 5)), word, -random.uniform(0, 0.5))
        for source in range(4)
        for word in random.choice(list(topology.word_numbers), 4, replace=False).tolist()
    ]
    grammar = Grammar(arcs, 5, {2: -0.3, 4: 0.0})
    scores = random.normal(0, 3, (16, topology.state_count)).astype(np.float32)
    expected = sorted(plain_viterbi(grammar, topology, scores).items(), key=lambda item: -item[1])[:5]

    found = n_best(build_graph(grammar, topology, PENALTY), topology.chains, scores, 5, UNPRUNED)

    assert [said(topology, each) for each in found] == [words for words, _ in expected]
    assert [each.log_score for each in found] == pytest.approx([score for _, score in expected], abs=1e-4)
    for each in found:
        alignment = align(topology.chains, each.words, scores)
        assert alignment.log_score + each.grammar_log_weight == pytest.approx(each.log_score)


def word_loop(random, words):
    arcs = [Arc(source, 1, word, -random.uniform(0, 1)) for source in (0, 1) for word in words]
    return Grammar(arcs, 2, {1: 0.0}), random.choice(words, 3)


def phrase_list(random, words):
    phrases = [random.choice(words, random.integers(1, 5)).tolist() for _ in range(3000)]
    return grammar_from(phrases), phrases[0]


def slots(random, words):
    choices = [random.choice(words, size, replace=False).tolist() for size in (5, 1500, 30, 800)]
    arcs = [Arc(node, node + 1, word, -random.uniform(0, 1)) for node, each in enumerate(choices) for word in each]
    return Grammar(arcs, 5, {4: 0.0}), [each[0] for each in choices]


def large_problem(kind, seed):
    random = np.random.default_rng(seed)
    topology = topology_of(random, random_entries(random, 2000))
    grammar, sentence = kind(random, list(topology.word_numbers))
    entries = [random.choice(topology.word_numbers[word]) for word in sentence]
    return build_graph(grammar, topology, PENALTY), topology, planted(random, topology, entries, noise=2.0)


@pytest.mark.parametrize("kind", [word_loop, phrase_list, slots])
@pytest.mark.parametrize("seed", range(8))
def test_pruning_keeps_the_best_sentence_of_a_large_vocabulary(kind, seed):
    graph, topology, scores = large_problem(kind, seed)
    assert len(graph.trees.unit) > DEFAULT_PRUNING.max_active

    (exact,), found = n_best(graph, topology.chains, scores, 1, UNPRUNED), n_best(graph, topology.chains, scores, 5)

    assert (said(topology, found[0]), found[0].log_score) == (said(topology, exact), pytest.approx(exact.log_score))
    assert len({said(topology, each) for each in found}) == len(found) > 1
    for each in found:
        alignment = align(topology.chains, each.words, scores)
        assert alignment.log_score + each.grammar_log_weight == pytest.approx(each.log_score)


@pytest.mark.parametrize("pruning", [DEFAULT_PRUNING, TIGHT])
@pytest.mark.parametrize("place", [0, 225, 450])
@pytest.mark.parametrize("shares_it", [True, False])
def test_450_words_that_tie_on_their_first_unit_do_not_evict_a_planted_word(pruning, place, shares_it):
    random = np.random.default_rng(place)
    entries = [Entry(f"w{word}", (0, *random.integers(2, UNITS, 4).tolist())) for word in range(450)]
    entries.insert(place, Entry("planted", (0 if shares_it else 1, 5, 6, 7, 8)))
    topology = topology_of(random, entries)
    scores = planted(random, topology, [place], noise=0.0)
    grammar = Grammar([Arc(0, 1, entry.word, 0.0) for entry in entries], 2, {1: 0.0})

    (found,) = n_best(build_graph(grammar, topology, PENALTY), topology.chains, scores, 1, pruning)

    assert said(topology, found) == ("planted",)


@pytest.mark.parametrize("pruning", [DEFAULT_PRUNING, TIGHT])
@pytest.mark.parametrize("seed", range(3))
def test_long_words_with_a_bonus_do_not_fill_the_beam_in_silence(pruning, seed):
    random = np.random.default_rng(seed)
    long_words = [Entry(f"w{word}", tuple(random.integers(2, UNITS, 30).tolist()), 250.0) for word in range(1000)]
    topology = topology_of(random, [*long_words, Entry("go", (0, 1), 16.0)])
    graph = build_graph(one_of(topology), topology, PENALTY)
    scores = planted(random, topology, [1000], lead=8.0, pause_frames=80)

    (exact,), (found,) = (n_best(graph, topology.chains, scores, 1, each) for each in (UNPRUNED, pruning))
    leaders = Viterbi(graph, topology.chains, pruning).feed(scores[:80])

    assert said(topology, found) == said(topology, exact) == ("go",)
    assert found.log_score == pytest.approx(exact.log_score)
    assert (leaders.arc == NONE).all()


def test_a_pruned_search_does_not_depend_on_how_frames_are_cut():
    graph, topology, scores = large_problem(word_loop, 0)
    whole, pieces = Viterbi(graph, topology.chains, TIGHT), Viterbi(graph, topology.chains, TIGHT)
    whole.feed(scores)
    for piece in cut(scores, [1, 2, 17, 30]):
        pieces.feed(piece)
    assert len(whole.word_ends.arc)
    np.testing.assert_array_equal(whole.word_ends, pieces.word_ends)


def test_more_ties_than_there_is_room_for_do_not_block_a_later_word():
    random = np.random.default_rng(0)
    entries = [Entry(f"w{word}", tuple(random.integers(UNITS, size=3).tolist())) for word in range(5000)]
    topology = Topology([f"u{unit}" for unit in range(UNITS)], [1] * UNITS, np.full(UNITS + 1, 0.5), entries)
    graph = build_graph(one_of(topology), topology, 0)
    scores = np.vstack([np.zeros((30, UNITS + 1)), planted(random, topology, [4999], noise=0.0)])
    (exact,), (found,) = (n_best(graph, topology.chains, scores, 1, each) for each in (UNPRUNED, TIGHT))
    assert found.log_score == pytest.approx(exact.log_score)
