import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import ppl_topics as pt
from ppl_topics.corpus.frames import aligned, as_pandas
from tests.corpus.samples import BAGS, COUNT_BAGS, COUNTS, TEXTS, WORDS, bags

COLUMNS = {
    "polars": pl.Series,
    "polars frame": lambda x: pl.DataFrame({"text": x}),
    "arrow": pa.array,
    "arrow chunks": lambda x: pa.chunked_array([x[:1], x[1:]]),
    "arrow in pandas": lambda x: pd.Series(x, dtype=pd.ArrowDtype(pa.string())),
    "numpy column": lambda x: np.array(x)[:, None],
    "categorical": pd.Categorical,
    "index": pd.Index,
}
FRAMES = {
    "polars": pl.DataFrame,
    "lazy": pl.LazyFrame,
    "arrow": pa.table,
    "batch": pa.record_batch,
    "records": lambda columns: pd.DataFrame(columns).to_records(index=False),
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_any_column_serves_wherever_a_list_does(kind):
    column = COLUMNS[kind]
    assert bags(pt.read_corpus(column(TEXTS))) == BAGS
    corpus = pt.Corpus(COUNTS, column(list(WORDS)), {"x": column(TEXTS)}, column(list("abc")))
    assert bags(corpus) == COUNT_BAGS
    assert corpus.metadata["x"].to_dict() == dict(zip("abc", TEXTS, strict=True))
    assert aligned(column(TEXTS), corpus.ids, "by").tolist() == TEXTS
    assert pt.read_corpus(["rain fog"], stop_words=column(["fog", "x"])).vocabulary == ("rain",)


@pytest.mark.parametrize("kind", FRAMES)
def test_any_frame_serves_as_documents_metadata_or_counts(kind):
    frame, years = FRAMES[kind], [1990, 1991, 1992]
    whole = pt.read_corpus(frame({"text": TEXTS, "year": years}))
    joined = pt.read_corpus(TEXTS, metadata=frame({"year": years}))
    for corpus in (whole, joined):
        assert (bags(corpus), corpus.metadata.to_dict("list")) == (BAGS, {"year": years})
    assert bags(pt.Corpus(frame(dict(zip(WORDS, COUNTS.T, strict=True))))) == COUNT_BAGS


@pytest.mark.parametrize("column", [pl.Series, pa.array])
def test_a_column_of_token_lists(column):
    assert bags(pt.read_corpus(column([["a", "a"], None, []]))) == [{"a": 2}, {}, {}]


def test_polars_types_are_kept():
    day = datetime.date(2024, 5, 31)
    frame = pl.DataFrame({"day": [day, None], "n": [1, None], "size": ["small", "large"]})
    found = as_pandas(frame.cast({"size": pl.Enum(["small", "large"])}))
    assert [dtype.kind for dtype in found.dtypes[:2]] == ["M", "f"]
    assert list(found["size"].cat.categories) == ["small", "large"]


SORTED = pd.Series(list("cab"), [2, 0, 1])


def test_real_ids_are_looked_up():
    assert aligned(pd.Series([1, 2, 3], list("cab")), pd.Index(list("ab")), "by").tolist() == [2, 3]
    assert aligned(SORTED.rename_axis("id"), pd.RangeIndex(3), "by").tolist() == list("abc")
    assert aligned(SORTED, pd.Index([2, 1]), "by").tolist() == list("cb")
    assert aligned(SORTED.sort_index(), pd.Index([0, 2]), "by").tolist() == list("ac")


@pytest.mark.parametrize(
    ("values", "ids"),
    [
        (SORTED, pd.RangeIndex(3)),
        (SORTED, pd.Index([0, 2])),
        (SORTED.sort_index(), SORTED.index),
        (pd.Series(list("xy"), ["b", "A"]), pd.Index(["a", "b"])),
    ],
)
def test_an_index_that_could_be_meant_either_way_is_refused(values, ids):
    with pytest.raises(pt.InputError, match=r"index of by .* in order or by that index"):
        aligned(values, ids, "by")


@pytest.mark.parametrize("values", [[1], {1, 2}, iter([1, 2]), pl.DataFrame({"a": [1, 2], "b": 0})])
def test_what_is_not_a_value_for_each_document_is_refused(values):
    with pytest.raises(pt.InputError, match="each of the 2 documents"):
        aligned(values, pd.RangeIndex(2), "by")
