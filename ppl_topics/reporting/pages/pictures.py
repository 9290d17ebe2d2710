"""A plot as an image inside a page.

It is SVG whose labels are text, so the browser's fonts draw every script. In an <img>, SVG can
neither run code nor fetch anything.
"""

import base64
import io
import re
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

from matplotlib import pyplot, style
from matplotlib.collections import Collection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

_STYLE: Any = ["default", {"svg.fonttype": "none", "svg.hashsalt": "ppl-topics"}]
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_PIXELS_PER_INCH = 96
_MOST_VECTOR_MARKS = 2000


class Picture(NamedTuple):
    source: str
    width: int
    height: int


def draw(plot: Callable[..., Any], *arguments: Any, **options: Any) -> Picture:
    """Calls a function that returns a Figure or Axes, whatever the user's Matplotlib settings."""
    with style.context(_STYLE), pyplot.ioff(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = plot(*arguments, **options).figure
        try:
            return _picture(figure)
        finally:
            pyplot.close(figure)


def _picture(figure: Figure) -> Picture:
    for artist in figure.findobj(lambda artist: _marks(artist) > _MOST_VECTOR_MARKS):
        artist.set_rasterized(True)
    svg = io.StringIO()
    figure.savefig(svg, format="svg", dpi=160, metadata={"Date": None, "Creator": None})
    encoded = base64.b64encode(_NOT_IN_XML.sub("\ufffd", svg.getvalue()).encode()).decode()
    width, height = (round(_PIXELS_PER_INCH * inches) for inches in figure.get_size_inches())
    return Picture(f"data:image/svg+xml;base64,{encoded}", width, height)


def _marks(artist: Any) -> int:
    if isinstance(artist, Line2D):
        return len(artist.get_xydata())  # type: ignore[arg-type]
    if isinstance(artist, Collection):
        return max(len(artist.get_offsets()), len(artist.get_paths()))  # type: ignore[arg-type]
    return 0
