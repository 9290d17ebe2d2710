"""`corpus`: show what a file holds, and convert it."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any

import typer

import ppl_topics as pt
from ppl_topics.cli import tables, terminal
from ppl_topics.cli.options import AsJson, File, LogCounts, Overwrite, with_reader_options
from ppl_topics.cli.paths import check_output

_TOP_WORDS = 15


@with_reader_options(counts_words=True)
def corpus(
    file: File,
    out: Annotated[
        Path | None,
        typer.Option(help="Write a store, .h5ad; or the counts: .mtx, .uci, .ldac or .npz."),
    ] = None,
    removed: Annotated[
        Path | None,
        typer.Option(help="Write each word that was left out, and why, to a table such as a CSV."),
    ] = None,
    log_counts: LogCounts = False,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    *,
    reader: dict[str, Any],
) -> None:
    """Show what was read from a file, and what pruning removed; or convert it."""
    if out:
        check_output(out, overwrite=overwrite, inputs=[file, *reader.values()])
    if removed:
        tables.check_suffix(removed)
        check_output(removed, overwrite=overwrite, inputs=[file, out, *reader.values()])
    found = _converted(file, out, log_counts, overwrite, reader)
    if removed:
        tables.write(found.removed().reset_index(), removed, overwrite=overwrite)
    summary = _summary(found)
    if as_json:
        details = dataclasses.asdict(found.reading) if found.reading else {}
        details.pop("removed_words", None)
        terminal.show_json(summary | details)
        return
    terminal.show(*(f"{name.replace('_', ' ')}: {_worded(x)}" for name, x in summary.items()))
    if found.reading:
        terminal.show("", *found.reading.lines())


def _converted(
    file: Path, out: Path | None, log_counts: bool, overwrite: bool, reader: dict[str, Any]
) -> "pt.Corpus | pt.CorpusStore":
    from ppl_topics.corpus import is_store
    from ppl_topics.corpus.stores.store import SUFFIX
    from ppl_topics.corpus.writing import output_format

    if out and out.suffix.lower() in (SUFFIX, "") and not out.name.startswith("docword"):
        store = pt.store_corpus(file, out, overwrite=overwrite, log_counts=log_counts, **reader)
        terminal.tell(f"Wrote the store {out}.")
        return store
    if out:
        output_format(out, None)
    elif is_store(file) and not (reader or log_counts):
        return pt.CorpusStore(file)
    found = pt.read_corpus(file, **reader)
    found = found.log_counts() if log_counts else found
    if out:
        words = pt.write_corpus(found, out, overwrite=overwrite)
        terminal.tell(f"Wrote the counts to {out} and the words to {words}.")
    return found


def _summary(found: "pt.Corpus | pt.CorpusStore") -> dict[str, Any]:
    by_frequency, lengths = (-found.word_totals).argsort(kind="stable"), found.length_counts()
    return {
        "documents": len(found),
        "words": len(found.vocabulary),
        "tokens": found.num_tokens,
        "empty_documents": int(lengths.get(0, 0)),
        "longest_document": int(lengths.index[-1]),
        "top_words": [found.vocabulary[column] for column in by_frequency[:_TOP_WORDS]],
        "metadata": [str(name) for name in found.metadata.columns],
    }


def _worded(value: int | list[str]) -> str:
    return f"{value:,}" if isinstance(value, int) else ", ".join(value) or "none"
