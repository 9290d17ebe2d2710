"""What reference managers, survey tools, archives and web services export is read, or is named."""

import io
import json
import sys
import textwrap
import warnings

import docx
import pandas as pd
import pytest
from matplotlib.figure import Figure

import ppl_topics as pt
from tests.corpus.samples import BAGS, CSV, TEXTS, bags, listed, read_and_stored

RIS = """\
TY  - JOUR
AU  - Hill, A.
AU  - Dale, B.
T1  - Rain
PY  - 2015/03/01/
AB  - Clouds grow
heavy.

AB  - Rivers rise.
KW  - water
weather
VL  - 12
ER  -

"""
REFERENCES = {
    "ris": "Provider: A Library\nContent: text/plain\n\n" + RIS + "\ufeff" + RIS,
    "pubmed": 2
    * (
        "\nPMID- 7\nOWN - NLM\nDP  - 2015 Mar-Apr\nTI  - Rain\nAB  - Clouds grow\n      heavy.\n"
        "      Rivers rise.\nFAU - Hill, A.\nFAU - Dale, B.\nMH  - water\nMH  - weather\n"
    ).replace("PMID- 7", "PMID- {}"),
    "wos": "FN Clarivate Analytics Web of Science\nVR 1.0\n"
    + 2
    * (
        "PT J\nAU Hill, A.\n   Dale, B.\nTI Rain\nDE water; weather\nAB Clouds grow heavy.\n"
        "   Rivers rise.\nCR Doe J, 1999, NATURE\nPY 2015\nER\n\n"
    )
    + "EF",
    "endnote": 2
    * (
        "%0 Journal Article\n%A Hill, A.\n%A Dale, B.\n%D 2015\n%T Rain\n%K water\nweather\n"
        "%X Clouds grow heavy.\nRivers rise.\n\n"
    ),
}


@pytest.mark.parametrize("style", REFERENCES)
def test_a_reference_is_a_document(saved, style):
    path = saved("export.txt", REFERENCES[style].format(7, 8).replace("\n", "\r\n"))
    corpus = read_and_stored(path)
    assert corpus.reading.choices["format"] == style
    assert [" ".join(x.split()) for x in corpus.texts] == [
        "Rain Clouds grow heavy. Rivers rise."
    ] * 2
    assert corpus.metadata[["title", "authors", "year", "keywords"]].iloc[1].tolist() == [
        "Rain",
        "Hill, A.; Dale, B.",
        2015,
        "water; weather",
    ]
    assert pt.read_corpus(path, text="abstract").lengths.tolist() == [5, 5]


@pytest.mark.parametrize(
    ("content", "cause"),
    [(RIS + RIS[:60], "line 15 has no ER.*cut short"), (RIS + RIS[11:], "line 15 lacks its TY")],
)
def test_no_reference_is_dropped_in_silence(saved, content, cause):
    with pytest.raises(pt.InputError, match=cause):
        pt.read_corpus(saved("a.ris", content))
    assert len(pt.read_corpus(saved("a.ris", RIS.replace("ER  -", "") + RIS))) == 2


def test_a_table_of_references_with_unused_columns_is_not_counts(saved):
    row = {"Key": "A1", "Title": "Rain", "Year": 2015, "Abstract Note": TEXTS[0]}
    row |= {"Cited": TEXTS[1] * 9} | dict.fromkeys(f"Unused {n}" for n in range(30))
    with pytest.warns(pt.TopicsWarning, match="taken from 'Abstract Note'"):
        corpus = pt.read_corpus(saved("a.csv", pd.DataFrame([row, row]).to_csv(index=False)))
    assert bags(corpus) == BAGS[:1] * 2


