"""Checks that a NumPyro model is one that a minibatch gradient kernel can sample."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
from numpyro import handlers
from numpyro.infer.initialization import init_to_uniform

from ppl_topics.errors import InputError


class Site(NamedTuple):
    latent: bool
    discrete: bool
    subsampled: bool


def describe_sites(program: Callable[[], Any]) -> dict[str, Site]:
    found = {}

    def record() -> None:
        started = handlers.substitute(handlers.seed(program, 0), substitute_fn=init_to_uniform)
        trace = handlers.trace(started).get_trace()
        plates = {name: site["args"] for name, site in trace.items() if site["type"] == "plate"}
        partial_plates = {name for name, (size, part) in plates.items() if part not in (None, size)}
        for name, site in trace.items():
            latent = site["type"] == "sample" and not site["is_observed"]
            inside = {frame.name for frame in site.get("cond_indep_stack", ())}
            discrete = latent and site["fn"].support.is_discrete
            found[name] = Site(latent, discrete, bool(inside & partial_plates))

    jax.eval_shape(record)
    return found


def continuous_latents(program: Callable[[], Any]) -> list[str]:
    latent = {name: site for name, site in describe_sites(program).items() if site.latent}
    for name, site in latent.items():
        if site.discrete:
            raise InputError(
                f"SGNHT needs continuous latent sites, and {name!r} is discrete: sum it out or, "
                'for a topic model, use pt.fit(model, corpus, method="sgnht").'
            )
        if site.subsampled:
            raise InputError(
                f"Site {name!r} is latent inside a subsampled plate, so it has no fixed meaning "
                "from step to step: draw it outside the plate, and index it with the minibatch."
            )
    if not latent:
        raise InputError("The model has no latent site to sample.")
    return list(latent)
