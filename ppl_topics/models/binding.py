"""Reads a changed program: which of its sites keep their stock draw, and which get NUTS.

A stock site keeps its conditional if its prior is the stock one and nothing of the user's depends
on it. Sites that are drawn together keep or lose their conditionals together.
"""

import dataclasses
import zlib
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax.experimental import checkify
from numpyro.distributions.transforms import biject_to
from numpyro.ops.provenance import eval_provenance

from ppl_topics.corpus import Corpus
from ppl_topics.errors import InputError
from ppl_topics.models import symmetry
from ppl_topics.models.base import TopicModel, global_sites
from ppl_topics.models.custom import Custom, customs_in, name_of, with_customs
from ppl_topics.models.hyperparameters import LearnedBeta, Params
from ppl_topics.models.priors.base import HasLikelihood
from ppl_topics.models.program import GlobalSite
from ppl_topics.models.tracing import Sites, difference, probe_value, refuse, unwrap
from ppl_topics.models.upstream import SHAPES, WORD_PRIOR, Code, Evaluation, Upstream

_RESERVED = {"prevalence", "chain", "draw", "topic", "word", "step", "warmup", "diverging"}
_RESERVED |= {"token_log_prob", "open_gates", "used_topics"}
_LOCAL = {"proportions", "intensity", "scale", "burstiness"}
_JITTER = (0.1, 0.5)  # of each probe, in prior standard deviations; chains start from the first


def probed(program: Callable[..., Any], corpus: Corpus, probe: int) -> Sites:
    return Sites(program, corpus, probe, _near_the_prior)


def bind(program: Callable[..., Any], corpus: Corpus, first: Sites) -> TopicModel:
    """`first` is the program at probe 0, where its site "counts" names a `TopicModel`."""
    probes = first, probed(program, corpus, 1)
    model = with_customs(_named(first), Custom.stripped)
    stock = global_sites(model, corpus.shape[1])
    local, intact = _compared(probes, corpus, stock)
    latent = [name for name in first if first.is_latent(name) and name not in local]
    points = [{name: sites.value(name) for name in latent} for sites in probes]
    code = Code(program, corpus, local)
    parents = _parents(code, points[0] | {x: first.value(x) for x in local - {"counts"}})

    drawn = _keeping_their_draws(model, set(stock), intact, parents, local)
    free = tuple(name for name in latent if name not in drawn)
    moved = {name for name in stock if parents.values[name].intersection(free)}
    moved |= {SHAPES} if parents.shapes.intersection(free) else set()
    if "topic_word" in drawn and parents.word_prior.intersection(free):
        moved.add(WORD_PRIOR)
    _require_likelihood(model, moved)

    evaluate = jax.jit(checkify.checkify(code.evaluate, checkify.index_checks))
    results = [_checked(evaluate, point) for point in points]
    kept = [x for x in results[0].values if x in stock or x in latent or not first.is_sample(x)]
    axes, pinned = symmetry.topic_axes(
        lambda point: evaluate(point)[1], points[1], stock, kept, len(model.topic_names)
    )
    terms = [name for name, own in parents.log_probs.items() if own.intersection(free)]
    code = dataclasses.replace(
        code,
        start={name: np.float32(results[0].values[name]) for name in kept if name not in drawn},
        computed=tuple(name for name in kept if name not in latent and parents.values[name]),
        terms=tuple(name for name in terms if name != "topic_word" or name not in drawn),
        moved=frozenset(moved),
    )
    upstream = Upstream(
        _layout(first, stock, kept, axes, parents.word_prior),
        tuple(code.start),
        free,
        bool(model.shape_function) and results[0].shapes.ndim == 2,
        pinned,
        "" if isinstance(program, TopicModel) else name_of(program),
        _fingerprint(results),
        code,
    )
    return dataclasses.replace(model, upstream=upstream)


def _named(sites: Sites) -> TopicModel:
    return sites["counts"]["infer"]["model"]


