"""Sets of states of the hidden units, with their scores g(h) in double precision."""

from typing import NamedTuple

import jax
import numpy as np
from scipy.special import logsumexp, softmax

from ppl_topics.distributions.replicated_softmax import Layer, all_states
from ppl_topics.ops.softmax_units import flip_units, softmax_tables

_ROWS_AT_ONCE = 512
_FROZEN = 1e6  # a length at which Gibbs sampling only climbs
_CLIMBING_SWEEPS = 12
_WORD_STARTS = 2048
_COOLING = np.geomspace(2, 2000, 24)
_ROUNDS, _EXPANDED, _KEPT = 8, 256, 1 << 15


class States(NamedTuple):
    """Distinct states."""

    units: np.ndarray  # (states, units) bool
    scores: np.ndarray  # (states,)

    def log_sum(self, lengths: np.ndarray, shift: np.ndarray) -> np.ndarray:
        """log Σ exp(D g(h) + shift·h) at each length: log Z, or a lower bound on it."""
        offsets = self.units @ shift if shift.any() else 0.0
        sums = np.empty(len(lengths))
        for i, length in enumerate(lengths):
            terms = length * self.scores + offsets
            peak = terms.max()
            sums[i] = peak + np.log(np.exp(terms[terms > peak - 50] - peak).sum())
        return sums


def names(units: np.ndarray) -> np.ndarray:
    """Each state as one sortable value."""
    packed = np.ascontiguousarray(np.packbits(units, axis=-1))
    return packed.view(f"V{packed.shape[-1]}")[..., 0]


def scored(layer: Layer, units: np.ndarray) -> States:
    units = units[np.unique(names(units), return_index=True)[1]]
    parts = np.split(units, range(_ROWS_AT_ONCE, len(units), _ROWS_AT_ONCE))
    totals = np.concatenate([logsumexp(layer.word_logits(part), axis=1) for part in parts])
    return States(units, units @ layer.hidden_bias + totals)


def every_state(layer: Layer) -> States:
    """A state's word weights are a product over its two halves, so one matmul sums them all."""
    size = len(layer.hidden_bias)
    low = layer.word_bias + all_states(size // 2) @ layer.weights[: size // 2]
    high = all_states(size - size // 2) @ layer.weights[size // 2 :]
    low_peak, high_peak = low.max(1, keepdims=True), high.max(1, keepdims=True)
    totals, units = np.exp(high - high_peak) @ np.exp(low - low_peak).T, all_states(size)
    if totals.min() < 1e-280:  # the halves cancel beyond the range of a float
        return scored(layer, units)
    return States(
        units, units @ layer.hidden_bias + (np.log(totals) + high_peak + low_peak.T).ravel()
    )


def find_modes(key: jax.Array, layer: Layer, starts: np.ndarray) -> States:
    """Climb from `starts`, from single words and from random states; add the best neighbours."""
    by_word, floors = layer.one_word_states()
    starts = np.concatenate([starts, by_word[np.argsort(-floors, kind="stable")[:_WORD_STARTS]]])
    climb_key, cool_key, start_key = jax.random.split(key, 3)
    scattered = jax.random.bernoulli(start_key, 0.5, (_ROWS_AT_ONCE, starts.shape[1]))
    peaks = [_cool(cool_key, layer, scattered, np.append(_COOLING, _FROZEN), 2)]
    for first in range(0, len(starts), _ROWS_AT_ONCE):
        block = np.resize(starts[first : first + _ROWS_AT_ONCE], scattered.shape)
        peaks.append(_cool(climb_key, layer, block, np.array([_FROZEN]), _CLIMBING_SWEEPS))
    return _with_neighbours(layer, scored(layer, np.concatenate(peaks)))


@jax.jit
def _sweep(key: jax.Array, layer: Layer, units: jax.Array, length: float, sweeps: int) -> jax.Array:
    tables = softmax_tables(layer.weights, layer.word_bias)
    return flip_units(key, tables, units, length * layer.hidden_bias, length, sweeps).units


def _cool(
    key: jax.Array, layer: Layer, units: jax.Array | np.ndarray, lengths: np.ndarray, sweeps: int
) -> np.ndarray:
    for step_key, length in zip(jax.random.split(key, len(lengths)), lengths, strict=True):
        units = _sweep(step_key, layer, units, float(length), sweeps)
    return np.asarray(units)


def _with_neighbours(layer: Layer, known: States) -> States:
    """Best-first search: a mode's mass at finite length lies mostly a few flips from it."""
    up, down, flips = np.exp(layer.weights), np.exp(-layer.weights), np.eye(len(layer.weights))
    expanded = names(known.units[:0])
    for _ in range(_ROUNDS):
        waiting = np.flatnonzero(~np.isin(names(known.units), expanded))
        best = waiting[np.argsort(-known.scores[waiting], kind="stable")[:_EXPANDED]]
        units = known.units[best]
        words = softmax(layer.word_logits(units), axis=1)
        change = np.log(np.where(units, words @ down.T, words @ up.T))
        scores = known.scores[best, None] + change + np.where(units, -1, 1) * layer.hidden_bias
        neighbours = (units[:, None] ^ flips.astype(bool)).reshape(-1, units.shape[1])
        known = _best(np.concatenate([known.units, neighbours]), np.append(known.scores, scores))
        expanded = np.append(expanded, names(units))
    return known


def _best(units: np.ndarray, scores: np.ndarray) -> States:
    distinct = np.unique(names(units), return_index=True)[1]
    kept = distinct[np.argsort(-scores[distinct], kind="stable")[:_KEPT]]
    return States(units[kept], scores[kept])
