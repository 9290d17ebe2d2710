"""nHDP's greedy subtrees and their mean-field updates, over each document's distinct words.

A node's gain can only fall as the subtree grows, so a gain is worked out again only when its old
value leads. Arrays over words are padded to a multiple of the width, with counts of zero.
"""

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ppl_topics.ops.constants import EMPTY_TOTAL, LEAST_GAIN, LEAST_LOG_PATH, TOLERANCE, UNUSED
from ppl_topics.ops.trees import ROOT, Tree
from ppl_topics.ops.tuned import bridge, lanes
from ppl_topics.ops.tuned.elementary import ZERO, f32, log
from ppl_topics.ops.tuned.formulas import multiply_add
from ppl_topics.ops.tuned.intrinsics import inline, internal

_WIDTH = 16
_CHUNK = 8
_NEVER = -1  # the round in which a gain was last worked out


@internal
def _digamma(x: float) -> float:
    shift = 0.0
    while x < 4:
        shift, x = shift + 1 / x, x + 1
    square = 1 / (x * x)
    return math.log(x) - 0.5 / x - square * (1 / 12 - square * (1 / 120 - square / 252)) - shift


@inline
def _expected_logs(first: float, second: float) -> tuple[float, float]:
    """E log v and E log(1 - v), for a Beta variable."""
    both = _digamma(first + second)
    return _digamma(first) - both, _digamma(second) - both


@inline
def _dot(first: Any, second: Any) -> float:
    running = lanes.fill(ZERO, _WIDTH)
    for i in range(0, len(first), _WIDTH):
        left, right = lanes.load(first, i, _WIDTH), lanes.load(second, i, _WIDTH)
        running = multiply_add(left, right, running)
    return np.float64(lanes.total(running))


@internal
def _log_total(counts: Any, totals: Any, path: Any, weights: Any, scratch: Any) -> float:
    """Σ count · log(total), if a node with this path and these weights were added."""
    for i in range(len(counts)):
        scratch[i] = log(totals[i] + path * weights[i])
    return _dot(counts, scratch)


@internal
def _add(totals: Any, path: Any, weights: Any) -> None:
    for i in range(len(totals)):
        totals[i] += path * weights[i]


@inline
def _fill(values: Any, value: Any) -> None:
    for i in range(len(values)):
        values[i] = value


@internal
def _choose(shared: Any, words: Any, counts: Any, weights: Any, nodes: Any) -> int:
    """Fills `nodes`, and the rows of `weights` for every node that was tried. Returns how many."""
    parents, inner, word_weights, log_branches, prior = shared
    take, leave = _expected_logs(1.0, np.float64(prior[0]))
    stop, go_on = _expected_logs(np.float64(prior[1]), np.float64(prior[2]))
    totals, scratch = np.empty(len(counts), f32), np.empty(len(counts), f32)
    _fill(totals, f32(EMPTY_TOTAL))
    gains, rounds = np.empty(len(parents)), np.empty(len(parents), np.int64)
    offered, size = np.empty(len(parents), np.int64), 0
    entries = np.empty(len(parents) + 1)  # E log of the way to a next child; the root's is last
    entries[ROOT], newest, choices, before = take, ROOT, 0.0, 0.0
    for count in counts:
        before += count * math.log(EMPTY_TOTAL)

    for slot in range(len(nodes)):
        for node in range(len(parents) if newest < inner else 0):
            if parents[node] == newest:
                offered[size], gains[node], rounds[node] = node, np.inf, _NEVER
                size += 1
        while True:
            lead = 0
            for i in range(1, size):
                lead = i if gains[offered[i]] > gains[offered[lead]] else lead
            best = offered[lead]
            reach, own = entries[parents[best]], weights[best]
            path = f32(math.exp(max(reach + (stop if best < inner else 0.0), LEAST_LOG_PATH)))
            if rounds[best] == slot:
                break
            for i in range(len(words) if rounds[best] == _NEVER else 0):
                own[i] = word_weights[best, words[i]]
            after = _log_total(counts, totals, path, own, scratch)
            gains[best], rounds[best] = after - before + log_branches[best], slot
        if not gains[best] > LEAST_GAIN * abs(before + choices):
            return slot
        _add(totals, path, own)
        before, choices = before + gains[best] - log_branches[best], choices + log_branches[best]
        entries[best], entries[parents[best]] = reach + go_on + take, reach + leave
        nodes[slot], newest, gains[best] = best, best, -np.inf
    return len(nodes)


