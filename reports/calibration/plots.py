"""The ranks' distribution functions, less the uniform one."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from ppl_topics.reporting.style import COLOURS, DASHES, GREY, axes
from reports.calibration import ranks

_LEVELS = np.pad(ranks.LEVELS, 1, constant_values=(0, 1))


def rank_grid(tests: pd.DataFrame, level: float) -> Any:
    """A row for each quantity, a column for each method, and a line for each model."""
    quantities, methods = list(tests["Quantity"].unique()), list(tests["Method"].unique())
    styles = {
        model: {"color": COLOURS[i], "linestyle": DASHES[i % len(DASHES)]}
        for i, model in enumerate(tests["Model"].unique())
    }
    size = 2.5 * len(methods), 1.3 * len(quantities) + 1
    figure, grid = pyplot.subplots(
        len(quantities), len(methods), figsize=size, squeeze=False, layout="constrained"
    )
    for column, method in zip(grid.T, methods, strict=True):
        own = tests[tests["Method"] == method]
        column[0].set_title(method)
        for ax, quantity in zip(column, quantities, strict=True):
            _panel(axes(ax), own[own["Quantity"] == quantity], styles, level / len(own))
        drawn = [ax for ax in column if ax.lines]
        for ax in drawn[:-1]:
            ax.tick_params(labelbottom=False)
        drawn[-1].set_xlabel("Rank of the truth")
    for ax, quantity in zip(grid[:, 0], quantities, strict=True):
        ax.set_ylabel(quantity)
    handles = [Line2D([], [], label=model, **style) for model, style in styles.items()]
    figure.legend(handles=handles, loc="outside upper center", ncols=len(styles), frameon=False)
    return figure


def _panel(ax: Axes, tests: pd.DataFrame, styles: dict[str, Any], level: float) -> None:
    if tests.empty:
        ax.set_axis_off()
        return
    limits = ranks.band(tests["counts"].iloc[0].sum(), level)
    ax.fill_between(_LEVELS, *(np.pad(x, 1) for x in limits), color=GREY, alpha=0.25, linewidth=0)
    for model, counts in zip(tests["Model"], tests["counts"], strict=True):
        ax.plot(_LEVELS, np.pad(ranks.ecdf_difference(counts), 1), linewidth=1.3, **styles[model])
    reach = max(map(abs, ax.get_ylim()))
    ax.set(xlim=(0, 1), ylim=(-reach, reach), xticks=[0, 0.5, 1])
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.tick_params(labelsize=8)
