"""The time of a Gibbs sweep at 128 topics, over that of another sampler in the same run.

The modes are `peer`, over tomotopy's LDA on as many threads; `bursty`, over the same model without
repeated words; `covariates`, ten terms of noise over none; and, each over the stock model,
`levels`, `(1 | group)` with 30 groups, and three priors that NUTS samples: `log-normal` shapes and
smoothing, shapes `by-group`, and smoothing `by-embedding` of 64 components. Each sampler first
takes 200 sweeps, since a sweep's cost changes as topics form. They are then timed in turn, so that
a change in the machine's speed falls on all of them. To see how they gain from threads, run it
again under `taskset -c 0`.
"""

import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from common import load_split, parser, report
from stepping import take_steps

import ppl_topics as pt
from ppl_topics import ops
from ppl_topics.families.factor.methods import gibbs
from ppl_topics.models.recognition import recognise

WARMUP, ROUNDS, SWEEPS = 200, 7, 20
PEER, TERMS = "tomotopy lda", [f"x{number}" for number in range(10)]
TOPICS, GROUPS, COMPONENTS = 128, 30, 64


def by_group(corpus: pt.Corpus) -> jax.Array:
    spread = numpyro.sample("spread", dist.HalfNormal(1.0))
    mean = numpyro.sample("mean", dist.Normal(-1, 2).expand([TOPICS]).to_event(1))
    pull = numpyro.sample("pull", dist.Normal().expand([GROUPS, TOPICS]).to_event(2))
    return jnp.exp(mean + spread * pull)[corpus.metadata["group"].to_numpy()]


def by_embedding(corpus: pt.Corpus) -> jax.Array:
    embedding = (
        np.random.default_rng(0).normal(size=(COMPONENTS, corpus.shape[1])) / COMPONENTS**0.5
    )
    level = numpyro.sample("level", dist.Normal(-3, 1))
    liking = numpyro.sample("liking", dist.Normal().expand([TOPICS, COMPONENTS]).to_event(2))
    return jnp.exp(level + liking @ embedding)


def dpfa(shapes: Any = "learned", **options: Any) -> pt.models.TopicModel:
    return pt.models.dpfa((TOPICS, 64, 32), topic_shape=shapes, **options)


def lda(shapes: Any = "learned", **options: Any) -> pt.models.TopicModel:
    return pt.models.lda(TOPICS, alpha=shapes, **options)


MODELS = {"dpfa 128-64-32": dpfa, "lda": lda}
OPTIONS: dict[str, dict[str, Any]] = {
    "bursty": {"bursty": True},
    "covariates": {"prevalence": " + ".join(TERMS)},
    "levels": {"prevalence": "(1 | group)"},
    "log-normal": {"shapes": dist.LogNormal(-1.0, 2.0), "smoothing": dist.LogNormal(-3.0, 1.0)},
    "by-group": {"shapes": by_group},
    "by-embedding": {"smoothing": by_embedding},
}
MODES = ["peer", *OPTIONS]

type Sampler = Callable[[int], None]  # takes that many sweeps


def peer(corpus: pt.Corpus, seed: int) -> Sampler:
    import tomotopy

    model = tomotopy.LDAModel(k=TOPICS, seed=seed)
    for row in corpus.counts:
        model.add_doc([corpus.vocabulary[word] for word in np.repeat(row.indices, row.data)])
    return lambda sweeps: model.train(sweeps, workers=ops.thread_count())


def ours(model: pt.models.TopicModel, corpus: pt.Corpus, seed: int) -> Sampler:
    model, method = recognise(model, corpus), gibbs.GibbsMethod()
    batch = jax.device_put(method.prepare(model, corpus))
    state = method.init(jax.random.key(seed), model, corpus.counts.shape, WARMUP)

    def run(sweeps: int) -> None:
        nonlocal state
        state = jax.block_until_ready(take_steps(method, state, batch, sweeps))

    return run


def with_noise(corpus: pt.Corpus, seed: int) -> pt.Corpus:
    rng = np.random.default_rng(seed)
    noise = {term: rng.normal(size=len(corpus)) for term in TERMS}
    noise["group"] = rng.integers(GROUPS, size=len(corpus))
    return pt.Corpus(corpus.counts, corpus.vocabulary, noise)


def milliseconds(samplers: dict[str, Sampler], clock: Callable[[], float]) -> dict[str, np.ndarray]:
    """A sweep's, in each round."""
    for run in samplers.values():
        run(WARMUP)
    times = {name: np.zeros(ROUNDS) for name in samplers}
    for number in range(ROUNDS):
        for name, run in samplers.items():
            began = clock()
            run(SWEEPS)
            times[name][number] = 1000 * (clock() - began) / SWEEPS
    return times


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--modes", nargs="*", choices=MODES, default=MODES)
    arguments.add_argument("--processor-time", action="store_true", help="for a busy machine")
    given = arguments.parse_args()
    corpus = with_noise(load_split(given.data, validation=given.validation).train, given.seed)

    samplers = {name: ours(model(), corpus, given.seed) for name, model in MODELS.items()}
    baselines = {}
    if "peer" in given.modes:
        samplers[PEER], baselines = peer(corpus, given.seed), dict.fromkeys(MODELS, PEER)
    for mode in filter(given.modes.__contains__, OPTIONS):
        for name, model in MODELS.items():
            samplers[f"{name}, {mode}"] = ours(model(**OPTIONS[mode]), corpus, given.seed)
            baselines[f"{name}, {mode}"] = name

    times = milliseconds(samplers, time.process_time if given.processor_time else time.perf_counter)
    for name, own in times.items():
        figures: dict[str, float | str] = {"milliseconds": float(np.median(own))}
        if other := baselines.get(name):
            figures |= {"over": other, "ratio": float(np.median(own / times[other]))}
        report(sampler=name, **figures)


if __name__ == "__main__":
    main()
