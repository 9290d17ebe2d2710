"""An ESTIMATE of the time and traffic for ten million documents on 1, 8 and 64 hosts.

Measured here: a step's cost for each document, its fixed cost (mostly the global update), the size
of the statistics, and a psum between two processes on 127.0.0.1.

Assumed: hosts like this machine and documents like these, evenly shared; sums that pass round a
ring and do not overlap with computing; and the network given by the flags, where it is slower than
the loopback. Start-up, checkpoints and waiting for a slow host are left out.
"""

import dataclasses
import math
import multiprocessing
import socket
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from common import load_split, parser, report
from stepping import median_seconds, step_seconds, take_steps

import ppl_topics as pt
from ppl_topics.distributed.placement import EVERYWHERE, on_every_device, spread
from ppl_topics.families.factor.methods.gibbs import GibbsMethod
from ppl_topics.families.factor.methods.sgnht import SgnhtMethod
from ppl_topics.families.factor.sweep import zero_statistics
from ppl_topics.ops import sharding
from ppl_topics.runtime.batches import training_batch

DOCUMENTS, HOSTS, BATCH_SIZES = 10_000_000, (1, 8, 64), (256, 16_384)
SAMPLE, FEW, WARMUP = 4000, 16, 40
SUMS_IN_A_STEP = 2  # XLA joins the statistics into one sum of integers and one of floats


class Costs(NamedTuple):
    document_seconds: float
    fixed_seconds: float
    statistics_bytes: int


class Link(NamedTuple):
    hop_seconds: float
    bytes_per_second: float


def costs(many: tuple[int, float], few: tuple[int, float], statistics: Any) -> Costs:
    """The line through the (documents, seconds) of a large step and a small one."""
    slope = (many[1] - few[1]) / (many[0] - few[0])
    size = sum(x.nbytes for x in jax.tree.leaves(statistics))
    return Costs(slope, few[1] - slope * few[0], size)


def gibbs_costs(key: jax.Array, model: Any, corpus: pt.Corpus) -> Costs:
    method, batch = GibbsMethod(WARMUP // 4), jax.device_put(training_batch(corpus.counts))
    state = take_steps(method, method.init(key, model, corpus.shape, WARMUP), batch, WARMUP)
    small = state._replace(local=jax.tree.map(lambda x: x[:FEW], state.local))
    return costs(
        (len(corpus), step_seconds(method, state, batch, 2)),
        (FEW, step_seconds(method, small, batch.take(np.arange(FEW)), 2)),
        zero_statistics(model, state.z, gate_scores={}),
    )


def sgnht_costs(key: jax.Array, model: Any, corpus: pt.Corpus) -> Costs:
    method, batch = SgnhtMethod(), jax.device_put(training_batch(corpus.counts))
    state = take_steps(method, method.init(key, model, corpus.shape, WARMUP), batch, WARMUP)
    many, few = (
        (sized.documents_per_step(len(corpus)), step_seconds(sized, state, batch, 1))
        for sized in (method, dataclasses.replace(method, batch_size=FEW))
    )
    return costs(many, few, zero_statistics(model, state.z, gate_moments=()))


def psum_seconds(coordinator: str, sizes: list[int], host: int) -> list[float]:
    pt.distributed.connect(coordinator, 2, host)
    add = jax.jit(on_every_device(sharding.total, EVERYWHERE, EVERYWHERE))
    arrays = [spread(np.ones(size // 4, np.float32), EVERYWHERE) for size in sizes]
    seconds = [median_seconds(partial(add, array), rounds=21) for array in arrays]
    jax.distributed.shutdown()
    return seconds


def loopback(size: int) -> Link:
    """Between two hosts, a sum is two hops in which each sends `size` bytes in all."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        coordinator = f"127.0.0.1:{free.getsockname()[1]}"
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        (tiny, whole), _ = pool.map(partial(psum_seconds, coordinator, [8, size]), range(2))
    report(measured="loopback psum", tiny_ms=1e3 * tiny, megabytes=size / 1e6, ms=1e3 * whole)
    return Link(tiny / 2, size / whole)


def estimate(cost: Costs, link: Link, hosts: int, rows: int) -> dict[str, float]:
    """For steps of `rows` documents. A pass visits every document once."""
    steps, hops = math.ceil(DOCUMENTS / rows), 2 * (hosts - 1)
    sent = cost.statistics_bytes * hops / hosts
    network = SUMS_IN_A_STEP * hops * link.hop_seconds + sent / link.bytes_per_second
    seconds = cost.fixed_seconds + math.ceil(rows / hosts) * cost.document_seconds + network
    return {
        "step_seconds": seconds,
        "network_share": network / seconds,
        "pass_seconds": steps * seconds,
        "megabytes_sent_by_a_host_in_a_step": sent / 1e6,
        "gigabytes_sent_by_all_in_a_pass": steps * hosts * sent / 1e9,
    }


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--layers", default="128-64-32")
    arguments.add_argument("--gigabits", type=float, default=10, help="a host's link, each way")
    arguments.add_argument("--latency", type=float, default=100, help="microseconds, one way")
    given = arguments.parse_args()
    train = load_split(given.data).train
    corpus = train.take(np.random.default_rng(given.seed).permutation(len(train))[:SAMPLE])
    key, model = jax.random.key(given.seed), pt.models.dpfa([*map(int, given.layers.split("-"))])

    measured = {"gibbs": gibbs_costs(key, model, corpus), "sgnht": sgnht_costs(key, model, corpus)}
    for name, cost in measured.items():
        report(
            measured=f"{name} {given.layers}",
            tokens_per_document=corpus.num_tokens / len(corpus),
            microseconds_per_document=1e6 * cost.document_seconds,
            fixed_ms=1e3 * cost.fixed_seconds,
            statistics_megabytes=cost.statistics_bytes / 1e6,
        )
    local = loopback(measured["gibbs"].statistics_bytes)
    link = Link(
        max(local.hop_seconds, given.latency / 1e6),
        min(local.bytes_per_second, given.gigabits * 1e9 / 8),
    )
    report(assumed="link", hop_ms=1e3 * link.hop_seconds, gigabits=8e-9 * link.bytes_per_second)
    for name, rows in [("gibbs", DOCUMENTS), *(("sgnht", size) for size in BATCH_SIZES)]:
        for hosts in HOSTS:
            figures = estimate(measured[name], link, hosts, rows)
            report(estimate=name, documents_in_a_step=rows, hosts=hosts, **figures)


if __name__ == "__main__":
    main()
