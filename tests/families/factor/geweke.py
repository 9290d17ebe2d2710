"""The joint-distribution test of Geweke (2004).

Each replicate starts at a draw from the program, then alternates new data from the program with a
step of the kernel. If the kernel is right, every state is again a draw from the program. The
replicates are independent, so the standard errors need no estimate of autocorrelation.
"""

import contextlib
import dataclasses
import itertools
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers
from numpyro.infer import Predictive

import ppl_topics as pt
from ppl_topics import ops
from ppl_topics.families.factor.any_prior import NutsState
from ppl_topics.families.factor.methods import gibbs
from ppl_topics.models.options import Prevalence
from ppl_topics.models.priors.base import layer_site
from ppl_topics.samplers import nuts

DOCUMENTS, WORDS, ROOM = 4, 3, 400
SHAPE = {"num_documents": DOCUMENTS, "num_words": WORDS, "lengths": np.array([0, 2, 5, 9])}
FORWARD_DRAWS, REPLICATES = 10_000, 200
LIMIT = 4.5  # standard errors
COVARIATES = np.float32([[0.7, -0.2], [0.2, 0.1], [0.6, 0.5], [0.5, -0.6]])
GROUPS = np.array([1, 0, 1, 0])
CORPUS = pt.Corpus(
    [[0, 0, 0], [1, 1, 0], [3, 1, 1], [4, 2, 3]],
    ["a", "b", "c"],
    {"x": [0, 1, 2, 4], "y": [1, 0, 0, 0], "group": GROUPS},
)


class KnownGroups(Prevalence):
    examples = np.float32(np.c_[GROUPS, COVARIATES])  # which a program without a corpus takes

    def covariates(self, metadata):
        return self.examples


def with_options(constructor, burstiness, **settings):
    """With covariates, keywords and repeats, under priors mild enough for `ROOM` tokens."""
    keywords = {"keywords": {"first": ["a"], "second": ["a", "b"]}, "keyword_strength": 0.3}
    model = constructor(
        3, prevalence="x + y + (1 | group)", bursty=True, **keywords, **settings
    ).for_corpus(CORPUS)
    terms = dataclasses.replace(model.prevalence.terms, rows=tuple(map(tuple, COVARIATES.tolist())))
    levels = dataclasses.replace(model.prevalence.levels[0], prior=(10, 16))
    prevalence = KnownGroups(model.prevalence.formula, terms, (levels,))
    repeats = dataclasses.replace(model.repeats, mean=burstiness, precision=(12, 4))
    return dataclasses.replace(model, prevalence=prevalence, repeats=repeats)


def squash(x):
    return x / (1 + jnp.abs(x))


def summaries(sites, topic_counts):
    """Bounded functions of the globals, the gates, the scales, the counts and their allocation."""
    bounded = {
        name: squash(x.astype(float)) if name not in ("topic_word", "scale") else x
        for name, x in sites.items()
        if name not in ("intensity", "proportions")
    }
    for name in bounded:
        if name.startswith("scale_"):
            bounded[name] = squash(sites[name] / 10)
        if name.startswith("precision"):
            bounded[name] = squash(sites[name] / 100)
            weights = sites[name.replace("precision", "weights")]
            bounded[name] = jnp.stack([bounded[name], squash(sites[name] * weights**2)])
    found = {name: (x**2).mean() for name, x in bounded.items()}
    found |= {
        f"{a} x {b}": found[a] * found[b] for a, b in itertools.combinations(sorted(found), 2)
    }
    found |= {f"mean {name}": x.mean() for name, x in bounded.items()}
    del found["mean topic_word"]  # always 1 / WORDS
    return found | alignments(sites, bounded, topic_counts)


