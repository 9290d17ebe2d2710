"""Tell a file's format from its content, and from its name where the content leaves a choice."""

import re
import zipfile

from ppl_topics.corpus.formats import unread
from ppl_topics.corpus.formats.citations import citation_style
from ppl_topics.corpus.formats.delimited import best_trial, is_spaced_table
from ppl_topics.corpus.formats.json_records import SCRIPT_START
from ppl_topics.corpus.formats.pairs import split_line
from ppl_topics.corpus.formats.source import ZIP_MAGIC, Source, magic, zip_format
from ppl_topics.corpus.options import Layout, option
from ppl_topics.corpus.stores.store import is_store
from ppl_topics.corpus.tables import names
from ppl_topics.errors import InputError

_SIGNATURES = {
    rb"PAR1\x15": "parquet",
    rb"MATLAB [57].*MAT-file": "mat",
    rb"\x93NUMPY": "npz",
    rb"\xd0\xcf\x11\xe0": "xlsx",  # An older workbook, or another Office file.
    rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01": "stata",
    rb"\$FL[23]@\(#\)|(?s:.{40})ASCII SPSS PORT FILE": "spss",
    rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}LIB": "sas",
    rb"RD[XAB][23]\n|[XB]\n[\0\2\3]\0\0|A\r?\n[23]\r?\n\d{6}\r?\n": "r",
}
_JSON_START = re.compile(r'\{\s*("[^"]*"\s*:|\})|\[\s*([\[{"\]]|null)')
_PAIR = re.compile(r"\d+:[-+.\deE]+")
_WORDED_PAIR = re.compile(r"[^:,;|]+:\d+(\.\d*)?")
_OPENING_WORDS = {"the", "was", "is", "we", "this", "and", "of", "in", "-", "–", ":"}
_LINES_JUDGED = 200


def detect_format(source: Source, by_name: str | None) -> str:
    if binary := _binary_format(source):
        return binary
    lines = _first_lines(source.sample[source.layout.skip_rows or 0 :])
    if not lines and source.is_all_sampled and not source.layout.skip_rows:
        raise InputError("The corpus is empty: the file has nothing in it.")
    if lines and lines[0].startswith("```"):
        raise InputError("It starts with a Markdown code fence: remove that line and the last.")
    if lines and (by_content := _structured_format(lines, by_name)):
        return by_content
    is_called_a_table = by_name == "csv" or source.layout.separator or source.layout.text_columns
    # The cells of a table may hold anything.
    if (problem := unread.known_structure(lines)) and not (
        _names_columns(source) or (is_called_a_table and not lines[0].startswith("<"))
    ):
        unread.refuse(problem)
    if by_name:
        return "csv" if by_name == "xlsx" else by_name  # Web sites call their tables .xls.
    if source.layout.separator or is_spaced_table(lines):
        return "csv"
    # As a table, lines that have spaces in place of some tabs would lose their texts.
    is_uneven = len({min(line.count("\t"), 2) for line in source.sample if line.strip()}) > 1
    if is_uneven and not source.layout.text_columns and _is_mallet(lines, source):
        return "mallet"
    if _is_table(source):
        return "csv"
    if _is_mallet(lines, source):
        return "mallet"
    unread.refuse(unread.other_structure(lines, source.suffix))
    if sum("\t" in line for line in lines) > max(1, len(lines) / 2):
        source.reading.doubts.append(
            "Each line was read as one document, though most have tabs: if it is a table, pass "
            f"{option('separator', 'tab')}."
        )
    return "lines"


def _first_lines(lines: list[str]) -> list[str]:
    return [line.strip() for line in lines[:_LINES_JUDGED] if line.strip()]


def export_in_folder(text: str) -> str | None:
    """What a file's text looks like, if it holds many documents. It is quick, unlike the above."""
    lines = _first_lines(text[:5000].split("\n")[:12])
    if len(lines) < 3:
        return None
    for separator in "\t,;|":
        row = lines[0].split(separator)
        is_header = len(row) > 1 and names.is_plainly_header([x.strip('"') for x in row], Layout())
        is_regular = separator == "\t" and len(row) > 2 and lines[1].count("\t") == len(row) - 1
        if (is_header or is_regular) and separator in lines[1]:
            return "a table"
    if citation_style(lines):
        return "a list of references"
    return "JSON" if _JSON_START.match(" ".join(lines[:3])) else unread.many_documents(lines)