def test_web_of_sciences_table_has_stray_quotes_and_a_tab_too_many(saved):
    rows = "".join(f'2015\t"Wet" years\t{text}\t{"Doe J, 1999; " * 30}\t\r\n' for text in TEXTS)
    with pytest.warns(pt.TopicsWarning, match="taken from 'AB'"):
        assert (
            bags(pt.read_corpus(saved("a.txt", f"PY\tTI\tAB\tCR\r\n{rows}".encode("utf-16"))))
            == BAGS
        )


def test_ratings_are_not_counts_without_a_word(saved):
    ratings = pd.DataFrame({"age": [20, 30], "trust": [3, 4], "worry": [1, 5]})
    with pytest.warns(pt.TopicsWarning, match="it has no zeros"):
        pt.read_corpus(ratings)
    ticks = pd.DataFrame(0, range(2), [f"option {n}" for n in range(25)]).assign(why=TEXTS[:2])
    answered = ratings.assign(why=["high prices", "crime"])
    for table in (answered, answered.assign(worry=0), ticks):
        with pytest.raises(pt.InputError, match="column of text, such as 'why'"):
            pt.read_corpus(table)


ANSWERS = [[f"2024-03-0{n + 1} 10:00:00", f"R_{n}", 20 + n, x] for n, x in enumerate(TEXTS)]
QUESTIONS = ["Start Date", "Response ID", "Age", "Comment"]
IMPORT_IDS = [json.dumps({"ImportId": name}) for name in "abcd"]
SURVEYS = {
    "Qualtrics": [["StartDate", "ResponseId", "Q1", "Q2"], QUESTIONS, IMPORT_IDS],
    "Qualtrics' workbook": [["StartDate", "ResponseId", "Q1", "Q2"], QUESTIONS],
    "Qualtrics' older layout": [["V1", "V2", "Q1", "Q2"], QUESTIONS],
    "SurveyMonkey": [
        ["Start Date", "Respondent ID", "Q1", "What did you see there this morning?"],
        ["", "", "Response", "Open-Ended Response"],
    ],
}


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.xlsx"])
@pytest.mark.parametrize("tool", SURVEYS)
def test_a_surveys_further_header_rows_are_not_answers(tmp_path, tool, name):
    table, path = pd.DataFrame(SURVEYS[tool] + ANSWERS), tmp_path / name
    if name == "a.xlsx":
        table.to_excel(path, header=False, index=False)
    else:
        tabbed = {"sep": "\t", "encoding": "utf-16"} if name == "a.tsv" else {}
        table.to_csv(path, header=False, index=False, **tabbed)
    corpus = pt.read_corpus(path)
    assert (bags(corpus), corpus.metadata["Q1"].tolist()) == (BAGS, [20, 21, 22])


def test_a_question_in_parts_names_each_of_them(saved):
    content = "Respondent ID,Collector ID,Rate,,Why?\n,,Bus,Rail,Open-Ended Response\n1,9,2,3,late"
    corpus = pt.read_corpus(saved("a.csv", content), text="Why?")
    assert list(corpus.metadata)[2:] == ["Rate - Bus", "Rate - Rail"]


@pytest.mark.parametrize("row", [",(years),", "Number,Year of birth,Your answer", "-,-,"])
def test_a_row_of_labels_or_units_is_skipped_unless_the_start_is_given(saved, row):
    path = saved("a.csv", CSV.replace("text\n", f"text\n{row}\n"))
    with pytest.warns(pt.TopicsWarning, match="labels or units"):
        assert pt.read_corpus(path).metadata["year"].tolist() == [1990, 1991, 1992]
    with warnings.catch_warnings(action="ignore"):
        assert len(pt.read_corpus(path, skip_rows=0)) == 4


def test_an_odd_first_answer_is_not_a_header(saved):
    content = "text,age,size\nrain,refused,refused\nsnow,1,2\nfog,3,4\n"
    assert len(pt.read_corpus(saved("a.csv", content))) == 3


def test_tables_that_were_joined_end_to_end(saved):
    with pytest.warns(pt.TopicsWarning, match="repeat the header"):
        corpus = pt.read_corpus(saved("a.csv", CSV + "\ufeff" + CSV.replace("\n00", "\n01")))
    assert bags(corpus) == BAGS * 2


