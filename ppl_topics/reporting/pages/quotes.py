"""Typical documents as a page quotes them: whole if they fit, with the topic's words marked."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import regex
from markupsafe import Markup, escape

from ppl_topics.corpus import TextSettings
from ppl_topics.corpus.matching import as_word

LONGEST = 20_000  # characters of one document
_OPENING = 400  # characters that show before the document is opened
_MOST_ROOM = 1_000_000  # bytes, for all the quotations on a page
_LETTER = r"[\w--[\p{Han}\p{Hiragana}\p{Katakana}]]"  # of a script that has spaces between words
_WORD = regex.compile(r"\w+")
_SHARED_START = 3  # letters that a word has in common with its other forms


class Quote(NamedTuple):
    opening: Markup
    rest: Markup
    length: int  # of the whole document, in characters


def quote_all(
    texts: Mapping[int, Sequence[str]],
    words: Mapping[int, Sequence[str]],
    settings: TextSettings | None,
    room: int = _MOST_ROOM,
) -> tuple[dict[int, list[Quote]], int]:
    """Each topic's quotations, and the limit on their length, which is lower if there are many."""
    room = min(max(room, 0), _MOST_ROOM)
    limit, lengths = LONGEST, [len(text) for own in texts.values() for text in own]
    while limit > _OPENING and sum(min(length, limit) for length in lengths) > room:
        limit -= 100  # marking is slow, so first cut what cannot fit even without marks
    marks = {k: _pattern(words[k], [x[:limit] for x in own], settings) for k, own in texts.items()}
    while True:
        quotes = {k: [_quote(text, marks[k], limit) for text in own] for k, own in texts.items()}
        size = sum(_bytes(quote) for own in quotes.values() for quote in own)
        if size <= room or limit == _OPENING:
            return quotes, limit
        limit = max(int(limit * 0.95 * room / size) // 100 * 100, _OPENING)


def _bytes(quote: Quote) -> int:
    return len((quote.opening + quote.rest).encode(errors="backslashreplace"))


def _pattern(
    words: Sequence[str], texts: Iterable[str], settings: TextSettings | None
) -> regex.Pattern[str]:
    """Matches the words, and whatever else in these texts was counted as one of them."""
    starts = {word.casefold()[:_SHARED_START] for word in words}
    stemmed = bool(settings and settings.stem)
    found = {word for x in texts if stemmed or not x.isascii() for word in _WORD.findall(x)}
    unusual = (word for word in found if stemmed or not word.isascii())
    alike = (word for word in unusual if word.casefold()[:_SHARED_START] in starts)
    spellings = {*words, *(word for word in alike if as_word(word, words, settings))}
    choices = "|".join(
        r"[\W_]+".join(map(regex.escape, word.replace("_", " ").split() or [word]))
        for word in sorted(spellings, key=len, reverse=True)
    )
    case = "" if settings and not settings.lowercase else "i"
    edge = f"(?:(?<!{_LETTER})|(?!{_LETTER}))"
    return regex.compile(f"(?V1{case}){edge}(?:{choices}){edge}")


def _quote(text: str, marks: regex.Pattern[str], limit: int) -> Quote:
    shown = text[:limit]
    # A few more words are not worth a button.
    cut = len(shown) if len(shown) <= 1.25 * _OPENING else shown.rfind(" ", _OPENING // 2, _OPENING)
    cut = _OPENING if cut < 0 else cut
    return Quote(_marked(shown[:cut], marks), _marked(shown[cut:], marks), len(text))


def _marked(text: str, marks: regex.Pattern[str]) -> Markup:
    pieces, done = [], 0
    for found in marks.finditer(text):
        pieces += [escape(text[done : found.start()]), "<mark>", escape(found[0]), "</mark>"]
        done = found.end()
    return Markup("".join([*pieces, escape(text[done:])]))
