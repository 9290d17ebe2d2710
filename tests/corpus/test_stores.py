"""A store holds what `read_corpus` gives, however the file is cut into pieces."""

import csv
import gzip
import io
import json
import shutil
import warnings
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import sparse

import ppl_topics as pt
from ppl_topics.corpus import workspace
from ppl_topics.corpus.formats import pairs, triples
from ppl_topics.corpus.stores import store as store_module
from ppl_topics.corpus.tables import grid
from tests.corpus import samples

FIXTURE = Path(__file__).parents[1] / "fixtures" / "store-v1.h5ad"
LINES = [f"{samples.TEXTS[n % 3]} word{n % 4}" for n in range(7)]
shared_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture(autouse=True)
def tiny_pieces(monkeypatch):
    monkeypatch.setattr(workspace, "PIECE_BYTES", 15)
    monkeypatch.setattr(triples, "PIECE_ENTRIES", 3)
    monkeypatch.setattr(pairs, "_BLOCK_CHARACTERS", 5)
    monkeypatch.setattr(triples, "_BLOCK_CHARACTERS", 9)
    monkeypatch.setattr(store_module, "_PIECE_DOCUMENTS", 2)


def assert_same(found, expected):
    assert (found.vocabulary, found.texts) == (expected.vocabulary, expected.texts)
    assert found.text_settings == expected.text_settings
    np.testing.assert_array_equal(found.counts.toarray(), expected.counts.toarray())
    pd.testing.assert_index_equal(found.ids, expected.ids, exact="equiv")
    pd.testing.assert_frame_equal(found.metadata, expected.metadata, check_column_type=False)


def assert_stored_as_read(path, **options):
    with warnings.catch_warnings(action="ignore"):
        expected = pt.read_corpus(path, **options)
        warnings.filterwarnings("error", ".* is read whole")
        store = pt.store_corpus(path, path.with_name("a.h5ad"), overwrite=True, **options)
    assert_same(store.load(), expected)
    assert store.reading.choices == expected.reading.choices
    assert store.removed().equals(expected.removed())
    assert store.reading.removed == expected.reading.removed
    assert set(store.reading.doubts) == set(expected.reading.doubts)


def table(*rows, delimiter=","):
    stream = io.StringIO()
    csv.writer(stream, delimiter=delimiter).writerows(rows)
    return stream.getvalue()


def json_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


FILES = {
    "plain.csv": samples.CSV,
    "packed.csv.gz": gzip.compress(samples.CSV.encode()),
    "repeated_id.csv": table(["id", "text"], *zip([1, 2, 3, 4, 5, 6, 1], LINES, strict=True)),
    "late_cell.csv": table(["text", "", ""], *([x, "", ""] for x in LINES), ["rain", "", "late"]),
    "totals.csv": table(["text", "n"], *([x, 2] for x in LINES), ["Total", 14]),
    "not_totals.csv": table(["text", "n"], *([x, 2] for x in LINES), ["Total", 15]),
    "late_quote.tsv": "text\tn\n" + "rain snow\t1\n" * 301 + '"fog\t2\n',
    "mallet.tsv": table(*([f"d{n}", n % 2, x] for n, x in enumerate(LINES)), delimiter="\t"),
    "a.mallet": "".join(f"{n} {n % 2} {x}\n" for n, x in enumerate(LINES)),
    "late_blank.txt": "\n".join(LINES) + "\n\nlast words\n",
    "late_field.jsonl": json_lines({"text": "a bc"}, {"Text": "de", "n": 1}, {"tags": [1, "x"]}),
    "broken_line.jsonl": '{"text": "rain"}\n{"text": "snow\nfog", "ok": true}\n',
    "tokens.jsonl": json_lines({"tokens": ["a", "b"]}, {"tokens": None}, {"tokens": ["B", "a"]}),
    "a.mtx": samples.MATRIX_MARKET,
    "by_word.mtx": "%%MatrixMarket matrix coordinate real general\n4 3 3\n1 3 1\n2 1 2\n1 3 4\n",
    "a.uci": samples.UCI,
    "a.ldac": samples.LDAC,
    "a.svm": samples.SVMLIGHT,
    "words.svm": "fruit pear:2 apple:1\ncars wheel:3 axle:1 apple:1\n",
}