POSTS = [{"id": n, "full_text": text} for n, text in enumerate(TEXTS)]
PLACES = [{word: [n] for n, word in enumerate(text.split())} for text in TEXTS]
SERVICES = {
    "Twitter's archive": "window.YTD.tweets.part0 = "
    + json.dumps(
        [{"tweet": x | {"at": "Mon May 13 14:05:00 +0000 2024"}} for x in POSTS], indent=2
    ),
    "Reddit": json.dumps({"data": {"children": [{"data": {"selftext": x}} for x in TEXTS]}}),
    "Crossref": json.dumps({"message": {"items": [{"title": [text]} for text in TEXTS]}}),
    "OpenAlex": json.dumps({"results": [{"abstract_inverted_index": x} for x in PLACES]}),
    "Telegram": json.dumps(
        {"messages": [{"text": [{"text": TEXTS[0]}]}, *({"text": x} for x in TEXTS[1:])]}
    ),
    "Elasticsearch": "".join(f'{{"index": {{"_id": 1}}}}\n{json.dumps(x)}\n' for x in POSTS),
    "Google Sheets": json.dumps({"range": "A1", "values": [["n", "said"], *enumerate(TEXTS)]}),
}


@pytest.mark.parametrize("service", SERVICES)
def test_json_from_archives_and_web_services(saved, service):
    assert bags(pt.read_corpus(saved("export.js", SERVICES[service]))) == BAGS


def test_pages_of_results_are_not_documents(saved):
    pages = [{"data": POSTS[:2], "meta": {"next": "b"}}, {"data": POSTS[2:]}, {"meta": {"n": 0}}]
    path = saved("a.jsonl", "\n".join(map(json.dumps, pages)))
    with pytest.raises(pt.InputError, match="choose one of 'data' with variable="):
        pt.read_corpus(path)
    corpus = read_and_stored(path, variable="data")
    assert bags(corpus) == BAGS
    assert listed(corpus.metadata) == {"parent.meta.next": ["b", "b", None]}


PROSE = "It rained all day. The river rose over its banks and the fields lay under water. "
UNREAD = {
    "BibTeX": "% Encoding: UTF-8\n"
    + "@article{hill2015,\n  title = {Rain},\n  year = 2015,\n}\n" * 2,
    "Scopus": "Scopus\nEXPORT DATE: 13 May 2024\n\nHill A.\nRain\n(2015) Weather, 3, pp. 1-2\n",
    "PubMed": "1. Weather. 2015 Mar;3:1-2.\n\nRain.\n\nClouds grow heavy.\n\nPMID: 7\n",
    "export of articles": "Rain\nThe Daily\nBody\nClouds grow heavy.\nEnd of Document\n" * 2,
    "tagged records": "RT Journal Article\nA1 Hill, A.\nT1 Rain\nAB Clouds grow heavy.\n\n" * 2,
    "'title', 'body'": "- title: Rain\n  body: Clouds grow heavy.\n" * 3,
    "dialogue": "Ann: Is it raining?\nBo: Yes, and hard.\n" * 3,
    "WhatsApp": "13/05/2024, 14:05 - Ann: Is it raining?\nStill?\n13/05/2024, 14:06 - Bo: Yes\n",
    "chat": "[5/13/24, 2:05:01\u202fPM] Ann: Is it raining?\n" * 3,
    "mbox": "From ann@example.org Mon May 13 14:05:00 2024\nSubject: Rain\n\nIt rains.\n" * 2,
    "subtitles": "1\n00:00:01,000 --> 00:00:02,500\nIs it raining?\n\n" * 3,
    "take out the times": "WEBVTT\n\n00:01.000 --> 00:02.500\nIs it raining?\n",
    "transcript": "0:01\nis it raining\n0:04\nyes and hard\n",
    "feed": '<rss version="2.0"><channel><item><title>Rain</title></item></channel></rss>',
    "read_xml": "<DOC>\n<TEXT>\nIt rains.\n</TEXT>\n</DOC>\n",
    "HTML page": "<!DOCTYPE html>\n<html><body><p>It rains.</p></body></html>",
    "SQL": "-- dump\nINSERT INTO posts VALUES (1,'rain');\nINSERT INTO posts VALUES (2,'fog');\n",
    "Ovid": "<1>\nTitle\n  Rain\n<2>\nTitle\n  Fog\n",
    "'review/score'": "review/score: 5.0\nreview/text: It keeps the rain off\n" * 2,
    "time and speaker": "Ann Hill  0:01\nIs it raining?\nBo  0:04\nYes\n",
    "rules between": "It rains.\nIt pours.\n-----\n" * 2,
    "read_fwf": "id  year  text\n1   2015  it rains\n2   2016  fog again\n",
    "json.dumps": "{'text': 'rain'}\n{'text': 'fog'}\n",
    "fastText": "__label__wet it rains\n__label__dry the sun shines\n",
    "wrapped": textwrap.fill(PROSE * 12, 70),
}


