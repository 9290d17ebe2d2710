"""Finds which axes of a user's sites run over the topics, and which topics it treats alike.

A fit renumbers each chain's topics. That is right only if moving those axes with them gives the
same model, so it is tried: a swap and a rotation together make every order.
"""

import itertools
from collections.abc import Callable

import jax
import numpy as np

from ppl_topics.models.hyperparameters import Params
from ppl_topics.models.program import GlobalSite
from ppl_topics.models.upstream import Evaluation

_MOST_TRIES = 64

type Axes = dict[str, int | None]


def topic_axes(
    evaluate: Callable[[Params], Evaluation],
    point: Params,
    stock: dict[str, GlobalSite],
    kept: list[str],
    named: int,
) -> tuple[Axes, int]:
    """The axis of each kept site, and how many first topics must keep their places."""
    before, topics = jax.device_get(evaluate(point)), stock["topic_word"].shape[0]
    known: Axes = {
        k: x.dims.index("topic") if "topic" in x.dims else None for k, x in stock.items()
    }
    choices = {
        name: [
            *np.flatnonzero(np.equal(np.shape(before.values[name]), topics))[::-1].tolist(),
            None,
        ]
        for name in kept
        if name not in stock
    }

    def completed(axes: Axes, order: np.ndarray) -> Axes | None:
        """With the axes of the sites that follow from the others; None if the model changes."""
        moved = {name: _taken(x, order, axes[name]) for name, x in point.items()}
        after, axes = jax.device_get(evaluate(moved)), dict(axes)
        words = before.word_prior[order] if before.word_prior.ndim == 2 else before.word_prior
        pairs = [(before.shapes[..., order], after.shapes), (words, after.word_prior)]
        for name in before.log_probs.keys() - {"topic_word"}:  # wherever each term has moved to
            pairs.append(
                (np.sort(before.log_probs[name], None), np.sort(after.log_probs[name], None))
            )
        if not all(_close(*pair) for pair in pairs):
            return None
        for name in (name for name in kept if name not in point):
            fitting = [
                axis
                for axis in ([axes[name]] if name in axes else choices[name])
                if _close(_taken(before.values[name], order, axis), after.values[name])
            ]
            if not fitting:
                return None
            axes[name] = fitting[0]
        return axes

    if topics - named < 2:
        return {}, topics
    swap, own = np.r_[: topics - 2, topics - 1, topics - 2], [x for x in choices if x in point]
    tries = itertools.islice(itertools.product(*(choices[name] for name in own)), _MOST_TRIES)
    found = (completed(known | dict(zip(own, axes, strict=True)), swap) for axes in tries)
    if (axes := next(filter(None, found), None)) is None:
        return {}, topics
    for name in own:  # an axis may have the topics' size by chance
        if axes[name] is not None:
            axes = completed(axes | {name: None}, swap) or axes
    firsts = range(named, topics - 1)  # the last of these rotations is the swap
    return axes, next(n for n in firsts if completed(axes, np.r_[:n, n + 1 : topics, n]))


def _taken(values: np.ndarray, order: np.ndarray, axis: int | None) -> np.ndarray:
    return values if axis is None else np.take(np.asarray(values), order, axis)


def _close(ours: np.ndarray, theirs: np.ndarray) -> bool:
    return bool(np.allclose(ours, theirs, rtol=1e-4, atol=1e-6))
