"""JSON and JSON Lines, in the shapes that exports and pandas give them."""

import itertools
import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from ppl_topics.corpus import limits
from ppl_topics.corpus.formats.source import Source
from ppl_topics.corpus.options import Layout, option
from ppl_topics.corpus.tables import cells, names
from ppl_topics.corpus.tables.pieces import Table, unnamed_columns
from ppl_topics.corpus.tables.records import Fields, Record, records_table
from ppl_topics.corpus.workspace import Workspace
from ppl_topics.errors import InputError, one_of

# Twitter's archives and some web services assign their JSON to a variable of JavaScript.
SCRIPT_START = re.compile(r"\A\s*(window\.|var |const |Grailbird\.)[\w.]+\s*=\s*")
_MOST_LINES = _RECORDS_JUDGED = 200
_DECODER = json.JSONDecoder(strict=False)  # Allows raw tabs and line breaks in strings.


def read_json(source: Source) -> Table:
    """Nested objects become columns with dotted names, such as `author.name`."""
    space = source.workspace
    if not (space.in_pieces and _is_json_lines(source)):
        space.warn_whole("one JSON array or object")
        return Table.of(_whole_table(source))
    sized = ((size, _as_record(value)) for size, value in _json_lines(source))
    return records_table(_unpaged(sized, source), space)


def _unpaged(sized: Iterable[tuple[int, Record]], source: Source) -> Iterator[tuple[int, Record]]:
    """Pages of results, or threads, hold their documents in a list that `variable` names."""
    # Elasticsearch puts a line of instructions before each record.
    sized = (x for x in sized if not (x[1] and all(key.startswith("index._") for key in x[1])))
    first = list(itertools.islice(sized, _RECORDS_JUDGED))
    nested = _nested_words([record for _, record in first], source)
    if (name := source.layout.variable) is None:
        if nested:
            raise InputError(
                f"Most of its text is in lists within its records: choose one of "
                f"{names.listed(nested)} with {option('variable')} to make each item a document, "
                f"or name a column with {option('text')}."
            )
        yield from itertools.chain(first, sized)
        return
    lists = [key for _, record in first for key, value in record.items() if type(value) is list]
    one_of("list", name, list(dict.fromkeys(lists)))
    for size, record in itertools.chain(first, sized):
        outer = {f"parent.{key}": x for key, x in record.items() if not isinstance(x, list)}
        items = found if isinstance(found := record.get(name) or [], list) else [found]
        yield from ((size // len(items), _as_record(item) | outer) for item in items)


def _nested_words(records: list[Record], source: Source) -> list[str]:
    """The lists of records that have far more words than the fields beside them."""
    own, nested = 0.0, Counter[str]()
    for key, value in (field for record in records for field in record.items()):
        if isinstance(value, list) and _are_records(value):
            inner = (x for item in value for _, x in _flattened(item))
            nested[key] += sum(words for x in inner if (words := int(cells.word_count(x))) > 2)
        elif value and names.has_text_name([key.rpartition(".")[2]], Layout()):
            return []
        else:
            own += cells.word_count(value)
    is_open = not source.layout.text_columns
    return [key for key, words in nested.most_common() if is_open and words > own]


def _whole_table(source: Source) -> pd.DataFrame:
    found = json_values(source)
    is_one_value = len(found) == 1 and source.suffix not in (".jsonl", ".ndjson")
    if len(found) == 1 and isinstance(found[0], list) and _are_records(found[0]):
        is_one_value = True
    content = found[0] if is_one_value else found
    if isinstance(content, dict):
        return _object_table(content, source)
    items = content if isinstance(content, list) else [content]
    if SCRIPT_START.match(source.sample[0]):  # Twitter puts each record in another: {"tweet": ...}
        items = [
            next(iter(x.values())) if isinstance(x, dict) and len(x) == 1 else x for x in items
        ]
    return _list_table(items, source)


def _list_table(items: list[Any], source: Source) -> pd.DataFrame:
    if _are_rows(items):
        return _table(items)
    records = _unpaged(((0, _as_record(item)) for item in items), source)
    return records_table(records, Workspace()).whole()


def json_values(source: Source) -> list[Any]:
    """Every top-level value: one in a JSON file, one a line in JSON Lines."""
    with source.text() as stream:
        return _decoded(SCRIPT_START.sub("", stream.read()).rstrip().removesuffix(";"))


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
    except RecursionError:
        limits.check_nesting(math.inf)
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
    limits.check_nesting(math.inf)


def _are_records(items: list[Any]) -> bool:
    return bool(items) and all(isinstance(item, dict) for item in items)


def _object_table(content: dict[str, Any], source: Source) -> pd.DataFrame:
    flat = dict(_flattened(content))
    lists = {name: value for name, value in flat.items() if isinstance(value, list)}
    if (name := source.layout.variable) is not None:
        inner = [x for items in lists.values() for x in items if name in _as_record(x)]
        if name in lists or not inner:
            return _table(lists[one_of("list", name, list(lists))])
        return _list_table(inner, source)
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
    has_texts = any(names.key(name) in ("texts", "documents") for name in lists)
    if is_record and not has_texts and not any(map(_are_records, lists.values())):
        return _table([content])
    if all(isinstance(value, str | None) for value in content.values()):
        return _keyed_table(content)
    return _list_table(_only_list(lists, source), source)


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
    for column, by_row in content.items():
        for row, cell in by_row.items():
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


def _are_rows(items: list[Any]) -> bool:
    """Lists of one length are a table, as a spreadsheet's service gives it, if they hold prose."""
    if not all(isinstance(item, list) for item in items) or len(set(map(len, items))) != 1:
        return False
    top = items[:_RECORDS_JUDGED]
    words = [cells.mean_words(list(column)) for column in zip(*top, strict=True)]
    return len(items) > 1 and len(words) > 1 and max(words) > 2 and min(words) <= 1.5


def _table(items: list[Any]) -> pd.DataFrame:
    if _are_rows(items):
        is_named = all(isinstance(x, str) and 0 < cells.word_count(x) < 3 for x in items[0])
        labels = items[0] if is_named else unnamed_columns(len(items[0]))
        items = [dict(zip(labels, row, strict=True)) for row in items[is_named:]]
    records = list(map(_as_record, items))
    return Fields([records]).table(records)


def _as_record(item: Any) -> dict[str, Any]:
    if isinstance(item, dict):
        return dict(_flattened(item))
    return {} if item is None else {"text": item}


def _uninverted(index: Any) -> str | None:
    try:
        places = sorted((place, word) for word, own in index.items() for place in own)
    except (AttributeError, TypeError):
        return index if isinstance(index, str) else None
    return " ".join(word for _, word in places)


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if name == "abstract_inverted_index":  # OpenAlex gives each word with its places.
            yield f"{prefix}abstract", _uninverted(value)
        elif isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value.strip() if isinstance(value, str) else value
