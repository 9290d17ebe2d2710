"""A document's exact probability under a tiny program, with gates and allocations summed out."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import betaln, gammaln, logsumexp
from numpyro import handlers
from numpyro.infer.util import compute_log_probs

from ppl_topics.models.base import global_sites
from ppl_topics.models.priors import BoltzmannMachine
from ppl_topics.models.priors.base import layer_site

GIVEN = np.array([2, 0, 1])


def some_globals(model, seed=0):
    rng, params = np.random.default_rng(seed), {}
    for name, site in global_sites(model, len(GIVEN)).items():
        if name == "topic_word":
            params[name] = rng.dirichlet(np.full(len(GIVEN), 2.0), model.topics)
        elif name.startswith(("weights", "bias")):
            params[name] = rng.normal(size=site.shape)
        else:
            params[name] = rng.uniform(0.2, 0.8 if name == "probability" else 2, site.shape)
    return jax.tree.map(jnp.float32, params)


def unit_log_probs(model, params):
    """Every state of the layers, lowest bit first, and its log probability under the program."""
    layers = model.gates.layers
    states = (np.arange(2 ** sum(layers))[:, None] >> np.arange(sum(layers))) & 1
    if not layers:
        return np.ones((1, model.topics)), jnp.zeros(1)
    units = np.split(states, np.cumsum(layers)[:-1], axis=1)
    values = {layer_site(level): layer for level, layer in enumerate(units, start=1)}
    if isinstance(model.gates, BoltzmannMachine):
        values = {"units": np.concatenate(units[::2] + units[1::2], axis=1)}
    shape = {"num_documents": len(states), "num_words": len(GIVEN)}
    terms, _ = compute_log_probs(handlers.seed(model, 0), (), shape, params | values, False)
    return units[0], sum(terms[name] for name in values)


def joint_log_probs(model, params, counts):
    """log p(units, counts) for every state. θ and a learned scale are integrated analytically."""
    gates, log_prior = unit_log_probs(model, params)
    words, shape = np.repeat(np.arange(len(counts)), counts), model.topic_shape(params)
    choices = np.array(list(itertools.product(range(model.topics), repeat=len(words))), int)
    topic_counts = (choices[:, :, None] == np.arange(model.topics)).sum(1)
    terms = jnp.log(params["topic_word"])[choices, words].sum(1)
    terms += (gammaln(shape + topic_counts) - gammaln(shape)).sum(1)
    possible = (1 - gates) @ topic_counts.T == 0
    allocations = logsumexp(jnp.where(possible, terms, -1e9), axis=1)

    length, mass = len(words), gates @ shape
    if model.conditions_on_length:
        scale = gammaln(mass) - gammaln(mass + length) + gammaln(length + 1.0)
    elif isinstance(prior := model.scale_prior(params), tuple):
        a, b = prior
        scale = betaln(a + length, b + mass) - betaln(a, b)
    else:
        scale = length * np.log(model.scale) + mass * np.log1p(-model.scale)
    return log_prior + allocations + scale - gammaln(counts + 1.0).sum()
