"""Where a Gibbs sweep of DPFA 128-64-32 spends its time, and how near the machine's limits it runs.

Run it on one core: `taskset -c 0 python benchmarks/sweep_profile.py DATA`.

Each primitive is timed alone on the state after 100 sweeps. Its floor is the longer of two times:
its least arithmetic at the speed of a large matrix product, and its least traffic at the speed of
copying an array that is as large as the documents' intensities.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from common import load_split, parser, report
from stepping import median_seconds, step_seconds, take_steps

import ppl_topics as pt
from ppl_topics import ops
from ppl_topics.families.factor import sweep
from ppl_topics.families.factor.methods import gibbs
from ppl_topics.runtime.batches import training_batch

LAYERS, WARMUP = (128, 64, 32), 100
NET_PARTS = ("update_layer", "polya_gamma", "weighted_gram")  # which not every sweep runs
DRAW_FLOPS = 200  # a proposal: about 90 operations for its random bits, and 110 for its formula


class Part(NamedTuple):
    call: Callable[..., Any]
    arguments: tuple[Any, ...]
    flops: float = 0


def seconds(call: Callable[[], Any]) -> float:
    return median_seconds(call, rounds=15)


def part_seconds(part: Part) -> float:
    compiled = jax.jit(part.call)
    return seconds(lambda: compiled(*part.arguments))


def part_bytes(part: Part) -> int:
    results = jax.eval_shape(part.call, *part.arguments)
    return sum(x.size * x.dtype.itemsize for x in jax.tree.leaves((part.arguments, results)))


def machine_limits(documents: int) -> tuple[float, float]:
    """Floating-point operations a second, and bytes read or written a second."""
    square, source = jnp.ones((1536, 1536)), jnp.ones((documents, LAYERS[0]))
    flops = 2 * len(square) ** 3 / seconds(lambda: jnp.matmul(square, square, precision="highest"))
    return flops, 2 * source.nbytes / seconds(lambda: source + 1)


def parts_of(state: gibbs.GibbsState, batch: ops.Batch) -> dict[str, list[Part]]:
    key, model, params, local = state.rng_key, state.model, state.z, state.local
    levels, units, tokens = range(1, len(LAYERS) + 1), local.units, float(batch.lengths.sum())
    logits = [model.gates.logits(params, units, level) for level in levels]
    omegas = [ops.polya_gamma(key, tilt) for tilt in logits]
    shapes = jnp.where(local.gates, params["topic_shape"] + local.topic_counts, 0)
    evidence = sweep.gate_evidence(model, params, local), jnp.where(units[1], jnp.inf, -jnp.inf)
    revisits = sweep.default_revisits()
    urn = sweep.topic_urn(model, params, local, False, jnp.int32(revisits)) if revisits else None

    def allocate(batch: ops.Batch, log_intensity: Any, word_topic: Any, urn: Any) -> Any:
        return ops.allocate(key, batch, log_intensity, word_topic, urn=urn)

    def update(units: Any, prior: Any, weights: Any, below: Any, evidence: Any) -> Any:
        layer = {"weights": weights, "below_logits": below, "evidence": evidence}
        return ops.update_layer(key, batch.streams, units, prior, **layer)

    def layer_part(i: int) -> Part:
        weights = params[f"weights_{i + 1}"]
        given = units[i + 1], logits[i + 1], weights, logits[i], evidence[i]
        return Part(update, given, 6 * weights.size * len(units[0]))

    def gram_part(i: int) -> Part:
        above = np.asarray(units[i + 1])
        on = (above != (above.mean(0) > 0.5)).sum(1) + 1.0  # a common unit counts where it is off
        inputs = jnp.pad(units[i + 1], ((0, 0), (0, 1)), constant_values=True)
        return Part(ops.weighted_gram, (inputs, omegas[i]), (on * (on + 1) / 2).sum() * LAYERS[i])

    allocation = batch, ops.log_gamma(key, shapes), params["topic_word"].T, urn
    return {
        "allocate": [Part(allocate, allocation, 2 * (1 + revisits) * tokens * LAYERS[0])],
        "update_layer": [layer_part(0), layer_part(1)],
        "polya_gamma": [Part(ops.polya_gamma, (key, x), DRAW_FLOPS * x.size) for x in logits],
        "weighted_gram": [gram_part(0), gram_part(1)],
        "log_gamma": [Part(ops.log_gamma, (key, shapes), DRAW_FLOPS * float(local.gates.sum()))],
    }


def profile(corpus: pt.Corpus, seed: int) -> None:
    counts = corpus.counts
    batch, method = jax.device_put(training_batch(counts)), gibbs.GibbsMethod()
    model, key = pt.models.dpfa(LAYERS), jax.random.key(seed)
    state = take_steps(method, method.init(key, model, counts.shape, WARMUP), batch, WARMUP)

    flops, bandwidth = machine_limits(counts.shape[0])
    rest = whole = step_seconds(method, state, batch, steps=8)
    report(sweep_ms=1e3 * whole, gigaflops=flops / 1e9, gigabytes_a_second=bandwidth / 1e9)
    for name, parts in parts_of(state, batch).items():
        share = 1 / gibbs.net_scan(model).every if name in NET_PARTS else 1
        taken = share * sum(map(part_seconds, parts))
        arithmetic = share * sum(part.flops for part in parts) / flops
        traffic = share * sum(map(part_bytes, parts)) / bandwidth
        floors = {"arithmetic_ms": 1e3 * arithmetic, "traffic_ms": 1e3 * traffic}
        report(part=name, ms=1e3 * taken, **floors, over_floor=taken / max(arithmetic, traffic))
        rest -= taken
    report(part="the rest, by subtraction", ms=1e3 * rest)


def main() -> None:
    given = parser(__doc__).parse_args()
    profile(load_split(given.data, validation=given.validation).train, given.seed)


if __name__ == "__main__":
    main()
