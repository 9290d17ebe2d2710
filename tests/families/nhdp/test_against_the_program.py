"""nHDP's bound, likelihood and simulator, against draws from its NumPyro program."""

import functools

import jax
import numpy as np
import pytest
from numpyro import handlers
from scipy import sparse, special, stats

import ppl_topics as pt
from ppl_topics.families.nhdp import factors, likelihood
from ppl_topics.families.nhdp.simulation import NestedSimulator
from ppl_topics.models.nested import topic_of_node
from ppl_topics.ops import subtrees

DRAWS = 30_000
MODEL = pt.models.nhdp((2, 2), document_concentration=1.5, stop=(1, 2))
PARAMS = {
    "topic_word": np.random.default_rng(0).dirichlet(np.full(6, 0.3), 6).astype("f"),
    "sticks": np.array([0.3, 0.6, 0.5, 0.7, 0.2, 0.4], "f"),
    "tree_position": np.array([4, 0, 3, 1, 5, 2], "f"),
}
COUNTS = np.array([[1, 0, 0, 0, 0, 0], [2, 0, 1, 0, 0, 3], [1, 3, 0, 2, 2, 0]])


@functools.cache
def program_proportions(model):
    """(draws, topics), given the sticks and positions of PARAMS."""

    def draw(key):
        program = handlers.trace(handlers.seed(handlers.substitute(model, PARAMS), key))
        return program.get_trace(num_documents=DRAWS, num_words=6)["counts"]["fn"].proportions

    return np.asarray(jax.jit(draw)(jax.random.key(0)), float)


def program_log_prob(model, topic_word, counts):
    log_probs = np.log(program_proportions(model) @ topic_word + 1e-300) @ counts.T
    return special.logsumexp(log_probs, 0) - np.log(DRAWS)


@jax.jit
def local_fit(shared, counts):
    found = subtrees.fit_subtrees(shared, counts, 100)
    return found, subtrees.bounds(shared, found)


def shared_by(model, topic_word):
    by_node = topic_word[topic_of_node(PARAMS)]
    return factors.shared(model, by_node, np.log(model.shared_branches(PARAMS)))


def test_the_bound_is_below_the_programs_probability():
    bounds = local_fit(shared_by(MODEL, PARAMS["topic_word"]), COUNTS)[1]
    assert (bounds < program_log_prob(MODEL, PARAMS["topic_word"], COUNTS)).all()


def test_the_bound_is_the_programs_probability_when_nothing_is_hidden():
    """Each word names its topic, and a document can follow only one path."""
    model = pt.models.nhdp((2, 2), document_concentration=1e-3, stop=(1, 2))
    counts, own_word = np.zeros((3, 6), int), np.eye(6, dtype="f")
    counts[:, topic_of_node(PARAMS)] = [[3, 0, 0, 0, 0, 0], [2, 0, 0, 3, 0, 0], [0, 1, 0, 0, 4, 0]]
    bounds = local_fit(shared_by(model, own_word), counts)[1]
    np.testing.assert_allclose(bounds, program_log_prob(model, own_word, counts), atol=0.1)


def monte_carlo_bound(shared, nodes, log_paths, counts):
    """E log p(words, allocations, sticks, stops, pointers) - E log q, one node at a time."""
    rng, parents = np.random.default_rng(0), MODEL.tree.parents
    weights = np.exp(log_paths)[:, None] * shared.word_weights[nodes]
    shares = weights / weights.sum(0)
    mass = dict(zip(nodes, shares @ counts, strict=True))
    below = {node: sum(mass[x] for x in nodes if parents[x] == node) for node in nodes}
    total = (counts * shares * np.log(shared.word_weights[nodes] / shares)).sum()
    left = {-1: 0.0}

    def draw(prior, first, second):
        factor = stats.beta(prior[0] + first, prior[1] + second)
        value = factor.rvs(DRAWS, rng)
        return np.log(value), np.log1p(-value), stats.beta(*prior).logpdf(value) + factor.entropy()

    for slot, node in enumerate(nodes):
        later = sum(mass[x] + below[x] for x in nodes[slot + 1 :] if parents[x] == parents[node])
        take, leave, cost = draw((1, MODEL.document_concentration), mass[node] + below[node], later)
        path, left[parents[node]] = left[parents[node]] + take, left[parents[node]] + leave
        if node < MODEL.tree.inner:
            stop, go_on, more = draw(MODEL.stop, mass[node], below[node])
            left[node], path, cost = path + go_on, path + stop, cost + more
        assert path.mean() == pytest.approx(log_paths[slot], abs=0.03), "not a fixed point"
        total = total + mass[node] * path + cost + shared.log_branches[node]
    return total.mean()


