"""What commands do with the files that they are given."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ppl_topics as pt
from ppl_topics.cli import terminal
from ppl_topics.cli.options import COUNTING, LAYOUT
from ppl_topics.errors import InputError
from ppl_topics.files import check_writable

if TYPE_CHECKING:
    from ppl_topics.corpus import Corpus, CorpusStore
    from ppl_topics.corpus.documents import Reading

_ANNOUNCED = ("format", "sheet", "variable", "table", "text column", "id column", "vocabulary")


def check_output(path: Path, *, overwrite: bool, inputs: list[Any]) -> None:
    """Refuse, before any work, a path that cannot be written or that is one of the inputs."""
    for other in inputs:
        if isinstance(other, Path) and os.path.realpath(other) == os.path.realpath(path):
            raise InputError(
                f"This command also uses {path} for another purpose: choose a new name."
            )
    check_writable(path, overwrite=overwrite)


def open_store(file: Path, reader: dict[str, Any]) -> "CorpusStore | None":
    """The store, if that is what the file is. It was counted when it was made."""
    from ppl_topics.corpus import is_store

    if not is_store(file):
        return None
    store = pt.CorpusStore(file)
    terminal.tell(f"Opened a store of {len(store):,} documents, {file}.")
    if ignored := [(LAYOUT | COUNTING)[name][0] for name in reader if name != "format"]:
        terminal.tell(f"Warning: Ignoring {', '.join(ignored)}: a store is already counted.")
    return store


def read_for_fit(file: Path, reader: dict[str, Any], fit: "pt.Fit") -> "Corpus":
    """Read new documents and count them as `fit` counted its own."""
    from ppl_topics.corpus import match_vocabulary
    from ppl_topics.corpus.options import Layout
    from ppl_topics.corpus.reading import read_documents, warn_of_doubts

    if store := open_store(file, reader):
        return match_vocabulary(store, fit.vocabulary, fit.text_settings)
    found, reading = read_documents(file, Layout.of(reader))
    warn_of_doubts(reading)
    announce(file, len(found), reading)
    if ignored := [COUNTING[name][0] for name in reader if name in COUNTING]:
        terminal.tell(f"Warning: Ignoring {', '.join(ignored)}: the fit's own settings apply.")
    return match_vocabulary(found, fit.vocabulary, fit.text_settings)


def announce(file: Path, documents: int, reading: "Reading | None") -> None:
    choices = reading.choices if reading else {}
    chosen = "; ".join(f"{name}: {choices[name]}" for name in _ANNOUNCED if name in choices)
    terminal.tell(f"Read {documents:,} documents from {file} ({chosen}).")
