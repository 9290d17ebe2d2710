"""The text of a PDF, Word or HTML file. Their libraries are the optional extra `documents`."""

import itertools
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ppl_topics.corpus import limits
from ppl_topics.corpus.formats.source import Source, library_errors
from ppl_topics.errors import InputError

_BROKEN_WORD = re.compile(r"(?<=[^\W\d])[-\xad] ?\n(?=[a-zà-ÿ])")
# Word keeps a second copy of each text box for old versions, and of text that was moved.
_WORD_TEXT = (
    "(.//w:p | .//w:t | .//w:r/w:tab | .//w:br | .//w:cr | .//w:noBreakHyphen)"
    "[not(ancestor::*[local-name() = 'Fallback' or local-name() = 'moveFrom'])]"
)
_WORD_MARKS = {"p": "\n", "tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_CONTAINER = re.compile(rb"(?i)<(/?)(?:div|table|[uod]l|blockquote|section|article)[\s>]")
_NOT_TEXT = "script, style, noscript, template, svg, nav, select, [hidden]"
_BLOCKS = (
    "title, p, div, br, hr, li, dt, dd, td, th, caption, h1, h2, h3, h4, h5, h6, pre, blockquote, "
    "section, article, aside, header, footer, main, figcaption, address, summary, button, center"
)


def pdf_text(source: Source) -> str:
    with _extra("PDF"):
        import pypdf
    pages, size = [], 0
    with library_errors("a PDF file"):
        reader = pypdf.PdfReader(source.content)
        if reader.is_encrypted and not reader.decrypt(""):
            raise InputError("It needs a password: save a copy without one.")
        for page in reader.pages:
            pages.append(page.extract_text())
            limits.check_characters(size := size + len(pages[-1]))
    return _BROKEN_WORD.sub("", "\n".join(pages))


def word_text(source: Source) -> str:
    with _extra("Word"):
        import docx
    with library_errors("a Word file"), source.content.open("rb") as stream:
        parts = docx.Document(stream).element.body.xpath(_WORD_TEXT)
    return "".join(_WORD_MARKS.get(x.tag.rpartition("}")[2], x.text or "") for x in parts).strip()


def html_text(source: Source) -> str:
    with _extra("HTML"):
        from selectolax.lexbor import LexborHTMLParser
    content = source.content.read_bytes()
    # Parsing takes time in proportion to the square of the depth.
    steps = (-1 if closes else 1 for closes in _CONTAINER.findall(content))
    limits.check_nesting(max(itertools.accumulate(steps), default=0), limits.PAGE_NESTING)
    if source.layout.encoding:
        with source.text() as stream:
            page = LexborHTMLParser(stream.read())
    else:
        page = LexborHTMLParser(content, encoding=True)  # as the page declares
    for node in reversed(page.css(_NOT_TEXT)):
        node.decompose()
    for node in page.css(_BLOCKS):
        node.insert_before("\n")
        node.insert_after("\n")
    text = page.root.text() if page.root else ""
    if "\ufffd" in text:
        with source.text() as stream:
            stream.read()  # If the bytes are at fault, this names the place.
    return "\n".join(filter(None, (" ".join(line.split()) for line in text.split("\n"))))


@contextmanager
def _extra(kind: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise InputError(
            f"Reading {kind} files needs more packages: pip install pypdf python-docx selectolax."
        ) from error


READERS: dict[str, Callable[[Source], str]] = {
    ".pdf": pdf_text,
    ".docx": word_text,
    ".html": html_text,
    ".htm": html_text,
    ".xhtml": html_text,
}
