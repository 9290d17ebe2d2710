"""The time of a Gibbs sweep against tomotopy's LDA sweep, at 128 topics and on as many threads.

Each sampler first takes 200 sweeps, since a sweep's cost changes as topics form. They are then
timed in turn, so that a change in the machine's speed falls on all of them. To see how
they gain from threads, run it again under `taskset -c 0`.
"""

import statistics
import time
from collections.abc import Callable

import jax
import numpy as np
import tomotopy
from common import load_split, parser, report
from stepping import take_steps

import ppl_topics as pt
from ppl_topics import ops
from ppl_topics.families.factor.methods import gibbs
from ppl_topics.runtime.batches import training_batch

WARMUP, ROUNDS, SWEEPS = 200, 7, 20
PEER = "tomotopy lda"


def peer(corpus: pt.Corpus, seed: int) -> Callable[[int], None]:
    model = tomotopy.LDAModel(k=128, seed=seed)
    for row in corpus.counts:
        model.add_doc([corpus.vocabulary[word] for word in np.repeat(row.indices, row.data)])
    return lambda sweeps: model.train(sweeps, workers=ops.thread_count())


def ours(model: pt.models.TopicModel, corpus: pt.Corpus, seed: int) -> Callable[[int], None]:
    batch, method = jax.device_put(training_batch(corpus.counts)), gibbs.GibbsMethod()
    state = method.init(jax.random.key(seed), model, corpus.counts.shape, WARMUP)

    def run(sweeps: int) -> None:
        nonlocal state
        state = jax.block_until_ready(take_steps(method, state, batch, sweeps))

    return run


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--without-peer", action="store_true")
    given = arguments.parse_args()
    corpus = load_split(given.data, validation=given.validation).train
    samplers = {
        "dpfa 128-64-32": ours(pt.models.dpfa((128, 64, 32)), corpus, given.seed),
        "lda": ours(pt.models.lda(128), corpus, given.seed),
    }
    if not given.without_peer:
        samplers[PEER] = peer(corpus, given.seed)
    for run in samplers.values():
        run(WARMUP)
    times: dict[str, list[float]] = {name: [] for name in samplers}
    for _ in range(ROUNDS):
        for name, run in samplers.items():
            began = time.perf_counter()
            run(SWEEPS)
            times[name].append(1000 * (time.perf_counter() - began) / SWEEPS)
    for name, milliseconds in times.items():
        figures = {"milliseconds": statistics.median(milliseconds)}
        if PEER in times:
            figures["over_tomotopy"] = float(np.median(np.divide(milliseconds, times[PEER])))
        report(sampler=name, **figures)


if __name__ == "__main__":
    main()
