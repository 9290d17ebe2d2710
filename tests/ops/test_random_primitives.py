"""Goodness of fit of each random primitive, in both versions."""

import functools
import itertools

import jax
import numpy as np
import pytest
from polyagamma import polyagamma_cdf
from scipy import special, stats

from ppl_topics import ops
from ppl_topics.ops.constants import REPEAT
from ppl_topics.ops.tuned import shortlists

KEY = jax.random.key(0)
LEVEL = 1e-4


@functools.cache
def optimised(primitive):
    """Here running takes longer than compiling, unlike in most tests."""
    return jax.jit(primitive, compiler_options={"xla_backend_optimization_level": 2})


def draw(primitive, parameter, backend, *rest):
    """A million draws from the tuned version, and fewer from the slower one."""
    shape = (4000 if backend == "tuned" else 400, 250)
    given = np.full(shape, parameter, np.int32 if primitive is ops.tables else np.float32)
    return np.asarray(optimised(primitive)(KEY, given, *rest), float)


def fits_masses(draws, masses):
    """A chi-square test of whole numbers from 0, with rare values pooled."""
    observed = np.bincount(np.ravel(draws).astype(int), minlength=len(masses))
    assert len(observed) == len(masses)
    assert not observed[masses == 0].any()
    expected = masses / masses.sum() * observed.sum()
    common = expected > 20
    observed = np.append(observed[common], observed[~common].sum())
    expected = np.append(expected[common], expected[~common].sum())
    statistic = ((observed - expected) ** 2 / np.maximum(expected, 5)).sum()
    return stats.chi2.sf(statistic, len(expected) - 1) > LEVEL


def fits_cdf(draws, cdf):
    """Both a chi-square test on 200 bins and Kolmogorov's test at their edges."""
    ordered = np.sort(draws.ravel())
    pilot = draws.ravel()[:2000]
    edges = np.unique(np.quantile(pilot, np.linspace(0, 1, 200)))
    below, expected = np.searchsorted(ordered, edges, side="right"), cdf(edges)
    distance = np.abs(below / len(ordered) - expected).max()
    bins = np.searchsorted(edges, ordered)
    masses = np.diff(expected, prepend=0, append=1)
    return stats.kstwobign.sf(distance * len(ordered) ** 0.5) > LEVEL and fits_masses(bins, masses)


def table_masses(customers, concentration):
    masses = np.ones(1)
    for seated in range(customers):
        opens = concentration / (concentration + seated)
        masses = np.convolve(masses, [1 - opens, opens])
    return masses


def log_gamma_cdf(shape):
    def cdf(x):
        tiny = np.exp(shape * np.minimum(x, 0) - special.gammaln(shape + 1))
        return np.where(x < -100, tiny, special.gammainc(shape, np.exp(x)))

    return cdf


@pytest.mark.parametrize("shape", [1e-3, 0.05, 0.99, 1.0, 2.5, 40.0, 1e4])
def test_log_gamma(backend, shape):
    assert fits_cdf(draw(ops.log_gamma, shape, backend), log_gamma_cdf(shape))


@pytest.mark.parametrize("shape", [0.002, 0.05, 0.24, 0.26])
def test_log_gamma_in_wide_rows(shape):
    """Small shapes have a method of their own there. The second check is of the few large draws."""
    shapes = np.resize(np.float32([shape] * 6 + [0, 3]), (4000, 301))
    draws, cdf = np.asarray(optimised(ops.log_gamma)(KEY, shapes), float), log_gamma_cdf(shape)
    own = draws[shapes == np.float32(shape)]
    assert fits_cdf(own, cdf)
    assert fits_cdf(own[own > -3], lambda x: (cdf(x) - cdf(-3.0)) / (1 - cdf(-3.0)))
    assert fits_cdf(draws[shapes == 3], log_gamma_cdf(3))
    assert (draws[shapes == 0] == -np.inf).all()


def test_log_gamma_with_a_huge_shape(backend):
    draws = draw(ops.log_gamma, 1e7, backend)
    assert draws.mean() == pytest.approx(special.digamma(1e7), abs=1e-5)
    assert draws.std() == pytest.approx(1e7**-0.5, rel=0.05)


