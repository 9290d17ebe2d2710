import bz2
import gzip
import io
import json
import lzma
import warnings
import zipfile

import pandas as pd
import pytest

import ppl_topics as pt
from tests.corpus.samples import BAGS, CSV, TEXTS, bags

IDS = ["001", "002", "003"]
FRAME = pd.DataFrame({"id": IDS, "year": [1990, 1991, 1992], "text": TEXTS})


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def workbook(**sheets):
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer) as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False, startrow=2, startcol=1)
    return buffer.getvalue()


SAME_TABLE = {
    "plain": CSV,
    "semicolons": FRAME.to_csv(index=False, sep=";"),
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "pipes": FRAME.to_csv(index=False, sep="|"),
    "single quotes": FRAME.to_csv(index=False, quotechar="'", quoting=1),
    "backslash escapes": CSV.replace("mice,", r"\"mice\","),
    "excel hint": "sep=;\n" + FRAME.to_csv(index=False, sep=";"),
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "line break in a cell": CSV.replace("mice, ", "mice,\r\n"),
    "blank rows": "\n" + CSV.replace("\n002", "\n\n  \n,,\n002") + ",,\n\n",
    "untidy names": CSV.replace("id,year,text", " ID ,year, Text "),
    "spaces": CSV.replace(",199", ", 199").replace(',"', ', "').replace("\n", " \n"),
    "trailing separator": CSV.replace("\n", ",\n"),
    "nul": CSV.replace("coffee", "coffee\0"),
    "utf-8 mark": CSV.encode("utf-8-sig"),
    "utf-16": CSV.encode("utf-16"),
    "utf-16 unmarked": CSV.encode("utf-16-be"),
    "gzip": gzip.compress(CSV.encode()),
    "bzip2": bz2.compress(CSV.encode()),
    "xz": lzma.compress(CSV.encode()),
    "zip": zipped({"a/posts.csv": CSV, "__MACOSX/._posts.csv": "x"}),
    "xlsx": workbook(posts=FRAME, unused=pd.DataFrame()),
    "xlsx in gzip": gzip.compress(workbook(posts=FRAME)),
    "parquet": FRAME.to_parquet(),
    "json lines": FRAME.to_json(orient="records", lines=True),
    "json records": FRAME.to_json(orient="records", indent=2),
    "json columns": FRAME.to_json(),
    "json index": FRAME.to_json(orient="index"),
    "json split": FRAME.to_json(orient="split"),
    "json lists": json.dumps(FRAME.to_dict("list")),
    "json envelope": json.dumps({"n": 3, "result": {"posts": FRAME.to_dict("records")}}),
}


@pytest.mark.parametrize("name", ["posts.csv", "export"])
@pytest.mark.parametrize("form", SAME_TABLE)
def test_one_table_however_it_was_saved(saved, form, name):
    corpus = pt.read_corpus(saved(name, SAME_TABLE[form]))
    assert bags(corpus) == BAGS
    assert corpus.metadata.to_dict() == {"year": {"001": 1990, "002": 1991, "003": 1992}}


