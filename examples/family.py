"""A new family of models: the mixture of unigrams, where a document has one topic.

A family says which models it makes, how they are fitted, and what they make of a new document.
In return it gets `fit`, `topics`, `transform`, `score`, `diagnose`, `save`, `load`, `compare` and
`report`. Checks, likelihoods, a graph, a tree and a memory plan are optional: see
`runtime/abilities.py`. This uses internal names, so add a family to the package itself.
"""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist

import ppl_topics as pt
from ppl_topics import ops
from ppl_topics.distributions import MultinomialFactors
from ppl_topics.families.registry import FAMILIES
from ppl_topics.models.base import MixtureModel
from ppl_topics.runtime.family import Constructor, Family, row_blocks
from ppl_topics.runtime.method import Method


@jax.tree_util.register_static
@dataclass(frozen=True)
class Unigrams(MixtureModel):
    """The NumPyro program. `settings` lets a saved fit make it again."""

    topics: int
    smoothing: float = 0.1

    def sample_globals(self, num_words):
        even = dist.Dirichlet(jnp.ones(self.topics))
        weights = numpyro.sample("weights", even, infer={"dims": ("topic",)})
        return {"weights": weights, "topic_word": self._sample_topic_word(num_words)}

    def sample_locals(self, params, lengths):
        topic = numpyro.sample("choice", dist.Categorical(params["weights"]))
        return MultinomialFactors(lengths, jax.nn.one_hot(topic, self.topics), params["topic_word"])

    def settings(self):
        return {"name": "unigrams", "topics": self.topics}


def unigrams(topics=10):
    return Unigrams(topics)


def log_odds(params, counts):  # of each topic, for each document
    return jnp.log(params["weights"]) + counts @ jnp.log(params["topic_word"]).T


class State(NamedTuple):
    z: dict  # the globals
    prevalence: jax.Array  # each topic's share of the tokens
    stats: dict  # scalars to trace
    rng_key: jax.Array
    model: Unigrams


def dirichlet(key, concentration):
    return jnp.maximum(jax.nn.softmax(ops.log_gamma(key, concentration)), 1e-30)


@dataclass(frozen=True)
class UnigramGibbs(Method):
    """A first state and a step. Any fields that a method has become options of `pt.fit`."""

    name = "gibbs"

    def prepare(self, model, corpus):
        return corpus.counts.toarray().astype("float32")  # dense, to keep the example short

    def init(self, key, model, shape, num_warmup):
        even = jnp.full(model.topics, 1 / model.topics, "float32")
        z = {"weights": even, "topic_word": jnp.full((model.topics, shape[1]), 1 / shape[1], "f")}
        return State(z, even, {"token_log_prob": jnp.float32(0)}, key, model)

    def step(self, state, counts):
        key, *keys = jax.random.split(state.rng_key, 4)
        odds = log_odds(state.z, counts)
        chosen = jax.nn.one_hot(jax.random.categorical(keys[0], odds), state.model.topics)
        words = chosen.T @ counts
        z = {
            "weights": dirichlet(keys[1], 1 + chosen.sum(0)),
            "topic_word": dirichlet(keys[2], state.model.smoothing + words),
        }
        stats = {"token_log_prob": jax.nn.logsumexp(odds, 1).sum() / counts.sum()}
        return State(z, words.sum(1) / words.sum(), stats, key, state.model)


class UnigramFamily(Family):
    program = Unigrams
    constructors = (Constructor(unigrams, "Mixture of unigrams"),)
    methods = {"gibbs": UnigramGibbs}

    def document_draws(self, chains, corpus, seed, sweeps_per_draw=0):
        for rows in row_blocks(len(corpus)):
            counts = corpus.counts[rows].toarray()
            odds = [jax.vmap(log_odds, (0, None))(chain, counts) for chain in chains]
            yield rows, np.asarray(jax.nn.softmax(jnp.stack(odds)))


FAMILIES.append(UnigramFamily)

corpus = pt.Corpus([[9, 7, 0, 0], [0, 0, 8, 6]] * 20, ["tax", "budget", "war", "peace"])
short = {"num_chains": 1, "num_warmup": 200, "num_samples": 50}
train, test = corpus.split(0.25)
fit = pt.fit(unigrams(2), train, num_warmup=50, num_samples=100)
assert set(fit.topics()["top_words"].str[0]) == {"tax", "war"}
assert (fit.transform(test).max(axis=1) > 0.99).all()
assert fit.score(*test.split_tokens(0.2)).perplexity < 2.2  # two words, about equally likely
print(fit.diagnose())
fit.save("unigrams.nc")
rivals = {"two": pt.load("unigrams.nc"), "one": pt.fit(unigrams(1), train, **short)}
assert pt.compare(rivals, test).index[0] == "two"
fit.report("unigrams.html")
