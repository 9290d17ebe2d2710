"""What commands do with the files that they are given."""

import itertools
import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ppl_topics as pt
from ppl_topics.cli import terminal
from ppl_topics.cli.options import COUNTING, LAYOUT
from ppl_topics.errors import InputError
from ppl_topics.files import check_writable, documents_path, spare_path

if TYPE_CHECKING:
    from ppl_topics.corpus import Corpus, CorpusStore
    from ppl_topics.corpus.documents import Reading

_ANNOUNCED = ("format", "sheet", "variable", "table", "text column", "id column", "vocabulary")


def check_output(path: Path, *, overwrite: bool, inputs: list[Any]) -> None:
    """Refuse, before any work, a path that cannot be written or that is one of the inputs."""
    given = [other for other in inputs if isinstance(other, Path) and other.name]
    for other in [*given, *map(documents_path, given)]:
        if os.path.realpath(other) == os.path.realpath(path):
            raise InputError(
                f"This command also uses {path} for another purpose: choose a new name."
            )
    check_writable(path, overwrite=overwrite)


def check_fit_output(path: Path, *, overwrite: bool, inputs: list[Any]) -> None:
    check_output(path, overwrite=overwrite, inputs=inputs)
    check_output(documents_path(path.expanduser().resolve()), overwrite=overwrite, inputs=inputs)


def save_fit(fit: "pt.Fit", path: Path, *, overwrite: bool) -> None:
    """Save it and say where. If the place has been taken or has gone, the error names another."""
    try:
        fit.save(path, overwrite=overwrite)
    except (InputError, OSError) as error:
        is_kept = str(spare_path(path.expanduser().resolve())) in str(error)
        if is_kept or not (kept := _save_elsewhere(fit, path.expanduser())):
            raise
        raise InputError(
            f"Could not save to {path}, so the fit is kept as {kept}, with its documents in "
            f"{documents_path(kept).name}. The cause: {error}"
        ) from error
    terminal.tell(f"Saved {fit!r} to {path}.")
    terminal.tell(
        f"All that is about single documents is in {documents_path(path)}: keep it beside the fit, "
        "and leave it out when you share the model."
    )


def _save_elsewhere(fit: "pt.Fit", path: Path) -> Path | None:
    for folder in (path.parent, Path(), Path.home()):
        names = (folder / f"{path.stem}-{number}{path.suffix}" for number in itertools.count(2))
        with suppress(InputError, OSError):
            free = next(x for x in names if not (x.exists() or documents_path(x).exists()))
            fit.save(free)
            return free
    return None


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
