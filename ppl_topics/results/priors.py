"""ArviZ's groups `prior` and `log_prior`, from the model's trace.

They are worked out when first read, and are never saved. Sites with an entry for each word are
left out: they are as large as the fit, and their density would swamp every other's.
"""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import xarray as xr
from numpyro import handlers
from xarray.backends import BackendArray
from xarray.core import indexing

from ppl_topics import ops
from ppl_topics.models.base import MixtureModel, global_sites
from ppl_topics.models.hyperparameters import TINY, Params
from ppl_topics.models.tracing import unwrap

_MARK = {"made_when_read": 1}
_DOCUMENTS = 200  # simulated, for the topics' prevalence under the prior


def add_priors(tree: xr.DataTree, model: Any, seed: int) -> None:
    """A group of the user's own, by either name, stays."""
    for group in _ours(tree):
        del tree[group]
    posterior = tree["posterior"].to_dataset()
    sites = global_sites(model, posterior.sizes["word"])
    names = tuple(name for name, site in sites.items() if "word" not in site.dims)
    if model.lacks_code or not set(names) <= set(posterior):
        return
    source = _Source(model, posterior[list(names)], posterior.sizes["word"], seed)
    drawn = [*names, *["prevalence"] * isinstance(model, MixtureModel)]
    layouts: dict[str, dict[str, Any]] = {
        "prior": {name: posterior[name].dims for name in drawn},
        "log_prior": dict.fromkeys(names, ("chain", "draw")),
    }
    for group, layout in layouts.items():
        if layout and group not in tree.children:
            variables = {}
            for name, dims in layout.items():
                values = _Lazy(source, group, name, tuple(posterior.sizes[dim] for dim in dims))
                variables[name] = xr.Variable(dims, indexing.LazilyIndexedArray(values))
            used = {dim for dims in layout.values() for dim in dims}
            coords = {dim: labels for dim, labels in posterior.coords.items() if dim in used}
            tree[group] = xr.Dataset(variables, coords, _MARK)


def without_priors(tree: xr.DataTree) -> xr.DataTree:
    return tree.drop_nodes(_ours(tree))


def _ours(tree: xr.DataTree) -> list[str]:
    return [name for name, group in tree.children.items() if _MARK.keys() <= group.attrs.keys()]


class _Source:
    def __init__(self, model: Any, posterior: xr.Dataset, words: int, seed: int) -> None:
        self.model, self.posterior, self.words, self.seed = model, posterior, words, seed

    def values(self, group: str, name: str, shape: tuple[int, ...]) -> np.ndarray:
        if group == "log_prior":
            return self._log_densities[name].reshape(shape)
        return _prior_draws(self.model, self.words, self.seed, math.prod(shape[:2]))[name].reshape(
            shape
        )

    @functools.cached_property
    def _log_densities(self) -> dict[str, np.ndarray]:
        draws = {k: x.values.reshape(-1, *x.shape[2:]) for k, x in self.posterior.items()}
        return jax.device_get(_log_densities(self.model, self.words, draws))


class _Lazy(BackendArray):
    def __init__(self, source: _Source, group: str, name: str, shape: tuple[int, ...]) -> None:
        self.source, self.group, self.name = source, group, name
        self.shape, self.dtype = shape, np.dtype(np.float32)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        values = self.source.values(self.group, self.name, self.shape).astype(self.dtype)
        support = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(key, self.shape, support, values.__getitem__)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _log_densities(model: Any, words: int, draws: Params) -> Params:
    def of_one(values: Params) -> Params:
        program = handlers.substitute(handlers.seed(model.sample_globals, 0), values)
        trace = handlers.trace(program).get_trace(words)
        return {name: _log_density(trace[name]) for name in values}

    return jax.lax.map(of_one, draws)


def _log_density(site: dict[str, Any]) -> jax.Array:
    return site["fn"].log_prob(site["value"]).sum() if site["type"] == "sample" else jnp.zeros(())


@functools.lru_cache(maxsize=1)
def _prior_draws(model: Any, words: int, seed: int, count: int) -> dict[str, np.ndarray]:
    return jax.device_get(_simulate(model, words, jax.random.split(jax.random.key(seed), count)))


@functools.partial(jax.jit, static_argnums=(0, 1))
def _simulate(model: Any, words: int, keys: jax.Array) -> Params:
    names = [name for name, site in global_sites(model, words).items() if "word" not in site.dims]

    def one(key: jax.Array) -> Params:
        program, arguments = model.sample_globals, {"num_words": words}
        if isinstance(model, MixtureModel):
            program, arguments = model, arguments | {"num_documents": _DOCUMENTS}
        program = handlers.substitute(handlers.seed(program, key), substitute_fn=_quick_draw)
        trace = handlers.trace(program).get_trace(**arguments)
        drawn = {name: trace[name]["value"] for name in names}
        if isinstance(model, MixtureModel):
            counts = trace["counts"]["fn"]
            shares = counts.intensity if hasattr(counts, "intensity") else counts.proportions
            totals = shares.reshape(-1, model.topics).sum(0) + TINY
            drawn["prevalence"] = totals / totals.sum()
        return drawn

    return jax.lax.map(one, keys)  # what is not returned, such as the counts, is never computed


def _quick_draw(site: dict[str, Any]) -> jax.Array | None:
    """JAX takes seconds to compile each of its own gamma draws."""
    if site["type"] != "sample" or site["value"] is not None:
        return None
    prior, key, shape = unwrap(site["fn"]), site["kwargs"]["rng_key"], site["fn"].shape()

    def log_gamma(key: jax.Array, concentration: Any) -> jax.Array:
        return ops.log_gamma(key, jnp.broadcast_to(jnp.float32(concentration), shape))

    if type(prior) is dist.Gamma:
        return jnp.maximum(jnp.exp(log_gamma(key, prior.concentration)) / prior.rate, TINY)
    if type(prior) is dist.Dirichlet:
        return jnp.maximum(jax.nn.softmax(log_gamma(key, prior.concentration)), TINY)
    if type(prior) is dist.Beta:
        ones, zeros = map(log_gamma, ops.split(key), (prior.concentration1, prior.concentration0))
        return jnp.clip(jax.nn.sigmoid(ones - zeros), TINY, 1 - jnp.finfo(jnp.float32).eps)
    return None
