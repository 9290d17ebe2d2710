from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import ppl_topics as pt


@pytest.fixture(scope="module")
def saved(posts, fit_file):
    """A fit like `fit_file`, so that nothing more is compiled, of posts with metadata."""
    frame, model = pd.read_csv(posts), pt.load(fit_file).model
    frame["kind"], frame["author"] = ["=weather", "fruit"] * 10, np.arange(20) // 2
    frame["day"] = pd.date_range("2020-01-01", periods=20)
    lengths = {"num_chains": 2, "num_warmup": 40, "num_samples": 10, "seed": 3}
    fit = pt.fit(model, pt.read_corpus(frame, text="body"), **lengths, progress_bar=False)
    fit.save(path := posts.with_name("with-metadata.nc"))
    yield path
    pyplot.close("all")


def test_the_table_agrees_with_python(run, saved):
    command = "effects", saved, "kind + day", "--cluster", "author"
    found = pd.DataFrame(run(*command, "--json").json).set_index(["term", "topic"])
    expected = pt.load(saved).effects("kind + day", cluster="author").table
    pd.testing.assert_frame_equal(found, expected, check_dtype=False)
    assert found.loc["kind[T.fruit]", "mean"].max() == pytest.approx(1, abs=0.05)
    printed = run(*command)
    assert "kind[T.fruit]" in printed.out
    assert "10 clusters" in printed.err


def test_curves_are_written_and_drawn(run, saved):
    flags = ["--curve", "day", "--by", "kind", "--out", "a.csv", "--plot", "a.svg"]
    assert run("effects", saved, "kind + day", *flags).status == 0
    table = pd.read_csv("a.csv")
    assert table.loc[0, ["group", "value"]].tolist() == ["'=weather", "2020-01-01"]
    assert len(table) == 2 * 19 * 2  # each kind lacks the first day or the last
    assert "<svg" in Path("a.svg").read_text()


def test_a_regression_agrees_with_python_and_is_written_and_drawn(run, saved):
    command = "regress", saved, "kind", "--topics", "1", "--weights", "author", "--no-cluster"
    found = pd.DataFrame(run(*command, "--json").json).set_index("term")
    expected = pt.load(saved).regress("kind", topics=[1], weights="author", cluster=False).table
    np.testing.assert_allclose(found[["mean", "upper"]], expected[["mean", "upper"]])
    assert "chance that kind is fruit" in run(*command).out
    assert run(*command, "--out", "a.md", "--plot", "a.svg").status == 0
    assert "Topic 1" in Path("a.md").read_text()


def test_mistakes_take_one_line_and_write_nothing(run, saved):
    for arguments, message in [
        ([], "give a formula"),
        (["knd", "--out", "a.csv"], "did you mean 'kind'"),
        (["kind", "--by", "kind"], "add --curve"),
        (["kind", "--plot", "a.bmp"], "kind of picture"),
        (["kind", "--curve", "day", "--plot", "a.png"], "column of the formula"),
    ]:
        assert message in run("effects", saved, *arguments).mistake
    assert list(Path().iterdir()) == []
