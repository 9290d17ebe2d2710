"""Fills a template and writes the page. Every value is escaped."""

import base64
import hashlib
import math
import operator
from collections.abc import Mapping
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from markupsafe import Markup

import ppl_topics
from ppl_topics.evaluation.diagnosis.next_steps import QUOTABLE
from ppl_topics.files import PathLike, atomic_write
from ppl_topics.reporting.pages import wording

_NO_VALUE = "–"
_DIGITS = 7  # of a number in the page's data: as many as the draws have
# Joined in this order, into one scope.
_SCRIPTS = (
    "elements",
    "view",
    "scales",
    "charts",
    "networks",
    "figures",
    "downloads",
    "vocabulary",
    "search",
    "topics",
    "groups",
    "effects",
    "start",
)


def write_page(
    template: str, path: PathLike, data: Mapping[str, Any], *, overwrite: bool, **values: Any
) -> Path:
    """`values` are for the template. `data` is for it too, and goes to the page's script."""
    page = _environment().get_template(template).render(values, data=_plain(data))
    with atomic_write(path, overwrite=overwrite) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="backslashreplace")
    return Path(path).expanduser()


def _plain(value: Any) -> Any:
    """What JSON can hold. A table keeps its index as columns, and a missing value is null."""
    if isinstance(value, float) and math.isfinite(value):  # first, since most values are
        return float(f"{value:.{_DIGITS}g}")
    if isinstance(value, pd.DataFrame):
        flat = value.reset_index(drop=value.index.names == [None])
        return _plain({"columns": flat.columns, "rows": flat.to_numpy(object)})
    if isinstance(value, np.ndarray | np.generic | pd.Series | pd.Index):
        return _plain(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, str | int):
        return value
    return None if pd.isna(value) else str(value)


def rows(table: pd.DataFrame) -> list[dict[Any, Any]]:
    return table.reset_index().to_dict("records")


def formatted(value: Any, spec: str = ",.0f") -> str:
    return _NO_VALUE if pd.isna(value) else format(value, spec).replace("-", "−")


def telling_apart(row: Mapping[str, float]) -> str:
    """A format with three digits, or enough more to show whether `observed` is within its range."""
    values = row["observed"], row["lower"], row["upper"]
    largest = np.nan_to_num(np.abs(values)).max()
    fewest = max(2 - int(np.floor(np.log10(largest))), 0) if largest else 0
    for places in range(fewest, fewest + 4):
        if all(
            end == values[0] or round(end, places) != round(values[0], places) for end in values
        ):
            break
    return f",.{places}f"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {"rows": rows, "as": formatted, "telling_apart": telling_apart}
    environment.filters["plainly"] = wording.plainly
    environment.tests |= {"known": pd.notna, "containing": operator.contains}
    joined = "\n".join(_asset(f"scripts/{name}.js") for name in _SCRIPTS)
    script = f'"use strict";\n{{\n{joined}}}\n'
    environment.globals |= {
        "version": ppl_topics.__version__,
        "wording": wording,
        "QUOTABLE": QUOTABLE,
        "stylesheet": Markup(_asset("templates/page.css")),
        "script": Markup(script),
        # The page's policy lets this one script run, and no other.
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    }
    return environment


def _asset(name: str) -> str:
    return (resources.files(__package__) / name).read_text(encoding="utf-8")
