import json

import numpy as np
import pandas as pd
import pytest

import ppl_topics as pt
from ppl_topics.cli import tables

TABLE = pd.DataFrame({"id": ["a", "b", "c"], "share": [0.5, np.nan, 2.0]})
READERS = {".csv": pd.read_csv, ".xlsx": pd.read_excel, ".json": pd.read_json}


@pytest.mark.parametrize("suffix", READERS)
def test_a_table_with_gaps_can_be_written_in_pieces(tmp_path, capsys, suffix):
    path = tmp_path / f"table{suffix}"
    tables.write(iter([TABLE[:2], TABLE[2:]]), path, overwrite=False)
    pd.testing.assert_frame_equal(READERS[suffix](path), TABLE)
    assert "Wrote 3 rows" in capsys.readouterr().err


def test_a_gap_is_null_in_json():
    table = TABLE.assign(known=pd.array([True, None, False]))
    found = json.loads(json.dumps(tables.records(table), allow_nan=False))
    assert found[1] == {"id": "b", "share": None, "known": None}


def test_too_many_rows_for_excel_leave_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "_EXCEL_ROWS", 3)
    with pytest.raises(pt.InputError, match=r"write \.csv"):
        tables.write(TABLE, tmp_path / "table.xlsx", overwrite=False)
    assert not list(tmp_path.iterdir())
