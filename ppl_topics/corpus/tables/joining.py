"""Attach a second table of metadata to documents."""

import pandas as pd

from ppl_topics.corpus.checks import is_labelled
from ppl_topics.corpus.documents import Documents, Reading
from ppl_topics.corpus.dtypes import exact_dtype, plain_frame
from ppl_topics.corpus.options import Layout
from ppl_topics.corpus.tables import names, texts, values
from ppl_topics.corpus.tables.pieces import Table
from ppl_topics.errors import InputError


def join_metadata(
    found: Documents, table: pd.DataFrame, layout: Layout, reading: Reading, own: Reading | None
) -> None:
    """Join by id if both sides have ids, and otherwise row by row.

    `own` is how the table was read, if its cells are text that has yet to be given types.
    """
    if is_labelled(table):
        table = table.reset_index(names=table.index.name or "", allow_duplicates=True)
    position = _id_column(found, table, layout)
    ids, rest = texts.ids_and_rest(table, position, (), Reading())
    rest = plain_frame(rest) if own is None else values.typed(rest, layout, own)
    if found.ids is not None and position is not None:
        reading.choices["metadata"] = f"joined by {table.columns[position] or 'its first column'}"
        rest = _by_id(found.ids, ids, rest, reading)
    else:
        reading.choices["metadata"] = "joined row by row"
        if len(rest) != len(found):
            raise InputError(
                f"The metadata has {len(rest):,} rows for {len(found):,} documents, and they "
                "share no ids: give it a row for each document, or both a column of ids."
            )
        if position is not None:
            _refuse_shuffled(ids)
            found.ids = ids
    if found.metadata is not None:
        taken = set(found.metadata.columns)
        rest = rest.rename(columns=lambda name: f"{name}_2" if name in taken else name)
        rest = pd.concat([found.metadata.reset_index(drop=True), rest], axis=1)
    found.metadata = rest


def _id_column(found: Documents, table: pd.DataFrame, layout: Layout) -> int | None:
    if found.ids is None:
        return Table.of(table).id_column(layout) if table.shape[1] else None
    own_name = {names.key(found.ids.name)} if found.ids.name else set()
    if by_name := names.named(table, own_name) or names.named(table, names.ID):
        return by_name[0]
    wanted = set(map(values.id_text, found.ids))
    for position in range(table.shape[1]):
        column = table.iloc[:, position]
        shared = wanted & set(map(values.id_text, column))
        if len(shared) > len(wanted) / 2 and texts.identifies_rows(column):
            return position
    return None


def _by_id(wanted: pd.Index, ids: pd.Index, table: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    labels = pd.Index([values.id_text(label) for label in ids])
    if not labels.is_unique:
        repeated = labels[labels.duplicated()][0]
        raise InputError(f"The metadata has several rows for the id {repeated!r}: keep one.")
    rows = labels.get_indexer([values.id_text(label) for label in wanted])
    missing = list(wanted[rows < 0])
    if len(missing) == len(wanted):
        raise InputError(
            f"No id in the metadata ({names.listed(labels[:3])}) is that of a document "
            f"({names.listed(missing[:3])}): write them in the same way."
        )
    if missing:
        reading.doubts.append(f"The metadata has no row for {names.listed(missing)}.")
        for position, (_, column) in enumerate(table.items()):
            table.isetitem(position, column.astype(exact_dtype([column], has_gaps=True)))
    return table.reindex(rows).reset_index(drop=True)


def _refuse_shuffled(ids: pd.Index) -> None:
    is_numbering = ids.dtype.kind == "i" and ids.max() - ids.min() == len(ids) - 1
    if is_numbering and not ids.is_monotonic_increasing:
        raise InputError(
            "The documents have no ids, and the metadata's look like row numbers out of order: "
            "sort it by them or, if its rows are in the documents' order, give the documents those "
            "ids or rename that column."
        )