@pytest.mark.parametrize(
    ("content", "guess"),
    [
        ("Survey of pets\n\n" + CSV, "skip_rows"),
        ("Made by,Ann,\nOn,Monday,\n" + CSV, "skip_rows"),
        ("Survey of pets,,\n,,\n" + CSV.partition("\n")[2], "skip_rows"),
        (workbook(notes=pd.DataFrame({"Made by Ann": []}), posts=FRAME), "Only the sheet 'posts'"),
        (CSV + "Total,5973,\n", "adds up the others"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_a_guess_gives_the_same_counts_and_a_warning(saved, content, guess):
    with pytest.warns(pt.TopicsWarning, match=guess):
        corpus = pt.read_corpus(saved("posts.csv", content))
    assert bags(corpus) == BAGS
    assert list(corpus.ids) == IDS


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("lines.txt", "\n".join(TEXTS) + "\n\n"),
        ("no-header.csv", CSV.partition("\n")[2]),
        ("no-header.csv", "".join(f"Pets;'{text}'\n" for text in TEXTS)),
        ("unquoted.csv", "text\n" + "\n".join(TEXTS)),
        ("unknown-name.csv", CSV.replace("text", "What did you see there this morning?")),
        ("r.txt", "year\ttext\n" + "".join(f"{n}\t1990\t{t}\n" for n, t in enumerate(TEXTS, 1))),
        ("labels.csv", f"post,{TEXTS[0].replace(',', '')}\nreview,{TEXTS[1]}\nnote,{TEXTS[2]}"),
        ("numbered.txt", "".join(f"{n}. The {text}\n" for n, text in enumerate(TEXTS))),
        ("cases.json", json.dumps([{"Text": TEXTS[0]}, {"text": TEXTS[1]}, {"TEXT ": TEXTS[2]}])),
        ("strings.json", json.dumps(TEXTS)),
        ("keyed.json", json.dumps(dict(zip("abc", TEXTS, strict=True)))),
        ("nested.jsonl", "\n".join(json.dumps({"post": {"said": text}}) for text in TEXTS)),
    ],
)
def test_the_text_is_found(saved, name, content):
    assert bags(pt.read_corpus(saved(name, content))) == BAGS


def test_prose_with_a_comma_on_every_line_is_not_a_table(saved):
    corpus = pt.read_corpus(saved("a.txt", "Rain, wind\nSun, snow\nFog, hail\n"))
    assert corpus.lengths.tolist() == [2, 2, 2]


def test_blank_lines_are_skipped_but_line_numbers_are_kept(saved):
    with pytest.warns(pt.TopicsWarning, match="line numbers"):
        assert list(pt.read_corpus(saved("a.txt", "rain\n\nsnow\n")).ids) == [1, 3]


def test_only_line_ends_end_a_line(saved):
    assert len(pt.read_corpus(saved("a.txt", "rain\u2028snow\x0cfog\x85hail\nsun"))) == 2


@pytest.mark.parametrize(
    "content",
    [
        "id,text\n1,rain\n2,\n3,NA\n",
        'text\nrain\n""\nNA\n',
        '{"text": "rain"}\n{"text": null}\n{"text": "NA"}',
        '[{"text": "rain"}, {}, {"text": "NA"}]',
    ],
)
def test_a_missing_text_keeps_its_row(saved, content):
    assert bags(pt.read_corpus(saved("a.csv", content))) == [{"rain": 1}, {}, {"na": 1}]


def test_a_very_long_cell(saved):
    content = 'id,text\n1,"' + "rain, snow\n" * 150_000 + '"\n2,fog\n'
    assert pt.read_corpus(saved("a.csv", content)).lengths.tolist() == [300_000, 1]


def test_stray_quotes_in_tab_separated_text_swallow_no_rows(saved):
    content = 'id\ttext\n1\t"rain falls\n2\tsnow lies\n3\tfog lifts"\n4\t"hail" stings\n'
    assert pt.read_corpus(saved("a.tsv", content)).lengths.tolist() == [2, 2, 2, 2]
    with pytest.warns(pt.TopicsWarning, match="quotation marks"):
        paired = pt.read_corpus(saved("a.tsv", content.partition("4")[0]))
    assert paired.lengths.tolist() == [2, 2, 2]


def test_a_quoted_cell_may_hold_indented_paragraphs(saved):
    path = saved("a.tsv", 'id\ttext\n1\t"rain falls\n\tsnow lies"\n2\tfog\n')
    assert pt.read_corpus(path).lengths.tolist() == [4, 1]


def test_two_text_columns_need_a_choice_and_can_be_joined(saved):
    path = saved("a.csv", "n,question,answer\n1,why rain falls,clouds grow heavy\n")
    with pytest.raises(pt.InputError, match=r"'question', 'answer' with text= \(--text\)"):
        pt.read_corpus(path)
    assert pt.read_corpus(path, text="ANSWER").lengths.tolist() == [3]
    assert pt.read_corpus(path, text=[2, "answer"]).lengths.tolist() == [5]


def test_mallet_lines(saved):
    lines = [f"doc{n} pets {text}" for n, text in enumerate(TEXTS)]
    tabbed = pt.read_corpus(saved("a.txt", "\n".join(x.replace(" ", "\t", 2) for x in lines)))
    with pytest.warns(pt.TopicsWarning, match="MALLET"):
        spaced = pt.read_corpus(saved("b.txt", "\n".join(lines)))
    for corpus in (tabbed, spaced):
        assert bags(corpus) == BAGS
        assert corpus.metadata["label"].to_dict() == {f"doc{n}": "pets" for n in range(3)}


def test_mallet_ids_may_repeat_and_columns_keep_their_numbers(saved):
    path = saved("a.tsv", "".join(f"{n // 2}\tpets\t{text}\n" for n, text in enumerate(TEXTS)))
    assert list(pt.read_corpus(path).ids) == [0, 0, 1]
    assert bags(pt.read_corpus(path, text="column_3")) == BAGS


def test_a_folder(saved, tmp_path):
    saved("a/1.txt", TEXTS[0])
    saved("a/2.TXT", TEXTS[1].encode("utf-16"))
    saved("b/3.txt.gz", gzip.compress(TEXTS[2].encode()))
    saved("b/empty", "")
    saved(".git/config", "hidden")
    saved("b/scan.png", "")
    with pytest.warns(pt.TopicsWarning, match=r"scan\.png"):
        corpus = pt.read_corpus(tmp_path)
    assert bags(corpus) == [*BAGS, {}]
    assert corpus.metadata["label"].to_dict() == {
        "a/1.txt": "a",
        "a/2.TXT": "a",
        "b/3.txt.gz": "b",
        "b/empty": "b",
    }


def test_options_settle_what_cannot_be_told(saved):
    russian = saved("a.txt", "Привет мир\n".encode("cp1251"))
    sheets = saved("a.xlsx", workbook(old=FRAME[:1], new=FRAME))
    with pytest.raises(pt.InputError, match=r"not text in utf-8.*--encoding"):
        pt.read_corpus(russian)
    with pytest.raises(pt.InputError, match="'old', 'new' with sheet="):
        pt.read_corpus(sheets)
    assert pt.read_corpus(russian, encoding="cp1251").vocabulary == ("мир", "привет")
    assert bags(pt.read_corpus(sheets, sheet="new")) == BAGS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("id,text\n", "no rows"),
        ("id,text\n1,rain and\nthen some snow\n2,fog\n", "Line 3 looks like the rest of a text"),
        ("id,text\n1,rain, then snow\n2,fog, then sun\n", "Line 2 has 3 cells"),
        ('id,text\n1,"rain"\n2,"cut sho', "line 3.*cut short"),
        ('{"text": "rain"}\n{"text": ', "Line 2.*not valid JSON"),
        (gzip.compress(CSV.encode())[:-9], "cut short"),
        (workbook(posts=FRAME)[:-30], "cut short"),
        (FRAME.to_parquet()[:-30], "cut short"),
        (zipped({"a.csv": CSV, "b.csv": CSV}), "2 files"),
        (b"%PDF-1.7", "PDF"),
        (bytes(range(256)), "not text in"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_unusable_files_are_refused_by_name_and_cause(saved, content, cause):
    with pytest.raises(pt.InputError, match=rf"posts\.csv: .*{cause}"):
        pt.read_corpus(saved("posts.csv", content))


def test_a_missing_file_and_a_misspelt_column(saved, tmp_path):
    with pytest.raises(pt.InputError, match="No such file"):
        pt.read_corpus(tmp_path / "absent.csv")
    with pytest.raises(pt.InputError, match="did you mean 'text'"):
        pt.read_corpus(saved("a.csv", CSV), text="txet")


def test_a_stray_byte_is_refused_with_its_place(saved):
    content = "München\r".encode() * 200_000 + b"Herr O\x92Neil\r"
    with pytest.raises(pt.InputError, match="utf-8 at line 200,001, column 7: 'Herr O\ufffdNeil'"):
        pt.read_corpus(saved("a.txt", content))
    with pytest.raises(pt.InputError, match="not text in ascii at line 1, column 2"):
        pt.read_corpus(saved("a.txt", "München"), encoding="ascii")


def test_a_workbooks_escapes_are_the_characters_that_they_stand_for(saved):
    frame = pd.DataFrame({"text": ["rain_x000B_snow_x000D_fog caf_x00E9_"], "n": [2.0]})
    corpus = pt.read_corpus(saved("a.xlsx", workbook(posts=frame)))
    assert corpus.vocabulary == ("café", "fog", "rain", "snow")
    assert corpus.metadata["n"].dtype == "int64"


@pytest.mark.parametrize("name", ["a.mallet", "a.txt"])
def test_mallet_lines_may_mix_spaces_and_tabs(saved, name):
    rows = ["d1 pets\train fog", "d2\tpets rain fog", "d3 pets rain\tfog"]
    rows += [f"e{n}\tpets\train fog" for n in range(40)]
    with warnings.catch_warnings(action="ignore"):  # A .txt file's format is a guess.
        corpus = pt.read_corpus(saved(name, "\n".join(rows)))
    assert bags(corpus) == [{"rain": 1, "fog": 1}] * 43
    assert set(corpus.metadata["label"]) == {"pets"}


@pytest.mark.parametrize("partitions", [None, ["year"]])
def test_a_folder_of_parquet_files_is_one_table(saved, tmp_path, partitions):
    saved("_SUCCESS", "")
    if partitions:
        FRAME.to_parquet(tmp_path, partition_cols=partitions)
    else:
        FRAME[:1].to_parquet(tmp_path / "part-0.parquet", index=False)
        FRAME[1:].to_parquet(tmp_path / "part-1.parquet", index=False)
    for corpus in (pt.read_corpus(tmp_path), pt.store_corpus(tmp_path, tmp_path / "a.h5ad").load()):
        assert bags(corpus) == BAGS
        assert corpus.metadata.to_dict() == {"year": {"001": 1990, "002": 1991, "003": 1992}}


@pytest.mark.parametrize("cells", [[1, "n/a", 2.5], [1, None, "2.5"], ["1", "", 2.5]])
def test_a_number_column_in_json_is_read_as_in_csv(saved, cells):
    content = "\n".join(json.dumps({"text": "rain", "n": cell}) for cell in cells)
    found = pt.read_corpus(saved("a.jsonl", content)).metadata["n"]
    assert (found.dtype, found.fillna(-1).tolist()) == (float, [1, -1, 2.5])


def test_a_column_of_numbers_with_one_odd_cell_is_reported(saved):
    content = "text,n\n" + "rain,1.5\n" * 4 + "snow,(3)\n"
    with pytest.warns(pt.TopicsWarning, match=r"'n' stays text, because '\(3\)'"):
        assert pt.read_corpus(saved("a.csv", content)).metadata["n"].iloc[0] == "1.5"
