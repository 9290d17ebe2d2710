"""The nested hierarchical Dirichlet process (Paisley, Wang, Blei and Jordan 2015), truncated.

With finitely many children, a document's Dirichlet process over them is a Dirichlet distribution.

A fit numbers its topics from the most prevalent, so `tree_position` says which node of the `Tree`
each one is. It is a parameter with no prior; by default, topic k is node k.
"""

import itertools
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist

from ppl_topics.distributions import MultinomialFactors
from ppl_topics.models.base import MixtureModel
from ppl_topics.models.hyperparameters import TINY, Pair, Params
from ppl_topics.models.tracing import Sites
from ppl_topics.ops.batch import Array
from ppl_topics.ops.trees import Tree

STOP: Pair = (2 / 3, 4 / 3)


@jax.tree_util.register_static
@dataclass(frozen=True)
class NHDP(MixtureModel):
    branching: tuple[int, ...]
    smoothing: float  # η
    concentration: float  # α
    document_concentration: float  # β
    stop: Pair  # γ1, γ2

    conditions_on_length = True

    @property
    def tree(self) -> Tree:
        return Tree(self.branching)

    @property
    def topics(self) -> int:  # type: ignore[override]
        return self.tree.size

    def sample_globals(self, num_words: int) -> Params:
        topic_word, axes = self._sample_topic_word(num_words), {"dims": ("topic",)}
        with numpyro.plate("topic", self.topics):
            sticks = numpyro.sample("sticks", dist.Beta(1.0, self.concentration), infer=axes)
        position = numpyro.param("tree_position", jnp.arange(self.topics, dtype="f"), **axes)
        return {"topic_word": topic_word, "sticks": sticks, "tree_position": position}

    def sample_locals(self, params: Params, lengths: Any) -> dist.Distribution:
        """The sites follow the tree's numbering, and not the topics'."""
        tree, levels = self.tree, []
        for level, shares in enumerate(tree.siblings(self.shared_branches(params)), 1):
            prior = dist.Dirichlet(jnp.maximum(self.document_concentration * shares, TINY))
            drawn = numpyro.sample(f"branches_{level}", prior.to_event(1))
            levels.append(jnp.moveaxis(drawn, 0, -1))
        stops = None
        if tree.inner:
            stop = dist.Beta(*self.stop).expand([tree.inner]).to_event(1)
            stops = numpyro.sample("stops", stop).T
        proportions = tree.walk(tree.joined(levels), stops)[node_of_topic(params)]
        return MultinomialFactors(lengths, proportions.T, params["topic_word"])

    def shared_branches(self, params: Params) -> Array:
        """Each node's share among its siblings. The last takes what is left, whatever its stick."""
        sticks = params["sticks"][topic_of_node(params)]
        xp, levels = sticks.__array_namespace__(), []
        for level in self.tree.siblings(sticks):
            taken, whole = level[:, :-1], xp.ones_like(level[:, :1])
            left = xp.concatenate([whole, xp.cumprod(1 - taken, axis=1)], axis=1)
            levels.append(left * xp.concatenate([taken, whole], axis=1))
        return self.tree.joined(levels)

    def expected_proportions(self, shared_branches: Array, counts: Array) -> Array:
        """(nodes, documents): where the next token will stop, given where `counts` did."""
        tree, totals = self.tree, self.tree.totals(counts)
        weights = self.document_concentration * shared_branches[:, None] + totals
        stops = (self.stop[0] + counts[: tree.inner]) / (sum(self.stop) + totals[: tree.inner])
        return tree.walk(tree.among_siblings(weights), stops)

    @staticmethod
    def from_trace(sites: Sites) -> "NHDP":
        names = (f"branches_{level}" for level in itertools.count(2))
        levels = ["branches_1", *itertools.takewhile(sites.__contains__, names)]
        sites.constant(levels[0], dist.Dirichlet, "concentration")
        total = float(sites.distribution(levels[0]).concentration.reshape(-1).sum())
        return NHDP(
            tuple(map(sites.size, levels)),
            sites.constant("topic_word", dist.Dirichlet, "concentration"),
            sites.prior("sticks", dist.Beta)[1],
            float(f"{total:.6g}"),
            sites.prior("stops", dist.Beta) if len(levels) > 1 else STOP,
        )

    def settings(self) -> dict[str, Any]:
        return {"name": "nhdp", **vars(self)}


def node_of_topic(params: Params) -> Array:
    return params["tree_position"].astype("int32")


def topic_of_node(params: Params) -> Array:
    return params["tree_position"].argsort()
