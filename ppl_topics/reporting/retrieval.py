"""Precision against recall."""

import itertools
from collections.abc import Mapping

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, PercentFormatter

from ppl_topics.errors import InputError
from ppl_topics.reporting import style


def plot_retrieval(curves: Mapping[str, pd.DataFrame], ax: Axes | None = None) -> Figure:
    """A line for each named result of `evaluation.precision_recall`, with recall on a log axis.

    Args:
        curves: Tables with the columns `recall` and `precision`, by the names for the legend.
        ax: The Matplotlib axes to draw on; by default, new ones.

    Returns:
        The Matplotlib figure.

    Example:
        >>> import pandas as pd
        >>> curve = pd.DataFrame({"recall": [0.01, 0.1, 1.0], "precision": [0.8, 0.6, 0.05]})
        >>> pt.reporting.plot_retrieval({"DPFA": curve})
    """
    if not isinstance(curves, Mapping) or not curves or not all(map(_is_curve, curves.values())):
        raise InputError('Give a dictionary of curves, as in {"LDA": precision_recall(...)}.')
    ax = style.axes(ax)
    lines = [
        ax.plot(curve["recall"], curve["precision"], linestyle=dashes, linewidth=2)[0]
        for curve, dashes in zip(curves.values(), itertools.cycle(style.DASHES))
    ]
    ax.set(xscale="log", xlabel="Recall", ylabel="Precision", ylim=(0, None))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:g}%"))
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.legend(lines, list(map(str, curves)), frameon=False)
    return style.finished(ax)


def _is_curve(curve: object) -> bool:
    return isinstance(curve, pd.DataFrame) and {"recall", "precision"} <= set(curve.columns)
