"""The files of Stata, SPSS, SAS and R, and Parquet as other programs write it."""

import datetime
import decimal
import gzip
import struct
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
import rdata
from pyarrow import parquet

import ppl_topics as pt
from ppl_topics.corpus import limits
from tests.corpus.samples import BAGS, LONG_ID, TEXTS, bags, listed, read_and_stored

R_FILE = Path(__file__).parent / "files" / "survey.RData"
DAY = pd.Timestamp("2024-05-13")
CODED = pd.DataFrame(
    {"text": TEXTS, "party": [2, 1, 9], "age": [20, 99, 40], "side": ["a", "", "b"]}
)
LABELS = {"party": {1: "Red", 2: "Blue", 9: "Refused"}, "age": {99: "Refused"}}


@pytest.mark.parametrize("options", [{}, {"compress": True}, {"row_compress": True}])
def test_spss_labels_are_categories_and_missing_codes_are_missing(tmp_path, options):
    missing = {"party": [9], "age": [{"lo": 98, "hi": 99}]}
    frame, formats = CODED.assign(took=[60, 90_000, 0], day=DAY.date()), {"took": "TIME8"}
    options |= {"variable_value_labels": LABELS, "missing_ranges": missing}
    pyreadstat.write_sav(frame, str(tmp_path / "export"), variable_format=formats, **options)
    corpus = read_and_stored(tmp_path / "export")
    assert bags(corpus) == BAGS
    assert list(corpus.metadata["party"].cat.categories) == ["Red", "Blue"]
    assert listed(corpus.metadata) == {
        "party": ["Blue", "Red", None],
        "age": [20, None, 40],
        "side": ["a", None, "b"],
        "took": list(pd.to_timedelta(["1min", "25h", "0s"])),
        "day": [DAY] * 3,
    }


def test_a_few_labels_leave_numbers_as_numbers_with_a_warning(tmp_path):
    pyreadstat.write_sav(CODED, str(tmp_path / "a.sav"), variable_value_labels=LABELS)
    with pytest.warns(pt.TopicsWarning, match="'age', 99 is 'Refused'"):
        found = listed(pt.read_corpus(tmp_path / "a.sav").metadata)
    assert (found["party"], found["age"]) == (["Blue", "Red", "Refused"], [20, 99, 40])


@pytest.mark.parametrize("version", [114, 117, 118])
def test_each_version_of_stata(tmp_path, version):
    frame = CODED.assign(party=pd.Categorical(["Blue", "Red", None], ["Red", "Blue"]), month=DAY)
    options = {"convert_strl": ["text"]} if version > 114 else {}
    path = tmp_path / "a.dta.gz"
    frame.to_stata(
        path, version=version, write_index=False, convert_dates={"month": "tm"}, **options
    )
    if version < 118:
        with pytest.warns(pt.TopicsWarning, match="record no encoding.*Café"):
            pt.read_corpus(path)
    is_latin = version == 114  # pandas writes long strings in UTF-8.
    corpus = read_and_stored(path, encoding="cp1252" if is_latin else "utf-8")
    assert bags(corpus) == BAGS
    assert listed(corpus.metadata)["party"] == ["Blue", "Red", None]
    assert listed(corpus.metadata)["month"] == [pd.Timestamp("2024-05-01")] * 3


def test_statas_lettered_missing_values_and_any_display_of_a_date(tmp_path):
    frame = pd.DataFrame({"text": TEXTS, "vote": [1, "a", 2], "day": 23_509.0})
    pyreadstat.write_dta(
        frame,
        str(tmp_path / "a.dta"),
        missing_user_values={"vote": ["a"]},
        variable_value_labels={"vote": {1: "Yes", 2: "No", "a": "Refused"}},
        variable_format={"day": "%tdnn/dd/CCYY"},
    )
    found = listed(pt.read_corpus(tmp_path / "a.dta").metadata)
    assert found == {"vote": ["Yes", None, "No"], "day": [DAY] * 3}


@pytest.mark.parametrize("kind", ["xport", "por"])
def test_the_portable_files_of_sas_and_spss(tmp_path, kind):
    frame = pd.DataFrame({"TEXT": ["rain falls", "snow"], "AGE": [20, np.nan]})
    getattr(pyreadstat, f"write_{kind}")(frame, str(tmp_path / "export"))
    corpus = read_and_stored(tmp_path / "export")
    assert (corpus.texts, listed(corpus.metadata)) == (("rain falls", "snow"), {"AGE": [20, None]})


