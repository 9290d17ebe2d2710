"""Short chains on random halves of the documents, which give every summary a sampling error.

A half starts from the fit's topics, or from its own versions of them, so they keep their ids. See
`results/halves.py` for their use.
"""

import itertools
import time
import zlib
from collections.abc import Generator, Iterator
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from ppl_topics import ops
from ppl_topics.corpus import AnyCorpus, Corpus
from ppl_topics.errors import InputError, one_of, warn
from ppl_topics.evaluation.topics.support import SAME
from ppl_topics.families.registry import family_of
from ppl_topics.fitting.chains import Status, block_length, draw_of
from ppl_topics.fitting.hosts import Hosts
from ppl_topics.models.hyperparameters import TINY, Params
from ppl_topics.results.halves import FRESH_SIMILARITY
from ppl_topics.results.tree import Alignment
from ppl_topics.runtime.abilities import Explores
from ppl_topics.runtime.consensus import pairs
from ppl_topics.runtime.family import normalised
from ppl_topics.runtime.feeds import padded
from ppl_topics.runtime.memory import runs_together
from ppl_topics.runtime.run import Plan, Run, Split
from ppl_topics.runtime.together import run_each

SWEEPS = 90  # in each half
HELD_SWEEPS = 15  # the first, in which the topics stay still while the documents settle
AVERAGED_SWEEPS = 40  # the last
MOST_TOKENS = 2_000_000  # in a half, on average; a larger corpus gives disjoint subsamples

_FEWEST_UNITS = 4
_SHORT_RUN = 20  # its cost in sweeps
_STREAM = 2**31 + 1  # of random numbers: no chain has it, and nor does `reading_key`


class _Half(NamedTuple):
    state: Any
    data: tuple[ops.Batch, jax.Array]
    fresh: np.ndarray  # the topics of its own short run


