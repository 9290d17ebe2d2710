"""log Z(D) at every length, with the checks that say whether to trust it.

Few units are enumerated. Otherwise the states around the known modes are summed exactly, which is
a lower bound, and annealing estimates the rest. Annealing's own estimate of the whole is the check:
where it falls short of that total it has missed a mode, and may have missed unknown ones too.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from scipy.special import logsumexp

from ppl_topics.distributions.replicated_softmax import Layer
from ppl_topics.families.rsm import states
from ppl_topics.families.rsm.minibatches import draw_counts
from ppl_topics.ops.softmax_units import SoftmaxTables, flip_units, softmax_tables
from ppl_topics.samplers.ais import anneal, summarise

MAX_ENUMERATED = 20
TOLERANCE = 0.5  # nats
_STAGE = 0.02  # a stage multiplies the length by about exp(_STAGE)
_SHORT = 2.0  # below this length, the stages are evenly spaced


class Runs(NamedTuple):
    """Annealing runs at one length."""

    units: np.ndarray  # (runs, units)
    log_weights: np.ndarray  # (runs,): their mean weight estimates Z


# (key, layer, each run's shift, rising lengths, steps) to the runs at each of those lengths
type Annealer = Callable[[jax.Array, Layer, np.ndarray, np.ndarray, int], Iterator[Runs]]


class Mixture(NamedTuple):
    """Z = Σ_c exp(log_weights_c) Z(shifts_c): one term, or one for each label."""

    shifts: np.ndarray  # (components, units)
    log_weights: np.ndarray  # (components,)

    def log_sum(self, known: states.States, lengths: np.ndarray) -> np.ndarray:
        sums = np.stack([known.log_sum(lengths, shift) for shift in self.shifts], axis=1)
        return logsumexp(sums + self.log_weights, axis=1)


def enumerated(every: states.States, mixture: Mixture, lengths: np.ndarray) -> pd.DataFrame:
    exact = mixture.log_sum(every, lengths)
    return _table(lengths, exact, np.zeros(len(lengths)), np.inf, exact, exact, False)


def estimated(
    key: jax.Array,
    layer: Layer,
    known: states.States,
    mixture: Mixture,
    lengths: np.ndarray,
    *,
    annealer: Annealer,
    runs: int,
    steps: int,
) -> pd.DataFrame:
    """`lengths` are distinct and rising. Each of the `runs` has a chain for every component."""
    shifts, summed = np.tile(mixture.shifts, (runs, 1)), np.sort(states.names(known.units))
    whole, rest = np.empty((2, len(lengths), runs))
    for i, found in enumerate(annealer(key, layer, shifts, lengths, steps)):
        log_weights = found.log_weights.reshape(runs, -1) + mixture.log_weights
        ends = states.names(found.units).reshape(runs, -1)
        counted = summed[np.searchsorted(summed, ends) % len(summed)] == ends
        whole[i] = np.logaddexp.reduce(log_weights, axis=1)
        rest[i] = np.logaddexp.reduce(np.where(counted, -np.inf, log_weights), axis=1)

    bound = mixture.log_sum(known, lengths)
    alone, total = summarise(whole), summarise(np.logaddexp(bound[:, None], rest))
    log_z = np.maximum(total.log_z, bound)  # only rounding could put it below
    disagree = np.abs(log_z - alone.log_z) > TOLERANCE + 3 * np.minimum(alone.std_error, TOLERANCE)
    flagged = disagree | (total.std_error > TOLERANCE)
    return _table(lengths, log_z, total.std_error, alone.ess, alone.log_z, bound, flagged)


def _table(lengths: np.ndarray, *columns: object) -> pd.DataFrame:
    names = "log_z", "std_error", "ess", "annealed", "lower_bound", "flagged"
    return pd.DataFrame(dict(zip(names, columns, strict=True)), pd.Index(lengths, name="length"))


def along_length(
    key: jax.Array, layer: Layer, shifts: np.ndarray, lengths: np.ndarray, steps: int
) -> Iterator[Runs]:
    """Anneal from length 0, where the units are independent, with `steps` sweeps in each stage.

    The stages are the same whatever is asked for, so one length's result never depends on another.
    """
    tables = softmax_tables(layer.weights, layer.word_bias)
    bias, shift = jnp.asarray(layer.hidden_bias, jnp.float32), jnp.asarray(shifts, jnp.float32)
    start_key, key = jax.random.split(key)
    chains = _start(start_key, tables, bias, shift)
    log_weights, stage = np.logaddexp(0, shifts).sum(1), 0
    for length in lengths:
        while _stage_length(stage + 1) <= length:
            schedule = _stage_length(np.linspace(stage, stage + 1, steps + 1)).astype(np.float32)
            chains, gain = _run_stage(key, stage, tables, bias, shift, chains, schedule)
            log_weights, stage = log_weights + np.asarray(gain), stage + 1
        units, scores = jax.device_get(chains)
        yield Runs(units, log_weights + (length - _stage_length(stage)) * scores.astype(float))


def _stage_length(stage: np.ndarray | int) -> np.ndarray:
    return (_SHORT * np.expm1(_STAGE * stage)).astype(np.float32).astype(float)


@jax.jit
def _start(key: jax.Array, tables: SoftmaxTables, bias: jax.Array, shift: jax.Array) -> tuple:
    """One sweep at length 0 is an exact draw."""
    flipped = flip_units(key, tables, jnp.zeros(shift.shape, bool), shift, 0.0)
    return flipped.units, flipped.units @ bias + flipped.log_total


@jax.jit
def _run_stage(
    key: jax.Array,
    stage: int,
    tables: SoftmaxTables,
    bias: jax.Array,
    shift: jax.Array,
    chains: tuple,
    schedule: jax.Array,
) -> tuple:
    def advance(key: jax.Array, chains: tuple, step: jax.Array) -> tuple:
        old, new = schedule[step], schedule[step + 1]
        flipped = flip_units(key, tables, chains[0], new * bias + shift, new)
        return (flipped.units, flipped.units @ bias + flipped.log_total), (new - old) * chains[1]

    return anneal(jax.random.fold_in(key, stage), chains, advance, len(schedule) - 1)


def per_length(
    key: jax.Array, layer: Layer, shifts: np.ndarray, lengths: np.ndarray, steps: int
) -> Iterator[Runs]:
    """The published method: for each length, block Gibbs on the energy times β, from 0 to 1."""
    single = Layer(*(jnp.asarray(x, jnp.float32) for x in layer))
    shift = jnp.asarray(shifts, jnp.float32)
    for length in map(int, lengths):
        blank_words = jnp.zeros(1 << length.bit_length(), jnp.int32)
        found = _temper_energy(
            jax.random.fold_in(key, length), single, shift, length, blank_words, steps
        )
        uniform = shifts.shape[1] * np.log(2) + length * np.log(len(layer.word_bias))
        yield Runs(np.asarray(found[0]), uniform + np.asarray(found[1], float))


@jax.jit
def _temper_energy(
    key: jax.Array,
    layer: Layer,
    shift: jax.Array,
    length: int,
    blank_words: jax.Array,
    steps: int,
) -> tuple[jax.Array, jax.Array]:
    lengths = jnp.full(len(shift), length, jnp.float32)

    def advance(key: jax.Array, units: jax.Array, step: jax.Array) -> tuple:
        old, new = jnp.float32(step / steps), jnp.float32((step + 1) / steps)
        word_key, unit_key = jax.random.split(key)
        counts = draw_counts(word_key, old * layer.word_logits(units), lengths, blank_words)
        inputs = layer.inputs(counts, lengths) + shift
        gain = (jax.nn.softplus(new * inputs) - jax.nn.softplus(old * inputs)).sum(1)
        units = jax.random.bernoulli(unit_key, jax.nn.sigmoid(new * inputs))
        return units, gain + (new - old) * (counts @ layer.word_bias)

    start_key, key = jax.random.split(key)
    return anneal(key, jax.random.bernoulli(start_key, 0.5, shift.shape), advance, steps)
