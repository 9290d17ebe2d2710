"""`topics`, `match`, `transform` and `score`: the commands that start from a saved fit."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import ppl_topics as pt
from ppl_topics.cli import results, tables, terminal
from ppl_topics.cli.options import AsJson, File, FitFile, Overwrite, with_reader_options
from ppl_topics.cli.paths import check_output, open_store, read_for_fit
from ppl_topics.errors import InputError

TableFile = Annotated[
    Path | None, Option(help="Write the table: .csv, .tsv, .xlsx, .json; for a paper, .tex or .md.")
]
Digits = Annotated[
    int | None, Option(min=0, help="Make --out a table for a paper, with this many decimals.")
]

_HELD_OUT = 0.2


def topics(
    fit_file: FitFile,
    words: Annotated[int, Option(min=1, help="Top words for each topic.")] = 10,
    out: TableFile = None,
    digits: Digits = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    tree: Annotated[bool, Option("--tree", help="Arrange nHDP's topics as a tree.")] = False,
) -> None:
    """List a fit's topics, with their share of the tokens and the chains that found them."""
    if out:
        tables.check_suffix(out)
        check_output(out, overwrite=overwrite, inputs=[fit_file])
    fit = pt.load(fit_file)
    table = fit.topic_tree if tree else fit.topics
    if out:
        tables.write(table(words).reset_index(), out, overwrite=overwrite, digits=digits)
    if as_json:
        terminal.show_json(tables.records(table(words).reset_index()))
    elif not out:
        terminal.show(*(results.tree_lines if tree else results.topic_lines)(fit, words))


def match(
    fit_file: FitFile,
    other: Annotated[Path, Argument(metavar="OTHER.nc", help="The fit to match it with.")],
    out: TableFile = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Pair the topics of two fits by their words."""
    if out:
        tables.check_suffix(out)
        check_output(out, overwrite=overwrite, inputs=[fit_file, other])
    matches = pt.match_topics(pt.load(fit_file), pt.load(other))
    if out:
        tables.write(matches.reset_index(), out, overwrite=overwrite)
    if as_json:
        terminal.show_json(tables.records(matches.reset_index()))
    elif not out:
        terminal.show(*results.match_lines(matches))


@with_reader_options(counts_words=False)
def transform(
    fit_file: FitFile,
    file: File,
    out: TableFile = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    *,
    reader: dict[str, Any],
) -> None:
    """Give each document's topic proportions, as CSV on standard output unless --out is given."""
    from ppl_topics.api import streaming

    if out:
        tables.check_suffix(out)
        check_output(out, overwrite=overwrite, inputs=[fit_file, file, *reader.values()])
    fit = pt.load(fit_file)
    pieces = streaming.vectors(fit, open_store(file, reader) or read_for_fit(file, reader, fit))
    table: Iterable[Any] = (x.add_prefix("topic_").reset_index(names="id") for x in pieces)
    if out:
        table = list(table) if as_json else table  # It is then needed twice.
        tables.write(table, out, overwrite=overwrite)
    if as_json:
        terminal.show_json_list(tables.records(piece) for piece in table)
    elif not out:
        tables.print_csv(table, sys.stdout)


@with_reader_options(counts_words=False)
def score(
    fit_file: FitFile,
    file: File,
    scored: Annotated[
        Path | None, Option(help="The words to predict, if FILE holds only the observed ones.")
    ] = None,
    fraction: Annotated[
        float | None, Option(help="The share of each document to hold out; by default 0.2.")
    ] = None,
    seed: Annotated[int, Option(min=0, help="Chooses the tokens to hold out.")] = 0,
    as_json: AsJson = False,
    *,
    reader: dict[str, Any],
) -> None:
    """Measure how well part of each document predicts the rest, beside a unigram model."""
    from ppl_topics.api import streaming

    if scored and fraction is not None:
        raise InputError("With --scored the documents are already split: leave out --fraction.")
    fit = pt.load(fit_file)
    documents = open_store(file, reader) or read_for_fit(file, reader, fit)
    if scored:
        second = open_store(scored, reader) or read_for_fit(scored, reader, fit)
        parts = streaming.paired(fit, documents, second)
    else:
        parts = _split(fit, documents, _HELD_OUT if fraction is None else fraction, seed)
    summary = streaming.score_summary(fit, parts)
    if as_json:
        terminal.show_json(summary)
    else:
        terminal.show(*results.score_lines(summary))


def _split(
    fit: "pt.Fit", documents: "pt.Corpus | pt.CorpusStore", fraction: float, seed: int
) -> Iterator[tuple["pt.Corpus", "pt.Corpus"]]:
    from ppl_topics.corpus import match_vocabulary

    unknown = 0
    for number, piece in enumerate(documents.pieces()):
        matched = match_vocabulary(piece, fit.vocabulary, fit.text_settings)
        unknown += matched.unknown_tokens.sum()
        yield matched.split_tokens(fraction, seed=seed + (number << 32))
    if unknown:
        terminal.tell(f"Warning: {unknown:,} tokens that the fit lacks are left out.")
