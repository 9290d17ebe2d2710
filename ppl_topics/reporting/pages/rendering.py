"""Fills a template and writes the page. Every value is escaped."""

import base64
import hashlib
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from markupsafe import Markup

import ppl_topics
from ppl_topics.files import PathLike, atomic_write

_NO_VALUE = "–"


def write_page(template: str, path: PathLike, *, overwrite: bool, **values: Any) -> Path:
    page = _environment().get_template(template).render(values)
    with atomic_write(path, overwrite=overwrite) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="backslashreplace")
    return Path(path).expanduser()


def rows(table: pd.DataFrame) -> list[dict[Any, Any]]:
    return table.reset_index().to_dict("records")


def formatted(value: Any, spec: str = ",.0f") -> str:
    return _NO_VALUE if pd.isna(value) else format(value, spec).replace("-", "−")


def significant(value: Any) -> str:
    """Three digits, or the whole number if it has more."""
    return formatted(value, ",.0f" if pd.notna(value) and abs(value) >= 1000 else ".3g")


def excerpt(text: str, length: int) -> str:
    return text if len(text) <= length else text[:length].rstrip() + "…"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"rows": rows, "as": formatted, "sig": significant, "excerpt": excerpt}
    environment.tests["known"] = pd.notna
    script = _asset("page.js")
    environment.globals |= {
        "version": ppl_topics.__version__,
        "stylesheet": _asset("page.css"),
        "script": script,
        # The page's policy lets this one script run, and no other.
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    }
    return environment


def _asset(name: str) -> Markup:
    return Markup((resources.files(__package__) / "templates" / name).read_text(encoding="utf-8"))
