"""The data files of Stata, SPSS and SAS, with their value labels and missing codes."""

import re
from collections.abc import Mapping
from itertools import filterfalse
from typing import Any

import pandas as pd
from pandas.api.types import infer_dtype

from ppl_topics.corpus import limits
from ppl_topics.corpus.documents import Reading
from ppl_topics.corpus.dtypes import inferred, plain_column, whole_if_possible
from ppl_topics.corpus.formats.source import Source, library_errors, magic, without_packing
from ppl_topics.corpus.options import option
from ppl_topics.corpus.tables import names
from ppl_topics.corpus.tables.pieces import Table
from ppl_topics.errors import InputError

type Labels = Mapping[Any, str]

_DATE_FORMAT = re.compile(r"%-?t?d|(WORDDAT[EX]|MONYY|YYMON|YYQ|NLDATE|JULIAN|MOYR|QYR|WKYR)\d*$")
_DATETIME_FORMAT = re.compile(r"%-?t[cC](?!HH:MM(:SS)?$)|NLDATM\d*$")
_STATA_MONTHS = {"%tm": 1, "%tq": 3, "%th": 6}


def read_stata(source: Source) -> Table:
    return _read(source, "dta", "a Stata file")


def read_spss(source: Source) -> Table:
    return _read(source, "sav" if magic(source.content).startswith(b"$FL") else "por", "SPSS data")


def read_sas(source: Source) -> Table:
    is_transport = magic(source.content).startswith(b"HEADER RECORD")
    if is_transport and source.content.stat().st_size % 80:  # It does not say how many rows it has.
        raise InputError("It is cut short: a SAS transport file has whole records of 80 bytes.")
    return _read(source, "xport" if is_transport else "sas7bdat", "a SAS file")


def _read(source: Source, kind: str, description: str) -> Table:
    import pyreadstat

    def read(**options: Any) -> Any:
        if kind != "por":  # which has a character set of its own
            options["encoding"] = source.layout.encoding
        try:
            return getattr(pyreadstat, f"read_{kind}")(str(source.content), **options)
        except (UnicodeError, pyreadstat.ReadstatError) as error:
            if not isinstance(error, UnicodeError) and "encoding" not in str(error):
                raise
            raise InputError(
                f"Some of its text is not in the expected encoding ({error}): give the right "
                f"{option('encoding')}, such as cp1252 or utf-8."
            ) from error

    with library_errors(description):
        _, about = read(metadataonly=True)
        limits.check_cells((about.number_rows or 0) * about.number_columns)
        size = (about.number_rows or 0) * 8 * about.number_columns
        limits.check_unpacked(size, source.content.stat().st_size)
        formats = {name: x or "" for name, x in about.original_variable_types.items()}
        frame, about = read(**{} if kind == "por" else _date_formats(set(formats.values())))
        limits.check_cells(frame.size)
        # pyreadstat gives a duration as a time of day, which drops its days.
        if times := [name for name in frame if infer_dtype(frame[name]) == "time"]:
            numbers, _ = read(usecols=times, disable_datetime_conversion=True)
            frame[times] = numbers[times].apply(
                pd.to_timedelta, unit="ms" if kind == "dta" else "s"
            )
        if kind == "dta":
            _finish_stata(frame, formats, source)
        sets = about.value_labels or _catalogue(source, kind)
    labels = {name: sets[key] for name, key in about.variable_to_label.items() if key in sets}
    return Table.of(with_labels(frame, labels, source.reading), is_typed=True)


def _date_formats(used: set[str]) -> dict[str, list[str]]:
    """pyreadstat gives a date as a number unless it is displayed in one of the commonest ways."""
    return {
        "extra_date_formats": list(filter(_DATE_FORMAT.match, used)),
        "extra_datetime_formats": list(filter(_DATETIME_FORMAT.match, used)),
    }


def _finish_stata(frame: pd.DataFrame, formats: dict[str, str], source: Source) -> None:
    for name, display in formats.items():
        if months := _STATA_MONTHS.get(display.replace("%-", "%")[:3]):
            periods = frame[name].to_numpy(float) * months - 120  # Stata counts from 1960.
            frame[name] = periods.astype("datetime64[M]").astype("datetime64[s]")
    is_old = not re.match(rb"<stata_dta><header><release>1(1[89]|[2-9])", magic(source.content))
    strings = (x for _, column in frame.items() for x in column if isinstance(x, str))
    if (
        is_old
        and not source.layout.encoding
        and (odd := next(filterfalse(str.isascii, strings), ""))
    ):
        source.reading.doubts.append(
            f"Stata 13 and earlier record no encoding, and cp1252 gives {odd[:60]!r}: if its "
            f"letters are wrong, give the {option('encoding')}."
        )


def _catalogue(source: Source, kind: str) -> Mapping[str, Labels]:
    """SAS keeps value labels in a second file."""
    import pyreadstat

    stem = without_packing(source.path.name).rpartition(".")[0]
    for name in (stem, "formats") if kind == "sas7bdat" else ():
        if (path := source.path.with_name(f"{name}.sas7bcat")).is_file():
            source.reading.choices["value labels"] = str(path)
            return pyreadstat.read_sas7bcat(str(path), source.layout.encoding)[1].value_labels
    return {}


def with_labels(
    frame: pd.DataFrame, labels: Mapping[str, Labels], reading: Reading
) -> pd.DataFrame:
    """A column is categories if most of its values have labels, and otherwise stays numbers."""
    partly: dict[str, str] = {}
    for position, (name, column) in enumerate(frame.items()):
        if infer_dtype(column) == "integer" and column.hasnans:
            column = inferred(column)
        column, own = whole_if_possible(plain_column(column)), labels.get(name, {})
        codes = sorted(column.dropna().unique().tolist()) if own else []
        named = [code for code in codes if code in own]
        if len(named) > len(codes) / 2 or (named and column.dtype.kind == "O"):
            spelt = {x: own.get(x) or str(x).removesuffix(".0") for x in codes}
            levels = list(dict.fromkeys(spelt.values()))
            column = column.map(spelt).astype(pd.CategoricalDtype(levels))
        elif named:
            partly[name] = f"{named[0]} is {own[named[0]]!r}"
        frame.isetitem(position, column)
    if partly:
        name, example = next(iter(partly.items()))
        reading.doubts.append(
            f"Column(s) {names.listed(list(partly))} stay numbers, because few of their values "
            f"have labels (in {name!r}, {example}): if such codes mean no answer, declare them "
            "missing in the file."
        )
    return frame