@pytest.mark.parametrize("tilt", [0.0, 1e-4, 0.5, -2.0, 5.0, 12.0, -50.0])
def test_polya_gamma_on_a_million_draws(backend, tilt):
    draws = np.asarray(optimised(ops.polya_gamma)(KEY, np.full((4000, 250), tilt, "f4")), float)
    assert fits_cdf(draws, lambda x: polyagamma_cdf(x, 1, abs(tilt)))


def test_the_fit_test_notices_an_error_of_one_percent():
    draws = draw(ops.polya_gamma, 1.0, "tuned")
    assert not fits_cdf(draws * 1.01, lambda x: polyagamma_cdf(x, 1, 1.0))


@pytest.mark.parametrize("mean", [0.0, 0.003, 1.5, 9.9, 10.0, 300.0, 1500.0])
def test_poisson(backend, mean):
    masses = stats.poisson.pmf(np.arange(int(mean + 10 * mean**0.5 + 10)), mean)
    assert fits_masses(draw(ops.poisson, mean, backend), masses)


def test_poisson_with_a_huge_mean(backend):
    standard = (draw(ops.poisson, 1e10, backend) - 1e10) / 1e5
    assert abs(standard.mean()) < 0.015
    assert standard.std() == pytest.approx(1, abs=0.015)


@pytest.mark.parametrize(
    ("customers", "concentration"), [(1, 0.3), (2, 0.3), (7, 0.01), (7, 2.0), (60, 0.8), (9, 1e-30)]
)
def test_tables(backend, customers, concentration):
    masses = table_masses(customers, concentration)
    assert fits_masses(draw(ops.tables, customers, backend, concentration), masses)


def test_tables_with_a_concentration_for_each_cell(backend):
    concentration = np.random.default_rng(0).choice([0.2, 3.0], (2000, 19))
    draws = np.asarray(jax.jit(ops.tables)(KEY, np.full((2000, 19), 7), concentration))
    for value in (0.2, 3.0):
        assert fits_masses(draws[concentration == value], table_masses(7, value))


@pytest.mark.parametrize("logit", [-np.inf, -200.0, -7.0, 0.4, 200.0, np.inf])
def test_bernoulli(backend, logit):
    masses = special.expit([-logit, logit])
    assert fits_masses(draw(ops.bernoulli, logit, backend), masses)


@pytest.mark.parametrize("primitive", [ops.log_gamma, ops.polya_gamma, ops.bernoulli, ops.poisson])
def test_neighbouring_draws_are_uncorrelated(backend, primitive):
    draws = draw(primitive, 0.7, backend)
    standard = (draws - draws.mean()) / draws.std()
    for axis, lag in [(0, 1), (1, 1), (1, 8), (1, 64)]:
        assert abs((standard * np.roll(standard, lag, axis)).mean()) < 4.5 / draws.size**0.5


@pytest.mark.parametrize(("topics", "open_topics"), [(3, 3), (40, 31), (150, 5), (150, 18)])
def test_allocation_follows_intensity_times_topic(backend, topics, open_topics):
    rng = np.random.default_rng(topics)
    log_intensity = np.full(topics, -np.inf)
    log_intensity[rng.permutation(topics)[:open_topics]] = rng.normal(-300, 1, open_topics)
    word_topic = rng.uniform(0.01, 1, (3, topics))
    documents, words = 2000, np.repeat([0, 2], [7, 13])
    starts, lengths = np.zeros(documents, int), np.full(documents, 20)
    batch = ops.Batch(words, starts, lengths, ops.numbered_streams(documents))

    result = jax.jit(ops.allocate)(KEY, batch, log_intensity, word_topic)

    weights = special.softmax(log_intensity) * word_topic
    for word in (0, 2):
        assert fits_masses(np.repeat(np.arange(topics), result.word_counts[word]), weights[word])
    np.testing.assert_array_equal(result.word_counts.sum(1), [7 * documents, 0, 13 * documents])
    np.testing.assert_array_equal(result.topic_counts.sum(0), result.word_counts.sum(0))
    np.testing.assert_allclose(result.log_prob, np.log(weights.sum(1))[words].sum(), rtol=1e-4)
    shares = (weights / weights.sum(1, keepdims=True))[words]
    variance = (shares * (1 - shares)).sum()
    assert np.var(result.topic_counts, axis=0).sum() == pytest.approx(variance, rel=0.1)


