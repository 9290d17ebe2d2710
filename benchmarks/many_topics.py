"""The time of a sweep with 1,024 topics on 5,000 documents, and how well those sweeps predict.

Times are the processor's, without compiling, and a sweep's is that of the last ones. `whole-net`
is DPFA when every second sweep draws all its units and weights, and not every fourth 64 of each.

    PPL_TOPICS_THREADS=1 python benchmarks/many_topics.py DATA
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
from common import load_split, parser, report
from peer_models import in_order, tokens

import ppl_topics as pt
from ppl_topics.evaluation.prediction import scoring
from ppl_topics.families.factor.methods import gibbs

LAYERS, DOCUMENTS, SCORED = (1024, 512, 256), 5000, 300
BLOCK, TIMED_BLOCKS = 4, 4  # sweeps between draws; draws
SCORING_SWEEPS = 100

type Result = tuple[float, float, np.ndarray]  # a late sweep's seconds, all seconds, predictions


def seconds(work: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    began = time.process_time()
    work(*arguments, **options)
    return time.process_time() - began


def ours(
    model: Any, scan: Any, train: pt.Corpus, observed: pt.Corpus, sweeps: int, seed: int
) -> Result:
    method = gibbs.GibbsMethod(hold_gates=min(gibbs.HOLD_GATES, sweeps // 2))
    batch = jax.device_put(method.prepare(model, train))
    state = method.init(jax.random.key(seed), model, train.shape, sweeps)

    def block(state: gibbs.GibbsState, batch: Any) -> gibbs.GibbsState:
        return jax.lax.fori_loop(0, BLOCK, lambda _, x: gibbs.step(x, batch, scan=scan), state)

    compiled, times, draws = jax.jit(block).lower(state, batch).compile(), [], []
    for _ in range(sweeps // BLOCK):
        began = time.process_time()
        state = jax.block_until_ready(compiled(state, batch))
        times.append(time.process_time() - began)
        draws = [*draws, state.z][-TIMED_BLOCKS:]
    chain = jax.tree.map(lambda *each: np.stack(each), *draws)
    predicted = np.empty(observed.shape)
    for rows, found in scoring.predict(model, [chain], observed, seed=seed, sweeps=SCORING_SWEEPS):
        predicted[rows] = found
    return np.median(times[-TIMED_BLOCKS:]) / BLOCK, sum(times), predicted


def topica(train: pt.Corpus, observed: pt.Corpus, sweeps: int, seed: int) -> Result:
    import topica

    times = []
    for length in (sweeps // 2, sweeps):  # it cannot take a fit further
        model = topica.LDA(LAYERS[0], seed=seed, num_threads=1)
        times.append(seconds(model.fit, tokens(train), iters=length, progress=False))
    topics = in_order(np.asarray(model.topic_word), model.vocabulary, train)
    predicted = np.asarray(model.transform(tokens(observed), seed=seed)) @ topics
    return (times[1] - times[0]) / (sweeps - sweeps // 2), times[1], predicted


SAMPLERS = {
    "topica": topica,
    "lda": partial(ours, pt.models.lda(LAYERS[0]), None),
    "dpfa": partial(ours, pt.models.dpfa(LAYERS), None),
    "whole-net": partial(ours, pt.models.dpfa(LAYERS), gibbs.NetScan(width=LAYERS[1])),
}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--sweeps", type=int, default=100)
    arguments.add_argument("--only", nargs="+", choices=SAMPLERS, default=SAMPLERS)
    given = arguments.parse_args()
    train, *test = load_split(given.data, validation=given.validation)
    train = train.take(slice(DOCUMENTS))
    observed, scored = (part.take(slice(SCORED)) for part in test)
    counts = scored.counts.toarray() * (train.word_totals > 0)  # the peer knows no other words
    for name in given.only:
        sweep, total, predicted = SAMPLERS[name](train, observed, given.sweeps, given.seed)
        log_prob = counts[counts > 0] @ np.log(predicted[counts > 0]) / counts.sum()
        times = {"sweep_seconds": float(sweep), "seconds": total}
        report(sampler=name, sweeps=given.sweeps, **times, perplexity=float(np.exp(-log_prob)))


if __name__ == "__main__":
    main()
