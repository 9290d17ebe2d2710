"""Checks a custom prior's sampler against its own program, as far as one trace can.

It cannot show that `update_upper` and `draw_parameters` draw from the right distributions.
"""

from typing import Any, NoReturn

import jax
import numpy as np
import numpyro.distributions as dist

from ppl_topics import ops
from ppl_topics.errors import InputError
from ppl_topics.models.hyperparameters import Params
from ppl_topics.models.priors import Units
from ppl_topics.models.priors.base import layer_site
from ppl_topics.models.priors.custom import CustomPrior
from ppl_topics.models.tracing import Sites


def require_consistent(prior: CustomPrior, sites: Sites, ungated: Sites) -> None:
    """`ungated` is the trace of the same model without the prior."""
    layers = [layer_site(level) for level in range(1, len(prior.layers) + 1)]
    for name, size in zip(layers, prior.layers, strict=True):
        if name not in sites or sites[name]["fn"].event_shape != (size,):
            _fail(prior, f"sample_gates must draw a site {name!r} with the event shape ({size},)")
    units = tuple(sites[name]["value"].astype(bool) for name in layers)
    own = [name for name in sites if name not in ungated and name not in layers]
    for name in own:
        _check_axes(prior, name, sites[name])
    params = {name: sites[name]["value"] for name in own}
    _check_shapes(prior, params, units)
    _check_logits(prior, params, units, sites.distribution("gates"))


def _check_axes(prior: CustomPrior, name: str, site: dict[str, Any]) -> None:
    if site["is_observed"] or any(plate.name == "document" for plate in site["cond_indep_stack"]):
        _fail(prior, f"site {name!r} is neither a parameter nor a layer: remove it")
    dims, shape = tuple(site["infer"].get("dims", ())), site["fn"].shape()
    if len(set(dims)) != len(shape) or len(dims) != len(shape):
        _fail(prior, f'site {name!r} must give each axis its own name, in infer={{"dims": ...}}')
    if dict(zip(dims, shape, strict=True)).get("topic", prior.layers[0]) != prior.layers[0]:
        _fail(prior, f'the "topic" axis of site {name!r} must have {prior.layers[0]} entries')


def _check_shapes(prior: CustomPrior, params: Params, units: Units) -> None:
    def redraw(key: jax.Array) -> Params:
        streams = ops.numbered_streams(len(units[0]))
        moments = prior.moments(*prior.update_upper(key, streams, params, units), None)
        return prior.draw_parameters(key, params, moments)

    wanted = {name: value.shape for name, value in params.items()}
    for label, method in ("initial", prior.initial_parameters), ("draw", redraw):
        found = {name: x.shape for name, x in jax.eval_shape(method, jax.random.key(0)).items()}
        if found != wanted:
            _fail(prior, f"{label}_parameters must return the sites {wanted}, not {found}")


def _check_logits(prior: CustomPrior, params: Params, units: Units, gates: object) -> None:
    if not isinstance(gates, dist.BernoulliLogits | dist.BernoulliProbs):
        _fail(prior, "site 'gates' must be Bernoulli, given the parameters and the layers above")
    with jax.ensure_compile_time_eval():
        if not np.allclose(prior.logits(params, units), gates.logits, rtol=1e-4, atol=1e-4):
            _fail(prior, "logits must return the log odds that sample_gates gives to site 'gates'")


def _fail(prior: CustomPrior, problem: str) -> NoReturn:
    raise InputError(f"In {type(prior).__name__}, {problem}.")
