"""R's data frames, from saveRDS or save.

rdata parses the file. Its own conversion is not used for columns: it gives dates as numbers, and
pads every string to the longest, which for documents takes gigabytes.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from ppl_topics.corpus import limits
from ppl_topics.corpus.dtypes import inferred
from ppl_topics.corpus.formats.source import Source, library_errors, magic
from ppl_topics.corpus.formats.statistical import Labels, with_labels
from ppl_topics.corpus.options import option
from ppl_topics.corpus.tables import names
from ppl_topics.corpus.tables.pieces import Table
from ppl_topics.errors import InputError, one_of

type RObject = Any

_UNITS = {"secs": "s", "mins": "min", "hours": "h", "days": "D", "weeks": "W"}
_LATIN_1, _UTF_8 = 4, 8  # flags on a string


def read_r(source: Source) -> Table:
    from rdata import parser

    expanders = dict(parser.DEFAULT_ALTREP_MAP)
    for name in (b"compact_intseq", b"compact_realseq"):
        expanders[name] = functools.partial(_within_limit, expanders[name])
    is_workspace = magic(source.content).startswith(b"RD")
    with library_errors("an R data file"):
        data = parser.parse_data(
            source.content.read_bytes(),
            altrep_constructor_dict=expanders,
            extension=".rda" if is_workspace else ".rds",
        )
        own = data.extra.encoding if data.extra.encoding != "ANSI_X3.4-1968" else None
        converter = _Converter(source.layout.encoding or own or "utf-8")
        saved = converter.pairs(data.object) if is_workspace else {"the object": data.object}
        frame = converter.frame(_chosen(saved, converter, source))
    return Table.of(with_labels(frame, converter.labels, source.reading), is_typed=True)


def _within_limit(expand: Callable[[RObject], Any], sequence: RObject) -> Any:
    """R saves 1:n as its length alone."""
    limits.check_shape(sequence.value[0], 0)
    return expand(sequence)


def _chosen(saved: dict[str, RObject], converter: "_Converter", source: Source) -> RObject:
    frames = [name for name, each in saved.items() if "data.frame" in converter.classes(each)]
    texts = [name for name, each in saved.items() if each.info.type.name == "STR"]
    if not (likely := frames or texts):
        raise InputError(
            "It is an R data file without a data frame or a vector of texts: save one of those, or "
            "export counts with Matrix::writeMM."
        )
    if source.layout.variable is None and len(likely) > 1:
        raise InputError(
            f"It holds several R objects: choose one of {names.listed(likely)} with "
            f"{option('variable')}."
        )
    name = one_of("variable", source.layout.variable or likely[0], frames + texts)
    source.reading.choices["variable"] = name
    return saved[name]


class _Converter:
    def __init__(self, encoding: str) -> None:
        self._encoding = encoding
        self.labels: dict[str, Labels] = {}

    def pairs(self, node: RObject) -> dict[str, RObject]:
        """A pair list, in which R keeps attributes and the objects of a workspace."""
        found = {}
        while node is not None and node.info.type.name == "LIST":
            found[self._string((node.tag.referenced_object or node.tag).value)] = node.value[0]
            node = node.value[1]
        return found

    def classes(self, node: RObject) -> list[str]:
        return self._attribute(node, "class")

    def frame(self, node: RObject) -> pd.DataFrame:
        if node.info.type.name == "STR":  # A corpus of quanteda's is one, with its metadata.
            columns, ids = [("text", pd.Series(self._cells(node)))], self._attribute(node, "names")
            if metadata := self.pairs(node.attributes).get("docvars"):
                columns += (x for x in self._columns(metadata, "") if not x[0].endswith("_"))
        else:
            limits.check_cells(sum(len(column.value) for column in node.value))
            columns, ids = list(self._columns(node, "")), self._attribute(node, "row.names")
        frame = pd.concat([column.rename(name) for name, column in columns], axis=1)
        is_numbered = not ids or ids[0] is None or ids == list(range(1, len(ids) + 1))
        return frame if is_numbered else frame.set_axis(ids)

    def _columns(self, node: RObject, prefix: str) -> Iterator[tuple[str, pd.Series]]:
        limits.check_nesting(prefix.count("."))
        for own_name, column in zip(self._attribute(node, "names"), node.value, strict=True):
            name, shape = f"{prefix}{own_name}", self._attribute(column, "dim")
            if "data.frame" in self.classes(column):
                yield from self._columns(column, f"{name}.")
            elif len(shape) > 1 and shape[1] > 1:
                parts = np.array(self._cells(column), object).reshape(-1, shape[0])
                yield from ((f"{name}.{n}", inferred(pd.Series(x))) for n, x in enumerate(parts, 1))
            else:
                yield name, self._column(name, column)

    def _column(self, name: str, node: RObject) -> pd.Series:
        classes = self.classes(node)
        if "POSIXlt" in classes:
            raise InputError(f"Column {name!r} is a POSIXlt: convert it in R with as.POSIXct.")
        if "integer64" in classes:  # Its bits are kept in doubles.
            numbers = np.asarray(node.value).view(np.int64).tolist()
            return inferred(pd.Series([x if x > -(2**63) else None for x in numbers], dtype=object))
        column = inferred(pd.Series(self._cells(node), dtype=object))
        if "factor" in classes:
            levels = dict(enumerate(self._attribute(node, "levels"), start=1))
            known = [level for level in levels.values() if level is not None]
            return column.map(levels).astype(pd.CategoricalDtype(known, "ordered" in classes))
        if "Date" in classes:
            return pd.to_datetime(column.astype(float), unit="D")
        if "POSIXct" in classes:
            times = pd.to_datetime(column.astype(float), unit="s", utc=True)
            return times.dt.tz_convert([*self._attribute(node, "tzone"), ""][0] or "UTC")
        if "difftime" in classes:
            return pd.to_timedelta(column.astype(float), _UNITS[self._attribute(node, "units")[0]])
        if labels := self.pairs(node.attributes).get("labels"):  # as haven keeps them
            pairs = zip(self._cells(labels), self._attribute(labels, "names"), strict=False)
            self.labels[name] = dict(pairs)
        if missing := self._attribute(node, "na_range"):
            column = column.mask(column.between(*missing))
        return column.mask(column.isin(x)) if (x := self._attribute(node, "na_values")) else column

    def _attribute(self, node: RObject, name: str) -> list[Any]:
        found = self.pairs(node.attributes).get(name)
        return [] if found is None else self._cells(found)

    def _cells(self, node: RObject, depth: int = 1) -> list[Any]:
        limits.check_nesting(depth)
        match node.info.type.name:
            case "STR":
                return list(map(self._string, node.value))
            case "VEC":
                return [self._cells(item, depth + 1) for item in node.value]
            case "LGL" | "INT" | "REAL":
                return node.value.tolist()
            case _:
                return []

    def _string(self, node: RObject) -> Any:
        flags = node.info.gp
        encoding = "utf-8" if flags & _UTF_8 else "cp1252" if flags & _LATIN_1 else self._encoding
        try:
            return None if node.value is None else node.value.decode(encoding)
        except UnicodeError as error:
            raise InputError(
                f"The string {node.value[:60]!r} is not text in {encoding}: mend it, or give the "
                f"file's {option('encoding')}, such as cp1252."
            ) from error
