"""Takes out of a text what nobody wrote as words: HTML, links and a typesetter's line breaks.

This is part of the third edition of the rules for words, so it never changes.
"""

import html
import html.entities
import re
from collections.abc import Callable

# With its semicolon, so that "law&regulation" is not read as holding ®. Feeds escape twice.
_ENTITY = re.compile(r"&(?:amp;)*(#\d{1,7};|#[xX][0-9a-fA-F]{1,6};|[A-Za-z][A-Za-z0-9]{1,31};)")
_LOST_AMPERSAND = re.compile(r" (?=quot;|nbsp;|#39;|amp;\S)")  # as some news archives have it
_INLINE = "a|abbr|b|big|cite|code|del|em|font|i|ins|kbd|mark|s|small|span|strike|strong|u|wbr"
_SPACED = "br|img|sub|sup|td|th|meta|link|input|button|label|iframe|script|style|tt"
_BLOCK = (
    "article|aside|blockquote|body|caption|center|dd|div|dl|dt|figcaption|figure|footer|form|h[1-6]"
    "|head|header|hr|html|li|main|nav|ol|p|pre|section|table|tbody|thead|title|tr|ul|o:p"
)
# An attribute has a value, so "if a<b and c>d" is no tag.
_TAG = re.compile(
    rf"</?(?:({_INLINE})|({_SPACED})|{_BLOCK})(?:\s(?=[^<>=]*+=)[^<>]*+|\s*+/?)>|<!doctype[^<>]*+>",
    re.IGNORECASE,
)
_HIDDEN = re.compile(
    r"<!--(?:(?!<!--).)*?-->|<(script|style)\b[^<>]*+>(?:(?!<\1).)*?</\1>",
    re.IGNORECASE | re.DOTALL,
)
# A link ends at a space, a quote, an unmatched bracket, or text in a script without spaces.
_IN_LINK = r"[^\s<>\"“”()\[\]\u2e80-\u9fff\uff00-\uffef]"
_LINK = re.compile(
    rf"""(?<![A-Za-z0-9])(?:
        (?: (?i:(?:https?|ftp):\\?/|www\.(?=\w))
          | (?<![.-])(?:[a-z0-9-]++\.){{1,6}}(?:com|org|net|edu|gov|co|io|ly|be|me|gl|uk|de)/
        )(?:{_IN_LINK}|\({_IN_LINK}*+\))*(?<![.,;:!?'’])
      | (?<![._+-])(?:mailto:)?[A-Za-z0-9._+-]++@[A-Za-z0-9-]++(?:\.[A-Za-z0-9-]++)+
      | (?:ht|htt|https?:?)…
    )""",
    re.VERBOSE,
)
_MAY_LINK = re.compile(r"[/@…]|[wW]{3}\.")
_BROKEN_WORD = re.compile(r"\xad-?\s+")


def unbroken(text: str) -> str:
    """A soft hyphen is inside a word, also where a line ended after it."""
    return _BROKEN_WORD.sub("", text) if "\xad" in text else text


def prose(text: str, is_token: Callable[[str], object] | None = None) -> str:
    """A link stays only if `is_token` says that it is counted whole."""
    if ";" in text:
        text = _ENTITY.sub(_character, _LOST_AMPERSAND.sub("&", text))
    if "<" in text:
        text = _TAG.sub(_gap, _HIDDEN.sub(" ", text))
    if _MAY_LINK.search(text):
        text = _LINK.sub(lambda link: link[0] if is_token and is_token(link[0]) else " ", text)
    return unbroken(text)


def _character(entity: re.Match[str]) -> str:
    is_known = entity[1].startswith("#") or entity[1] in html.entities.html5
    return html.unescape(f"&{entity[1]}") if is_known else entity[0].replace("amp;", "")


def _gap(tag: re.Match[str]) -> str:
    return "" if tag[1] else " " if tag[2] else "\n\n"