@pytest.mark.parametrize("name", FILES)
def test_each_format_is_read_in_pieces(saved, monkeypatch, name):
    if name == "late_quote.tsv":
        monkeypatch.setattr(workspace, "PIECE_BYTES", 3000)
        monkeypatch.setattr(workspace, "CELL_BYTES", 0)
        monkeypatch.setattr(grid, "CELL_BYTES", 0)
    saved("vocab.txt", samples.VOCABULARY)
    assert_stored_as_read(saved(name, FILES[name]))


@pytest.mark.parametrize(
    "options",
    [
        {"min_df": 2, "max_df": 0.4, "max_words": 6, "ngrams": 2},
        {"stem": "english", "phrases": ["strong coffee"], "extra_stop_words": ["word1"]},
        {"vocabulary": ["word1", "cats", "absent"], "stop_words": None},
        {"metadata": pd.DataFrame({"id": range(6, -1, -1), "size": range(7)})},
    ],
)
def test_options_apply_to_the_whole_file(saved, options):
    assert_stored_as_read(saved("a.csv", table(["id", "text"], *enumerate(LINES))), **options)


def test_a_folder_parquet_and_scipy_matrices(saved, tmp_path):
    for number, line in enumerate(LINES[:3]):
        saved(f"folder/{'sub/' * (number == 2)}{number}.txt", line)
    assert_stored_as_read(tmp_path / "folder")
    frame = pd.DataFrame({"text": LINES, "kind": pd.Categorical(list("babacab")), "n": range(7)})
    frame["sure"] = [True] * 6 + [None]
    frame.iloc[2:].to_parquet(tmp_path / "a.parquet")
    assert_stored_as_read(tmp_path / "a.parquet")
    for matrix in (sparse.csr_array, sparse.csc_array, sparse.coo_matrix):
        sparse.save_npz(tmp_path / "a.npz", matrix(samples.COUNTS.T))
        assert_stored_as_read(tmp_path / "a.npz", vocabulary=samples.WORDS, min_df=1)


CELLS = st.sampled_from(
    [
        ["1", "2.5", "1,234", "1,5", "007", "NA", "", "x"],
        ["01/02/2024", "13/02/2024", "02/13/2024", "02/02/2024", ""],
        ["2024-01-31", "2024-01-31T10:00:00+02:00", "2024-02-30", "null"],
    ]
).flatmap(lambda pool: st.lists(st.sampled_from(pool), min_size=3, max_size=3))


@shared_fixtures
@given(ids=CELLS, cells=CELLS)
def test_ids_and_types_depend_on_every_row(saved, ids, cells):
    rows = zip(ids, cells, LINES, strict=False)
    assert_stored_as_read(saved("a.csv", table(["id", "x", "text"], *rows)), stop_words=None)


def rich_corpus():
    metadata = {
        "year": [1990, 1991, 1992],
        "a/b": ["é", None, ""],
        "_text": pd.array([1, None, 3], "Int64"),
        "when": pd.to_datetime(["2024-01-31 10:00", None, "2020-02-29 00:00"], utc=True).as_unit(
            "us"
        ),
        "size": pd.Categorical(["S", "L", None], ["S", "M", "L"], ordered=True),
        7: [[1, "x"], "[1]", 2.5],
    }
    ids = pd.Index(["007", "b", "007"], name="id")
    texts, how = ["apple pear pear", "", "x"], pt.corpus.TextSettings(lowercase=False)
    return pt.Corpus(samples.COUNTS, samples.WORDS, metadata, ids, texts=texts, text_settings=how)


def test_a_corpus_and_a_file_of_each_version_come_back_whole(tmp_path):
    corpus = rich_corpus()
    store = pt.store_corpus(corpus, tmp_path / "a.h5ad")
    for found in (store.load(), pt.CorpusStore(FIXTURE).load(), pt.read_corpus(FIXTURE)):
        assert_same(found, corpus)
    assert_same(pt.CorpusStore(FIXTURE.with_name("store-v2.h5ad")).load(), corpus)
    logged = pt.store_corpus(store, tmp_path / "b.h5ad", log_counts=True)
    assert_same(logged.load(), corpus.log_counts())
    assert logged.digest != store.digest
    assert [len(piece) for piece in store.pieces()] == [2, 1]


