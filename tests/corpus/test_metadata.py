import datetime

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ppl_topics as pt
from ppl_topics.corpus.frames import aligned
from ppl_topics.corpus.tables.dates import respelt
from tests.corpus.samples import CSV, LDAC, LONG_ID, listed, read_and_stored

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
        (("None", "n/a"), ["None", "n/a"]),
        (("1.2.10", "1.3.11"), ["1.2.10", "1.3.11"]),
        (("TRUE", "false"), [True, False]),
        (("1 days 12:00:00", "PT1M30S"), [pd.Timedelta(hours=36), pd.Timedelta(seconds=90)]),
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


@pytest.mark.parametrize(
    ("text", "iso"),
    [
        ("5/13/24", "2024-05-13"),
        ("13/5/99", "1999-05-13"),
        ("13.05.24", "2024-05-13"),
        ("2024.05.13", "2024-05-13"),
        ("2024年5月13日", "2024-05-13"),
        ("May 13 2024", "2024-05-13"),
        ("13-May-24", "2024-05-13"),
        ("13may2024", "2024-05-13"),
        ("Sept. 3rd, 2024", "2024-09-03"),
        ("May 2024", "2024-05-01"),
        ("5/13/2024 2:05 PM", "2024-05-13 14:05"),
        ("5/13/24, 12:05\u202fam", "2024-05-13 00:05"),
        ("Monday, May 13, 2024 at 2 p.m.", "2024-05-13 14:00"),
        ("13MAY2024:14:05:00", "2024-05-13 14:05"),
        ("Mon, 13 May 2024 14:05:00 +0000", "2024-05-13 14:05Z"),
        ("Mon, 13 May 2024 07:05:00 -0700 (PDT)", "2024-05-13 14:05Z"),
        ("Mon May 13 14:05:00 +0000 2024", "2024-05-13 14:05Z"),
        ("Mon May 13 10:05:00 EDT 2024", "2024-05-13 14:05Z"),
        ("2024/05/13 4:05:00 PM GMT+2", "2024-05-13 14:05Z"),
        ("2024-05-13 14:05:00.5 UTC", "2024-05-13 14:05:00.5Z"),
        ("20240513T140500Z", "2024-05-13 14:05Z"),
    ],
)
def test_dates_as_people_write_them(column, text, iso):
    assert column(text, "") == [pd.Timestamp(iso), pd.NaT]


@settings(derandomize=True, deadline=None, max_examples=100)
@given(
    moment=st.datetimes(datetime.datetime(1970, 1, 1), datetime.datetime(2030, 1, 1)),
    day=st.sampled_from(["%d/%m/%y", "%d.%m.%Y", "%Y/%m/%d", "%A %d %B %Y", "%b %d, %y"]),
    time=st.sampled_from([" %H:%M:%S", ", %I:%M:%S %p"]),
)
def test_a_written_date_reads_back(moment, day, time):
    assert respelt(moment.strftime(day + time)).day_first == moment.isoformat(timespec="seconds")


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (("5/6/24", "7/8/24 2:05 PM"), "could start with the day or the month"),
        (("13/5/24", "5/13/24"), "13/5/24 starts with the day and 5/13/24 with the month"),
        (("30 Feb 2024", "1 Mar 2024"), "'30 Feb 2024' is not a date"),
        (("13. Mai 2024", "1. Mai 2024"), "'1. Mai 2024' is not a date"),
    ],
)
def test_dates_stay_text_only_with_a_warning(column, cells, cause):
    with pytest.warns(pt.TopicsWarning, match=cause):
        assert column(*cells) == list(cells)


def test_a_year_of_two_digits_is_not_far_in_the_future(column):
    with pytest.warns(pt.TopicsWarning, match="5/13/68 was put in the 1900s"):
        assert [day.year for day in column("5/13/68", "5/13/01")] == [1968, 2001]


def test_only_rs_bare_na_is_missing(saved):
    content = '"text","party","voted"\n"rain","NA",NA\nNA,NA,TRUE\n"NA, ""NA""","Red",FALSE\n'
    corpus = read_and_stored(saved("a.csv", content))
    assert corpus.lengths.tolist() == [1, 0, 2]
    assert listed(corpus.metadata) == {"party": ["NA", None, "Red"], "voted": [None, True, False]}
    spaced = saved("a.txt", '"text" "n"\n"1" "rain falls" NA\n"2" "snow" 2\n')
    assert listed(pt.read_corpus(spaced).metadata) == {"n": [None, 2]}


