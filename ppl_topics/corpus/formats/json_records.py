"""JSON and JSON Lines, in the shapes that exports and pandas give them."""

import itertools
import json
from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from ppl_topics.corpus import limits
from ppl_topics.corpus.formats.source import Source
from ppl_topics.corpus.options import option
from ppl_topics.corpus.tables import names
from ppl_topics.corpus.tables.pieces import Table, numbered
from ppl_topics.errors import InputError, one_of

_TOO_DEEP = f"It is nested more than {limits.NESTING} deep: flatten it."
_MOST_LINES = 200
_DECODER = json.JSONDecoder(strict=False)  # Allows raw tabs and line breaks in strings.


def read_json(source: Source) -> Table:
    """Nested objects become columns with dotted names, such as `author.name`."""
    space = source.workspace
    if not (space.in_pieces and _is_json_lines(source)):
        space.warn_whole("one JSON array or object")
        return Table.of(_whole_table(source))
    batches = space.batched(_json_lines(source), lambda sized: sized[0])
    records = space.kept([_as_record(value) for _, value in batch] for batch in batches)
    fields = _Fields(records)
    return Table(lambda: numbered(map(fields.table, records)))


def _whole_table(source: Source) -> pd.DataFrame:
    found = json_values(source)
    is_one_value = len(found) == 1 and source.suffix not in (".jsonl", ".ndjson")
    if len(found) == 1 and isinstance(found[0], list) and _are_records(found[0]):
        is_one_value = True
    content = found[0] if is_one_value else found
    if isinstance(content, dict):
        return _object_table(content, source)
    return _table(content if isinstance(content, list) else [content])


def json_values(source: Source) -> list[Any]:
    """Every top-level value: one in a JSON file, one a line in JSON Lines."""
    with source.text() as stream:
        return _decoded(stream.read())


def _is_json_lines(source: Source) -> bool:
    """Whether the first line is a whole value, with more after it."""
    with source.text() as stream:
        lines = list(itertools.islice(filter(str.strip, stream), 2))
    try:
        return len(lines) == 2 and bool(_decoded(lines[0]))
    except InputError:
        return False


def _json_lines(source: Source) -> Iterator[tuple[int, Any]]:
    """Each value of JSON Lines, after its length. A string may run over a few lines."""
    pending: list[str] = []
    with source.text() as stream:
        for number, line in enumerate(stream, start=1):
            pending.append(line)
            try:
                found = _decoded(text := "".join(pending), number - len(pending))
            except InputError:
                if len(pending) == _MOST_LINES:
                    raise
                continue
            yield from ((len(text), value) for value in found)
            pending.clear()
    if pending:
        _decoded("".join(pending), number - len(pending))


def _decoded(text: str, lines_before: int = 0) -> list[Any]:
    found, position = [], 0
    try:
        while (position := _after_space(text, position)) < len(text):
            value, position = _DECODER.raw_decode(text, position)
            _check_depth(value)
            found.append(value)
    except json.JSONDecodeError as error:
        raise InputError(
            f"Line {lines_before + error.lineno:,}, column {error.colno:,} is not valid JSON "
            f"({error.msg}): mend it, or if this is plain text pass {option('format', 'lines')}."
        ) from error
    except RecursionError as error:
        raise InputError(_TOO_DEEP) from error
    except InputError:
        raise
    except ValueError as error:
        raise InputError("It holds a number with thousands of digits: put it in quotes.") from error
    return found


def _after_space(text: str, position: int) -> int:
    while position < len(text) and (text[position].isspace() or text[position] == "\ufeff"):
        position += 1
    return position