@pytest.mark.parametrize("kind", UNREAD)
def test_structure_that_is_not_read_is_named(saved, kind):
    path = saved("export.txt", UNREAD[kind].replace("\n\n", "\n"))
    with pytest.raises(pt.InputError, match=f"looks like.*{kind}"):
        pt.read_corpus(saved("saved", UNREAD[kind]))
    lines = path.read_text("utf-8").splitlines()
    assert len(pt.read_corpus(path, format="lines")) == len(lines)


@pytest.mark.parametrize(
    "content",
    [
        "RT @ann: it rains\nRT @bo: it snows\nRT @ann: fog again\n",
        "<b>Rain</b> again today\nsnow <br /> tomorrow\n<3 the fog\n",
        "Note: it rains\nsnow lies deep\nFrom here we saw fog\nPT is hard work\n",
        "it rains all day on the hills\n" * 30,
    ],
)
def test_plain_lines_are_still_documents(saved, content):
    assert len(pt.read_corpus(saved("a.txt", content))) == content.count("\n")


def test_lists_within_the_only_list(saved):
    path = saved("a.json", json.dumps({"data": [{"title": "Pets", "posts": POSTS}]}))
    with pytest.raises(pt.InputError, match="choose one of 'posts' with variable="):
        pt.read_corpus(path)
    assert bags(pt.read_corpus(path, variable="posts")) == BAGS


def test_twitters_whole_archive_names_the_file_to_give(saved, tmp_path):
    saved("Your archive.html", "Turn JavaScript on"), saved("data/tweets.js", "")
    with pytest.raises(pt.InputError, match=r"give its posts, .*tweets\.js"):
        pt.read_corpus(tmp_path)


def test_a_tables_cells_may_hold_such_structure(saved):
    frame = pd.DataFrame({"n": range(len(UNREAD)), "said": list(UNREAD.values())})
    assert len(pt.read_corpus(saved("a.csv", frame.to_csv(index=False)))) == len(UNREAD)


PARTS = {
    "txt": lambda part: part.to_csv(index=False, sep="\t"),
    "csv": lambda part: part.to_csv(index=False),
    "json": lambda part: part.to_json(orient="records"),
}


@pytest.mark.parametrize("suffix", PARTS)
def test_a_folder_of_tables_gives_their_rows(saved, tmp_path, suffix):
    frame = pd.DataFrame({"year": [1990, 1991, 1992], "said": TEXTS})
    saved(f"all/a.{suffix}", PARTS[suffix](frame[:2]))
    saved(f"all/b.{suffix}", PARTS[suffix](frame[2:].iloc[:, ::-1].rename(columns=str.title)))
    corpus = read_and_stored(tmp_path / "all")
    assert bags(corpus) == BAGS
    files = [f"{name}.{suffix}" for name in "aab"]
    assert listed(corpus.metadata) == {"year": [1990, 1991, 1992], "file": files}