def test_the_bound_and_the_updates_are_those_of_their_definition():
    shared, counts = shared_by(MODEL, PARAMS["topic_word"]), 3 * COUNTS + 2
    found, bounds = jax.device_get(local_fit(shared, counts))
    used = found.nodes != subtrees.UNUSED
    assert used.sum(1).max() >= 4
    for row, own in enumerate(used):
        nodes, log_paths = found.nodes[row, own], found.log_paths[row, own]
        expected = monte_carlo_bound(shared, nodes, log_paths, counts[row])
        assert float(bounds[row]) == pytest.approx(expected, abs=0.1)


def test_the_particle_filter_is_unbiased(monkeypatch):
    monkeypatch.setattr(likelihood, "_PIECE", 4)
    monkeypatch.setattr(likelihood, "_GROUP", 4)
    counts = sparse.csr_array(COUNTS)
    weights = likelihood.log_weights(jax.random.key(0), MODEL, PARAMS, counts, 200, 5)
    estimate = special.logsumexp(weights, 1) - np.log(200)
    expected = program_log_prob(MODEL, PARAMS["topic_word"], COUNTS)
    np.testing.assert_allclose(estimate, expected, atol=0.1)


def test_expected_proportions_are_the_programs_posterior_mean():
    by_node, counts = program_proportions(MODEL)[:, topic_of_node(PARAMS)], COUNTS[1]
    expected = np.average(by_node, 0, weights=np.prod(by_node**counts, 1))
    found = MODEL.expected_proportions(MODEL.shared_branches(PARAMS), counts[:, None])
    np.testing.assert_allclose(found[:, 0], expected, atol=0.01)


def test_the_simulator_draws_the_programs_proportions():
    ours = NestedSimulator(MODEL).proportions(np.random.default_rng(0), PARAMS, DRAWS)
    theirs = program_proportions(MODEL)
    np.testing.assert_allclose(ours.mean(0), theirs.mean(0), atol=0.007)
    np.testing.assert_allclose(np.cov(ours.T), np.cov(theirs.T), atol=0.004)


def test_the_global_factors_are_those_of_siblings_sorted_by_use():
    model = pt.models.nhdp((3, 2), smoothing=0.2, concentration=4)
    documents = np.array([5, 40, 12, 1, 1, 3, 30, 9, 2], "f")
    words = np.geomspace(1e-3, 1e6, 36, dtype="f").reshape(4, 9).T
    both = jax.jit(lambda x: (factors.means(model, x), factors.expected_logs(model, x)))
    means, shared = jax.device_get(both(factors.Statistics(words, documents)))
    assert means["tree_position"].tolist() == [2, 0, 1, 7, 8, 4, 3, 5, 6]
    rng = np.random.default_rng(0)
    first, second = rng.beta(41, 4 + 17, DRAWS), rng.beta(13, 4 + 5, DRAWS)
    shares = np.array([(1 - first) * (1 - second), first, (1 - first) * second])
    np.testing.assert_allclose(shared.log_branches[:3], np.log(shares).mean(1), atol=0.01)
    np.testing.assert_allclose(model.shared_branches(means)[[2, 0, 1]], shares.mean(1), atol=0.002)
    topics = 0.2 + words.astype(float)
    logs = special.digamma(topics) - special.digamma(topics.sum(1, keepdims=True))
    np.testing.assert_allclose(shared.word_weights, np.exp(logs), rtol=1e-5)
