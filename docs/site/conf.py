"""Sphinx's settings. `make docs` builds the site from the repository's own Markdown."""

import logging
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))
logging.getLogger("arviz").setLevel(logging.WARNING)

project = html_title = "ppl-topics"
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "generated", "offline"]

root_doc = "README"
include_patterns = [
    "README.md",
    "CONTRIBUTING.md",
    "CHANGELOG.md",
    "docs/*.md",
    "models/*.md",
    "reports/README.md",
    "reports/*/README.md",
    "reports/*.ipynb",
]
exclude_patterns = [".*", "site"]

myst_heading_anchors = 6  # the anchors that GitHub makes
nb_execution_mode = "off"
highlight_language = "text"
smartquotes = False  # they would alter --flags and "strings" in docstrings

default_role = "literal"  # docstrings mark code as Markdown does
autodoc_typehints = "none"
napoleon_use_ivar = True
napoleon_custom_sections = ["Returns"]  # as prose; otherwise the words before a colon become a type
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_copy_source = html_show_copyright = False
html_static_path = ["static"]
html_css_files = ["site.css"]