def test_na_in_a_table_without_quotes_is_read_with_a_warning(column):
    with pytest.warns(pt.TopicsWarning, match="has NA, read as missing"):
        assert pd.isna(column("NA", "Red")).tolist() == [True, False]
    with pytest.warns(pt.TopicsWarning, match="keeps NA as a code"):
        assert column("NA", "EU") == ["NA", "EU"]


REPLIES = {"text": ["rain", "snow", "fog"], "reply_to": [LONG_ID, None, 3]}


@pytest.mark.parametrize("form", [pl.DataFrame, pa.table, lambda x: pl.DataFrame(x).to_dicts()])
def test_long_ids_beside_gaps_keep_their_digits_in_memory(form):
    assert listed(pt.read_corpus(form(REPLIES)).metadata)["reply_to"] == REPLIES["reply_to"]


def test_long_ids_keep_their_digits_in_json_and_in_a_join(saved):
    path = saved("a.jsonl", pl.DataFrame(REPLIES).write_ndjson())
    assert listed(read_and_stored(path).metadata)["reply_to"] == REPLIES["reply_to"]
    assert listed(pt.Corpus([[1]] * 3, metadata=REPLIES).metadata) == REPLIES
    table = pd.DataFrame({"id": ["001"], "user": [LONG_ID]})
    with pytest.warns(pt.TopicsWarning, match="no row for"):
        joined = pt.read_corpus(saved("posts.csv", CSV), metadata=table)
    assert listed(joined.metadata)["user"] == [LONG_ID, None, None]


@pytest.mark.parametrize("dtype", [object, "string", "category", pd.ArrowDtype(pa.string())])
def test_a_blank_string_in_a_frame_is_missing(dtype):
    frame = pd.DataFrame({"party": pd.Series(["Red", "", " "], dtype=dtype)})
    for corpus in (pt.read_corpus(frame.assign(text="rain")), pt.Corpus([[1]] * 3, None, frame)):
        assert listed(corpus.metadata) == {"party": ["Red", None, None]}
    assert frame["party"].tolist() == ["Red", "", " "]


@pytest.mark.parametrize(
    ("value", "kind"),
    [
        (JANUARY.date(), pa.date32()),
        (JANUARY, pa.timestamp("us")),
        (JANUARY.tz_localize("Asia/Tokyo"), pa.timestamp("ms", "Asia/Tokyo")),
        (pd.Timedelta(hours=36), pa.duration("s")),
    ],
)
def test_arrows_dates_and_durations_become_pandas_own(value, kind):
    cells = pd.Series([value, None], dtype=pd.ArrowDtype(kind))
    corpus, expected = pt.Corpus([[1], [1]], metadata={"x": cells}), pd.Series([value, None])
    for found in (corpus.metadata["x"], aligned(cells, corpus.ids, "by")):
        assert not isinstance(found.dtype, pd.ArrowDtype)
        assert found.tolist() == [JANUARY if expected.dtype == object else value, pd.NaT]


def test_a_workbooks_text_is_asked_about_but_its_numbers_are_not(tmp_path):
    frame = pd.DataFrame({"text": "rain", "typed": ["1.200", 2.5], "stored": [1.234, 5]})
    frame.to_excel(path := tmp_path / "a.xlsx", index=False)
    with pytest.warns(pt.TopicsWarning, match=r"'typed' stays text, because 1\.200 could"):
        assert pt.read_corpus(path).metadata["stored"].tolist() == [1.234, 5]
    found = listed(pt.read_corpus(path, decimal=",").metadata)
    assert found == {"typed": [1200, 2.5], "stored": [1.234, 5]}
    with pytest.warns(pt.TopicsWarning, match="--decimal"):
        pt.read_corpus(["rain", "snow"], metadata=path)


def test_shuffled_row_numbers_are_not_joined_in_order(saved):
    with pytest.raises(pt.InputError, match="row numbers out of order"):
        pt.read_corpus(saved("counts", LDAC), metadata=saved("a.csv", "id,x\n3,a\n1,b\n2,c\n"))


def test_one_value_in_two_spellings(saved):
    content = "text,party\n" + "rain,Café\n" * 3 + "snow,Cafe\u0301\n" * 3
    assert set(pt.read_corpus(saved("a.csv", content)).metadata["party"]) == {"Café"}
    with pytest.warns(pt.TopicsWarning, match="both 'CAFÉ' and 'Café'"):
        pt.read_corpus(saved("a.csv", content + "fog,CAFÉ\n"))
