"""A folder: one document a file, or tables that are the parts of one."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from ppl_topics.corpus import limits
from ppl_topics.corpus.checks import storable
from ppl_topics.corpus.documents import Documents, Reading
from ppl_topics.corpus.formats import rich_text
from ppl_topics.corpus.formats.detection import export_in_folder
from ppl_topics.corpus.formats.source import magic, opened, without_packing
from ppl_topics.corpus.options import Layout, option
from ppl_topics.corpus.tables import names, values
from ppl_topics.corpus.tables.kinds import table_documents, without_totals
from ppl_topics.corpus.tables.pieces import Table, numbered
from ppl_topics.corpus.workspace import Workspace
from ppl_topics.errors import InputError

_TEXT_SUFFIX = re.compile(r"|\.(txt|text|md|rst|[0-9]+)")
_RECORD_FORMATS = ("json", "ris", "pubmed", "wos", "endnote")  # Their fields may differ.


def files_in(folder: Path) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from error

    paths: list[Path] = []
    for parent, subfolders, files in folder.walk(on_error=refuse):
        # A browser saves a page's pictures and frames in a folder beside it.
        assets = {f"{Path(name).stem}_files" for name in files if name.endswith((".htm", ".html"))}
        subfolders[:] = [x for x in set(subfolders) - assets if not x.startswith((".", "__MACOSX"))]
        paths += (parent / name for name in files if not name.startswith((".", "_SUCCESS", "~$")))
    return sorted(paths)


def refuse_archive(folder: Path) -> None:
    """Its pages and notes would pass for documents."""
    for posts in folder.glob("data/tweet*.js"):
        if posts.stem in ("tweet", "tweets"):
            raise InputError(f"{folder} is an archive of Twitter's: give its posts, {posts}.")


def suffix(path: Path) -> str:
    return Path(without_packing(path.name)).suffix.lower()


def document_files(paths: list[Path]) -> list[Path]:
    """Text files, and the PDF, Word and HTML files that have no text file of the same name."""
    texts = {path for path in paths if _TEXT_SUFFIX.fullmatch(suffix(path))}
    rich = {
        x for x in paths if suffix(x) in rich_text.READERS and x.with_suffix(".txt") not in texts
    }
    return sorted(filter(Path.is_file, texts | rich))


def is_about_the_folder(path: Path) -> bool:
    return path.name.upper().startswith(("_", "README", "LICENSE"))


def report_left_out(folder: Path, paths: list[Path], read: list[Path], reading: Reading) -> None:
    if skipped := sorted(set(paths) - set(read)):
        left_out = names.listed([path.relative_to(folder).as_posix() for path in skipped])
        if not read:
            raise InputError(
                f"{folder} has no text, PDF, Word or HTML files and no tables, only {left_out}: "
                "give one of them to see what to do with it."
            )
        reading.doubts.append(
            f"{len(read):,} file(s) were read from {folder}, but not {left_out}: to read those, "
            "give them apart."
        )


def read_documents(
    folder: Path, paths: list[Path], layout: Layout, reading: Reading, space: Workspace
) -> Iterator[Documents]:
    """Ids are paths within the folder, and the subfolder is the label."""
    has_labels = any(path.parent != folder for path in paths)
    doubtful: dict[str, list[str]] = {}
    for part in space.batched(paths, lambda path: path.stat().st_size):
        ids = [storable(path.relative_to(folder).as_posix()) for path in part]
        texts = [_file_text(path, layout) for path in part]
        for path, name, text in zip(part, ids, texts, strict=True):
            if doubt := _doubt(path, text):
                doubtful.setdefault(doubt, []).append(name)
        labels = pd.Series([name.rpartition("/")[0] or None for name in ids], dtype=values.TEXT)
        metadata = labels.to_frame("label") if has_labels else None
        yield Documents(texts=texts, ids=pd.Index(ids, name="file"), metadata=metadata)
    if layout.format != "folder":
        reading.doubts += (f"{names.listed(files)}: {doubt}." for doubt, files in doubtful.items())


def _file_text(path: Path, layout: Layout) -> str:
    with opened(path, layout, Reading()) as source:
        kind = ".pdf" if magic(source.content).startswith(b"%PDF-") else suffix(path)
        if kind in rich_text.READERS:
            return rich_text.READERS[kind](source)
        with source.text() as stream:
            return stream.read()


def _doubt(path: Path, text: str) -> str | None:
    if suffix(path) in rich_text.READERS:
        return None if text.strip() else "no text was found. A scan needs text recognition first"
    if kind := export_in_folder(text):
        return (
            f"each was read as one document, but looks like {kind}. Give it alone to read its "
            f"parts, or confirm with {option('format', 'folder')}"
        )
    return None


def read_tables(
    folder: Path,
    paths: list[Path],
    read: Callable[[Path], Table],
    layout: Layout,
    reading: Reading,
    space: Workspace,
) -> Iterator[Documents]:
    """Their rows, one file after another. The column `file` says which."""
    pieces = space.kept(list[pd.DataFrame]())
    spellings: dict[tuple[str, int], str] = {}
    sizes: dict[str, int] = {}
    first: tuple[str, bool] | None = None
    cells = 0
    for path in paths:
        name, table = storable(path.relative_to(folder).as_posix()), read(path)
        keys, first = _keys(next(iter(table)).columns), first or (name, table.is_typed)
        differing = set(keys) ^ set(spellings)
        must_agree = sizes and reading.choices["format"] not in _RECORD_FORMATS
        if table.is_typed != first[1] or (must_agree and differing):
            which = names.listed([(spellings | keys)[key] for key in sorted(differing)])
            raise InputError(
                f"{folder}: the tables {first[0]} and {name} differ in "
                f"{f'the columns {which}' if which else 'format'}: give them one header and "
                "format, or read them apart."
            )
        spellings |= {key: label for key, label in keys.items() if key not in spellings}
        positions = dict(zip(spellings, itertools.count()))
        sizes[name] = 0
        for piece in filter(len, without_totals(table, reading)):
            limits.check_cells(0 if space.in_pieces else (cells := cells + piece.size))
            pieces.append(piece.set_axis([positions[key] for key in keys], axis=1))
            sizes[name] += len(piece)
    table = _stacked(pieces, list(spellings.values()), bool(first and first[1]), space)
    reading.choices["files"] = f"{len(paths):,} tables"
    try:
        yield from _with_files(table_documents(table, layout, reading, space), sizes, reading)
    except InputError as error:
        raise InputError(f"The tables in {folder}: {error}") from error


def _keys(columns: Iterable[str]) -> dict[tuple[str, int], str]:
    """Each name without its case, and how often it came before."""
    found: dict[tuple[str, int], str] = {}
    for name in columns:
        keys = ((str(name).casefold(), before) for before in itertools.count())
        found[next(key for key in keys if key not in found)] = name
    return found


def _stacked(
    pieces: Iterable[pd.DataFrame], labels: list[str], is_typed: bool, space: Workspace
) -> Table:
    def widened(piece: pd.DataFrame) -> pd.DataFrame:
        piece = piece.reindex(columns=range(len(labels)))
        return (piece if is_typed else piece.astype(object)).set_axis(labels, axis=1)

    table = Table(lambda: map(widened, pieces), is_typed)
    if all(isinstance(piece.index, pd.RangeIndex) for piece in pieces):
        table = Table(lambda: numbered(map(widened, pieces)), is_typed)
    return table.regrouped(space)


def _with_files(
    pieces: Iterable[Documents], sizes: dict[str, int], reading: Reading
) -> Iterator[Documents]:
    files, ends, start = np.array(list(sizes), object), np.cumsum(list(sizes.values())), 0
    for found in pieces:
        table = found.metadata
        if "text column" in reading.choices and table is not None and "file" not in table:
            rows = np.arange(start, start := start + len(found))
            table["file"] = pd.Series(files[ends.searchsorted(rows, "right")], dtype=values.TEXT)
        yield found
