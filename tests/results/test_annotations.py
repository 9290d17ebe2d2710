import datetime
import decimal

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import ppl_topics as pt
from ppl_topics.results import annotations
from ppl_topics.results.record import training_corpus

DAYS = pd.to_datetime(["2020-03-29 00:30:00.000000001", None, "1999-12-31"], format="mixed")
COLUMNS = {
    "int": np.array([1, -2, 2**62]),
    "uint8": np.array([0, 1, 255], np.uint8),
    "float": [0.1, np.nan, np.inf],
    "half": np.array([0.5, np.nan, 2], np.float16),
    "complex": [1j, 2, np.nan],
    "bool": [True, False, True],
    "Int64": pd.array([2**62 + 1, None, 3], "Int64"),
    "Float32": pd.array([0.5, None, 3], "Float32"),
    "boolean": pd.array([True, None, False], "boolean"),
    "text": ["nan", None, "a\0b"],
    "string": pd.array(["NA", None, "007"], "string"),
    "category": pd.Categorical(["b", None, "a"], ["z", "b", "a"], ordered=True),
    "years": pd.Categorical([1990, None, 2000]),
    "bins": pd.cut([1, 5, np.nan], [0, 2, 10]),
    "naive": DAYS,
    "seconds": DAYS.as_unit("s"),
    "zoned": DAYS.tz_localize("Europe/London"),
    "duration": DAYS - DAYS[2],
    "period": DAYS.to_period("Q"),
    "interval": pd.arrays.IntervalArray.from_breaks([0, 1, 2, 3], closed="left"),
    "sparse": pd.arrays.SparseArray([0, 0, 3]),
    "arrow": pd.array([1, None, 3], "int64[pyarrow]"),
    "mixed": np.array([1, True, "1"], object),
    "nested": [["a", 1], {"k": (1, None)}, b"\xff"],
    "objects": [datetime.date(2020, 1, 2), decimal.Decimal("1.10"), datetime.time(9, 30)],
}


def through_a_file(corpus):
    tree = xr.DataTree()
    annotations.annotate(tree, corpus)
    with xr.open_datatree(tree.to_netcdf(engine="h5netcdf"), engine="h5netcdf") as opened:
        return opened.load()


def test_every_dtype_comes_back():
    table = pd.DataFrame(COLUMNS)
    found = annotations.metadata(through_a_file(pt.Corpus(np.eye(3), metadata=table)))
    pd.testing.assert_frame_equal(found, table, check_exact=True)
    assert list(map(type, found["mixed"])) == [int, bool, str]


def test_odd_and_repeated_column_names_come_back():
    names = ["a/b", "", " x ", "document", "x", "x", 7, ("a", 1), "日本語\0", None]
    table = pd.DataFrame(np.arange(20).reshape(2, 10), columns=pd.Index(names, dtype=object))
    found = annotations.metadata(through_a_file(pt.Corpus(np.eye(2), metadata=table)))
    pd.testing.assert_frame_equal(found, table)


@given(st.lists(st.text(st.characters(exclude_categories=())), min_size=1, max_size=4))
def test_any_text_comes_back(texts):
    table = pd.DataFrame({"same": pd.Series(texts, dtype=object)})
    tree = xr.DataTree()
    annotations.annotate(tree, pt.Corpus(np.ones((len(texts), 1)), metadata=table, texts=texts))
    assert annotations.texts(tree) == texts
    assert annotations.metadata(tree)["same"].dropna().tolist() == list(filter(str.strip, texts))


def test_joined_corpora_leave_blank_what_one_lacks():
    table = pd.DataFrame([[1, 2]], columns=["x", "x"])
    old = pt.Corpus([[1]], metadata=table, texts=["old"])
    both = annotations.joined(old, pt.Corpus([[1]], metadata={"y": ["b"], "x": [3]}))
    assert both["texts"] == ["old", ""]
    assert list(both["metadata"]) == ["x", "x", "y"]
    assert both["metadata"].astype(object).fillna("-").to_numpy().tolist() == [
        [1, 2, "-"],
        [3, "-", "b"],
    ]
    assert annotations.joined(*[pt.Corpus([[1]])] * 2)["metadata"].shape == (2, 0)


@pytest.fixture(scope="module")
def annotated(truth):
    rows = range(len(truth.corpus))
    metadata, texts = {"half": [row % 2 for row in rows]}, [f"secret {row}" for row in rows]
    corpus = pt.Corpus(
        truth.corpus.counts, truth.corpus.vocabulary, metadata, rows[::-1], texts=texts
    )
    lengths = {"num_chains": 1, "num_warmup": 1, "num_samples": 1}
    return corpus, pt.fit(truth.model, corpus, **lengths, progress_bar=False)


def test_a_saved_fit_holds_its_documents(annotated, tmp_path):
    corpus, fit = annotated
    fit.save(tmp_path / "fit.nc")
    found = training_corpus(pt.load(tmp_path / "fit.nc"))
    assert found.texts == corpus.texts
    pd.testing.assert_frame_equal(found.metadata, corpus.metadata)