def alignments(sites, bounded, topic_counts):
    """How each parameter lines up with what it generates, which marginals alone cannot show."""
    counts = sites["counts"]
    fit = (sites["topic_word"] - 1 / WORDS) @ counts.T / (1 + counts.sum(1))
    found = {"topics fit": fit.mean(), "topics fit squared": (fit**2).mean()}
    shares = topic_counts / (1 + counts.sum(1, keepdims=True))
    found |= {"allocation fit": (shares * fit.T).mean(), "allocation focus": (shares**2).mean()}
    if "topic_shape" in sites:
        found["shape fit"] = (bounded["topic_shape"][:, None] * fit).mean()
    if "prevalence_weights" in sites:
        shift = squash(COVARIATES @ sites["prevalence_weights"])
        found |= {
            "weights fit": (shift * shares).mean(),
            "weights use": (shift * (shares > 0)).mean(),
        }
        if "topic_shape" in sites:
            found["weights and shapes"] = (shift * squash(jnp.log(sites["topic_shape"]))).mean()
    if "group_multipliers" in sites:
        pull = squash(jnp.log(sites["group_multipliers"] + 1e-9))[GROUPS]
        found |= {"levels fit": (pull * shares).mean(), "levels use": (pull * (shares > 0)).mean()}
        scatter = (sites["group_multipliers"] - 1) ** 2 / sites["group_spread"] ** 2
        found["levels spread"] = squash(scatter).mean()
    if "own_shapes" in sites:
        pull = squash(jnp.log(sites["own_shapes"]))
        found |= {"shapes fit": (pull * shares).mean(), "shapes use": (pull * (shares > 0)).mean()}
    if "own_smoothing" in sites:
        pull = squash(jnp.log(sites["own_smoothing"]))
        found["smoothing fit"] = (pull * (sites["topic_word"] - 1 / WORDS)).mean()
    if "burstiness" in sites:
        surprise = sites["burstiness"] - sites["burstiness_mean"]
        repeats = squash(counts.sum(1) - topic_counts.sum(1))
        found["burstiness spread"] = squash(surprise**2 * sites["burstiness_precision"]).mean()
        found |= {"repeats": repeats.mean(), "repeats fit": (repeats * squash(surprise)).mean()}
    found["first word of the first topic"] = sites["topic_word"][0, 0]
    if "scale" in sites:
        found["scale fit"] = ((sites["scale"] - 0.5) * squash(counts.sum(1))).mean()
    if "scale_a" in sites:
        total = sites["scale_a"] + sites["scale_b"]
        mean, surprise = sites["scale_a"] / total, sites["scale"] - sites["scale_a"] / total
        found["scale spread"] = squash(surprise**2 * total).mean()
        found["scale prior fit"] = ((mean - 0.5) * (sites["scale"] - 0.5)).mean()
    layers = [sites[layer_site(level)] - 0.5 for level in (1, 2, 3) if layer_site(level) in sites]
    if layers:
        found["gate fit"] = (layers[0] * fit.T).mean()
        found["gate length"] = (layers[0] * squash(counts.sum(1))[:, None]).mean()
    if "probability" in sites:
        found["probability fit"] = (layers[-1] * sites["probability"]).mean()
    for level, layer in enumerate(layers, start=1):
        if f"bias_{level}" in sites:
            found[f"bias_{level} fit"] = (layer * bounded[f"bias_{level}"]).mean()
        if level < len(layers):
            weights, above = bounded[f"weights_{level}"], layers[level]
            found[f"weights_{level} fit"] = (layer * (above @ weights.T)).mean()
            found[f"weights_{level} use"] = (above @ weights.T**2).mean()
    return found


def to_sites(state):
    sites = {layer_site(level): x.astype(int) for level, x in enumerate(state.local.units, 1)}
    if not isinstance(state.model.scale, float):
        sites["scale"] = jax.nn.sigmoid(state.local.scale_logit)
    if state.model.repeats:
        sites["burstiness"] = state.local.burstiness
    return sites | state.z


def start_at(key, model, sites):
    state = gibbs.init(key, model, DOCUMENTS, WORDS, 0)
    units = tuple(sites[layer_site(level + 1)] > 0 for level in range(len(state.local.units)))
    scale = jnp.broadcast_to(sites.get("scale", model.scale), DOCUMENTS).astype(jnp.float32)
    local = state.local._replace(
        units=units, scale_logit=jax.scipy.special.logit(scale), burstiness=sites.get("burstiness")
    )
    if state.nuts:  # a kernel that still adapts is not exact
        tuning = nuts.Tuning(
            jnp.float32(-1), jnp.zeros_like(state.nuts.tuning.log_scale) - 0.7, jnp.int32(1)
        )
        state = state._replace(nuts=NutsState(tuning, jnp.int32(0), jnp.int32(-1)))
    return state._replace(z={name: sites[name] for name in state.z}, local=local)


def allocated(key, sites, allocate=ops.allocate):
    """The program has no site for m, so it is drawn to match the program's θ and counts."""
    counts, tokens = sites["counts"], jnp.tile(jnp.arange(WORDS), DOCUMENTS)
    words, lengths = jnp.repeat(tokens, counts.ravel(), total_repeat_length=ROOM), counts.sum(1)
    ends = jnp.minimum(lengths.cumsum(), ROOM)  # a broken kernel can make too many tokens
    lengths = jnp.diff(ends, prepend=0)
    batch = ops.Batch(words, ends - lengths, lengths, ops.numbered_streams(DOCUMENTS))
    theta = sites["intensity" if "intensity" in sites else "proportions"] * sites.get("gates", 1)
    repeats = None
    if "burstiness" in sites:
        u = sites["burstiness"]
        repeats = -jnp.log(jax.nn.softplus(u)) if "intensity" in sites else -u
    found = allocate(key, batch, jnp.log(theta), sites["topic_word"].T, repeats=repeats)
    covariates = KnownGroups.examples if "prevalence_weights" in sites else None
    return batch._replace(covariates=covariates), found.topic_counts


