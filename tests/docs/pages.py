"""The Markdown pages, and the code and links in them."""

from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PATTERNS = ("README.md", "CONTRIBUTING.md", "docs/*.md", "models/*.md", "reports/**/README.md")
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for pattern in PATTERNS
    for path in sorted(ROOT.glob(pattern))
}
PYTHON, SHELL = {"python", "py", "python3"}, {"sh", "bash", "shell"}
_PARSER = MarkdownIt().enable("table")


def blocks(text, languages):
    """Each block's code, after as many blank lines as make its line numbers the page's."""
    fences = (token for token in _PARSER.parse(text) if token.type == "fence")
    return ["\n" * (x.map[0] + 1) + x.content for x in fences if x.info.strip() in languages]


def inline(text, kind):
    return [x for token in _PARSER.parse(text) for x in token.children or () if x.type == kind]
