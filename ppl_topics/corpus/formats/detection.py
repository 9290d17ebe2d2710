"""Tell a file's format from its content, and from its name where the content leaves a choice."""

import re
import zipfile

from ppl_topics.corpus.formats.delimited import best_trial, is_spaced_table
from ppl_topics.corpus.formats.pairs import split_line
from ppl_topics.corpus.formats.source import ZIP_MAGIC, Source, magic, zip_format
from ppl_topics.corpus.options import option
from ppl_topics.corpus.stores.store import is_store
from ppl_topics.corpus.tables import names
from ppl_topics.errors import InputError

_SIGNATURES = {b"PAR1\x15": "parquet", b"MATLAB 5": "mat", b"MATLAB 7": "mat", b"\x93NUMPY": "npz"}
_SIGNATURES[b"\xd0\xcf\x11\xe0"] = "xlsx"  # An older workbook, or another Office file.
_UNREADABLE = {
    rb"%PDF-": "a PDF file: extract its text first",
    rb"\x89HDF|CDF[\x01\x02]": "a netCDF or HDF5 file, such as a fit: give the documents instead",
    rb"\x80[\x02-\x05]": "a Python pickle, which could run code: save it in another format",
    rb"(?s).{257}ustar": "a tar archive: unpack it and give the folder",
    rb"RD[XA][23]\n|X\n\0\0\0": "an R data file: export it with write.csv or Matrix::writeMM",
    rb"\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": "packed in a way that is not read: unpack it first",
    rb"(?i)\s*(<\?xml|<!doctype|<html|\{\\rtf)": "XML, HTML or RTF: extract its text first",
}
_JSON_START = re.compile(r'\{\s*("[^"]*"\s*:|\})|\[\s*([\[{"\]]|null)')
_PAIR = re.compile(r"\d+:[-+.\deE]+")
_WORDED_PAIR = re.compile(r"[^:,;|]+:\d+(\.\d*)?")
_OPENING_WORDS = {"the", "was", "is", "we", "this", "and", "of", "in", "-", "–", ":"}
_LINES_JUDGED = 200


def detect_format(source: Source, by_name: str | None) -> str:
    if binary := _binary_format(source):
        return binary
    lines = [line.strip() for line in source.sample[:_LINES_JUDGED] if line.strip()]
    if not lines and source.is_all_sampled:
        raise InputError("The corpus is empty: the file has nothing in it.")
    if lines and lines[0].startswith("```"):
        raise InputError("It starts with a Markdown code fence: remove that line and the last.")
    if lines and (by_content := _structured_format(lines, by_name)):
        return by_content
    if by_name:
        return by_name
    if source.layout.separator or is_spaced_table(lines):
        return "csv"
    # As a table, lines that have spaces in place of some tabs would lose their texts.
    is_uneven = len({min(line.count("\t"), 2) for line in source.sample if line.strip()}) > 1
    if is_uneven and not source.layout.text_columns and _is_mallet(lines, source):
        return "mallet"
    if _is_table(source):
        return "csv"
    return "mallet" if _is_mallet(lines, source) else "lines"


def _binary_format(source: Source) -> str | None:
    start = magic(source.content)
    if start.startswith(ZIP_MAGIC):
        with zipfile.ZipFile(source.content) as archive:
            return zip_format(archive.namelist())
    if is_store(source.content):
        return "h5ad"
    for signature, name in _SIGNATURES.items():
        if start.startswith(signature) and (name != "mat" or b"MAT-file" in start):
            return name
    for pattern, problem in _UNREADABLE.items():
        if re.match(pattern, start):
            raise InputError(f"It is {problem}.")
    # MATLAB's version 4 has no signature.
    return "mat" if source.suffix == ".mat" and b"\0" in start else None


def _structured_format(lines: list[str], by_name: str | None) -> str | None:
    if lines[0].lstrip("%").lower().startswith("matrixmarket"):
        return "matrix-market"
    if _JSON_START.match(" ".join(line[:200] for line in lines[:3])):
        return "json"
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


def _is_table(source: Source) -> bool:
    """Without a telling name, a table must be regular or name its text column."""
    trial = best_trial(source)
    wide_rows = (row for row in trial.rows[:20] if len(row) > 1 and trial.agreement > 0.5)
    if trial.width > 1 and any(names.is_plainly_header(row, source.layout) for row in wide_rows):
        return True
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
