"""What both versions of the primitives promise, beyond their distributions."""

import jax
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ppl_topics import ops

KEY = jax.random.key(1)
shapes = settings(max_examples=6, suppress_health_check=[HealthCheck.function_scoped_fixture])


@shapes
@given(st.integers(1, 700), st.integers(1, 12), st.integers(1, 140), st.floats(0, 1))
def test_sums_and_gram_matrices_are_exact(backend, rows, size, columns, density):
    rng = np.random.default_rng(rows)
    units = rng.random((rows, size)) < density
    weights, omega = rng.normal(size=(size, columns)), rng.random((rows, columns))
    sums, grams = jax.jit(lambda u, w, o: (ops.sum_active(u, w), ops.weighted_gram(u, o)))(
        units, weights, omega
    )
    np.testing.assert_allclose(sums, units @ weights, atol=1e-5)
    exact = np.einsum("nj,na,nb->jab", omega, units, units)
    np.testing.assert_allclose(grams, exact, rtol=1e-5, atol=1e-6 * exact.max())


@pytest.mark.parametrize(("rows", "size", "columns"), [(1, 1, 1), (1700, 19, 35)])
def test_products_over_rows_are_exact_and_keep_a_nan(backend, rows, size, columns):
    rng, products = np.random.default_rng(0), jax.jit(ops.products)
    left = rng.normal(size=(rows, size)) * (rng.random((rows, size)) < 0.7)
    right = rng.normal(size=(rows, columns))
    np.testing.assert_allclose(products(left, right), left.T @ right, atol=2e-4)
    left[-1, -1] = np.nan
    assert np.isnan(products(left, right)).sum() == columns


@pytest.mark.parametrize("primitive", [ops.log_gamma, ops.polya_gamma, ops.bernoulli, ops.poisson])
def test_a_row_depends_on_its_stream_and_not_on_its_position(backend, primitive):
    rng = np.random.default_rng(0)
    given, order = rng.gamma(1, 5, (300, 45)), rng.permutation(300)
    streams, draw = rng.integers(0, 2**32, (300, 2), np.uint32), jax.jit(primitive)
    draws = np.asarray(draw(KEY, given, streams))
    np.testing.assert_array_equal(draw(KEY, given[order], streams[order]), draws[order])
    for other in (streams ^ np.uint32([1, 0]), streams ^ np.uint32([0, 1])):
        assert not np.array_equal(draw(KEY, given, other), draws)


def test_an_allocation_does_not_depend_on_its_company(backend):
    rng = np.random.default_rng(0)
    lengths, order = rng.integers(0, 70, 21), rng.permutation(21)
    words = np.sort(rng.integers(0, 9, (21, 70))).ravel()
    batch = ops.Batch(words, 70 * np.arange(21), lengths, ops.numbered_streams(21))
    intensity, shapes, word_topic = rng.random((21, 19)), rng.random((21, 19)), rng.random((9, 19))

    def allocate(rows):
        urn = ops.Urn(shapes[rows], shapes[rows], 1)
        given = KEY, batch.take(rows), intensity[rows], word_topic
        return jax.jit(ops.allocate)(*given, urn=urn, repeats=-2.0).topic_counts

    np.testing.assert_array_equal(allocate(order), allocate(np.arange(21))[order])


def test_edge_values_do_not_hang(backend):
    assert np.asarray(ops.log_gamma(KEY, np.float32([0, 1e-30]))).tolist()[0] == -np.inf
    assert np.isnan(ops.log_gamma(KEY, np.float32([np.nan, 1]))[0])
    assert np.isnan(ops.polya_gamma(KEY, np.float32([np.nan, 1]))[0])
    assert ops.polya_gamma(KEY, np.float32([1e6, 1]))[0] == pytest.approx(0.5e-6, rel=0.02)
    np.testing.assert_array_equal(ops.tables(KEY, np.int32([0, 1]), 0.5), [0, 1])


@shapes
@given(st.lists(st.integers(0, 400), min_size=5, max_size=5))
def test_allocation_loses_no_token(backend, lengths):
    rng = np.random.default_rng(sum(lengths))
    words, starts = np.sort(rng.integers(0, 9, 2000)), np.arange(5) * 400
    batch = ops.Batch(words, starts, np.array(lengths), ops.numbered_streams(5))
    result = jax.jit(ops.allocate)(KEY, batch, rng.normal(size=(5, 19)), rng.random((9, 19)))
    used = np.concatenate([words[s : s + n] for s, n in zip(starts, lengths, strict=True)])
    np.testing.assert_array_equal(result.topic_counts.sum(1), lengths)
    np.testing.assert_array_equal(result.word_counts.sum(1), np.bincount(used, minlength=9))
