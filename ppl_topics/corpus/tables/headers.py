"""The further header rows of survey tools, and rows of labels or units under the column names."""

import itertools
import re

from ppl_topics.corpus.tables import cells, dates, names

type Rows = list[list[str]]

_QUALTRICS_IDS = re.compile(r"""\{["']ImportId["']\s*:""")
_PLAIN_ANSWERS = {"Response", "Open-Ended Response"}  # SurveyMonkey's, under a one-part question
_LABEL = re.compile(r"[(\[].*[)\]]|.*\?")
_RULE = re.compile(r"[-–=+:|]+")


def survey_header(rows: Rows) -> tuple[str, list[str], int] | None:
    """For a survey tool's export: the tool, the column names and the number of header rows."""
    first, second, third = [*rows, [], []][:3]
    keys = set(map(names.key, first))
    for depth, row in ((2, second), (3, third)):
        if any(map(_QUALTRICS_IDS.match, row)) and sum(map(bool, first)) >= sum(map(bool, row)):
            return "Qualtrics", first, depth
    is_echo = "responseid" in map(names.key, second) and ("responseid" in keys or first[0] == "V1")
    if is_echo and second != first and len(first) >= len(second):
        return "Qualtrics", first, 2
    is_monkeys = {"respondentid", "collectorid"} <= keys and second[:1] == [""]
    is_like = "Open-Ended Response" in second or ("respondentid" in keys and "Response" in second)
    if is_monkeys or (is_like and "" in second and "Open-Ended Response" not in third):
        return "SurveyMonkey", _joined(first, second), 2
    return None


def _joined(questions: list[str], parts: list[str]) -> list[str]:
    """A question stands over the first of its parts only."""
    found, question = [], ""
    for own, part in itertools.zip_longest(questions, parts, fillvalue=""):
        question = own or question
        found.append(f"{question} - {part}" if part and part not in _PLAIN_ANSWERS else own)
    return found


def is_label_row(row: list[str], below: Rows) -> bool:
    """Whether it has words, and no value, wherever the rows below have numbers or dates."""
    if len(row) > 1 and all(map(_RULE.fullmatch, filter(None, row))):
        return True
    labels = set()
    for position, cell in enumerate(row):
        if cell.lower() in cells.MISSING:
            continue
        under = [each[position] for each in below if position < len(each)]
        under = [each for each in under if each.lower() not in cells.MISSING]
        if cell in under:
            return False
        if len(under) > 1 and all(map(_is_value, under)):
            if _is_value(cell) or not (cells.word_count(cell) or _LABEL.fullmatch(cell)):
                return False
            labels.add(cell)
    return len(labels) > 1 or any(map(_LABEL.fullmatch, labels - {"?"}))


def _is_value(cell: str) -> bool:
    return cells.is_number(cell) or dates.respelt(cell) is not None