def _binary_format(source: Source) -> str | None:
    start = magic(source.content)
    if start.startswith(ZIP_MAGIC):
        with zipfile.ZipFile(source.content) as archive:
            if (name := zip_format(archive.namelist())) == "docx":
                unread.refuse_word_file()
            return name
    if is_store(source.content):
        return "h5ad"
    for signature, name in _SIGNATURES.items():
        if re.match(signature, start):
            return name
    unread.refuse_by_start(start)
    # MATLAB's version 4 has no signature.
    return "mat" if source.suffix == ".mat" and b"\0" in start else None


def _structured_format(lines: list[str], by_name: str | None) -> str | None:
    if lines[0].lstrip("%").lower().startswith("matrixmarket"):
        return "matrix-market"
    start = " ".join(line[:200] for line in lines[:3])
    if _JSON_START.match(SCRIPT_START.sub("", start)):
        return "json"
    if style := citation_style(lines):
        return style
    is_sized = len(lines) >= 3 and all(line.isdigit() for line in lines[:3])
    if is_sized and len(lines) > 3 and re.fullmatch(r"\d+\s+\d+\s+[^\s:]+", lines[3]):
        return "uci"
    rows = list(filter(None, map(split_line, lines)))
    filled = [pairs for _, pairs in rows if pairs]
    paired = sum(all(map(_PAIR.fullmatch, pairs[:20])) for pairs in filled)
    if paired <= len(filled) / 2:
        worded = sum(all(map(_WORDED_PAIR.fullmatch, pairs[:20])) for pairs in filled)
        is_worded = by_name is None and worded > max(0.9 * len(filled), len(rows) / 2)
        return "svmlight" if is_worded else None
    if by_name in ("lda-c", "svmlight"):
        return by_name
    counted = sum(head == str(len(pairs)) for head, pairs in rows)
    return "lda-c" if counted > len(rows) / 2 else "svmlight"


def _names_columns(source: Source) -> bool:
    trial = best_trial(source)
    wide_rows = (row for row in trial.rows[:20] if len(row) > 1 and trial.agreement > 0.5)
    return trial.width > 1 and any(names.is_plainly_header(row, source.layout) for row in wide_rows)


def _is_table(source: Source) -> bool:
    """Without a telling name, a table must be regular or name its text column."""
    if _names_columns(source):
        return True
    trial = best_trial(source)
    if source.layout.text_columns and trial.rows:
        return trial.width > 1 or names.has_text_name(trial.rows[0], source.layout)
    separator = trial.dialect.separator
    body_widths = set(map(len, trial.rows[1:]))  # A title or R's header is narrower.
    is_regular = trial.agreement >= 0.9 or (len(trial.rows) > 2 and body_widths == {trial.width})
    if trial.width < 2 or not is_regular or (len(trial.rows) < 2 and separator != "\t"):
        return False
    if separator == "\t":
        return sum(bool(row[0]) for row in trial.rows) > len(trial.rows) / 2  # Not indentation.
    # In prose, a space follows the punctuation.
    tight = re.compile(rf"{re.escape(separator)}(?!\s|\d{{3}}\b)")
    lines = [line for line in source.sample[:_LINES_JUDGED] if line.strip()]
    return sum(tight.search(line) is not None for line in lines) > len(lines) / 2


def _is_mallet(lines: list[str], source: Source) -> bool:
    rows = [line.split(maxsplit=2) for line in lines]
    if len(rows) < 3 or any(len(row) < 2 for row in rows):
        return False
    ids, labels = {row[0] for row in rows}, {row[1] for row in rows}
    are_ids = len(ids) == len(rows) and all(re.search(r"[\d/]", name) for name in ids)
    if not are_ids or len(labels) > 2 * len(rows) / 3:
        return False
    # Numbered sentences, such as "1. The ..." and "2. The ...", have the same shape.
    if {label.lower() for label in labels} & _OPENING_WORDS:
        return False
    source.reading.doubts.append(
        "Each line was read as MALLET's id, label and text: if it is all text, pass "
        f"{option('format', 'lines')}."
    )
    return True
