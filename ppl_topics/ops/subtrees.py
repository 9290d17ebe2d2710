"""nHDP's work on each document: choose a subtree greedily, then run mean-field updates in it.

A document breaks a Beta(1, β) stick for each node of its subtree, siblings in the order in which
they were chosen, and has a Beta(γ1, γ2) chance of stopping at each inner node. A word's
responsibility for a node is in proportion to exp(E log path) times the node's weight for the word.
While the subtree grows, the sticks and stops are held at their priors.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy.special import digamma, gammaln

from ppl_topics.ops.backend import backend_name
from ppl_topics.ops.batch import Array
from ppl_topics.ops.constants import (
    EMPTY_TOTAL,
    LEAST_GAIN,
    LEAST_LOG_PATH,
    LEAST_WORD_WEIGHT,
    MOST_NODES,
    TOLERANCE,
    UNUSED,
)
from ppl_topics.ops.trees import ROOT, Tree


class Shared(NamedTuple):
    """What all documents have in common."""

    tree: Tree
    word_weights: Array  # (nodes, words): exp(E log topic)
    log_branches: Array  # (nodes,): E log of each node's share among its siblings
    prior: Array  # β, γ1, γ2


class Subtrees(NamedTuple):
    """A row for each document. Its slots hold its nodes in the order in which they were chosen."""

    nodes: jax.Array  # (documents, slots) int32, ending with UNUSED
    log_paths: jax.Array  # (documents, slots): E log path, behind the last responsibilities
    mass: jax.Array  # (documents, slots): expected tokens
    ratios: jax.Array  # (documents, words): each count, over its word's total weight
    log_total: jax.Array  # (documents,): the sum over tokens of the logarithm of that weight


def fit_subtrees(shared: Shared, counts: Array, updates: Array) -> Subtrees:
    """`counts` is dense. The sticks and stops are updated at most `updates` times."""
    shared, counts = jax.tree.map(lambda x: jnp.asarray(x, jnp.float32), (shared, counts))
    shared = shared._replace(word_weights=jnp.maximum(shared.word_weights, LEAST_WORD_WEIGHT))
    updates = jnp.asarray(updates, jnp.int32)
    if backend_name() == "tuned":
        from ppl_topics.ops.tuned import subtrees

        tree, weights, branches, prior = shared
        found = subtrees.fit_subtrees(tree, weights, branches, prior, counts, updates, slots(tree))
        return Subtrees(*found)
    return lax.map(lambda row: _settle(shared, row, _choose(shared, row), updates), counts)


def slots(tree: Tree) -> int:
    return min(MOST_NODES, tree.size)


def by_node(tree: Tree, nodes: jax.Array, values: Array) -> jax.Array:
    """From (documents, slots) to (documents, nodes)."""
    rows = jnp.arange(len(nodes))[:, None]
    spread = jnp.zeros((len(nodes), tree.size), jnp.float32)
    return spread.at[rows, nodes].add(jnp.where(nodes == UNUSED, 0, values))


def word_counts(shared: Shared, found: Subtrees) -> jax.Array:
    """(nodes, words): the expected counts, summed over the documents."""
    paths = by_node(shared.tree, found.nodes, jnp.exp(found.log_paths))
    sums = jnp.matmul(paths.T, found.ratios, precision="highest")
    return jnp.maximum(shared.word_weights, LEAST_WORD_WEIGHT) * sums


def bounds(shared: Shared, found: Subtrees) -> jax.Array:
    """Each document's lower bound on E log p(words), with the best sticks and stops for `mass`."""

    def log_beta(pair: jax.Array) -> jax.Array:
        return gammaln(pair).sum(0) - gammaln(pair.sum(0))

    def own_terms(nodes: jax.Array, log_paths: jax.Array, mass: jax.Array) -> jax.Array:
        fitted, prior = (_betas(shared, nodes, x) for x in (mass, 0 * mass))
        terms = shared.log_branches[nodes] - mass * log_paths
        terms += (log_beta(fitted) - log_beta(prior)).sum(0)
        return terms.sum(where=nodes != UNUSED)

    return found.log_total + jax.vmap(own_terms)(found.nodes, found.log_paths, found.mass)