@contextlib.contextmanager
def quick_draws():
    """Has a program draw with the tuned primitives, as JAX's own take seconds to compile.

    The forward draws keep JAX's, so a mistake made here would show as a difference from them.
    """

    def gamma(key, concentration, shape):
        return jnp.exp(ops.log_gamma(key, jnp.broadcast_to(concentration, shape)))

    def dirichlet(key, concentration, shape):
        full = jnp.broadcast_to(concentration, shape + concentration.shape[-1:])
        return jax.nn.softmax(ops.log_gamma(key, full))

    def poisson(key, mean, shape):
        return ops.poisson(key, jnp.broadcast_to(mean, shape)).astype(int)

    replaced = mock.patch.multiple(jax.random, gamma=gamma, dirichlet=dirichlet, poisson=poisson)
    with ops.use_backend("tuned"), replaced:
        yield


def with_new_data(key, state):
    program_key, allocation_key = jax.random.split(key)
    program = handlers.substitute(
        handlers.seed(handlers.mask(state.model, mask=False), program_key), to_sites(state)
    )
    with quick_draws():
        trace = handlers.trace(program).get_trace(**SHAPE)
    sites = {name: site["value"] for name, site in trace.items()}
    batch, topic_counts = allocated(allocation_key, sites)
    local = state.local._replace(topic_counts=topic_counts)
    return state._replace(local=local), batch, sites["counts"]


class JointTest:
    """`before_step(switch)` runs while the kernel is traced; it lets one compilation try faults."""

    def __init__(self, model, before_step=lambda switch: None, scan=None):
        def summarise(sites):
            starts = jax.tree.map(lambda x: x[FORWARD_DRAWS:], sites)
            sites = jax.tree.map(lambda x: x[:FORWARD_DRAWS], sites)
            keys = jax.random.split(jax.random.key(2), FORWARD_DRAWS)
            return jax.vmap(summaries)(sites, jax.vmap(allocated)(keys, sites)[1]), starts

        def replicate(key, sites, steps, switch):
            def iterate(number, carry):
                state, totals, longest = carry
                state, batch, counts = with_new_data(jax.random.fold_in(data_key, number), state)
                before_step(switch)
                state = gibbs.step(state, batch, scan=scan)
                now = summaries(to_sites(state) | {"counts": counts}, state.local.topic_counts)
                totals = {name: totals[name] + now[name] / steps for name in totals}
                return state, totals, jnp.maximum(longest, counts.sum())

            start_key, data_key = jax.random.split(key)
            start = start_at(start_key, model, sites), dict.fromkeys(self.forward, 0.0), 0
            return jax.lax.fori_loop(0, steps, iterate, start)[1:]

        # Not under jit, so that the models share the compiled code of their distributions.
        forward = Predictive(model, num_samples=FORWARD_DRAWS + REPLICATES, parallel=True)
        self.forward, self.starts = jax.jit(summarise)(forward(jax.random.key(0), **SHAPE))
        self.replicates = jax.jit(jax.vmap(replicate, in_axes=(0, 0, None, None)))

    def worst(self, steps, switch=0):
        """The summary whose two means differ most, and by how many standard errors."""
        keys = jax.random.split(jax.random.key(1), REPLICATES)
        chains, longest = self.replicates(keys, self.starts, steps, switch)
        assert switch or longest.max() <= ROOM
        scores = {}
        for name in chains:
            ours, theirs = np.asarray(chains[name], float), np.asarray(self.forward[name], float)
            error = np.sqrt(ours.var(ddof=1) / len(ours) + theirs.var() / len(theirs))
            scores[name] = abs(ours.mean() - theirs.mean()) / error
        assert np.isfinite(list(scores.values())).all()
        return max(scores.items(), key=lambda item: item[1])


def check_kernel(model, faults, steps, monkeypatch, scan=None):
    """The kernel passes, and fails under each fault: (owner, function, fault)."""
    faults = list(enumerate(faults, start=1))

    def switched(real, fault, on):
        return lambda *args, **kwargs: fault(real, on, *args, **kwargs)

    def plant(switch):
        for number, (owner, function, fault) in faults:
            broken = switched(getattr(owner, function), fault, switch == number)
            monkeypatch.setattr(owner, function, broken)

    test = JointTest(model, plant, scan)
    summary, score = test.worst(steps)
    assert score < LIMIT, (summary, score)
    scores = {fault.__name__: test.worst(steps // 2, number)[1] for number, (_, _, fault) in faults}
    assert all(score > LIMIT for score in scores.values()), scores