def _check_depth(value: Any) -> None:
    level = [value]
    for _ in range(limits.NESTING + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return
        level = [x for item in containers for x in (item.values() if type(item) is dict else item)]
    raise InputError(_TOO_DEEP)


def _are_records(items: list[Any]) -> bool:
    return bool(items) and all(isinstance(item, dict) for item in items)


def _object_table(content: dict[str, Any], source: Source) -> pd.DataFrame:
    flat = dict(_flattened(content))
    lists = {name: value for name, value in flat.items() if isinstance(value, list)}
    if source.layout.variable is not None:
        return _table(lists[one_of("list", source.layout.variable, list(lists))])
    if lists.keys() >= {"columns", "data"}:
        return _split_table(lists["columns"], lists["data"], lists.get("index"))
    if len(lists) == len(content) and len({len(value) for value in lists.values()}) == 1:
        is_columns = len(lists) > 1 and names.has_text_name(list(lists), source.layout)
        if is_columns or (len(lists) == 1 and not _are_records(*lists.values())):
            rows = zip(*lists.values(), strict=True)
            return _split_table(list(lists), list(map(list, rows)), None)
    if (
        content
        and _are_records(list(content.values()))
        and not any(map(_are_records, lists.values()))
    ):
        return _keyed_table(_by_row(content, source))
    is_record = any(
        isinstance(value, str) and names.has_text_name([name], source.layout)
        for name, value in flat.items()
    )
    if is_record and not any(map(_are_records, lists.values())):
        return _table([content])
    if all(isinstance(value, str | None) for value in content.values()):
        return _keyed_table(content)
    return _table(_only_list(lists, source))


def _only_list(lists: dict[str, list[Any]], source: Source) -> list[Any]:
    candidates = [name for name, items in lists.items() if _are_records(items)] or list(lists)
    if len(candidates) != 1:
        choice = f"choose one of {names.listed(candidates)} with {option('variable')}"
        fix = choice if candidates else "save them as an array of records"
        raise InputError(f"It is not clear where its documents are: {fix}.")
    source.reading.choices["variable"] = candidates[0]
    return lists[candidates[0]]


def _by_row(content: dict[str, dict[str, Any]], source: Source) -> dict[str, Any]:
    """pandas writes {column: {row: value}} by default; others write {row: {column: value}}."""
    inner = next(iter(content.values()))
    if not names.has_text_name(list(content), source.layout) and not all(map(str.isdigit, inner)):
        return content
    rows: dict[str, dict[str, Any]] = {}
    for column, cells in content.items():
        for row, cell in cells.items():
            rows.setdefault(row, {})[column] = cell
    return rows


def _split_table(columns: list[Any], rows: list[Any], index: list[Any] | None) -> pd.DataFrame:
    if not all(isinstance(row, list) and len(row) == len(columns) for row in rows):
        raise InputError('Each row of its "data" must have a value for each of its "columns".')
    table = _table([dict(zip(map(str, columns), row, strict=True)) for row in rows])
    return _with_keys(table, index) if index and len(index) == len(table) else table


def _keyed_table(content: dict[str, Any]) -> pd.DataFrame:
    return _with_keys(_table(list(content.values())), list(content))


def _with_keys(table: pd.DataFrame, keys: list[Any]) -> pd.DataFrame:
    if list(map(str, keys)) != list(map(str, range(len(keys)))):
        table.insert(0, "", pd.Series(keys, dtype=object), allow_duplicates=True)
    return table


def _table(items: list[Any]) -> pd.DataFrame:
    records = list(map(_as_record, items))
    return _Fields([records]).table(records)


def _as_record(item: Any) -> dict[str, Any]:
    if isinstance(item, dict):
        return dict(_flattened(item))
    return {} if item is None else {"text": item}


class _Fields:
    """Makes "Text" in one record and "text" in another one column, unless a record has both."""

    def __init__(self, batches: Iterable[list[dict[str, Any]]]) -> None:
        self._spelling: dict[str, str] = {}
        self._first: dict[str, str] = {}
        self._has_both = False
        for records in batches:
            for name in dict.fromkeys(name for record in records for name in record):
                self._spelling[name] = self._first.setdefault(name.strip().casefold(), name)
            if len(self._first) < len(self._spelling):
                self._has_both |= any(len(self._merged(each)) < len(each) for each in records)

    def table(self, records: list[dict[str, Any]]) -> pd.DataFrame:
        """With a column for every field that was seen."""
        labels = list(self._spelling if self._has_both else self._first.values())
        if len(labels) < len(self._spelling):
            records = list(map(self._merged, records))
        limits.check_cells(len(labels) * len(records))
        rows = [[record.get(name) for name in labels] for record in records]
        return pd.DataFrame(rows, columns=pd.Index(labels, dtype=object), dtype=object)

    def _merged(self, record: dict[str, Any]) -> dict[str, Any]:
        return {self._spelling[name]: value for name, value in record.items()}


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value.strip() if isinstance(value, str) else value
