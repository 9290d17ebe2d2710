"""A study's page is its README.md, in which the study fills the marked tables."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib import pyplot
from matplotlib.figure import Figure

from ppl_topics.errors import InputError
from ppl_topics.files import atomic_write

_MARKUP = str.maketrans(
    {mark: f"&#{ord(mark)};" for mark in "\\`*_[]<>|&~$"} | {"\n": " ", "\r": " "}
)


class Page:
    """Nothing is written until `write`, so a study that fails leaves its last results whole."""

    def __init__(self, source: Path) -> None:
        self._source, self._text = source, source.read_text(encoding="utf-8")
        self._results: dict[str, Any] = {}
        self._figures: dict[str, Figure] = {}

    def table(self, name: str, table: pd.DataFrame, formats: Mapping[str, str]) -> None:
        """Goes between `<!-- table: name -->` and `<!-- end -->`. The index is left out.

        `formats` has a format string for each numeric column; all other cells are text.
        """
        marked = re.compile(rf"(<!-- table: {re.escape(name)} -->\n).*?(<!-- end -->)", re.DOTALL)
        text = markdown(table, formats)
        self._text, found = marked.subn(lambda old: f"{old[1]}\n{text}\n\n{old[2]}", self._text)
        if found != 1:
            raise InputError(f"{self._source} needs one place marked <!-- table: {name} -->.")
        self._results[name] = json.loads(table.to_json(orient="records", double_precision=5))

    def figure(self, name: str, figure: Any) -> None:
        """Saved as `name`.png, which the page must show."""
        if f"({name}.png)" not in self._text:
            raise InputError(f"{self._source} does not show {name}.png: add it.")
        self._figures[name] = figure

    def write(self, folder: Path, manifest: dict[str, Any]) -> None:
        for name, figure in self._figures.items():
            with atomic_write(folder / f"{name}.png", overwrite=True) as scratch:
                figure.savefig(scratch, format="png", dpi=100, metadata={"Software": None})
            pyplot.close(figure)
        texts = {"README.md": self._text}
        for name, content in {"results": self._results, "manifest": manifest}.items():
            texts[f"{name}.json"] = _compact_json(content) + "\n"
        for name, text in texts.items():
            with atomic_write(folder / name, overwrite=True) as scratch:
                scratch.write_text(text, encoding="utf-8")


def markdown(table: pd.DataFrame, formats: Mapping[str, str]) -> str:
    def cell(column: str, value: Any) -> str:
        if pd.isna(value):
            return ""
        is_number = column in formats and not isinstance(value, str)
        return formats[column].format(value) if is_number else str(value).translate(_MARKUP)

    header = [str(column).translate(_MARKUP) for column in table]
    rule = ["---:" if column in formats else "---" for column in table]
    rows = [[cell(*item) for item in row.items()] for row in table.to_dict("records")]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])


def _compact_json(content: Any, depth: int = 2, indent: str = "") -> str:
    """A line for each row or task, so that a rerun's changes can be read."""
    if not depth or not content or not isinstance(content, dict | list):
        return json.dumps(content, ensure_ascii=False)
    inner, is_list = f"{indent}  ", isinstance(content, list)
    lines = [
        f"{inner}{'' if is_list else json.dumps(key) + ': '}{_compact_json(x, depth - 1, inner)}"
        for key, x in (enumerate(content) if is_list else content.items())
    ]
    opening, closing = "[]" if is_list else "{}"
    return f"{opening}\n" + ",\n".join(lines) + f"\n{indent}{closing}"