def _relations(tree: Tree, nodes: jax.Array) -> tuple[jax.Array, jax.Array]:
    """(slots, slots): whether the column is the row's child; whether it is a later sibling."""
    parents, used = jnp.asarray(tree.parents)[nodes], nodes != UNUSED
    both = used[:, None] & used
    return both & (nodes[:, None] == parents), jnp.triu(both & (parents[:, None] == parents), 1)


def _betas(shared: Shared, nodes: jax.Array, mass: jax.Array) -> jax.Array:
    """(2, 2, slots): the first and second parameters, of the sticks and of the stops."""
    children, later = _relations(shared.tree, nodes)
    below = jnp.zeros_like(mass)
    for _ in shared.tree.branching[1:]:
        below = (children * (mass + below)).sum(1)
    concentration, stop, go_on = shared.prior
    inner = nodes < shared.tree.inner
    first = 1 + mass + below, stop + inner * mass
    second = concentration + (later * (mass + below)).sum(1), go_on + below
    return jnp.array([first, second])


def _log_paths(shared: Shared, nodes: jax.Array, mass: jax.Array) -> jax.Array:
    children, later = _relations(shared.tree, nodes)
    betas = _betas(shared, nodes, mass)
    (take, stop), (leave, go_on) = digamma(betas) - digamma(betas.sum(0))
    reach = step = take + (later.T * leave).sum(1)
    for _ in shared.tree.branching[1:]:
        reach = step + (children.T * (reach + go_on)).sum(1)
    return jnp.maximum(reach + (nodes < shared.tree.inner) * stop, LEAST_LOG_PATH)


def _choose(shared: Shared, counts: jax.Array) -> jax.Array:
    tree, numbers = shared.tree, jnp.arange(shared.tree.size, dtype=jnp.int32)
    parents = jnp.asarray(tree.parents)

    def add(carry: tuple) -> tuple:
        slot, nodes, totals, choices, _ = carry
        no_mass = jnp.zeros(len(nodes), jnp.float32)
        paths = jax.vmap(lambda x: _log_paths(shared, nodes.at[slot].set(x), no_mass)[slot])(
            numbers
        )
        tried = totals + jnp.exp(paths)[:, None] * shared.word_weights
        before = (counts * jnp.log(totals)).sum()
        gains = (counts * jnp.log(tried)).sum(1) - before + shared.log_branches
        offered = ((parents == ROOT) | jnp.isin(parents, nodes)) & ~jnp.isin(numbers, nodes)
        best = jnp.where(offered, gains, -jnp.inf).argmax().astype(jnp.int32)
        worth_it = gains[best] > LEAST_GAIN * jnp.abs(before + choices)
        nodes = nodes.at[slot].set(jnp.where(worth_it, best, UNUSED))
        return slot + 1, nodes, tried[best], choices + shared.log_branches[best], worth_it

    nodes = jnp.full(slots(tree), UNUSED, jnp.int32)
    start = 0, nodes, jnp.full_like(counts, EMPTY_TOTAL), jnp.float32(0), True
    return lax.while_loop(lambda carry: (carry[0] < len(nodes)) & carry[-1], add, start)[1]


def _settle(shared: Shared, counts: jax.Array, nodes: jax.Array, updates: jax.Array) -> Subtrees:
    used, weights = nodes != UNUSED, shared.word_weights[nodes]

    def respond(mass: jax.Array) -> Subtrees:
        log_paths = jnp.where(used, _log_paths(shared, nodes, mass), 0)
        terms = (used * jnp.exp(log_paths))[:, None] * weights
        totals = EMPTY_TOTAL + terms.sum(0)
        ratios, log_total = counts / totals, (counts * jnp.log(totals)).sum()
        return Subtrees(nodes, log_paths, (terms * ratios).sum(1), ratios, log_total)

    def update(carry: tuple) -> tuple:
        number, last, _ = carry
        found = respond(last.mass)
        return number + 1, found, jnp.abs(found.mass - last.mass).sum() > TOLERANCE * counts.sum()

    start = 0, respond(jnp.zeros(len(nodes), jnp.float32)), True
    return lax.while_loop(lambda carry: (carry[0] < updates) & carry[-1], update, start)[1]
