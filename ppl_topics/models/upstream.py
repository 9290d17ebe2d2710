"""What a user's program has above the document sweep, bound to its training corpus.

The sweep needs only the documents' shapes, the topics' Dirichlet parameters and the stock sites.
So the program is run for those, with placeholders for each document's own variables.
"""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpyro
from numpyro import handlers
from numpyro.distributions.transforms import biject_to

from ppl_topics.corpus import Corpus
from ppl_topics.errors import InputError
from ppl_topics.models.custom import LACKS_CODE
from ppl_topics.models.hyperparameters import Params
from ppl_topics.models.program import GlobalSite
from ppl_topics.models.tracing import unwrap

# Where the sampler's `params` hold the two arrays, if they are the program's own. Not sites.
SHAPES, WORD_PRIOR = "/shapes", "/word_prior"

type Trace = Mapping[str, dict[str, Any]]


class Evaluation(NamedTuple):
    """One run of the program."""

    values: Params  # of its sample and deterministic sites
    log_probs: Params  # of its sample sites, not summed
    shapes: jax.Array  # (topics,) or (documents, topics)
    word_prior: jax.Array  # (words,) or (topics, words)

    @staticmethod
    def of(trace: Trace, local: frozenset[str]) -> "Evaluation":
        sites = {name: x for name, x in trace.items() if x["type"] != "plate" and name not in local}
        log_probs = {
            name: x["fn"].log_prob(x["value"]) * (1 if x["scale"] is None else x["scale"])
            for name, x in sites.items()
            if x["type"] == "sample"
        }
        arrays = (
            jnp.asarray(unwrap(trace[name]["fn"]).concentration)
            for name in (trace["counts"]["infer"]["model"].shape_site, "topic_word")
        )
        shapes, word_prior = (x[0] if x.shape[:-1] == (1,) else x for x in arrays)
        return Evaluation({k: x["value"] for k, x in sites.items()}, log_probs, shapes, word_prior)


@dataclass(frozen=True, eq=False)
class Code:
    program: Callable[..., Any]
    corpus: Corpus
    local: frozenset[str]  # the documents' own sites, and their counts
    start: Params = field(default_factory=dict)  # of the sites that have no stock draw
    computed: tuple[str, ...] = ()  # the sites that are functions of others
    terms: tuple[str, ...] = ()  # the sites whose density NUTS changes
    moved: frozenset[str] = frozenset()  # the stock sites, and which of the two arrays, it changes

    def trace(
        self, values: Params, unconstrained: Params | None = None, corpus: Any = None
    ) -> Trace:
        def value_of(site: dict[str, Any]) -> Any:
            if site["type"] != "sample" or site["value"] is not None:
                return None
            if unconstrained and site["name"] in unconstrained:
                return biject_to(site["fn"].support)(unconstrained[site["name"]])
            return values[site["name"]] if site["name"] in values else _placeholder(site)

        program = handlers.trace(handlers.substitute(self.program, substitute_fn=value_of))
        # Its warnings were given when it was first read.
        with handlers.block(), numpyro.validation_enabled(False), _quietly():
            return program.get_trace(self.corpus if corpus is None else corpus)

    def evaluate(self, values: Params, corpus: Corpus | None = None) -> Evaluation:
        with numpyro.validation_enabled(False):
            return Evaluation.of(self.trace(values, corpus=corpus), self.local)

    def sample_globals(self) -> Params:
        def placeholder(site: dict[str, Any]) -> jax.Array | None:
            lacking = site.get("name") in self.local and site["value"] is None
            return _placeholder(site) if lacking else None

        program = handlers.substitute(self.program, substitute_fn=placeholder)
        with handlers.trace() as sites, handlers.block(hide=list(self.local)), _quietly():
            program(self.corpus)
        return {name: site["value"] for name, site in sites.items() if site["type"] != "plate"}


@dataclass(frozen=True, eq=False)
class Upstream:
    """All but `code` is saved with a fit."""

    sites: dict[str, GlobalSite]  # those that a fit keeps
    taken: tuple[str, ...]  # those of them that have no stock draw
    free: tuple[str, ...]  # those of these that NUTS samples
    by_document: bool  # whether a function gives each document its own shapes
    pinned: int  # the program treats the topics after these alike
    wrapper: str  # the name of the user's function round the model, if there is one
    fingerprint: dict[str, list[float]]  # its results at two arbitrary points
    code: Code | None = None

    def required(self) -> Code:
        if self.code is None:
            raise InputError(LACKS_CODE)
        return self.code

    def coding(self) -> dict[str, Any]:
        sites = {name: [site.shape, site.dims] for name, site in self.sites.items()}
        return {name: x for name, x in vars(self).items() if name != "code"} | {"sites": sites}

    @staticmethod
    def restored(sites: Mapping[str, Any], taken: list, free: list, **rest: Any) -> "Upstream":
        layout = {k: GlobalSite(tuple(shape), tuple(dims)) for k, (shape, dims) in sites.items()}
        return Upstream(layout, tuple(taken), tuple(free), **rest, code=None)

    def description(self) -> str:
        told = f"The model was part of the NumPyro program {self.wrapper}. " * bool(self.wrapper)
        if self.free:
            told += (
                f"These sites were sampled by NUTS (Hoffman and Gelman 2014) within Gibbs: "
                f"{', '.join(self.free)}."
            )
        return told.strip()


def _placeholder(site: dict[str, Any]) -> jax.Array:
    return jnp.full(site["fn"].shape(), 0.5)


def _quietly() -> Any:
    return warnings.catch_warnings(action="ignore")
