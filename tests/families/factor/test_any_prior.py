"""The joint-distribution test of NUTS within Gibbs. Each likelihood factor is also broken."""

import dataclasses

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
import pytest

from ppl_topics.families.factor import any_prior, scales
from ppl_topics.models import dpfa, lda, nb_ftm
from ppl_topics.models.hyperparameters import LearnedBeta
from ppl_topics.models.priors import BeliefNet, BetaBernoulli
from ppl_topics.models.recognition import recognise
from tests.families.factor.geweke import CORPUS, check_kernel, with_options
from tests.models.test_recognition import Swap

STEPS = 40


def by_group(corpus):
    spread = numpyro.sample("spread", dist.Uniform(0.3, 0.9))
    pull = numpyro.sample("pull", dist.Normal().expand([2, 3]).to_event(2))
    shapes = jnp.exp(spread * pull)[corpus.metadata["group"].to_numpy()]
    return numpyro.deterministic("own_shapes", shapes)


def by_word(corpus):
    liking = numpyro.sample("liking", dist.Normal(0, 0.7).expand([3, 3]).to_event(2))
    return numpyro.deterministic("own_smoothing", jnp.exp(liking))


def low_rank(corpus):
    below = numpyro.sample("below", dist.Normal().expand([3]).to_event(1))
    return jnp.outer(below, numpyro.sample("above", dist.Normal(0.5).expand([2]).to_event(1)))


def halved_exposure(rows):
    """For the factor of the array that has this many rows, or 0 if it is a vector."""

    def fault(real, on, now, before, tables, exposure):
        hit = on & (before.shape[:-1] == ((rows,) if rows else ()))
        return real(now, before, tables, exposure / (1 + hit))

    fault.__name__ += f" in {rows} rows"
    return any_prior, "poisson_terms", fault


def tripled(real, on, *arguments):
    return real(*arguments) * (1 + 2 * on)


def gates_swap_on_and_off(real, on, self, params, moments):
    return real(self, params, jnp.where(on, moments[::-1], moments))


def scale_prior_swaps_a_and_b(real, on, pair, sums):
    return real(jnp.where(on, pair[::-1], pair), sums)


def topics_keep_the_old_prior(real, on, key, prior, counts):
    return real(key, jnp.where(on, 1.0, prior), counts)


@pytest.mark.slow
def test_nuts_on_both_arrays_and_on_the_weights(monkeypatch):
    model = dpfa((3, 2), topic_shape=by_group, smoothing=by_word, weights=low_rank, scale=(10, 8))
    faults = [
        halved_exposure(4),
        halved_exposure(3),
        (BeliefNet, "log_likelihood", tripled),
        (any_prior, "draw_topic_word", topics_keep_the_old_prior),
    ]
    check_kernel(recognise(model, CORPUS), faults, STEPS, monkeypatch)


@pytest.mark.slow
def test_nuts_under_lda_with_every_option_and_a_changed_prior_of_repeats(monkeypatch):
    priors = {"alpha": dist.LogNormal(-0.3, 0.4), "smoothing": dist.LogNormal(0.0, 0.5)}
    model = with_options(lda, (-1.0, 0.7), **priors)
    program = Swap(model, "burstiness_mean", lambda *_: dist.Uniform(-2.0, 0.0))
    faults = [halved_exposure(4), halved_exposure(3)]
    check_kernel(recognise(program, CORPUS), faults, STEPS, monkeypatch)


@pytest.mark.slow
def test_nuts_beside_stock_draws_that_depend_on_its_sites(monkeypatch):
    model = nb_ftm(
        3,
        probability=dist.Uniform(0.1, 0.9),
        shape_concentration=dist.LogNormal(0.0, 0.4),
        smoothing=dist.LogNormal(0.0, 0.5),
    )
    model = dataclasses.replace(model, scale=LearnedBeta((40, 3)))
    model = recognise(Swap(model, "scale_a", lambda *_: dist.Uniform(4.0, 16.0)), CORPUS)
    assert model.draws("topic_shape")
    faults = [
        halved_exposure(0),
        (BetaBernoulli, "log_likelihood", gates_swap_on_and_off),
        (scales, "log_likelihood", scale_prior_swaps_a_and_b),
    ]
    check_kernel(model, faults, STEPS, monkeypatch)
