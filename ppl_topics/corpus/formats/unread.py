"""Files that are recognised but not read: what each looks like, and what to do with it."""

import itertools
import re
import statistics
from collections import Counter

from ppl_topics.corpus.options import option
from ppl_topics.errors import InputError

_ONE_DOCUMENT = "which is one document: give the folder that holds your documents"
_AS_TABLE = "make a table with a row for each"

# By their first bytes.
_STARTS = {
    rb"%PDF-": f"a PDF file, {_ONE_DOCUMENT}",
    rb"\x89HDF|CDF[\x01\x02]": "a netCDF or HDF5 file, such as a fit: give the documents instead",
    rb"\x80[\x02-\x05]": "a Python pickle, which could run code: save it in another format",
    rb"(?s).{257}ustar": "a tar archive: unpack it and give the folder",
    rb"\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": "packed in a way that is not read: unpack it first",
    rb"SQLite format 3": "an SQLite database, as Zotero and EndNote keep: export CSV or RIS",
    rb"ARROW1|FEA1|ORC[\0-\x1f]|Obj\x01": "a Feather, ORC or Avro file: save it as Parquet",
    rb"\0{12}\xc2\xea\x81\x63": "a SAS catalogue of labels: give the .sas7bdat file beside it",
    rb"\*\*COMPRESSED\*\*": "a SAS CPORT file: import it in SAS and give the .sas7bdat file",
    rb"!BDN": f"an Outlook mailbox: {_AS_TABLE} message",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0": "a picture: extract its text first",
    rb"\{\\rtf": "an RTF file: save it as text or as a Word file",
}

# By a pattern in their first lines. The earliest here that matches names the file.
_DATE = r"\d{1,4}[-/.]\d\d?[-/.]\d{2,4}"
_MARKS = {
    r"(?i)\A(<\?xml.*?>\s*)?(<!--.*?-->\s*)*<(!doctype html|html|head|body|table)\b": (
        f"an HTML page, {_ONE_DOCUMENT}. If it holds a table, read that with pandas.read_html"
    ),
    r"\A(<\?xml|(?i:<!doctype)|<(rss|feed|xml)\b|<([\w:]+)[^<>\n]*>\s*<\w[\s\S]*</)": (
        "XML, such as a feed or a database's export: export RIS or CSV instead, or read its "
        "records with pandas.read_xml and give the data frame"
    ),
    r"(?i)^@[a-z]+ ?[{(][^\n,]*,\s*[\w-]+\s*=": (
        "BibTeX: open it in a reference manager and export it as RIS or CSV"
    ),
    r"\AScopus\nEXPORT DATE": "Scopus's plain text: export it as RIS or CSV",
    r"^PMID: \d+|\A1: .*(\n.+)*?\s+PMID:\s\d+": (
        "PubMed's summaries or abstracts: save them with the format set to PubMed"
    ),
    r"^End of Document$|^\d+ of \d+ DOCUMENTS$|^_{20,}\n(.*\n){0,5}(Author|Full text|Abstract):": (
        f"a database's export of articles: export a table, or {_AS_TABLE} article"
    ),
    r"^<\d+>\n(.*\n)+^<\d+>$": "Ovid's plain text: export it as RIS or a workbook",
    r"\AWEBVTT|^\d*:?\d\d:\d\d[.,]\d+ ?(-->|,\d+:\d\d:)|\A\[Script Info\]": (
        f"subtitles: take out the times, and {_AS_TABLE} passage or film"
    ),
    r"\AFrom \S+ .*\d{4}.*\n[\w-]+:|\A([\w-]+: .*\n)+(Received|Message-I[Dd]|Subject): ": (
        "e-mail, such as an mbox file: read the messages with Python's mailbox or email module "
        "and give their texts"
    ),
    r"\ABEGIN:V(CARD|CALENDAR)": f"a vCard or calendar file: {_AS_TABLE} entry",
    r"^(CREATE TABLE|INSERT INTO) \S+.*\(": "an SQL dump: load it and export the table as CSV",
    r"(?i)^@relation [\s\S]*^@attribute ": "Weka's ARFF: save it as CSV",
    r"^\\documentclass": "LaTeX: convert it to plain text",
    r"^1\t\S+\t\S+(\t\S+){7}\n2\t\S+\t\S+\t[A-Z_]+(\t\S+){3}\t[a-z:_]+\t\S+\t\S+$": (
        "CoNLL-U, with a word on each line: give the text, or lists of tokens"
    ),
}
# By how a share of their lines start.
_LINE_STARTS = {
    rf"\W?\[?{_DATE},? \d\d?[:.]\d\d[^\t,;|]{{0,14}}?(\] | - )": (
        0.2,
        f"a chat or a log, such as WhatsApp's: {_AS_TABLE} message, with its date and sender",
    ),
    rf"\[?(\d\d?:\d\d|{_DATE}[T ]\d\d:\d\d)[:.,\d]*\]?( +\S|$)|[\w .]{{1,30}}  [:\d]{{4,8}}$": (
        0.3,
        f"a transcript or a log with times: {_AS_TABLE} passage, with its time and speaker",
    ),
    r"[-=_*#~]{4,}$": (0.05, f"texts with rules between them: {_AS_TABLE} text"),
    r"\S+( \S+){0,2} (O|[BI]-[A-Z]+)$": (0.9, "tagged words, one on each line: give the text"),
    r"__label__": (0.5, f"fastText's labelled lines: {_AS_TABLE} text, with its label"),
    r"\[?\{'\w+': ": (0.5, "Python's dictionaries: write them with json.dumps"),
    r"</?\w[^<>]*>$|<(\w+)[^<>]*>.*</\1>$": (0.3, f"XML or HTML: {_AS_TABLE} record"),
}
_TAG = re.compile(
    r'(?:- |")?([^\W\d][\w /.-]{0,24}?)"? ?(?::\s|:$|= ?[{"]|= )|([A-Z][A-Z\d]\s|#[*@!%])'
)
_ALIGNED = re.compile(r"(?<=  )\S")
_STRUCTURED_SUFFIXES = {
    ".bib",
    ".eml",
    ".ini",
    ".js",
    ".mbox",
    ".sql",
    ".toml",
    ".xml",
    ".yaml",
    ".yml",
}
_WIDEST_WRAPPED = 120