def _near_the_prior(probe: int, site: dict[str, Any]) -> Any:
    """A value at which the user's code should be well behaved."""
    if site["type"] == "plate" and site["args"][1] not in (None, site["args"][0]):
        refuse(site["name"], "is a plate that subsamples")
    if site["type"] != "sample" or site["value"] is not None:
        return None
    prior, name = site["fn"], site["name"]
    local = name in _LOCAL and any(plate.name == "document" for plate in site["cond_indep_stack"])
    if name == "topic_word" or local or prior.support.is_discrete:
        return probe_value(probe, site)
    try:
        transform = biject_to(prior.support)
    except NotImplementedError:
        refuse(name, f"has a {type(prior).__name__} distribution, whose support NUTS cannot map")
    centre, spread = np.zeros((), np.float32), np.ones((), np.float32)
    try:
        centre = np.asarray(transform.inv(jnp.broadcast_to(prior.mean, prior.shape())))
        if unwrap(prior).support is dist.constraints.real:
            spread = np.fmin(np.sqrt(prior.variance), 1)
    except (NotImplementedError, jax.errors.JAXTypeError):  # the latter within a scan
        pass
    rng = np.random.default_rng([probe, zlib.crc32(name.encode())])
    noise = rng.uniform(-1, 1, transform.inverse_shape(prior.shape())) * _JITTER[probe] * spread
    return transform(jnp.float32(np.where(np.isfinite(centre), centre, 0) + noise))


def _compared(
    probes: tuple[Sites, Sites], corpus: Corpus, stock: dict[str, GlobalSite]
) -> tuple[frozenset[str], set[str]]:
    """The documents' own sites, and the global ones that are as the model has them."""
    intact = set(stock)
    for sites in probes:
        _require_positive(_named(sites), sites)

        def same_value(_: int, site: dict[str, Any], sites: Sites = sites) -> Any:
            if site["type"] != "sample" or site["value"] is not None:
                return None
            return sites.value(site["name"])

        expected = Sites(_named(sites), corpus, 0, same_value)
        local = frozenset(name for name in expected if name not in stock)
        for name in stock:
            if np.shape(sites.value(name)) != stock[name].shape:
                refuse(name, f"has shape {np.shape(sites.value(name))}, not {stock[name].shape}")
            custom = not expected.is_latent(name) or expected[name]["infer"].get("custom")
            if custom or not sites.is_latent(name) or difference(sites[name], expected[name]):
                intact.discard(name)
        for name in expected:
            if name not in local and (name != "topic_word" or not sites.is_latent(name)):
                continue
            problem = difference(sites.site(name), expected.site(name))
            if not problem and name != "counts" and expected.is_sample(name):
                problem = "" if sites.is_latent(name) else "has its value replaced"
            if problem:
                refuse(name, f"{problem}, and the sweep draws it in only one way")
    for name in probes[0]:
        if probes[0].site(name)["type"] == "param":
            refuse(name, "is a param, which nothing here optimises: give it a prior")
        if name not in stock and (name in _RESERVED or "/" in name):
            refuse(name, 'has a name that a fit cannot keep, or a "/": give it another')
        latent = name not in local and probes[0].is_latent(name)
        if latent and probes[0][name]["fn"].support.is_discrete:
            refuse(name, "is discrete, so NUTS cannot move it: sum it out with numpyro.factor")
    return local, intact


def _require_positive(model: TopicModel, sites: Sites) -> None:
    for custom in customs_in(model):
        if custom.argument == "weights":
            continue
        value = custom.value
        if custom.is_distribution:
            transform = biject_to(value.support)
            value = transform(jnp.full(transform.inverse_shape(value.shape()), -1e3))
        if not (np.asarray(value) >= 0).all():
            raise InputError(
                f"{custom.argument} must be positive, and {custom.label} can be negative or is "
                "missing: use a prior on positive numbers, or take an exponential."
            )


def _parents(code: Code, point: Params) -> Any:
    """An `Evaluation` that holds, in place of each array, the latent sites that it depends on."""
    try:
        return eval_provenance(lambda **values: code.evaluate(values), **point)
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
        raise InputError(
            "The program must work under jax.jit, as for any NumPyro sampler: use jax.numpy on a "
            f"site's value, and no `if`. JAX says: {str(error).splitlines()[0]}"
        ) from error


def _keeping_their_draws(
    model: TopicModel, stock: set[str], intact: set[str], parents: Any, local: frozenset[str]
) -> set[str]:
    children = {name: own for name, own in parents.log_probs.items() if name not in intact}
    children |= {x: parents.values[x] for x in stock - intact if x not in parents.log_probs}
    for name, own in (parents.values | children).items():
        for parent in sorted(own & local):
            refuse(name, f"depends on {parent!r}, a document's own variable: see fit.proportions")
    watched = set().union(*children.values(), parents.shapes if model.shape_function else ())
    if "topic_word" in intact:
        for name in (name for name, own in children.items() if "topic_word" in own):
            refuse(name, "depends on 'topic_word', which is summed out: change smoothing instead")
    drawn = set().union(*(block for block in _blocks(model, stock) if block <= intact - watched))
    # γ0's draw integrates the shapes out.
    return drawn if "topic_shape" in drawn else drawn - {"shape_concentration"}