def test_a_folder_of_references_or_of_single_records(saved, tmp_path):
    saved("ris/a.txt", RIS * 2), saved("ris/b.ris", RIS.replace("VL", "IS"))
    assert listed(read_and_stored(tmp_path / "ris").metadata)["volume"] == ["12", "12", None]
    for post in POSTS:
        saved(f"json/{post['id']}.json", json.dumps(post))
    assert bags(pt.read_corpus(tmp_path / "json")) == BAGS


def test_tables_that_do_not_belong_together(saved, tmp_path):
    saved("a.csv", CSV), saved("b.csv", CSV.replace("year", "born"))
    with pytest.raises(pt.InputError, match=r"a\.csv and b\.csv differ in the columns 'born', 'y"):
        pt.read_corpus(tmp_path)


def test_a_table_among_documents_is_reported(saved, tmp_path):
    saved("a.txt", TEXTS[0]), saved("b.txt", CSV)
    with pytest.warns(pt.TopicsWarning, match=r"'b\.txt'.*looks like a table"):
        pt.read_corpus(tmp_path)
    assert len(pt.read_corpus(tmp_path, format="folder")) == 2


def pdf(text):
    figure, buffer = Figure(), io.BytesIO()
    figure.text(0.1, 0.5, text)
    figure.savefig(buffer, format="pdf")
    return buffer.getvalue()


def test_a_folder_of_pdf_word_and_html_files(saved, tmp_path):
    saved("all/a.pdf", pdf("Cats chase mice, then cats sl-\neep"))
    word = docx.Document()
    word.add_paragraph("Café own").add_run("ers\tbrew")
    word.add_table(1, 2).rows[0].cells[1].text = "strong coffee"
    word.save(tmp_path / "all" / "b.docx")
    page = "<meta charset=cp1252><style>p {}</style><nav>Home</nav><p>N<b>A</b></p>null<br>nan été"
    saved("all/c.html", page.encode("cp1252"))
    saved("all/c_files/frame.html", "advertisement"), saved("all/~$b.docx", "lock")
    assert bags(read_and_stored(tmp_path / "all")) == [*BAGS[:2], BAGS[2] | {"été": 1}]
    with pytest.raises(pt.InputError, match="Word file, which is one document: give the folder"):
        pt.read_corpus(tmp_path / "all" / "b.docx")


def test_a_scan_keeps_its_place_and_a_converted_file_is_read_once(saved, tmp_path):
    saved("a.pdf", pdf("")), saved("b.pdf", pdf("rain")), saved("b.txt", "rain")
    with pytest.warns(pt.TopicsWarning) as caught:
        assert pt.read_corpus(tmp_path).lengths.tolist() == [0, 1]
    assert "not 'b.pdf'" in str(caught[0].message)
    assert "'a.pdf': no text was found" in str(caught[1].message)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.pdf", b"%PDF-1.7 cut", "not a PDF file"),
        ("a.docx", b"text", "not a Word file"),
        ("a.html", b"<div>" * 100_000, "nested more than 512"),
        ("a.html", b"<p>\ncaf\xe9</p>", "line 2, column 4"),
    ],
    ids=["pdf", "word", "deep", "byte"],
)
def test_a_document_that_cannot_be_read_is_named(saved, tmp_path, name, content, cause):
    saved(name, content)
    with pytest.raises(pt.InputError, match=f"{name}: .*{cause}"):
        pt.read_corpus(tmp_path)


def test_a_missing_extra_is_named(saved, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pypdf", None)
    saved("a.pdf", "%PDF-")
    with pytest.raises(pt.InputError, match="pip install pypdf python-docx selectolax"):
        pt.read_corpus(tmp_path)