def refuse_by_start(start: bytes) -> None:
    for pattern, problem in _STARTS.items():
        if re.match(pattern, start):
            raise InputError(f"It is {problem}.")


def refuse_word_file() -> None:
    raise InputError(f"It is a Word file, {_ONE_DOCUMENT}.")


def refuse(problem: str | None) -> None:
    if problem:
        raise InputError(
            f"It looks like {problem}. If each line really is a document, pass "
            f"{option('format', 'lines')}."
        )


def known_structure(lines: list[str]) -> str | None:
    """`lines` are the first that are not blank, stripped."""
    lines = [line[:300] for line in lines]
    text = "\n".join(lines)
    for pattern, problem in _MARKS.items():
        if re.search(pattern, text, re.MULTILINE):
            return problem
    for pattern, (share, problem) in _LINE_STARTS.items():
        if sum(re.match(pattern, line) is not None for line in lines) > max(1, share * len(lines)):
            return problem
    return None


def many_documents(lines: list[str]) -> str | None:
    """In a folder, one message or article is a document, whatever is around its text."""
    problem = known_structure(lines) or ""
    is_one = problem.startswith(("e-mail", "LaTeX", "a transcript", "PubMed", "a database"))
    return None if is_one else problem.partition(":")[0] or None


def other_structure(lines: list[str], suffix: str) -> str | None:
    """Signs that lines are parts of something, and not documents."""
    tags = Counter((x[1] or x[2]).strip() for x in map(_TAG.match, lines) if x)
    usual = {tag: uses for tag, uses in tags.most_common(40) if uses > 1}
    if len(usual) > 1 and sum(usual.values()) > len(lines) / 2:
        shown = ", ".join(map(repr, list(usual)[:3]))
        return (
            f"tagged records or a dialogue, as its lines start with {shown}: export RIS or CSV, "
            f"or {_AS_TABLE} document"
        )
    if suffix in _STRUCTURED_SUFFIXES:
        return f"a {suffix} file, which is not read: {_AS_TABLE} document"
    starts = [{found.start() for found in _ALIGNED.finditer(line[:300])} for line in lines]
    if len(lines) > 2 and len(set.intersection(*starts)) > 1:
        return "a table aligned with spaces: read it with pandas.read_fwf and give the data frame"
    if _is_wrapped(lines):
        return (
            "running text that is wrapped at a margin: put each document on one line, or in a "
            "file of its own in a folder"
        )
    return None


def _is_wrapped(lines: list[str]) -> bool:
    if len(lines) < 10:
        return False
    margin = statistics.quantiles(map(len, lines), n=10)[-1]
    pairs = itertools.pairwise(lines)
    runs_on = sum(len(a) > 0.8 * margin and a[-1] not in ".!?" and b[0].islower() for a, b in pairs)
    has_sentences = (
        sum(re.search(r"\w[.!?] +[A-Z]", x) is not None for x in lines) > len(lines) / 10
    )
    return margin <= _WIDEST_WRAPPED and runs_on > len(lines) / 2 and has_sentences