@shared_fixtures
@given(st.lists(st.integers(0, 2), min_size=1, max_size=5))
def test_any_rows_can_be_read_in_any_order(rows):
    store, expected = pt.CorpusStore(FIXTURE), rich_corpus().take(rows)
    assert_same(store.take(rows), expected)
    np.testing.assert_array_equal(store.lengths(rows), expected.lengths)
    assert store.metadata.take(np.array(rows))["year"].tolist() == list(expected.metadata["year"])


@pytest.mark.parametrize(
    ("name", "content"), [("a.csv", samples.LONG), ("a.json", json.dumps(LINES, indent=1))]
)
def test_what_cannot_be_read_in_pieces_says_so(saved, tmp_path, monkeypatch, name, content):
    monkeypatch.setattr(workspace, "PIECE_BYTES", 60)
    with pytest.warns(pt.TopicsWarning, match="is read whole"):
        store = pt.store_corpus(saved(name, content), tmp_path / "a.h5ad")
    assert_same(store.load(), pt.read_corpus(tmp_path / name))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", samples.CSV + "4,1993,too,many\n", "Line 5 has 4 cells"),
        ("a.jsonl", '{"text": "rain"}\n' * 3 + '{"text": oops}\n{}\n', "Line 4, column 10"),
        ("a.ldac", "1 0:1\n" * 3 + "1 x:1\n", "Document 4 has 'x:1'"),
        ("a.ldac", "1 0:1\n" * 3 + "1 0:-1\n", "After the first 3 documents.*negative"),
        ("a.uci", samples.UCI[:-6], "declares 4 entries but has 3"),
        ("a.csv", "id,year,text,more\n", "empty"),
    ],
)
def test_a_late_fault_is_placed_and_leaves_the_earlier_store(saved, tmp_path, name, content, cause):
    path, out = saved(name, content), saved("a.h5ad", "earlier")
    with pytest.raises(pt.InputError, match=cause):
        pt.store_corpus(path, out, overwrite=True)
    assert (out.read_text(), set(tmp_path.iterdir())) == ("earlier", {path, out})


def test_a_full_disk_leaves_nothing_behind(tmp_path, monkeypatch):
    free = iter([10**9, 10**9])  # It fills up part of the way through.
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=next(free, 0)))
    with pytest.raises(pt.InputError, match=r"Cannot write.*No space"):
        pt.store_corpus(rich_corpus(), tmp_path / "a.h5ad")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda file: file.attrs.update(format_version=99), "upgrade"),
        (lambda file: file.attrs.pop("format"), "not written by store_corpus"),
        (lambda file: file["X/indices"].__setitem__(1, 99), "damaged"),
        (lambda file: file["X/indptr"].__setitem__(1, 99), "damaged"),
    ],
)
def test_an_unsound_store_is_refused(tmp_path, damage, cause):
    path = Path(shutil.copyfile(FIXTURE, tmp_path / "a.h5ad"))
    opened_before = pt.CorpusStore(path)
    with h5py.File(path, "r+") as file:
        damage(file)
    with pytest.raises(pt.InputError, match=cause):
        pt.CorpusStore(path).load()
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(pt.InputError, match="changed while it was in use"):
        opened_before.counts([0])
    with pytest.raises(pt.InputError, match="cut short"):
        pt.read_corpus(path)


def test_phrases_and_spellings_are_chosen_from_the_whole_file(saved):
    lines = [f"tax {'cut' if n < 3 else 'cuts'} word{n} rain{n}" for n in range(8)]
    path = saved("a.txt", "\n".join(lines))
    assert_stored_as_read(path, stem="english", phrases=True)
    assert "tax cuts" in pt.CorpusStore(path.with_name("a.h5ad")).vocabulary


def test_categories_and_nullable_numbers_have_anndatas_encodings(tmp_path):
    frame = pd.DataFrame({"kind": pd.Categorical(["b", None, "a"], ["b", "a"], ordered=True)})
    frame["n"], frame["ok"] = pd.array([1, None, 3], "Int32"), pd.array([True, None, False])
    corpus = pt.read_corpus(frame.assign(text=samples.TEXTS, x=pd.array([0.5, None, 1])))
    assert_same(pt.store_corpus(corpus, tmp_path / "a.h5ad").load(), corpus)
    with h5py.File(tmp_path / "a.h5ad") as file:
        encodings = [file["obs"][name].attrs["encoding-type"] for name in frame]
        assert encodings == ["categorical", "nullable-integer", "nullable-boolean"]
        assert file["obs/kind/codes"][:].tolist() == [0, -1, 1]