@inline
def _find_paths(shared: Any, nodes: Any, mass: Any, log_paths: Any, work: Any) -> None:
    """A parent's slot, like an earlier sibling's, always comes first."""
    parents, inner, _, _, prior = shared
    below, later, entries = work[0], work[1], work[2]
    below[ROOT] = entries[ROOT] = 0.0
    for node in nodes:
        below[node] = 0.0
    for slot in range(len(nodes) - 1, -1, -1):
        node = nodes[slot]
        later[node] = below[parents[node]]
        below[parents[node]] += mass[slot] + below[node]
    for slot in range(len(nodes)):
        node, own = nodes[slot], np.float64(mass[slot])
        take, leave = _expected_logs(1 + own + below[node], prior[0] + later[node])
        reach = entries[parents[node]] + take
        entries[parents[node]] += leave
        if node < inner:
            stop, go_on = _expected_logs(prior[1] + own, prior[2] + below[node])
            entries[node], reach = reach + go_on, reach + stop
        log_paths[slot] = max(reach, LEAST_LOG_PATH)


@internal
def _settle(shared: Any, counts: Any, weights: Any, updates: int, found: Any) -> float:
    """Fills `found` but for its nodes, and returns Σ count · log(total)."""
    nodes, log_paths, mass, ratios = found
    totals, work = np.empty(len(counts), f32), np.empty((3, len(weights) + 1))
    for _ in range(updates + 1):
        _find_paths(shared, nodes, mass, log_paths, work)
        _fill(totals, f32(EMPTY_TOTAL))
        for slot in range(len(nodes)):
            _add(totals, f32(math.exp(log_paths[slot])), weights[nodes[slot]])
        for i in range(len(counts)):
            ratios[i] = counts[i] / totals[i]
        moved = tokens = 0.0
        for slot in range(len(nodes)):
            new = math.exp(log_paths[slot]) * _dot(weights[nodes[slot]], ratios)
            moved, tokens, mass[slot] = moved + abs(new - mass[slot]), tokens + new, new
        if moved <= TOLERANCE * tokens:
            break
    return _log_total(counts, totals, ZERO, counts, totals)


@inline
def _distinct(dense: Any, words: Any, counts: Any) -> tuple[int, int]:
    """Fills `words` and `counts`. Returns how many there are, without and with the padding."""
    size = 0
    for word in range(len(dense)):
        if dense[word] > 0:
            words[size], counts[size] = word, dense[word]
            size += 1
    padded = size + -size % _WIDTH
    for i in range(size, padded):
        words[i], counts[i] = 0, ZERO
    return size, padded


@bridge.Kernel
def _fit_subtrees(frame: int, start: int, stop: int) -> int:
    parents, sizes = bridge.int_vector(frame, 0), bridge.int_vector(frame, 1)
    word_weights, log_branches = bridge.float_matrix(frame, 2), bridge.float_vector(frame, 3)
    prior, dense = bridge.float_vector(frame, 4), bridge.float_matrix(frame, 5)
    nodes, log_paths = bridge.int_matrix(frame, 6), bridge.float_matrix(frame, 7)
    mass, all_ratios = bridge.float_matrix(frame, 8), bridge.float_matrix(frame, 9)
    log_total = bridge.float_vector(frame, 10)
    shared, room = (parents, sizes[0], word_weights, log_branches, prior), dense.shape[1] + _WIDTH
    words, counts, ratios = np.empty(room, np.int64), np.empty(room, f32), np.empty(room, f32)

    for row in range(start, stop):
        size, padded = _distinct(dense[row], words, counts)
        for slot in range(nodes.shape[1]):
            nodes[row, slot], log_paths[row, slot], mass[row, slot] = UNUSED, ZERO, ZERO
        weights = np.empty((len(parents), padded), f32)
        chosen = _choose(shared, words[:padded], counts[:padded], weights, nodes[row])
        found = nodes[row][:chosen], log_paths[row], mass[row], ratios
        log_total[row] = _settle(shared, counts[:padded], weights, sizes[1], found)
        _fill(all_ratios[row], ZERO)
        for i in range(size):
            all_ratios[row, words[i]] = ratios[i]
    return bridge.DONE


def fit_subtrees(
    tree: Tree,
    word_weights: jax.Array,
    log_branches: jax.Array,
    prior: jax.Array,
    counts: jax.Array,
    updates: jax.Array,
    slots: int,
) -> Sequence[jax.Array]:
    arrays, by_slot = (word_weights, log_branches, prior), (len(counts), slots)
    return _fit_subtrees(
        [jnp.asarray(tree.parents), jnp.stack([jnp.int32(tree.inner), updates]), *arrays, counts],
        [
            jax.ShapeDtypeStruct(by_slot, jnp.int32),
            jax.ShapeDtypeStruct(by_slot, jnp.float32),
            jax.ShapeDtypeStruct(by_slot, jnp.float32),
            jax.ShapeDtypeStruct(counts.shape, jnp.float32),
            jax.ShapeDtypeStruct(counts.shape[:1], jnp.float32),
        ],
        items=len(counts),
        chunk=_CHUNK,
    )