def _blocks(model: TopicModel, stock: set[str]) -> list[set[str]]:
    """The stock sites that are drawn together."""
    shapes, repeats = (
        set(option.initial_parameters(1)) if option else set()
        for option in (model.prevalence, model.repeats)
    )
    blocks = [shapes | ({"topic_shape"} & stock), repeats, model.gate_sites()]
    blocks.append(stock.intersection(LearnedBeta.sites))
    return blocks + [{name} for name in stock.difference(*blocks)]


def _require_likelihood(model: TopicModel, moved: set[str]) -> None:
    if not isinstance(model.gates, HasLikelihood):
        for name in sorted(moved & model.gate_sites()):
            refuse(name, "is changed, and this gate prior has only its own draw for it")


def _checked(evaluate: Callable[[Params], Any], point: Params) -> Evaluation:
    error, result = evaluate(point)
    if problem := error.get():
        raise InputError(f"The program reads past the end of an array: {problem}")
    result = jax.device_get(result)
    arrays = {"the documents' shapes": result.shapes, "the topics' prior": result.word_prior}
    arrays |= {f"the log density of site {name!r}": x for name, x in result.log_probs.items()}
    for name, values in arrays.items():
        if not np.isfinite(values).all():
            raise InputError(
                f"Near the priors' means, {name} is not finite: look for missing values, zeros "
                "and covariates that need standardising."
            )
    return result


def _layout(
    sites: Sites,
    stock: dict[str, GlobalSite],
    kept: list[str],
    topic_axes: dict[str, int | None],
    behind_words: frozenset[str],
) -> dict[str, GlobalSite]:
    """A user's axis is named by `infer={"dims": ...}` or by its plate, if that name is free."""
    layout = dict(stock)
    sizes = {
        dim: n for site in stock.values() for dim, n in zip(site.dims, site.shape, strict=True)
    }
    for name in (name for name in kept if name not in stock):
        site, shape = sites.site(name), np.shape(sites.value(name))
        wanted = dict(enumerate(site.get("infer", {}).get("dims", ())))
        if sites.is_sample(name):
            batch = len(site["fn"].batch_shape)
            wanted = {batch + x.dim: x.name for x in site["cond_indep_stack"]} | wanted
        dims: list[str] = []
        for axis, size in enumerate(shape):
            dim = wanted.get(axis, "word" if name in behind_words else "")
            usable = dim and dim not in {*dims, *kept, "topic", "chain", "draw"}
            usable = usable and sizes.setdefault(dim, size) == size
            dim = dim if usable else f"{name}_dim_{axis}"
            dims.append("topic" if axis == topic_axes.get(name) else dim)
        layout[name] = GlobalSite(shape, tuple(dims))
    return layout


def _fingerprint(results: list[Evaluation]) -> dict[str, list[float]]:
    """Weighted sums, so that a change in any entry shows."""
    found: dict[str, list[float]] = {}
    for result in results:
        arrays = {"shapes": np.log(result.shapes), "smoothing": np.log(result.word_prior)}
        parts = arrays | {f"site {k!r}": x for k, x in result.values.items() if k != "topic_word"}
        parts |= {f"the prior of {name!r}": x for name, x in result.log_probs.items()}
        parts.pop("the prior of 'topic_word'", None)
        parts["site 'topic_word'"] = np.sqrt(result.values["topic_word"])
        for name, values in parts.items():
            weights = np.cos(np.arange(np.size(values)))
            total = weights @ np.nan_to_num(np.ravel(values)) / np.sqrt(max(len(weights), 1))
            found.setdefault(name, []).append(float(f"{total:.6g}"))
    return found


def require_same(saved: dict[str, Any], given: dict[str, Any]) -> None:
    """Of two models' settings. Code may have been renamed, or written in another way."""
    ours, theirs = (_comparable(settings) for settings in (saved, given))
    for name in {**ours, **theirs}:
        mine, other = ours.get(name), theirs.get(name)
        same = mine == other
        if isinstance(mine, _Numbers) and isinstance(other, _Numbers):
            same = np.allclose(mine, other, rtol=1e-4, atol=1e-4)
        if not same:
            raise InputError(
                f"This is not the model that was fitted: they differ in {name}. Give the model as "
                "it was, or fit this one with pt.refit(fit, model=model)."
            )


class _Numbers(list):
    """Equal if they are close, since another processor rounds differently."""


def _comparable(settings: dict[str, Any]) -> dict[str, Any]:
    plain = {k: x for k, x in settings.items() if k != "coding" and not Custom.parse(k, x)}
    marks = (settings.get("coding") or {}).get("program", {}).get("fingerprint", {})
    return plain | {name: _Numbers(values) for name, values in marks.items()}
