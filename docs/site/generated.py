"""What the site adds to the pages: navigation, the docstrings, and each study's files."""

import inspect
import itertools
import pkgutil
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.util import logging

_SECTIONS = {
    "Start here": ["docs/tutorial.md"],
    "Manual": ["docs/*.md", "CONTRIBUTING.md", "CHANGELOG.md"],
    "Models": ["models/README.md", "models/*.md"],
    "Studies and notebooks": ["reports/README.md", "reports/*/README.md", "reports/*.ipynb"],
}
# What the package itself asks of a corpus or a store.
_INTERNAL = {"spans", "counts_of", "lengths_of", "length_counts", "fingerprint", "sample_rows"}
_REDIRECT = '<!doctype html><meta http-equiv="refresh" content="0; url=README.html">\n'


def navigation(root: Path, readme: str) -> str:
    """Every page once. A pattern's pages are in the order of their last link in the README."""

    def found(pattern: str) -> list[str]:
        pages = sorted(path.relative_to(root).as_posix() for path in root.glob(pattern))
        return sorted(pages, key=lambda page: readme.rfind(f"({page})") % (len(readme) + 1))

    trees, placed = [], set()
    for caption, patterns in _SECTIONS.items():
        pages = dict.fromkeys(x for pattern in patterns for x in found(pattern) if x not in placed)
        placed.update(pages)
        trees.append(_fenced("toctree", ":hidden:", f":caption: {caption}", "", *pages))
    return "".join(trees)


def public_names(reference: str) -> Iterator[str]:
    """From the reference's first table, where a short name is in the module of the one before."""
    module = ""
    for cell in re.findall(r"^\| (`pt\..*?) \|", reference, re.MULTILINE):
        for name in re.findall(r"`(.+?)`", cell):
            stated, _, short = re.sub(r"^pt\.", "ppl_topics.", name).rpartition(".")
            module = stated or module
            yield f"{module}.{short}"


def docstrings(reference: str) -> str:
    by_module: dict[str, list[str]] = {}
    for name in itertools.chain.from_iterable(map(members, public_names(reference))):
        by_module.setdefault(name.rpartition(".")[0], []).append(_entry(name))
    return "".join(
        f"\n\n## `{module}`" + _fenced("eval-rst", *entries)
        for module, entries in by_module.items()
    )


def members(name: str) -> list[str]:
    try:
        found = pkgutil.resolve_name(name)
    except (AttributeError, ImportError):
        logging.getLogger(__name__).warning(f"The reference lists {name}, which does not exist.")
        return []
    return [f"{name}.{member}" for member in found.__all__] if inspect.ismodule(found) else [name]


def _entry(name: str) -> str:
    found = pkgutil.resolve_name(name)
    if not inspect.isclass(found):
        return f".. autofunction:: {name}\n"
    if issubclass(found, BaseException):
        return f".. autoexception:: {name}\n"
    if not name.endswith(f".{found.__name__}"):
        return f".. py:class:: {name}\n\n   Another name for ``{found.__name__}``.\n"
    members = "".join(f"\n   .. auto{kind}:: {member}\n" for kind, member in own_members(found))
    return f".. autoclass:: {name}\n{members}"


def own_members(kind: type) -> Iterator[tuple[str, str]]:
    """Public methods and properties, less those that another library's base class describes."""
    ours = [base for base in kind.__mro__ if base.__module__.startswith("ppl_topics")]
    others = {name for base in kind.__mro__ if base not in ours for name in vars(base)}
    for name in dict.fromkeys(name for base in ours for name in vars(base)):
        if name.startswith("_") or name in others or name in _INTERNAL:
            continue
        member = inspect.getattr_static(kind, name)
        if isinstance(member, property | cached_property):
            yield "property", name
        elif inspect.isroutine(member):
            yield "method", name


def study_files(folder: Path, page: str) -> str:
    """Links to the results that the page itself does not link to."""
    names = sorted(path.name for path in folder.iterdir() if path.suffix in (".csv", ".json"))
    links = [f"[{name}]({name})" for name in names if f"({name})" not in page]
    return f"\n\nFiles: {', '.join(links)}.\n" if links else ""


def _fenced(directive: str, *lines: str) -> str:
    return "\n".join([f"\n\n```{{{directive}}}", *lines, "```\n"])


def _extend(app: Sphinx, name: str, source: list[str]) -> None:
    if name == app.config.root_doc:
        source[0] += navigation(app.srcdir, source[0])
    elif name == "docs/reference":
        source[0] += docstrings(source[0])
    elif Path(name).match("reports/*/README"):
        source[0] += study_files((app.srcdir / name).parent, source[0])


def _write_index(app: Sphinx, error: Exception | None) -> None:
    if error is None:
        (app.outdir / "index.html").write_text(_REDIRECT, encoding="utf-8")


def setup(app: Sphinx) -> None:
    app.connect("source-read", _extend)
    app.connect("build-finished", _write_index)