@pytest.mark.parametrize("passes", [0, 2])
def test_shortlists_lose_none_of_the_unlisted_topics(passes):
    """Word 0 has 2 to 6% of its weight off its list, word 1 nearly all, and word 2 has no list.

    Word 3 is so smooth that its cutoff must be raised.
    """
    rng, topics, documents = np.random.default_rng(0), 400, 200_000
    word_topic = rng.uniform(0, 3e-4, (4, topics))
    word_topic[3] *= 40
    word_topic[3, 300:340] = 1
    word_topic[0, 5:205:10], word_topic[1, -20:], word_topic[2] = 1, 1, rng.random(topics)
    weights = rng.gamma(2, 1, topics)
    weights[5:205:10] *= 0.07
    weights[300:340] *= 2
    weights[-20:] = 1e-6
    sizes = shortlists.shortlists(word_topic.astype("f"), documents)[2]
    assert sizes.tolist() == [32, 32, 0, 48]
    starts = np.arange(documents)
    batch = ops.Batch(starts % 4, starts, np.ones(documents), ops.numbered_streams(documents))
    urn = ops.Urn(np.ones(topics), weights, passes) if passes else None
    log_intensity = np.zeros(topics) if passes else np.log(weights)

    result = jax.jit(ops.allocate)(KEY, batch, log_intensity, word_topic, urn=urn)

    for counts, masses in zip(np.asarray(result.word_counts), weights * word_topic, strict=True):
        assert fits_masses(np.repeat(np.arange(topics), counts), masses)
    unlisted, masses = word_topic[0] < 1, weights * word_topic[0]
    share = masses[unlisted].sum() / masses.sum()
    assert 0.02 < share < 0.06
    found = int(result.word_counts[0, unlisted].sum())
    assert stats.binomtest(found, documents // 4, share).pvalue > LEVEL


@pytest.mark.parametrize("revisited", [False, True])
def test_repeated_words_make_first_mentions(backend, revisited):
    """Each word has a topic of its own, so that a topic's count is that word's first mentions."""
    runs, documents = np.array([1, 5, 40, 2]), 6000  # the long run crosses blocks and chunks
    words, length = np.tile(np.repeat(np.arange(4), runs), documents), runs.sum()
    starts, lengths = length * np.arange(documents), np.full(documents, length)
    batch = ops.Batch(words, starts, lengths, ops.numbered_streams(documents))
    intensity, scales = np.array([0.4, 1.5, 0.9, 0.1]), np.resize([0.3, 4.0, np.inf], documents)
    urn = ops.Urn(np.ones(4), np.ones(4), 1) if revisited else None

    result = jax.jit(ops.allocate)(
        KEY, batch, np.log(intensity) - 50, np.eye(4), urn=urn, repeats=np.log(scales) + 50
    )

    np.testing.assert_array_equal(result.word_counts, np.diag(result.topic_counts.sum(0)))
    assert (result.topic_counts[2::3] == runs).all()
    plain = runs @ np.log(intensity / intensity.sum())
    np.testing.assert_allclose(result.log_prob[2::3], plain, rtol=1e-5)
    for first in (0, 1):
        alpha = scales[first] * intensity
        for word, run in enumerate(runs):
            assert fits_masses(result.topic_counts[first::3, word], table_masses(run, alpha[word]))
        orderings = special.gammaln(length + 1) - special.gammaln(runs + 1).sum()
        exact = stats.dirichlet_multinomial.logpmf(runs, alpha, length) - orderings
        np.testing.assert_allclose(result.log_prob[first::3], exact, rtol=1e-4)


@pytest.mark.parametrize(("passes", "repeats"), [(1, None), (2, None), (1, -np.inf)])
def test_revisits_follow_the_urn(backend, passes, repeats):
    check_urn(35, passes, repeats)


def test_revisits_by_shortlists_follow_the_urn():
    check_urn(390, 2, None, faint=slice(20, None))


def check_urn(topics, passes, repeats, faint=slice(0)):
    """Two first mentions, whose joint distribution can be followed exactly through each redraw.

    Every other document is empty, and has an urn that must not be mistaken for its neighbour's.
    """
    rng, documents = np.random.default_rng(0), 40_000
    intensity, shape, entry = rng.gamma(1, [[1], [0.1], [0.03]], (3, topics))
    word_topic = rng.uniform(0.01, 1, (2, topics))
    word_topic[:, faint] *= 2e-4
    words, rows = [0, 1] if repeats is None else [0, 0, 1, 1], 2 * documents
    starts, lengths = len(words) * (np.arange(rows) // 2), np.resize([0, len(words)], rows)
    batch = ops.Batch(np.tile(words, documents), starts, lengths, ops.numbered_streams(rows))

    own = (np.tile([x[::-1], x], (documents, 1)) for x in (shape, entry))
    urn = ops.Urn(*own, passes) if passes == 1 else ops.Urn(shape, entry, passes)
    result = jax.jit(ops.allocate)(
        KEY, batch, np.log(intensity), word_topic, urn=urn, repeats=repeats
    )

    given_other = np.where(np.eye(topics), shape + 1, entry) * word_topic[:, None]
    given_other /= given_other.sum(-1, keepdims=True)  # word, the other's topic, its own
    second = intensity * word_topic[1]
    for _ in range(passes):
        joint = (second @ given_other[0])[:, None] * given_other[1]
        second = joint.sum(0)
    pairs = np.repeat(np.tile(np.arange(topics), documents), np.ravel(result.topic_counts[1::2]))
    unordered = np.triu(joint) + np.tril(joint, -1).T
    assert fits_masses(pairs[::2] * topics + pairs[1::2], unordered.ravel())
    for word, masses in enumerate([joint.sum(1), joint.sum(0)]):
        assert fits_masses(np.repeat(np.arange(topics), result.word_counts[word]), masses)


@pytest.mark.parametrize(("size", "extreme"), [(37, False), (37, True), (150, False)])
def test_layer_update_matches_enumeration(backend, size, extreme):
    """Some units below are known and the others are summed out; a scan must keep p(h)."""
    rng = np.random.default_rng(0)
    weights, bias, prior = rng.normal(0, 0.4, (size, 3)), rng.normal(size=size), rng.normal(size=3)
    evidence = np.concatenate(
        [np.full(9, np.inf), np.full(9, -np.inf), rng.normal(0, 2, size - 18)]
    )
    bias[0] += 100 * extreme  # too large for the tuned version's products
    states = (np.arange(8)[:, None] >> np.arange(3)) & 1
    psi = states @ weights.T + bias
    below = special.expit(psi) * special.expit(evidence)
    below += special.expit(-psi) * special.expit(-evidence)
    masses = special.softmax(states @ prior + np.log(below).sum(1))
    start = rng.choice(8, 40_000, p=masses)

    layer = {"weights": weights, "below_logits": psi[start], "evidence": evidence}
    units = ops.update_layer(KEY, ops.numbered_streams(len(start)), states[start], prior, **layer)

    end = np.asarray(units) @ [1, 2, 4]
    assert (end != start).mean() > 0.3
    assert fits_masses(end, masses)


def test_layer_update_survives_evidence_beyond_float32(backend):
    """The layer below gives the unit 300 nats, and its prior takes them away again."""
    rows, weights = 20_000, np.full((100, 1), 6.0)
    start = np.arange(rows)[:, None] % 2
    layer = {"weights": weights, "below_logits": 6.0 * start - 3, "evidence": np.inf}
    units = np.asarray(ops.update_layer(KEY, ops.numbered_streams(rows), start, -299.0, **layer))
    for half in (units[::2], units[1::2]):
        assert fits_masses(half, special.expit(np.array([-1, 1])))


def test_layer_update_survives_a_gain_beyond_float64(backend):
    """The first unit gains 1,200 nats. The second then has even odds."""
    rows, weights = 4000, np.full((400, 2), 6.0)
    prior = [0, 400 * (special.log_expit(3) - special.log_expit(9))]
    layer = {"weights": weights, "below_logits": -3.0, "evidence": np.inf}
    start = np.zeros((rows, 2), bool)
    units = np.asarray(ops.update_layer(KEY, ops.numbered_streams(rows), start, prior, **layer))
    assert units[:, 0].all()
    assert fits_masses(units[:, 1], np.array([0.5, 0.5]))


@pytest.mark.parametrize("mass", [np.inf, 1.5])
def test_annealing_is_unbiased_however_short(backend, mass):
    """The document is a, b, b, and its last token may be a repeat."""
    rng, rows = np.random.default_rng(0), 8000
    shapes, topic_word = rng.gamma(1, 0.1, 19), rng.dirichlet([0.3] * 4, 19)
    background, starts = rng.dirichlet([5] * 4), 3 * np.arange(rows)
    batch = ops.Batch(
        np.tile([0, 1, 1], rows), starts, np.full(rows, 3), ops.numbered_streams(rows)
    )
    given = {"word_ratios": (topic_word / background).T, "background": background}

    topics, log_weights = np.full(3 * rows, -1, np.int32), np.log(background[[0, 1, 1]]).sum()
    for number, betas in enumerate([(0.0, 0.3), (0.3, 0.8), (0.8, 1.0)]):
        key = jax.random.fold_in(KEY, number)
        topics, _, counts, mentions, gain = jax.jit(ops.anneal_tokens)(
            key, batch, topics, shapes, **given, betas=betas, log_mass=np.log(mass)
        )
        log_weights = log_weights + np.asarray(gain, float)

    a, b, same = topic_word[:, 0], topic_word[:, 1], np.eye(19)
    pairs = shapes[:, None] * (shapes + same) / (shapes.sum() * (shapes.sum() + 1))
    triples = pairs[..., None] * (shapes + same + same[:, None]) / (shapes.sum() + 2)
    terms = np.array([np.einsum("ijk,i,j,k", triples, a, b, b), a @ pairs @ b / mass])
    terms /= (1 + 1 / mass) * (1 + 2 / mass)
    np.testing.assert_array_equal(counts.sum(1), mentions)
    np.testing.assert_array_equal((topics.reshape(rows, 3) != REPEAT).sum(1), mentions)
    for counted, exact in zip((3, 2), terms, strict=True):
        weights = np.exp(log_weights) * (np.asarray(mentions) == counted)
        assert abs(weights.mean() - exact) <= 4 * stats.sem(weights) <= 0.1 * exact


def test_annealing_opens_and_shuts_gates(backend):
    """Two tokens and three gates. The reference is far off, so that many moves are rejected."""
    rng, rows, log_reference = np.random.default_rng(0), 20_000, 0.2
    shapes, logits = np.array([0.4, 1.0, 2.5]), np.array([0.5, -1.0, 0.0])
    word_ratios, patterns = rng.gamma(2, 0.5, (2, 3)), np.arange(1, 8)[:, None] >> np.arange(3) & 1
    alpha = patterns * shapes
    total = alpha.sum(1)
    prior = special.softmax(patterns @ logits + total * log_reference - special.gammaln(total))
    pairs = alpha[:, :, None] * (alpha[:, None] + np.eye(3)) / (total * (total + 1))[:, None, None]
    exact = prior * np.einsum("hij,i,j->h", pairs, *word_ratios)
    starts = 2 * np.arange(rows)
    batch = ops.Batch(np.tile([0, 1], rows), starts, np.full(rows, 2), ops.numbered_streams(rows))

    topics, log_weights = np.full(2 * rows, -1, np.int32), np.zeros(rows)
    is_open = patterns[rng.choice(7, rows, p=prior)].astype(bool)
    for number, betas in enumerate(itertools.pairwise([0.0, 0.2, 0.5, 0.5, 0.8, 1.0])):
        given = {"word_ratios": word_ratios, "background": np.ones(2), "betas": betas}
        gates, key = ops.Gates(is_open, logits, log_reference), jax.random.fold_in(KEY, number)
        topics, is_open, _, _, gain = jax.jit(ops.anneal_tokens)(
            key, batch, topics, shapes, **given, gates=gates
        )
        log_weights += np.asarray(gain)

    weights = np.exp(log_weights)[:, None] * (np.asarray(is_open)[:, None] == patterns).all(2)
    assert (np.abs(weights.mean(0) - exact) < 4 * stats.sem(weights)).all()
    assert stats.sem(weights.sum(1)) < 0.02 * exact.sum()
