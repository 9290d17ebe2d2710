"""`corpus`: show what a file holds, and convert it."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any

import typer

import ppl_topics as pt
from ppl_topics.cli import terminal
from ppl_topics.cli.options import AsJson, File, Overwrite, with_reader_options
from ppl_topics.cli.paths import check_output

_TOP_WORDS = 15


@with_reader_options(counts_words=True)
def corpus(
    file: File,
    out: Annotated[
        Path | None, typer.Option(help="Also write the counts: .mtx, .uci, .ldac or .npz.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    *,
    reader: dict[str, Any],
) -> None:
    """Show what was read from a file, and what pruning removed."""
    if out:
        check_output(out, overwrite=overwrite, inputs=[file, *reader.values()])
    found = pt.read_corpus(file, **reader)
    if out:
        words = pt.write_corpus(found, out, overwrite=overwrite)
        terminal.tell(f"Wrote the counts to {out} and the words to {words}.")
    summary = _summary(found)
    if as_json:
        terminal.show_json(summary | (dataclasses.asdict(found.reading) if found.reading else {}))
        return
    terminal.show(*(f"{name.replace('_', ' ')}: {_worded(x)}" for name, x in summary.items()))
    if found.reading:
        terminal.show("", *found.reading.lines())


def _summary(found: "pt.Corpus") -> dict[str, Any]:
    by_frequency = (-found.counts.sum(axis=0)).argsort(kind="stable")
    return {
        "documents": len(found),
        "words": len(found.vocabulary),
        "tokens": int(found.lengths.sum()),
        "empty_documents": int((found.lengths == 0).sum()),
        "longest_document": int(found.lengths.max()),
        "top_words": [found.vocabulary[column] for column in by_frequency[:_TOP_WORDS]],
        "metadata": [str(name) for name in found.metadata.columns],
    }


def _worded(value: int | list[str]) -> str:
    return f"{value:,}" if isinstance(value, int) else ", ".join(value) or "none"
