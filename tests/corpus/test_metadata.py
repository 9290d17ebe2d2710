import pandas as pd
import pytest

import ppl_topics as pt
from tests.corpus.samples import CSV, LDAC

JANUARY, FEBRUARY = pd.Timestamp("2024-01-31"), pd.Timestamp("2024-02-01")


@pytest.fixture
def column(saved):
    def read(first, second, **options):
        path = saved("a.csv", f"text;value\nrain;{first}\nsnow;{second}\n")
        return pt.read_corpus(path, **options).metadata["value"].tolist()

    return read


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (("1,5", "-2"), [1.5, -2]),
        (("1.234,5", "2"), [1234.5, 2]),
        (("1,234.5", "2e3"), [1234.5, 2000]),
        (("1\xa0234,5", "0,125"), [1234.5, 0.125]),
        (("01234", "99501"), ["01234", "99501"]),
        (("12345678901234567890", "1"), ["12345678901234567890", "1"]),
        (("NA", "EU"), ["NA", "EU"]),
        (("2024-01-31", "2024-02-01"), [JANUARY, FEBRUARY]),
        (("31.01.2024", "01.02.2024"), [JANUARY, FEBRUARY]),
        (("31/01/2024", "01/02/2024"), [JANUARY, FEBRUARY]),
        (("1/31/2024", "2/1/2024"), [JANUARY, FEBRUARY]),
        (("31 Jan 2024", "1 Feb 2024"), [JANUARY, FEBRUARY]),
    ],
)
def test_values(column, cells, values):
    assert column(*cells) == values


def test_na_among_numbers_is_missing(column):
    first, second = column("NA", "2")
    assert pd.isna(first)
    assert second == 2


def test_ambiguous_values_stay_text_until_an_option_settles_them(column):
    with pytest.warns(pt.TopicsWarning, match="--decimal"):
        assert column("1.234", "5") == ["1.234", "5"]
    with pytest.warns(pt.TopicsWarning, match="--dayfirst"):
        assert column("01/02/2024", "01/02/2024")[0] == "01/02/2024"
    assert column("1.234", "5", decimal=",") == [1234, 5]
    assert column("01/02/2024", "01/02/2024", dayfirst=True)[0] == FEBRUARY


def test_a_second_table_is_joined_by_id(saved):
    posts = saved("posts.csv", CSV)
    file = saved("authors.csv", "author;ID\nCy;003\nAnn;001\nDee;004\nBo;002\n")
    frame = pd.DataFrame({"author": ["Cy", "Ann", "Bo"]}, ["003", "001", "002"])
    for metadata in (file, frame):
        joined = pt.read_corpus(posts, metadata=metadata).metadata
        assert joined.to_dict("list") == {"year": [1990, 1991, 1992], "author": ["Ann", "Bo", "Cy"]}


def test_ids_missing_from_the_second_table_are_reported(saved):
    posts = saved("posts.csv", CSV)
    with pytest.warns(pt.TopicsWarning, match="no row for '002'"):
        corpus = pt.read_corpus(posts, metadata=saved("a.csv", "id,author\n001,Ann\n003,Cy\n"))
    assert corpus.metadata["author"].isna().tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("id,author\n1,Ann\n2,Bo\n3,Cy\n", "No id in the metadata"),
        ("id,author\n001,Ann\n001,Bo\n", "several rows for the id '001'"),
        ("author\nAnn\n", "1 rows for 3 documents"),
    ],
)
def test_a_join_that_cannot_be_made(saved, content, cause):
    with pytest.raises(pt.InputError, match=cause):
        pt.read_corpus(saved("posts.csv", CSV), metadata=saved("a.csv", content))


def test_counts_without_ids_take_rows_in_order(saved):
    labels = saved("labels.csv", "id,group\nx,a\ny,b\nz,a\n")
    corpus = pt.read_corpus(saved("counts", LDAC), metadata=labels)
    assert corpus.metadata["group"].to_dict() == {"x": "a", "y": "b", "z": "a"}
