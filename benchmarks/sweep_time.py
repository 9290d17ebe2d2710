"""The time of a Gibbs sweep at 128 topics, over that of another sampler in the same run.

The modes are `peer`, over tomotopy's LDA on as many threads; `bursty`, over the same model without
repeated words; and `covariates`, ten terms of noise over none. Each sampler first takes 200 sweeps,
since a sweep's cost changes as topics form. They are then timed in turn, so that a change in the
machine's speed falls on all of them. To see how they gain from threads, run it again under
`taskset -c 0`.
"""

import time
from collections.abc import Callable
from functools import partial

import jax
import numpy as np
from common import load_split, parser, report
from stepping import take_steps

import ppl_topics as pt
from ppl_topics import ops
from ppl_topics.families.factor.methods import gibbs

WARMUP, ROUNDS, SWEEPS = 200, 7, 20
PEER, TERMS = "tomotopy lda", [f"x{number}" for number in range(10)]
MODELS = {
    "dpfa 128-64-32": partial(pt.models.dpfa, (128, 64, 32)),
    "lda": partial(pt.models.lda, 128),
}
OPTIONS = {"bursty": {"bursty": True}, "covariates": {"prevalence": " + ".join(TERMS)}}
MODES = ["peer", *OPTIONS]

type Sampler = Callable[[int], None]  # takes that many sweeps


def peer(corpus: pt.Corpus, seed: int) -> Sampler:
    import tomotopy

    model = tomotopy.LDAModel(k=128, seed=seed)
    for row in corpus.counts:
        model.add_doc([corpus.vocabulary[word] for word in np.repeat(row.indices, row.data)])
    return lambda sweeps: model.train(sweeps, workers=ops.thread_count())


def ours(model: pt.models.TopicModel, corpus: pt.Corpus, seed: int) -> Sampler:
    model, method = model.for_corpus(corpus), gibbs.GibbsMethod()
    batch = jax.device_put(method.prepare(model, corpus))
    state = method.init(jax.random.key(seed), model, corpus.counts.shape, WARMUP)

    def run(sweeps: int) -> None:
        nonlocal state
        state = jax.block_until_ready(take_steps(method, state, batch, sweeps))

    return run


def with_noise(corpus: pt.Corpus, seed: int) -> pt.Corpus:
    rng = np.random.default_rng(seed)
    noise = {term: rng.normal(size=len(corpus)) for term in TERMS}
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
