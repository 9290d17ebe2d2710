"""From records, which need not all have the same fields, to a table."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from ppl_topics.corpus import limits
from ppl_topics.corpus.tables.pieces import Table, numbered
from ppl_topics.corpus.workspace import Workspace

type Record = dict[str, Any]


def records_table(sized: Iterable[tuple[int, Record]], space: Workspace) -> Table:
    """Each record comes after its size in bytes."""
    batches = space.batched(sized, lambda pair: pair[0])
    records = space.kept([record for _, record in batch] for batch in batches)
    fields = Fields(records)
    return Table(lambda: numbered(map(fields.table, records)))


class Fields:
    """Makes "Text" in one record and "text" in another one column, unless a record has both."""

    def __init__(self, batches: Iterable[list[Record]]) -> None:
        self._spelling: dict[str, str] = {}
        self._first: dict[str, str] = {}
        self._has_both = False
        for records in batches:
            for name in dict.fromkeys(name for record in records for name in record):
                self._spelling[name] = self._first.setdefault(name.strip().casefold(), name)
            if len(self._first) < len(self._spelling):
                self._has_both |= any(len(self._merged(each)) < len(each) for each in records)

    def table(self, records: list[Record]) -> pd.DataFrame:
        """With a column for every field that was seen."""
        labels = list(self._spelling if self._has_both else self._first.values())
        if len(labels) < len(self._spelling):
            records = list(map(self._merged, records))
        limits.check_cells(len(labels) * len(records))
        rows = [[record.get(name) for name in labels] for record in records]
        return pd.DataFrame(rows, columns=pd.Index(labels, dtype=object), dtype=object)

    def _merged(self, record: Record) -> Record:
        return {self._spelling[name]: value for name, value in record.items()}
