"""Text in the plots of topics: labels cut to size, and a note where there is nothing to draw."""

import textwrap

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ppl_topics.reporting import style


def shortened(label: str, most: int = 40) -> str:
    label = " ".join(label.split())
    return label if len(label) <= most else label[: most - 1] + "…"


def only_note(note: str, ax: Axes | None) -> Figure:
    ax = style.axes(ax, (6.4, 1.2))
    ax.text(0.5, 0.5, textwrap.fill(note, 70), ha="center", va="center", transform=ax.transAxes)
    ax.set_axis_off()
    return style.finished(ax)