def test_a_data_frame_of_rs_keeps_its_types():
    corpus = pt.read_corpus(R_FILE, variable="answers")
    assert bags(corpus) == [*BAGS[:2], {}]
    assert list(corpus.metadata["party"].cat.categories) == ["Red", "Blue"]
    assert listed(corpus.metadata) == {
        "party": ["Red", "Blue", None],
        "region": ["NA", None, None],
        "age": [20, None, 40],
        "voted": [True, None, False],
        "day": [DAY, None, pd.Timestamp("1950-01-02")],
        "sent": [pd.Timestamp("2024-05-13 14:05", tz="Europe/Berlin"), None, None],
        "took": [pd.Timedelta(hours=1), None, pd.Timedelta(hours=36)],
        "reply_to": [LONG_ID, None, 3],
        "agree": ["No", "Yes", None],
        "user.followers": [1, 2, 3],
    }


def test_a_workspace_with_several_frames_needs_a_choice(saved):
    path = saved("a.RData", R_FILE.read_bytes())
    with pytest.raises(pt.InputError, match="'answers', 'later' with variable="):
        pt.read_corpus(path)
    assert list(read_and_stored(path, variable="later").ids) == [2, 1]


def test_one_r_object(tmp_path):
    rdata.write_rds(tmp_path / "a.rds", np.array(TEXTS))
    assert bags(pt.read_corpus(tmp_path / "a.rds")) == BAGS
    rdata.write_rds(tmp_path / "b.rds", np.eye(3))
    with pytest.raises(pt.InputError, match=r"R data file without a data frame.*writeMM"):
        pt.read_corpus(tmp_path / "b.rds")


def test_deep_nesting_in_r_and_parquet_is_refused(saved, tmp_path):
    lists = struct.pack(">ii", 19, 1) * 5000 + struct.pack(">i", 254)
    deep = gzip.compress(b"X\n" + struct.pack(">iii", 2, 0x40000, 0x20300) + lists)
    value = "rain"
    for _ in range(70):
        value = {"in": value}
    parquet.write_table(pa.table({"text": [value]}), tmp_path / "a.parquet", store_schema=False)
    for path in (saved("a.rds", deep), tmp_path / "a.parquet"):
        with pytest.raises(pt.InputError, match="nested more than 64"):
            pt.read_corpus(path)


WRITERS = {
    "Stata": lambda path: CODED.to_stata(path, version=118),
    "SPSS": lambda path: pyreadstat.write_sav(CODED, str(path)),
    "SAS": lambda path: pyreadstat.write_xport(CODED, str(path)),
    "R data": lambda path: rdata.write_rds(
        path, pd.DataFrame(np.eye(3), columns=list("abc")), compression=None
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_that_is_too_large_or_cut_short(tmp_path, monkeypatch, name):
    WRITERS[name](path := tmp_path / "export")
    monkeypatch.setattr(limits, "CELLS", 5)
    with pytest.raises(pt.InputError, match="number of cells"):
        pt.read_corpus(path)
    monkeypatch.undo()
    path.write_bytes(path.read_bytes()[:-45])
    with pytest.raises(pt.InputError, match=f"cut short.*{name}"):
        pt.read_corpus(path)


def test_parquet_from_other_programs_than_pandas(tmp_path):
    columns = {
        "post": [{"body": text.encode(), "likes": 1} for text in TEXTS],
        "reply_to": [LONG_ID, None, 3],
        "day": [datetime.date(2024, 5, 13), None, None],
        "price": [decimal.Decimal("1.25"), None, decimal.Decimal("2.00")],
        "party": pa.array(["Red", "", None]).dictionary_encode(),
    }
    parquet.write_table(pa.table(columns), tmp_path / "a.parquet", row_group_size=1)
    corpus = read_and_stored(tmp_path / "a.parquet")
    assert bags(corpus) == BAGS
    assert "".join(dtype.kind for dtype in corpus.metadata.dtypes) == "iiMfO"
    assert listed(corpus.metadata) == {
        "post.likes": [1, 1, 1],
        "reply_to": [LONG_ID, None, 3],
        "day": [DAY, None, None],
        "price": [1.25, None, 2],
        "party": ["Red", None, None],
    }
