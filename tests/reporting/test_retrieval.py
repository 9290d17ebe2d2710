import io

import matplotlib
import pandas as pd
import pytest
from matplotlib.figure import Figure

import ppl_topics as pt

CURVE = pd.DataFrame({"recall": [0.01, 0.1, 1], "precision": [0.6, 0.4, 0.05]})


def test_each_curve_is_drawn_and_its_name_stays_text():
    names = [r"$\broken{ and $5", "<script>", "_private"]
    ax = Figure().subfigures(2)[0].subplots()
    figure = pt.reporting.plot_retrieval(dict.fromkeys(names, CURVE), ax)
    assert ax.get_xscale() == "log"
    assert [line.get_xydata().tolist() for line in ax.lines] == [CURVE.to_numpy().tolist()] * 3
    picture = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(picture, format="svg")
    for text in (r"$\broken{ and $5", "&lt;script&gt;", "_private"):
        assert text in picture.getvalue()


@pytest.mark.parametrize("curves", [{}, CURVE, {"a": [1, 2]}])
def test_anything_but_named_curves_is_refused(curves):
    with pytest.raises(pt.InputError, match="dictionary of curves"):
        pt.reporting.plot_retrieval(curves)
