"""The site's checks, on made-up pages. `make docs` applies them to the real ones."""

import re

import nbformat
import pytest
from nbformat import v4
from sphinx.cmd.build import build_main

from tests.docs.pages import PAGES, ROOT, inline

# Sphinx warns its own extensions of its next major version.
pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")


def build(folder, pages):
    for name, text in pages.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    options = ["--quiet", "--fail-on-warning", "--conf-dir", ROOT / "docs" / "site"]
    return build_main([*map(str, [*options, folder, folder / "site"])])


def notebook(words):
    cell = v4.new_code_cell("raise SystemExit", outputs=[v4.new_output("stream", text="Stored")])
    python = {"language_info": {"name": "python"}}
    return nbformat.writes(
        v4.new_notebook(cells=[v4.new_markdown_cell(words), cell], metadata=python)
    )


def test_new_pages_are_found_by_pattern_with_their_files_and_docstrings(tmp_path):
    pages = {
        "README.md": "# Home\n\n[A part](reports/new/README.md#what-helps)",
        "docs/reference.md": "# Names\n\n| Name | Is |\n|-|-|\n| `pt.models.lda`, `pfa` | Models |",
        "reports/new/README.md": "# A study\n\n## What helps?",
        "reports/new/results.json": "{}",
        "reports/book.ipynb": notebook("# A notebook"),
    }
    assert build(tmp_path, pages) == 0
    site = {path.name: path for path in (tmp_path / "site").rglob("*")}
    assert {"index.html", "results.json"} <= set(site)
    assert "Stored" in site["book.html"].read_text()
    assert 'href="../reports/new/README.html"' in site["reference.html"].read_text()
    assert 'id="ppl_topics.models.pfa"' in site["reference.html"].read_text()


def test_each_kind_of_fault_fails_the_build(tmp_path, capsys):
    faults = {
        "lost-page": "[a](lost-page.md)",
        "lost.csv": "[a](lost.csv)",
        "lost.png": "![a](lost.png)",
        "lost-here": "[a](#lost-here)",
        "lost-there": "[a](docs/reference.md#lost-there)",
        "//example.invalid/a.js": '<script src="https://example.invalid/a.js"></script>',
        "//example.invalid/font": "<style>@import url(//example.invalid/font);</style>",
    }
    pages = {
        "README.md": "\n\n".join(["# Home", *faults.values()]),
        "docs/reference.md": "# Names\n\n| Name | Is |\n|-|-|\n| `pt.models.lost_name` | Gone |",
        "reports/book.ipynb": notebook("# A notebook\n\n[a](lost-from-notebook.md)"),
    }
    assert build(tmp_path, pages) == 1
    warnings = capsys.readouterr().err
    expected = [*faults, "lost_name", "lost-from-notebook"]
    assert [name for name in expected if name not in warnings] == []


@pytest.mark.parametrize("page", PAGES)
def test_links_also_work_in_the_repository(page):
    """Sphinx would accept a page's name without its suffix, or a path from the root."""
    links = [link.attrs["href"].partition("#")[0] for link in inline(PAGES[page], "link_open")]
    local = [link for link in links if not re.match("https?:", link)]
    assert [link for link in local if not ((ROOT / page).parent / link).exists()] == []
