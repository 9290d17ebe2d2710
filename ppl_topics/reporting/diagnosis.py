"""The evidence behind a verdict: traces, rank plots, and which chains found each topic."""

import itertools

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.stats import rankdata

from ppl_topics.evaluation.diagnosis.verdict import Diagnosis
from ppl_topics.reporting import style
from ppl_topics.reporting.labels import only_note, shortened

_BINS = 20
_MOST_POINTS = 500
_MOST_LABELLED = 40


def plot_traces(diagnosis: Diagnosis) -> Figure:
    """The chains after warm-up, and histograms of their ranks.

    There is a row for each quantity that does not depend on how topics are numbered.
    Chains that have mixed overlap on the left, and are flat on the right.

    Args:
        diagnosis: A result of `Fit.diagnose`.

    Returns:
        The Matplotlib figure.

    Example:
        >>> pt.reporting.plot_traces(fit.diagnose())
    """
    traces = diagnosis.idata["posterior"].to_dataset()
    if not traces:
        return only_note("This fit recorded no quantity that varies.", None)
    size = (9, 0.7 + 1.45 * len(traces))
    figure, panels = pyplot.subplots(
        len(traces), 2, figsize=size, layout="constrained", squeeze=False, width_ratios=(2, 1)
    )
    for (name, draws), (left, right) in zip(traces.items(), panels, strict=True):
        r_hat, ess = diagnosis.summary.loc[name, ["r_hat", "ess_bulk"]]
        measured = (
            "R-hat does not apply" if np.isnan(r_hat) else f"R-hat {r_hat:.2f}, ESS {ess:.0f}"
        )
        _trace(style.axes(left), draws.values).set_title(f"{name}: {measured}", loc="left", size=10)
        _ranks(style.axes(right), draws.values)
    panels[-1, 0].set_xlabel("Step after warm-up")
    panels[-1, 1].set_xlabel("Rank among all chains' draws")
    return style.finished(figure)


def _trace(ax: Axes, draws: np.ndarray) -> Axes:
    steps = np.arange(0, draws.shape[1], -(-draws.shape[1] // _MOST_POINTS))
    ax.plot(steps + 1, draws[:, steps].T, linewidth=0.8, marker="o" if len(steps) == 1 else "")
    ax.margins(x=0)
    return ax


def _ranks(ax: Axes, draws: np.ndarray) -> None:
    ranks = (rankdata(draws).reshape(draws.shape) - 0.5) / draws.size
    edges = np.linspace(0, 1, _BINS + 1)
    counts = np.array([np.histogram(own, edges)[0] for own in ranks])
    heights, rows = 0.9 * counts / counts.max(), np.arange(len(draws))
    for row, height, colour in zip(rows, heights, itertools.cycle(style.COLOURS)):
        ax.stairs(row + height, edges, baseline=row, fill=True, color=colour)
    ax.hlines(rows + heights.mean(), 0, 1, color="black", linewidth=0.6, linestyle="--")
    ax.set_yticks(rows + 0.4, [f"chain {row}" for row in rows], fontsize=8)
    ax.set(xlim=(0, 1), xticks=[])
    ax.grid(False)


def plot_agreement(diagnosis: Diagnosis, ax: Axes | None = None) -> Figure:
    """How like the reference chain's topic each chain's match for it is.

    Args:
        diagnosis: A result of `Fit.diagnose`.
        ax: The Matplotlib axes to draw on; by default, new ones.

    Returns:
        The Matplotlib figure.

    Example:
        >>> pt.reporting.plot_agreement(fit.diagnose())
    """
    table, similarity = diagnosis.topics, diagnosis.similarity.to_numpy()
    if len(similarity) < 2:
        return only_note("One chain has no other to agree with.", ax)
    labelled = len(table) <= _MOST_LABELLED
    size = (7, 1.3 + 0.24 * len(table)) if labelled else (9, 1.3 + 0.3 * len(similarity))
    ax = style.axes(ax, size)
    cells = similarity.T if labelled else similarity
    image = ax.imshow(cells, cmap="cividis", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label="Similarity to the reference")
    by_chain, by_topic = (ax.xaxis, ax.yaxis) if labelled else (ax.yaxis, ax.xaxis)
    by_chain.set_major_locator(MaxNLocator(integer=True))
    by_chain.set_label_text("Chain")
    if labelled:
        labels = [
            shortened(f"{x.Index} {x.name or ', '.join(x.top_words[:3])}") + f" ({x.status})"
            for x in table.itertuples()
        ]
        by_topic.set_ticks(range(len(table)), labels, fontsize=9)
    else:
        by_topic.set_label_text("Topic")
    ax.grid(False)
    return style.finished(ax)
