"""`read_corpus`: from a file, a folder or a Python object to a Corpus."""

import os
from collections.abc import Generator, Iterable, Sequence
from typing import Any

from ppl_topics.corpus import checks
from ppl_topics.corpus.corpus import Corpus
from ppl_topics.corpus.counting import Counting
from ppl_topics.corpus.documents import Documents, Reading
from ppl_topics.corpus.formats.registry import read_path, read_table
from ppl_topics.corpus.formats.vocabulary import Words, given_vocabulary, oriented, words_by_number
from ppl_topics.corpus.matching import is_numbered, match_vocabulary
from ppl_topics.corpus.objects import read_object
from ppl_topics.corpus.options import Column, Layout
from ppl_topics.corpus.tables.joining import join_metadata
from ppl_topics.corpus.text import Tokenizer
from ppl_topics.corpus.workspace import Workspace
from ppl_topics.errors import InputError, explains_memory, warn
from ppl_topics.files import PathLike


@explains_memory("write the documents to disk with pt.store_corpus, or lower ngrams")
def read_corpus(
    source: Any,
    *,
    text: Column | Sequence[Column] | None = None,
    ids: Column | None = None,
    vocabulary: Any = None,
    metadata: Any = None,
    stop_words: PathLike | Iterable[str] | None = "auto",
    extra_stop_words: PathLike | Iterable[str] | None = None,
    stem: str | None = None,
    phrases: bool | PathLike | Iterable[str] = False,
    min_df: float | None = None,
    max_df: float | None = None,
    max_words: int | None = None,
    ngrams: int = 1,
    lowercase: bool = True,
    token_pattern: str | None = None,
    tokenizer: Tokenizer | None = None,
    format: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    quote: str | None = None,
    header: bool | None = None,
    skip_rows: int | None = None,
    sheet: str | None = None,
    variable: str | None = None,
    not_words: Sequence[Column] | None = None,
    transpose: bool | None = None,
    first_index: int | None = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
) -> Corpus:
    """Read documents, as text or as counts. docs/reading.md describes the formats.

    Most files need no option. What is ambiguous gets an `InputError` or a `TopicsWarning` that
    names the option to give. `print(corpus.reading)` shows what was chosen and what was pruned.

    Args:
        source: A file or folder; a DataFrame; texts or lists of tokens; a matrix of counts; a
            gensim corpus; or a Corpus, to count or prune again.
        text: The column of text, by name or by number from 1. Several are joined.
        ids: The column of document ids.
        vocabulary: The words of a count matrix: a file, a list, a gensim dictionary or a
            scikit-learn vectorizer. With text, the only words to count.
        metadata: A second table or its file, joined by id, or row by row if there are no ids.
        stop_words: A language, a file, several joined by "+", a list of words, or None. For text,
            "auto" is the language of `stem`, or else English. For counts and tokens it is none.
        extra_stop_words: More words to remove, besides those: a list or a file.
        stem: A language, such as "english". Words with the same Snowball stem are counted
            together, under the commonest of them. Stop words are removed first.
        phrases: True finds runs of words that belong together, such as "health care", and counts
            each as one word. A list, or a file with one on each line, gives your own instead.
        min_df: Drop words in fewer documents than this number, or share if a float. For text the
            default is 1 below 200 documents, 2 below 10,000, and then 5.
        max_df: Drop words in more documents than this number or share.
        max_words: Keep only this many, the most frequent. For text the default is 10,000.
        ngrams: Also count runs of up to this many words, within a sentence.
        lowercase: Whether to lower-case text.
        token_pattern: A regular expression for a word.
        tokenizer: A function from a text to its words, such as a Chinese word segmenter.
        format: csv, xlsx, parquet, json, stata, spss, sas, r, ris, pubmed, wos, endnote, lines,
            mallet, folder, matrix-market, uci, lda-c, svmlight, npz, mat or h5ad; or, for counts
            in any table, wide or long.
        encoding: The text encoding, such as "cp1252", if it is not UTF-8 or UTF-16.
        separator: The character between cells.
        quote: The character around cells, or "none".
        header: Whether the table starts with column names.
        skip_rows: The number of lines above the table.
        sheet: The sheet of a workbook.
        variable: The matrix in a .mat or .npz file, the data frame in R's, or the list in JSON.
        not_words: Numeric columns of a wide table that are metadata.
        transpose: True if rows are words and columns are documents.
        first_index: The number of the first word, 0 or 1, where words are given by number.
        decimal: The decimal mark in metadata, "." or ",".
        dayfirst: Whether a date such as 01/02/2024 in metadata starts with the day.

    Returns:
        A `Corpus`. Its `removed()` lists the words that were left out, and why.

    Example:
        >>> corpus = pt.read_corpus("speeches.csv", text="body", stem="english", phrases=True)
    """
    arguments = dict(locals())
    found, reading = read_documents(source, Layout.of(arguments))
    corpus = Counting(found, arguments, reading).corpus(found)
    corpus.reading = reading
    warn_of_doubts(reading)
    return corpus


def read_documents(source: Any, layout: Layout) -> tuple[Documents, Reading]:
    """Read without counting, which a fit does in its own way."""
    reading = Reading()
    (found,) = read_pieces(source, layout, reading, Workspace())
    add_metadata(found, layout, reading)
    return found, reading


def read_pieces(
    source: object, layout: Layout, reading: Reading, space: Workspace
) -> Generator[Documents]:
    """At least one piece, each with the vocabulary that was given."""
    pieces: Iterable[Documents]
    if isinstance(source, str | os.PathLike):
        pieces = read_path(source, layout, reading, space)
    else:
        pieces = [read_object(source, layout, reading)]
    words, found = None, None
    for found in filter(len, pieces):
        if words is None and "vocabulary" not in reading.choices:  # The reader has not used it.
            words = given_vocabulary(layout, reading)
        if words is not None:
            _apply_vocabulary(found, words, layout, reading)
        yield found
    if found is None:
        raise InputError("The corpus is empty: it needs at least one document.")


def add_metadata(found: Documents, layout: Layout, reading: Reading) -> None:
    if isinstance(layout.metadata, str | os.PathLike):
        own = Reading(doubts=reading.doubts)
        table = read_table(layout.metadata, layout, own)
        join_metadata(found, table.whole(), layout, reading, None if table.is_typed else own)
    elif layout.metadata is not None:
        join_metadata(found, checks.as_frame(layout.metadata), layout, reading, None)


def _apply_vocabulary(found: Documents, words: Words, layout: Layout, reading: Reading) -> None:
    """Name a table's numbered columns, or keep only the given words of one that has names."""
    if found.counts is not None and found.vocabulary is None:
        if found.ids is None and layout.transpose is None and found.counts.shape[1] != len(words):
            found.counts = oriented(found.counts, words, layout, reading).counts
            found.metadata = None
    elif found.vocabulary is not None and found.vocabulary != words:
        if is_numbered(found.vocabulary) and not is_numbered(words):
            found.vocabulary = words_by_number(list(map(int, found.vocabulary)), words, layout)
        found.counts = match_vocabulary(found, words, None).counts
    found.vocabulary = words


def warn_of_doubts(reading: Reading) -> None:
    for doubt in dict.fromkeys(reading.doubts):
        warn(doubt)