class Splitter:
    """Divides the sampled units, which are documents or the values of the column `cluster`."""

    def __init__(self, plan: Plan, corpus: AnyCorpus[Corpus]) -> None:
        self.corpus, self._seed = corpus, plan.seed
        self._codes = None if plan.cluster is None else _cluster_codes(corpus, plan.cluster)
        self._units = len(corpus) if self._codes is None else int(self._codes.max()) + 1
        self.possible = self._units >= _FEWEST_UNITS
        if not self.possible and (plan.cluster is not None or plan.half_samples):
            what = "documents" if plan.cluster is None else f"values of {plan.cluster!r}"
            raise InputError(
                f"Half-samples need at least {_FEWEST_UNITS} {what}, and there are {self._units}: "
                "leave out cluster and half_samples."
            )
        affordable = max(self._units * MOST_TOKENS // corpus.num_tokens, _FEWEST_UNITS // 2)
        self._chosen = min(2 * affordable, self._units)
        self.fraction = self._chosen / self._units / 2

    def fingerprint(self) -> int | None:
        return None if self._codes is None else zlib.crc32(self._codes.tobytes())

    def members(self, split: int) -> np.ndarray:
        """Each document's half, 0 or 1; or -1 for neither."""
        rng, half = np.random.default_rng([self._seed, split, 2]), np.full(self._units, -1, np.int8)
        chosen = rng.choice(self._units, self._chosen, replace=False)
        half[chosen] = (np.arange(self._chosen) + rng.integers(2)) % 2  # an odd one goes to either
        return half if self._codes is None else half[self._codes]


def _cluster_codes(corpus: AnyCorpus[Corpus], name: str) -> np.ndarray:
    columns = {str(label): label for label in corpus.metadata.columns}
    if not columns:
        raise InputError(
            f"These documents have no metadata, so cluster={name!r} names nothing: give documents "
            "that have the column."
        )
    values = corpus.metadata[columns[one_of("metadata column", name, columns)]]
    if values.ndim > 1:
        raise InputError(f"Several columns are called {name!r}: rename one.")
    if missing := int(values.isna().sum()):
        raise InputError(
            f"cluster={name!r} is missing for {missing:,} documents: give each a value, which may "
            "be its own, or leave them out."
        )
    return pd.factorize(values.astype(str))[0].astype(np.int64)


def cost_in_sweeps(plan: Plan, splitter: Splitter) -> float:
    """Of one chain over the whole corpus."""
    return plan.splits * 2 * splitter.fraction * (SWEEPS + _SHORT_RUN) if splitter.possible else 0


def half_sample(
    run: Run, splitter: Splitter, hosts: Hosts, alignment: Alignment, means: Params
) -> Iterator[Status]:
    """Brings `run.splits` up to date, in order. `means` has each chain's mean globals."""
    local, steps, chain = hosts.local(run), run.position.steps, alignment.reference_chain
    plan, total = local.plan, 2 * SWEEPS * run.plan.splits
    start = jax.device_get(local.position.states[chain].z)
    pooled = _pooled_topics(means["topic_word"], alignment)
    root = jax.random.fold_in(jax.random.key(plan.seed, impl="threefry2x32"), _STREAM)
    rows = [
        [np.flatnonzero(member == half) for half in (0, 1)]
        for member in map(splitter.members, range(plan.splits))
    ]
    # One shape for all, and a round one, so that it is compiled once.
    size = max(len(half) for pair in rows for half in pair)
    tokens = max(int(splitter.corpus.lengths_of(half).sum()) for pair in rows for half in pair)
    shape = size, 1 << tokens.bit_length()

    def prepared(index: int) -> _Half:
        half, rng = rows[index // 2][index % 2], np.random.default_rng([plan.seed, index, 3])
        part = _blinded(splitter.corpus.take(half), rng)
        topics, fresh = _own_start(plan, part, pooled, int(rng.integers(2**31)), size)
        state = plan.method.init(
            jax.random.fold_in(root, index), plan.model, (size, plan.shape[1]), 0
        )
        state = state._replace(z=jax.device_put(start | {"topic_word": topics}))
        return _Half(state, _padded_batch(plan, part, half, shape), fresh)

    together, done = runs_together(family_of(plan.model), plan), [x.step for x in run.splits]
    wanted = [number for number in range(plan.splits) if done[number : number + 1] != [steps]]
    # Two halves need the memory of one chain.
    for numbers in itertools.batched(wanted, plan.num_chains if together else 1):
        halves = [prepared(2 * number + side) for number in numbers for side in (0, 1)]
        status = Status("halves", "half-samples", 2 * numbers[0] * SWEEPS, total)
        found = yield from _chain_means(plan, halves, together, hosts, status)
        if not all(np.isfinite(values).all() for values in found.values()):
            warn(f"A half-sample diverged, so the fit has none. {plan.method.divergence_advice}")
            run.splits = ()
            return
        for place, number in enumerate(numbers):
            split = Split(steps, chain, {name: values[place] for name, values in found.items()})
            run.splits = (*run.splits[:number], split, *run.splits[number + 1 :])
    yield Status("halves", "half-samples", total, total)


def _pooled_topics(topic_word: np.ndarray, alignment: Alignment) -> np.ndarray:
    """Each topic's mean over the chains that match it closely, in the reference chain's order."""
    aligned = np.take_along_axis(topic_word, alignment.source_topic[..., None], axis=1)
    pooled = np.einsum("ck,ckv->kv", alignment.close / alignment.close.sum(0), aligned)
    return pooled[alignment.source_topic[alignment.reference_chain].argsort()].astype(np.float32)


def _blinded(part: Corpus, rng: np.random.Generator) -> Corpus:
    """With its metadata shuffled, or topics would lean toward the effects measured under them."""
    part.metadata = part.metadata.iloc[rng.permutation(len(part))].set_axis(part.ids)
    return part


def _own_start(
    plan: Plan, part: Corpus, topics: np.ndarray, seed: int, rows: int
) -> tuple[np.ndarray, np.ndarray]:
    """The topics, each replaced by a fresh run's if that is the same topic.

    Chains move slowly where the topics are least determined, so halves that all began at the fit
    would vary too little. Also returns all the fresh run's topics, matched one to one.
    """
    family = family_of(plan.model)
    if not isinstance(family, Explores) or not part.num_tokens:
        return topics, np.zeros_like(topics)
    words, roots = family.short_run(part, seed, rows)
    found, mass = normalised(np.square(roots, dtype=float)), topics[:, words].sum(1, keepdims=True)
    # Rounded, since a matrix product's last digits depend on the number of threads.
    table = (np.sqrt(topics[:, words] / mass) @ np.sqrt(found).T).round(4)
    match, fresh = pairs(table, len(plan.model.topic_names)), topics.copy()
    fresh[:, words] = np.maximum(found[match] * mass, TINY)
    best = np.maximum(table.max(1), table.max(0)[match])
    same = table[np.arange(len(table)), match] >= np.maximum(best, SAME)
    return np.where(same[:, None], fresh, topics), fresh


def _padded_batch(
    plan: Plan, part: Corpus, rows: np.ndarray, shape: tuple[int, int]
) -> tuple[ops.Batch, jax.Array]:
    """Also which of its rows are documents. These keep the streams that they have in the whole."""
    batch, slots = plan.method.prepare(plan.model, part), np.arange(shape[0])
    batch.streams[:, 0] = rows
    batch, present = batch.take(slots % len(rows)), slots < len(rows)
    batch = batch._replace(words=padded(batch.words, shape[1]), lengths=batch.lengths * present)
    return jax.device_put((batch, present))


def _chain_means(
    plan: Plan, halves: list[_Half], together: bool, hosts: Hosts, status: Status
) -> Generator[Status, None, Params]:
    """(split, 2, ...) for each variable."""
    first, done, block = halves[0], 0, 1
    zeros = jax.device_put(
        {name: np.zeros(x.shape, "f") for name, x in draw_of(first.state).items()}
    )
    ops.compile_ahead(_run_half_block, plan.method, first.state, zeros, first.data, 0, 1)
    carried = [(half.state, zeros) for half in halves]
    while done < SWEEPS:
        yield status._replace(done=status.done + done * len(halves))
        began, stop = time.perf_counter(), min(done + block, SWEEPS)
        calls = [(*x, half.data, done, stop) for x, half in zip(carried, halves, strict=True)]
        carried = run_each(_run_half_block, plan.method, calls, together)
        block = block_length(hosts.largest(time.perf_counter() - began) / (stop - done))
        done = stop

    def paired(*values: np.ndarray) -> np.ndarray:
        return np.stack(values).reshape(-1, 2, *values[0].shape)

    sums = jax.tree.map(paired, *jax.device_get([own for _, own in carried]))
    means, fresh = (
        {name: x / AVERAGED_SWEEPS for name, x in sums.items()},
        paired(*(x.fresh for x in halves)),
    )
    return means | {FRESH_SIMILARITY: np.sqrt(fresh * means["topic_word"][:, ::-1]).sum(-1)}


@partial(jax.jit, static_argnames="method")
def _run_half_block(method: Any, state: Any, sums: Params, data: Any, first: int, stop: int) -> Any:
    def sweep(number: jax.Array, carry: Any) -> Any:
        before, sums = carry
        state = method.advance(before, *data)
        topics = jnp.where(number < HELD_SWEEPS, before.z["topic_word"], state.z["topic_word"])
        state = state._replace(z=state.z | {"topic_word": topics})
        weight = number >= SWEEPS - AVERAGED_SWEEPS
        return state, {name: sums[name] + weight * x for name, x in draw_of(state).items()}

    return jax.lax.fori_loop(first, stop, sweep, (state, sums))
