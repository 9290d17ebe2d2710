"""Pictures of a comparison of models."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ppl_topics.errors import InputError
from ppl_topics.evaluation.prediction.comparison import Comparison, total_error
from ppl_topics.reporting import style
from ppl_topics.reporting.ticks import plain_log_ticks

_MOST_VECTOR_POINTS = 2000


def plot_comparison(comparison: Comparison, ax: Axes | None = None) -> Figure:
    """Each model's perplexity, with the error of its difference from the best, and its chains'.

    Args:
        comparison: The whole result of `pt.compare`, `cross_validate` or `search_sizes`.
        ax: The Matplotlib axes to draw on; by default, new ones.

    Returns:
        The Matplotlib figure.

    Example:
        >>> pt.reporting.plot_comparison(pt.compare({"dpfa": fit, "lda": other}, test))
    """
    _check(comparison)
    ax = style.axes(ax, (6.4, 1.7 + 0.45 * len(comparison)))
    rows, chains = np.arange(len(comparison)), comparison.per_chain
    ax.axvline(comparison["perplexity"].iloc[0], color=style.GREY, linestyle="--", linewidth=1)
    ax.errorbar(
        comparison["perplexity"],
        rows,
        xerr=_perplexity_errors(comparison),
        fmt="o",
        label="All chains, ± 2 errors of the gap to the best",
    )
    beside = comparison.index.get_indexer(chains["model"]) + 0.22
    ax.plot(chains["perplexity"], beside, "|", markeredgewidth=1.5, label="One chain")
    ax.set_yticks(rows, [str(name) for name in comparison.index])
    ax.set(xlabel=_perplexity_label(comparison), ylim=(len(rows) - 0.4, -0.5))
    return _finish(ax)


def plot_sizes(comparison: Comparison, ax: Axes | None = None) -> Figure:
    """Perplexity against the number of topics, for a result of `search_sizes`.

    Args:
        comparison: The whole result of `pt.search_sizes`. Beside each size is the share of its
            topics that are reproducible, where that is known.
        ax: The Matplotlib axes to draw on; by default, new ones.

    Returns:
        The Matplotlib figure.

    Example:
        >>> pt.reporting.plot_sizes(pt.search_sizes(pt.models.lda, [10, 20, 40], corpus))
    """
    _check(comparison)
    if "topics" not in comparison:
        raise InputError("This comparison has no sizes: give a result of pt.search_sizes.")
    ax, order = style.axes(ax), np.argsort(comparison["topics"].to_numpy(), kind="stable")
    table, errors = comparison.iloc[order], _perplexity_errors(comparison)[:, order]
    label = "± 2 errors of the gap to the best"
    ax.errorbar(table["topics"], table["perplexity"], errors, fmt="o-", label=label)
    chosen = table.loc[[comparison.recommended]]
    ring: dict[str, Any] = {"markersize": 14, "fillstyle": "none", "markeredgewidth": 2}
    ax.plot(chosen["topics"], chosen["perplexity"], "o", label="Recommended", **ring)
    if "reproducible" in table:
        for row in table.dropna(subset="reproducible").itertuples():
            text, place = f"{row.reproducible:.0%}", (row.topics, row.perplexity)
            ax.annotate(text, place, (8, 8), textcoords="offset points", fontsize="small")
        if table["reproducible"].notna().any():
            note = "Percentages: topics that are reproducible"
            ax.text(0.98, 0.98, note, transform=ax.transAxes, ha="right", va="top", size="small")
        ax.margins(0.12)
    ax.set(xscale="log", xlabel="Topics", ylabel=_perplexity_label(comparison))
    sizes = table["topics"].unique()
    ax.set_xticks(sizes, [str(size) for size in sizes])
    ax.set_xticks([], minor=True)
    return _finish(ax)


def plot_document_scores(
    comparison: Comparison, first: Any = None, second: Any = None, ax: Axes | None = None
) -> Figure:
    """Each document's perplexity under two models, by default the best two.

    Args:
        comparison: The whole result of `pt.compare`, `cross_validate` or `search_sizes`.
        first: The name of the model on the vertical axis.
        second: The name of the model on the horizontal axis.
        ax: The Matplotlib axes to draw on; by default, new ones.

    Returns:
        The Matplotlib figure.

    Example:
        >>> comparison = pt.compare({"dpfa": fit, "lda": other}, test)
        >>> pt.reporting.plot_document_scores(comparison, "dpfa", "lda")
    """
    _check(comparison)
    first, second = _pair(comparison, first, second)
    scored = comparison.tokens.to_numpy() > 0
    tokens = comparison.tokens.to_numpy()[scored]
    x, y = (
        np.exp(-comparison.per_document[m].to_numpy()[scored] / tokens) for m in (second, first)
    )
    ax = style.axes(ax, (5.4, 5.6))
    ax.scatter(
        x,
        y,
        s=np.clip(10 * tokens / np.median(tokens), 2, 120),
        alpha=0.35,
        linewidths=0,
        rasterized=len(x) > _MOST_VECTOR_POINTS,
        label="A document, sized by its scored tokens",
    )
    ends = min(x.min(), y.min()), max(x.max(), y.max())
    ax.plot(ends, ends, color=style.GREY, linestyle="--", linewidth=1)
    ax.set(xscale="log", yscale="log", aspect="equal")
    ax.set(xlabel=f"Perplexity under {second}", ylabel=f"Perplexity under {first}")
    plain_log_ticks(ax)
    below = f"{first} is better\non {np.mean(y < x):.0%} of documents"
    ax.text(0.97, 0.03, below, transform=ax.transAxes, ha="right", va="bottom")
    return _finish(ax)


def _pair(comparison: Comparison, first: Any, second: Any) -> tuple[Any, Any]:
    names = comparison.index.tolist()
    spare = iter(name for name in names if name not in (first, second))
    pair = [next(spare, None) if name is None else name for name in (first, second)]
    if pair[0] == pair[1] or not all(name in names for name in pair):
        raise InputError(f"Name two different models among {', '.join(map(repr, names))}.")
    return pair[0], pair[1]


def _perplexity_errors(comparison: Comparison) -> np.ndarray:
    factor = np.exp(2 * total_error(comparison).to_numpy() / comparison.tokens.sum())
    return comparison["perplexity"].to_numpy() * np.stack([1 - 1 / factor, factor - 1])


def _perplexity_label(comparison: Comparison) -> str:
    return f"{comparison.measure.capitalize()} perplexity (lower is better)"


def _finish(ax: Axes) -> Figure:
    ax.legend(frameon=False, fontsize="small", ncols=2, loc="lower left", bbox_to_anchor=(0, 1))
    return style.finished(ax)


def _check(comparison: object) -> None:
    if not isinstance(comparison, Comparison):
        raise InputError("Give the table that pt.compare returns, not a slice or a copy of it.")
