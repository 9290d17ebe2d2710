"""Warns of any script, style, font or picture that the site would load from another host."""

import re

from sphinx.application import Sphinx
from sphinx.util import logging

_ELSEWHERE = r"""\s*["']?((?:https?:)?//[^"'\s)>]+)"""
_IN_STYLES = rf"(?:url\(|@import){_ELSEWHERE}"
_IN_TAGS = rf"<(?:link\b[^>]*\bhref|\w[^>]*\bsrc(?:set)?)={_ELSEWHERE}"
_LOADS = {".css": [_IN_STYLES], ".html": [_IN_STYLES, _IN_TAGS]}


def _check(app: Sphinx, error: Exception | None) -> None:
    for path in app.outdir.rglob("*"):
        for pattern in _LOADS.get(path.suffix, []):
            for address in re.findall(pattern, path.read_text(encoding="utf-8")):
                page = path.relative_to(app.outdir)
                logging.getLogger(__name__).warning(f"{page} loads {address} from another host.")


def setup(app: Sphinx) -> None:
    app.connect("build-finished", _check)
