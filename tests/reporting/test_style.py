import io

from matplotlib import rc_context
from matplotlib.figure import Figure

from ppl_topics.reporting.style import finished


def test_labels_stay_text_and_powers_of_ten_are_typeset():
    ax = Figure().subplots()
    ax.set(xscale="log", xlim=(1, 1e4), xlabel=r"$\mathdefault{x$", yticks=[0], yticklabels=["$^$"])
    assert finished(ax) is ax.figure
    with rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg := io.StringIO(), format="svg")
    assert r">$\mathdefault{x$<" in svg.getvalue()
    assert ">$^$<" in svg.getvalue()
    assert r">$\mathdefault{10" not in svg.getvalue()
