"""Stop words by language, and the lists of words or phrases that a user gives."""

import functools
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import stop_words as packaged

from ppl_topics.corpus.documents import Reading
from ppl_topics.corpus.formats.source import opened
from ppl_topics.corpus.frames import flat
from ppl_topics.corpus.options import Layout
from ppl_topics.errors import InputError, one_of, warn

LANGUAGES = tuple(sorted(set(packaged.AVAILABLE_LANGUAGES)))

_COMMENT = re.compile(r"(?:^|\s)[#|]+(?:[\s=*-].*)?$")
_LONGEST_ENTRY = 4  # words

# What is left of "we've" and "doesn't" once words are split at the apostrophe.
_CONTRACTIONS = """
    ll ve aren couldn didn doesn don hadn hasn haven isn mustn shouldn wasn weren wouldn did does
"""
# scikit-learn's English list has these, though they can be what a text is about.
_CONTENT_WORDS = """
    amount bill bottom call con cry describe detail empty fill find fire found front full inc
    interest ltd mill mine move name part serious show side sincere system thick thin top un
"""
# Some packaged lists were once read in the wrong encoding.
_MISREAD = {"turkish": str.maketrans("ýþð", "ışğ"), "hungarian": str.maketrans("õû", "őű")}
# The packaged Greek is ancient, the Romanian has no accents, and some of the Polish is garbled.
_MISSING = {
    "greek": """
        αλλά αν από αυτά αυτές αυτή αυτό αυτοί αυτός αυτού αυτών για δε δεν εγώ εδώ είμαι είναι
        είχε εκεί εμείς ένα ένας ενός ενώ εσείς εσύ έχει έχουν έως ήδη ήταν θα και κάθε κατά κι μας
        με μετά μέχρι μη μην μια μία μιας μόνο μου να οι όλα όλοι όμως οποία οποίο οποίος όπου όπως
        όταν ότι ούτε όχι πιο πολύ που πού πριν προς πως πώς σας σε σου στα στη στην στις στο στον
        στους τα τη την της τι τις το τον του τους των χωρίς ως
    """,
    "polish": "dużo ją jeśli jeżeli już każdy",
    "romanian": """
        această aceeași același aceștia adică alături altă alți alții așa astăzi atât când cât câte
        câteva către că dacă decât deși după fără față îi îl îmi în înainte înapoi încă încât însă
        într între își îți multă mulți niciodată niște până să și toată totuși toți
    """,
    "turkish": "değil eğer göre kadar olan olarak onları önce sonra şöyle böyle",
}


def stop_list(choice: object) -> list[str]:
    """The words meant by a language, a file, several of them joined by "+", or a list."""
    if isinstance(choice, str):
        parts = [choice] if os.path.exists(choice) else choice.split("+")  # noqa: PTH110
        return [word for part in parts for word in _named_list(part)]
    return own_list(choice, "stop_words")


def own_list(choice: object, argument: str, *, spaces_separate: bool = True) -> list[str]:
    """The entries of a list, of a file, or of a string in which commas separate them."""
    if choice is None or choice is False:
        return []
    if isinstance(choice, os.PathLike) or (isinstance(choice, str) and _is_file(choice)):
        with opened(Path(choice), Layout(), Reading()) as source, source.text() as stream:
            choice = "\n".join(map(_uncommented, stream))
    if isinstance(choice, str):
        entries = (each.strip().strip('"') for each in re.split(r"[\n\t,;]", choice))
        return [x for each in entries for x in (_parted(each) if spaces_separate else [each]) if x]
    choice = flat(choice)
    words = list(choice) if isinstance(choice, Iterable) else [choice]
    if not spaces_separate:  # Some tools give a phrase as its words.
        words = [" ".join(map(str, x)) if isinstance(x, list | tuple) else x for x in words]
    if not all(isinstance(word, str) for word in words):
        raise InputError(f"{argument} must be a list of strings or a file, not {choice!r:.60}.")
    return list(map(str, words))


def _uncommented(line: str) -> str:
    """A comment starts with # or | and a space, so that a hashtag is an entry."""
    line = _COMMENT.sub("", line)
    if re.fullmatch(r"#[^\s,;]+( +[^\s,;#@][^\s,;]*)+\s*", line):
        warn(f"The line {line.strip()!r} was skipped as a comment: give a hashtag its own line.")
        return ""
    return line


def _parted(entry: str) -> list[str]:
    """A few words are a phrase. More of them, or several hashtags, are a list."""
    words = [word.strip('"') for word in entry.split()]
    is_list = len(words) > _LONGEST_ENTRY or '"' in entry or all(x[:1] in "#@" for x in words)
    return words if is_list else [" ".join(words)]


def not_built_in(words: Sequence[str], choice: object) -> list[str]:
    """Those of `stop_list(choice)` that are the user's own."""
    named = set(map(language_of, choice.split("+"))) if isinstance(choice, str) else set()
    ours = {word for x in named & {*LANGUAGES, "sklearn"} for word in _language_list(x)}
    return [word for word in words if word not in ours]


def _is_file(text: str) -> bool:
    return os.path.isfile(text) or text.lower().endswith((".txt", ".csv", ".tsv"))  # noqa: PTH113


def language_of(name: str) -> str:
    """A language's name in full, from that or from its two-letter code."""
    return packaged.LANGUAGE_MAPPING.get(name.strip().lower(), name.strip().lower())


def _named_list(name: str) -> Sequence[str]:
    language = language_of(name)
    if language == "none":
        return []
    names = [*LANGUAGES, "sklearn"]
    if language not in names and (set(name) & set("./\\") or os.path.exists(name)):  # noqa: PTH110
        return own_list(Path(name), "stop_words")
    return _language_list(one_of("stop-word language", language, names))


@functools.cache
def _language_list(language: str) -> tuple[str, ...]:
    if language in ("english", "sklearn"):
        # The packaged English list has over a thousand words, "world" and "research" among them.
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

        spared = set(_CONTENT_WORDS.split() if language == "english" else ())
        return (*ENGLISH_STOP_WORDS - spared, *_CONTRACTIONS.split())
    listed = (
        word.translate(_MISREAD.get(language, {})) for word in packaged.get_stop_words(language)
    )
    words = [word.strip("\ufeff\"'’,.^") for word in listed if not set(word) & set("¼…›")]
    words += _MISSING.get(language, "").split()
    if language == "greek":
        words = [re.sub("σ$", "ς", word) for word in words]
    if language == "romanian":  # It is written with commas below, or with cedillas.
        words += [word.translate(str.maketrans("șț", "şţ")) for word in words]
    return tuple(filter(None, words))


def language_among(words: Sequence[str]) -> str | None:
    """A language that a list of stop words names, and whose own stop words it lacks."""
    named = (word.lower() for word in words if word.lower() in LANGUAGES)
    return next((x for x in named if len(set(words) & set(_language_list(x))) < 10), None)


def other_language(words: Sequence[str], tokens: Iterable[int]) -> str | None:
    """A language whose stop words make up far more of the text than English ones do."""
    frequency = Counter(dict(zip(words, map(int, tokens), strict=True)))
    covered = {
        name: sum(map(frequency.__getitem__, set(_language_list(name)))) for name in LANGUAGES
    }
    best = max(covered, key=covered.__getitem__)
    return best if covered[best] > max(2 * covered["english"], frequency.total() / 5, 50) else None
