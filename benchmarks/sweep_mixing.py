"""What DPFA 128-64-32 gains or loses by redrawing its belief net at some sweeps only.

Each scan goes on from one warm state for the same processor time, and is compared with redrawing
everything at every sweep. For each kind of quantity there are two ratios, and higher is better:

- `effective`, of the bulk effective sample sizes, averaged over the quantity's elements;
- `distance`, of the mean squared changes over a tenth of the run. A slow quantity has a few
  effective draws under any scan, and only this shows how fast it moves.
"""

import time
from collections import defaultdict
from functools import partial

import arviz
import jax
import numpy as np
from common import load_split, parser, report

import ppl_topics as pt
from ppl_topics import ops
from ppl_topics.families.factor.methods import gibbs

WARMUP, SWEEPS_PER_DRAW, LAGS, MOST_ELEMENTS = 400, 3, 10, 128
PLAIN = gibbs.NetScan(every=1, overshoot=0.0)
SITES = "topic_shape", "weights_1", "bias_1", "weights_2"


@jax.jit
def advance(
    state: gibbs.GibbsState, batch: ops.Batch, scan: gibbs.NetScan, sweeps: int
) -> gibbs.GibbsState:
    step = partial(gibbs.step, batch=batch, scan=scan)
    return jax.lax.fori_loop(0, sweeps, lambda _, state: step(state), state)


def quantities(state: gibbs.GibbsState) -> dict[str, np.ndarray]:
    gates = np.asarray(state.local.gates, np.float32)
    found = {name: state.z[name] for name in SITES} | state.stats
    found |= {"prevalence": state.prevalence, "gate_rates": gates.mean(0)}
    found["gate_covariances"] = np.cov(gates.T)[np.triu_indices(gates.shape[1], 1)]
    return {name: np.ravel(x) for name, x in found.items()}


def run(
    start: gibbs.GibbsState, batch: ops.Batch, scans: list[gibbs.NetScan], seconds: float
) -> list[dict[str, np.ndarray]]:
    """The scan that has had the least time goes next."""
    states, spent = [start] * len(scans), np.zeros(len(scans))
    traces = [defaultdict(list) for _ in scans]
    while spent[i := spent.argmin()] < seconds:
        began = time.process_time()
        states[i] = jax.block_until_ready(advance(states[i], batch, scans[i], SWEEPS_PER_DRAW))
        spent[i] += time.process_time() - began
        for name, value in quantities(states[i]).items():
            traces[i][name].append(value)
    return [{name: np.stack(x) for name, x in trace.items()} for trace in traces]


def effective(trace: np.ndarray) -> float:
    some = trace[None, :, :: -(-trace.shape[1] // MOST_ELEMENTS)]
    return float(arviz.ess(arviz.from_dict({"posterior": {"x": some}}))["x"].mean())


def distance(trace: np.ndarray) -> np.ndarray:
    lag = round(len(trace) / LAGS)
    return np.mean((trace[lag:] - trace[:-lag]) ** 2, axis=0)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--documents", type=int, help="use only so many, chosen at random")
    arguments.add_argument("--seconds", type=float, default=200, help="for each scan")
    arguments.add_argument("--every", type=int, nargs="+", default=[2, 4])
    given = arguments.parse_args()
    corpus = load_split(given.data, validation=given.validation).train
    corpus = corpus.take(np.random.default_rng(0).permutation(len(corpus))[: given.documents])
    model, method = pt.models.dpfa((128, 64, 32)), gibbs.GibbsMethod()
    batch = jax.device_put(method.prepare(model, corpus))
    state = method.init(jax.random.key(given.seed), model, corpus.counts.shape, WARMUP)
    state = jax.block_until_ready(advance(state, batch, gibbs.net_scan(state.model), WARMUP))

    scans = [gibbs.NetScan(every) for every in given.every]
    plain, *others = run(state, batch, [PLAIN, *scans], given.seconds)
    for scan, traces in zip(scans, others, strict=True):
        for name, trace in traces.items():
            report(
                every=scan.every,
                quantity=name,
                sweeps=len(trace) / len(plain[name]),
                plain_effective=effective(plain[name]),
                effective=effective(trace) / effective(plain[name]),
                distance=float(np.nanmedian(distance(trace) / distance(plain[name]))),
            )


if __name__ == "__main__":
    main()
