"""The default rules for what a word is.

Saved fits name the edition of the rules that read their text, so an edition never changes. The
second adds marks inside words, and gives one spelling to more words that look alike. The third
first takes out `markup`.
"""

import re
import unicodedata

import regex

LATEST_EDITION = 3

_UNSPACED = r"[\p{Han}\p{Hiragana}]"
_KATAKANA = r"[\p{Katakana}ーｰﾞﾟ]"
_SPACED = rf"[\w--{_UNSPACED}--{_KATAKANA}]"  # Unlike `re`'s, this \w includes marks.
_SPACED_2 = rf"[{_SPACED}'·״]"  # `_marked` leaves these three only inside words.
_RUNS = {
    edition: regex.compile(rf"(?V1)({_UNSPACED}+)|({_KATAKANA}{{2,}}|{spaced}{{2,}})")
    for edition, spaced in ((1, _SPACED), (2, _SPACED_2))
}
_ASCII_WORDS = {
    edition: re.compile(rf"\b(?=[0-9_]*[A-Za-z])\w{rest}+", re.ASCII)
    for edition, rest in ((1, r"\w"), (2, r"[\w']"))
}
_PUNCTUATION = r"\n\s*\n|[^\s-]|(?<!\w)-|-(?!\w)"  # All but a hyphen between two words.
_PIECES = regex.compile(rf"(?V1)({_UNSPACED}+)|({_KATAKANA}+|{_SPACED_2}+|{_PUNCTUATION})")
_ASCII_PIECES = re.compile(rf"[\w']+|{_PUNCTUATION}", re.ASCII)
_LETTER = regex.compile(r"\p{L}")
is_unspaced = regex.compile(_UNSPACED).match

_INVISIBLE = re.compile("[\xad\u2060\ufeff\ufe00-\ufe0f]")
# Also Arabic's stretching stroke, and the marks that Armenian writes over a word's vowel.
_INVISIBLE_2 = regex.compile(r"(?V1)[[\p{DI}--[\u200b-\u200d]]\u0640\u055b\u055c\u055e]+")
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")  # As copied from a terminal.
_STYLED = regex.compile(r"(?V1)[\w&&\p{NFKC_QC=N}]+")  # Bold, full-width, ligatures; not "™".
# A joiner or non-joiner is part of the spelling only inside a word, in a script such as Persian.
_JOINING = r"[\p{L}\p{M}--\p{Latin}--\p{Cyrillic}--\p{Greek}--\p{Han}--\p{Hangul}]"
_IDLE_JOINER = regex.compile(
    rf"(?V1)[\u200c\u200d](?<!\p{{So}}.)(?:(?<!{_JOINING}.)|(?![\u200c\u200d]*{_JOINING}))"
)

_APOSTROPHE = regex.compile(r"[’‘ʼʻ`´׳](?<=[\p{L}\p{M}].)(?=\p{L})")
_HEBREW_QUOTE = regex.compile(r'"(?<=\p{Hebrew}")(?=\p{Hebrew}\b)')  # In an abbreviation.
# An apostrophe parts two words after the first of these, as in French, Italian and Catalan, and
# before the second, as in English, German and Catalan. Elsewhere it is part of a word.
_ELIDED = (
    r"[cdjlmnstv]|\w*qu|(?:a|da|de|ne|su|co|que|be)ll|(?:ness|qualc|ciasc|alc|bu)?[uo]n|quest|tutt"
    "|anch|com|dov|cos|senz|sant|grand|mezz|ch|gl"
)
_ATTACHED = "[dlmnst]|ll|ve|re|em|all|[ln]s|h[io]"
_OUTSIDE = regex.compile(
    r"['·״](?:(?<![\p{L}\p{M}].)|(?!\p{L})|(?<=[^lL]·)|(?<=·)(?![lL])"
    rf"|(?<=\b(?i:{_ELIDED})')|(?<=')(?=(?i:{_ATTACHED})\b))"
)
_TURKISH_SUFFIX = regex.compile(r"['’](?<=\w.)\p{L}+")


def normalised(text: str, *, lowercase: bool) -> str:
    """One spelling for text that looks the same: accents composed, soft hyphens gone."""
    if lowercase:
        text = text.replace("İ", "i").lower()  # Python would leave a stray combining dot.
    return text if text.isascii() else unicodedata.normalize("NFC", _INVISIBLE.sub("", text))


def cleaned(text: str, edition: int, *, lowercase: bool, turkish: bool) -> str:
    """`normalised`, and from the second edition in plain letters and without invisible marks."""
    if edition > 1 and "\x1b" in text:
        text = _COLOUR_CODE.sub("", text)
    if edition > 1 and not text.isascii():
        text = _STYLED.sub(lambda run: unicodedata.normalize("NFKC", run[0]), text)
        text = _IDLE_JOINER.sub("", _INVISIBLE_2.sub("", text))
        text = unicodedata.normalize("NFC", text.replace("i\u0307", "i"))
    return normalised(
        text.replace("I", "ı") if turkish and lowercase else text, lowercase=lowercase
    )


def words(text: str, edition: int, *, turkish: bool) -> list[str]:
    """The words of cleaned text."""
    text = text if edition == 1 else _marked(text, turkish)
    if text.isascii():
        return _ASCII_WORDS[min(edition, 2)].findall(text)
    found = []
    for unspaced, word in _RUNS[min(edition, 2)].findall(text):
        if unspaced:
            found += _pairs(unspaced)
        elif word.isalpha() or _LETTER.search(word):
            found.append(unicodedata.normalize("NFKC", word))
    return found


def pieces(text: str, *, turkish: bool) -> list[str]:
    """The words of cleaned text, and between them its numbers, lone letters and punctuation."""
    text = _marked(text.replace("’", "'"), turkish)
    if text.isascii():
        return _ASCII_PIECES.findall(text)
    runs = _PIECES.findall(text.replace("\u2010", "-").replace("\u2011", "-"))
    return [piece for run, other in runs for piece in (_pairs(run) if run else (other,))]


def _marked(text: str, turkish: bool) -> str:
    """With ' for an apostrophe inside a word, and ` for any such mark that is outside one."""
    if turkish:
        text = _TURKISH_SUFFIX.sub("", text)
    if "`" in text or not text.isascii():
        text = _HEBREW_QUOTE.sub("״", _APOSTROPHE.sub("'", text))
    return text if text.isascii() and "'" not in text else _OUTSIDE.sub("`", text)


def _pairs(run: str) -> list[str]:
    return [run[start : start + 2] for start in range(max(len(run) - 1, 1))]
