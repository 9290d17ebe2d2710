"""What every plot shares: its colours, its frame, and labels that stay text."""

from typing import cast

from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import LogFormatter, ScalarFormatter

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#F0E442")
GREY = "#8C8C8C"
DASHES = ("-", "--", "-.", ":")  # so that lines can be told apart without colour


def axes(ax: Axes | None, size: tuple[float, float] = (6.4, 4.2)) -> Axes:
    """`ax`, or new axes if it is None, in the common style."""
    if ax is None:
        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    ax.set_prop_cycle(color=COLOURS)
    ax.grid(alpha=0.25)
    ax.set_axisbelow(True)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def finished(drawn: Axes | Figure) -> Figure:
    """What every plot returns. Text with $ in it is then drawn as it is, not as mathematics."""
    numbers = {text for axis in drawn.findobj(Axis) for text in _typeset_numbers(axis)}
    for text in set(drawn.findobj(Text)) - numbers:
        text.set(parse_math=False, usetex=False)
    return cast(Figure, drawn.get_figure(root=True))


def _typeset_numbers(axis: Axis) -> list[Text]:
    """The labels that Matplotlib fills in when it draws, and may write as mathematics: 10²."""
    if not isinstance(axis.get_major_formatter(), LogFormatter | ScalarFormatter):
        return []
    return [text for text in axis.findobj(Text) if text is not axis.label]
