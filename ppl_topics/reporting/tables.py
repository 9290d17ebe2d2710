"""Tables for a paper: named, rounded, and written by pandas as LaTeX, Markdown or a workbook."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ppl_topics.errors import InputError, one_of, whole_number
from ppl_topics.evaluation.effects.result import Effects
from ppl_topics.files import PathLike, atomic_write

_ENDS = ["Lower", "Upper"]
_DOUBT = " †"
_ROWS_ON_A_PAGE, _MOST_DIGITS = 30, 12
_LETTER, _PADDING = 0.014, 0.035  # of a line in LaTeX's article: a character, and a column's gaps

_CONTROL = re.compile(r"[\s\0-\x1f\x7f-\x9f\ufffe\uffff]+")
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # At a row's start, the \\ before would take them.
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "`": r"\textasciigrave{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\textquotedbl{}",
        "†": r"\dag{}",
    }
)
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&~$#@^]|:(?=\S)|(?<=www)\.|^[-+]")


class _Layout(NamedTuple):
    table: pd.DataFrame  # text and numbers; `_ENDS` are an interval
    digits: pd.DataFrame  # the decimals of each number, in the columns that have numbers
    interval: str  # its heading
    note: str


def write_table(
    result: Any, path: PathLike, *, digits: int | None = None, overwrite: bool = False
) -> None:
    """Write topics, effects, groups or a regression as a table for a paper.

    Args:
        result: `fit.topics()`, a result of `fit.effects`, `groups` or `regress`, or any table from
            one, such as a contrast or some of its rows. Another table is written as it stands.
        path: It ends in .tex, .md or .xlsx. A workbook holds the numbers whole, and shows them
            rounded.
        digits: The decimals. By default each term gets enough to show two figures of its margin.
        overwrite: Whether to replace a file that is already at `path`.

    Example:
        >>> pt.reporting.write_table(fit.topics(words=5), "topics.md")
        >>> pt.reporting.write_table(fit.effects("party"), "effects.tex", digits=3)
    """
    suffix = one_of("kind of table", Path(path).suffix.lower(), _WRITERS)
    layout = _layout(result, digits if digits is None else whole_number("digits", digits, 0))
    with atomic_write(path, overwrite=overwrite) as scratch:
        _WRITERS[suffix](layout, scratch)


def _layout(result: Any, digits: int | None) -> _Layout:
    given = result.table if isinstance(result, Effects) else result
    if not isinstance(given, pd.DataFrame) or given.empty:
        raise InputError(
            "Give a table with rows, such as fit.topics(), or a result of fit.effects, groups or "
            "regress."
        )
    flat = given.reset_index(drop=not any(given.index.names))
    if {"prevalence", "top_words", "lower", "upper"} <= set(flat):
        table, blocks = _topics(flat), np.zeros(len(flat))
    elif {"mean", "lower", "upper"} <= set(flat):
        table = _estimates(flat, given.attrs)
        blocks = pd.factorize(flat["term"])[0] if "term" in flat else np.zeros(len(flat))
    else:
        table, blocks = flat.rename(columns=_plain), np.zeros(len(flat))
    numbers = table.select_dtypes("number")
    decimals = pd.DataFrame(
        {name: 3 * (x.dtype.kind == "f") for name, x in numbers.items()}, flat.index
    )
    if set(_ENDS) <= set(numbers):
        estimate = table.columns[list(table).index(_ENDS[0]) - 1]
        decimals[[estimate, *_ENDS]] = np.tile(_decimals(table, estimate, blocks), (3, 1)).T
    if "Support" in numbers:
        decimals["Support"] = 2
    if digits is not None:
        decimals[numbers.select_dtypes("floating").columns] = min(digits, _MOST_DIGITS)
    for name in table.columns.difference(numbers.columns):
        table[name] = table[name].map(_plain).astype(object)
    probability = given.attrs.get("probability")
    marked = any(
        _DOUBT in cell for name in ("Topic", "Term") for cell in map(str, table.get(name, ()))
    )
    label = given.attrs.get("label")
    notes = label and f"{label}.", given.attrs.get("note"), "† Not reproducible." * marked
    interval = f"{100 * probability:g}% interval" if probability else "Interval"
    return _Layout(table, decimals, interval, _plain(" ".join(filter(None, notes))))


def _topics(flat: pd.DataFrame) -> pd.DataFrame:
    support = flat.get("support", pd.Series(np.nan, flat.index))
    doubted = support.notna() & ~flat.get("reproducible", support.notna())
    names = flat.get("topic", flat.index).astype(str) + " " + flat.get("name", "")
    table = pd.DataFrame({"Topic": names + doubted.map({True: _DOUBT, False: ""})})
    table["Top words"] = flat["top_words"]
    table[["Prevalence", *_ENDS]] = flat[["prevalence", "lower", "upper"]]
    return table.assign(Support=support) if support.notna().any() else table


def _estimates(flat: pd.DataFrame, attrs: dict[Any, Any]) -> pd.DataFrame:
    doubted = attrs.get("doubted", ())
    labels = {k: label + _DOUBT * (k in doubted) for k, label in attrs.get("topics", {}).items()}
    keys = [x for x in flat.columns[: list(flat).index("mean")] if x != "name"]
    table = flat[keys].astype(object).map(_plain).rename(columns=lambda x: _plain(x).capitalize())
    if "topic" in keys:
        table["Topic"] = [labels.get(topic, str(topic)) for topic in flat["topic"]]
    if "term" in keys:
        terms = {f"topic_{topic}": f"Topic {label}" for topic, label in labels.items()}
        table["Term"] = [terms.get(term) or _term(str(term)) for term in flat["term"]]
    if "documents" in flat:
        table["Documents"] = flat["documents"]
    table[["Estimate", *_ENDS]] = flat[["mean", "lower", "upper"]]
    return table


def _term(term: str) -> str:
    """party[T.Republican] becomes "party = Republican"."""
    return re.sub(r"\[T\.(.*?)\](:|$)", lambda x: f" = {x[1]}{' × ' * bool(x[2])}", term)


def _decimals(table: pd.DataFrame, estimate: str, blocks: np.ndarray) -> np.ndarray:
    """Two figures of the median margin in each block, or without one three of the estimate."""
    margins = (table["Upper"] - table["Lower"]) / 2
    sizes = margins.where(margins > 0, table[estimate].abs() / 10)
    typical = sizes.where(sizes > 0).groupby(blocks).transform("median").fillna(0.01)
    return (1 - np.floor(np.log10(typical))).clip(0, _MOST_DIGITS).to_numpy(int)


def _plain(cell: Any) -> str:
    if isinstance(cell, list | tuple):
        return ", ".join(map(_plain, cell))
    if isinstance(cell, float):
        return "" if np.isnan(cell) else f"{cell:.6g}"
    text = str(cell).removesuffix(" 00:00:00") if isinstance(cell, pd.Timestamp) else str(cell)
    return _CONTROL.sub(" ", text).strip()


def _as_text(layout: _Layout, escape: Callable[[str], str], minus: str) -> pd.DataFrame:
    """With the interval in one column, and a repeated first cell left blank."""
    table = layout.table.drop(columns=layout.digits.columns).map(escape).reindex_like(layout.table)
    for name, decimals in layout.digits.items():
        cells = zip(layout.table[name], decimals, strict=True)
        table[name] = ["" if pd.isna(x) else f"{x:z.{n}f}".replace("-", minus) for x, n in cells]
    if set(_ENDS) <= set(layout.digits):
        ends = zip(table["Lower"], table.pop("Upper"), strict=True)
        table["Lower"] = [f"[{low}, {high}]" if low else "" for low, high in ends]
        table = table.rename(columns={"Lower": layout.interval})
        if "Topic" in table.columns[1:]:
            first = table.iloc[:, 0]
            table.iloc[:, 0] = first.where(first != first.shift(), "")
    return table.rename(columns=escape)


def _is_text(layout: _Layout) -> list[bool]:
    """For each column of `_as_text`."""
    is_joined = set(_ENDS) <= set(layout.digits)
    return [x not in layout.digits for x in layout.table if x != "Upper" or not is_joined]


def _write_latex(layout: _Layout, path: Path) -> None:
    def escape(text: str) -> str:
        return re.sub("-(?=-)", "-{}", text.translate(_LATEX))

    table = _as_text(layout, escape, "$-$")
    is_long = len(table) > _ROWS_ON_A_PAGE
    body = table.to_latex(
        index=False, escape=False, column_format=_latex_columns(layout), longtable=is_long
    )
    packages = "array,booktabs" + ",longtable" * is_long
    needs = rf"% Needs \usepackage[T1]{{fontenc}} and \usepackage{{{packages}}}"
    note = rf"\par\smallskip\noindent\footnotesize {escape(layout.note)}" * bool(layout.note)
    path.write_text(f"{needs}\n{{\\small\\noindent\n{body}{note}\\par}}\n", encoding="utf-8")


def _latex_columns(layout: _Layout) -> str:
    """If the table is wider than a line, its columns of text share what the numbers leave."""
    plain, is_text = _as_text(layout, str, "-"), np.array(_is_text(layout))
    widths = _LETTER * np.array([max(map(len, [name, *cells])) for name, cells in plain.items()])
    room = 1 - _PADDING * len(widths) - widths[~is_text].sum()
    if widths[is_text].sum() <= room:
        return "".join(np.where(is_text, "l", "r"))
    shares = np.maximum(room * widths**0.5 / (widths**0.5)[is_text].sum(), 0.12)
    wrapped = [rf">{{\raggedright\arraybackslash}}p{{{x:.2f}\linewidth}}" for x in shares]
    return "".join(np.where(is_text, wrapped, "r"))


def _write_markdown(layout: _Layout, path: Path) -> None:
    def escape(text: str) -> str:
        return _MARKDOWN.sub(r"\\\g<0>", text)

    sides = ["left" if text else "right" for text in _is_text(layout)]
    table = _as_text(layout, escape, "−")
    body = table.to_markdown(index=False, disable_numparse=True, colalign=sides)
    path.write_text(f"{body}\n\n{escape(layout.note)}".rstrip() + "\n", encoding="utf-8")


def _write_workbook(layout: _Layout, path: Path) -> None:
    table = layout.table
    level = layout.interval.partition("interval")[0] if "%" in layout.interval else ""
    headings = [f"{x} {level}".strip() if x in _ENDS else x for x in table]
    with path.open("wb") as file, pd.ExcelWriter(file, engine="openpyxl") as writer:
        table.to_excel(
            writer, sheet_name="table", index=False, header=headings, freeze_panes=(1, 0)
        )
        sheet = writer.sheets["table"]
        for name, cells in zip(table, sheet.columns, strict=True):
            for cell, n in zip(cells[1:], layout.digits.get(name, ()), strict=False):
                cell.number_format = f"0.{'0' * n}".rstrip(".")
            longest = 0 if name in layout.digits else table[name].str.len().max()
            width = np.clip(max(longest, len(cells[0].value or "")) + 2, 12, 80)
            sheet.column_dimensions[cells[0].column_letter].width = float(width)
        sheet.cell(len(table) + 3, 1, layout.note)
        for cell in (cell for row in sheet for cell in row if isinstance(cell.value, str)):
            cell.value = re.sub("_(?=x[0-9A-Fa-f]{4}_)", "_x005F_", cell.value)  # Excel's escape
            cell.data_type = "s"  # Overrules the guess that "=..." is a formula.


_WRITERS = {".tex": _write_latex, ".md": _write_markdown, ".xlsx": _write_workbook}
