"""Tick labels for logarithmic axes."""

from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, StrMethodFormatter


def plain_log_ticks(ax: Axes) -> None:
    """Numbers such as 0.01 and 2,000, where Matplotlib would write powers as mathematics."""
    for axis, (low, high) in (ax.xaxis, ax.get_xlim()), (ax.yaxis, ax.get_ylim()):
        if axis.get_scale() == "linear":
            continue
        if 0 < high < 100 * low:
            axis.set_major_locator(LogLocator(subs=(1, 2, 5)) if high > 5 * low else MaxNLocator(5))
        axis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
        axis.set_minor_locator(NullLocator())
