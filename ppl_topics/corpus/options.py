"""The options that say how a file is laid out."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from ppl_topics.errors import InputError, one_of, whole_number

type Column = str | int

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


@dataclasses.dataclass(kw_only=True)
class Layout:
    """`read_corpus` describes each. None leaves the choice to the reader."""

    format: str | None = None
    text: Column | Sequence[Column] | None = None
    ids: Column | None = None
    vocabulary: Any = None
    metadata: Any = None
    encoding: str | None = None
    separator: str | None = None
    quote: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    sheet: str | None = None
    variable: str | None = None
    not_words: Sequence[Column] | None = None
    transpose: bool | None = None
    first_index: int | None = None
    decimal: str | None = None
    dayfirst: bool | None = None

    def __post_init__(self) -> None:
        self.separator = _SEPARATOR_NAMES.get(self.separator or "", self.separator)
        self.quote = "" if self.quote == "none" else self.quote
        for name, mark in (("separator", self.separator), ("quote", self.quote or None)):
            if mark is not None and (not isinstance(mark, str) or len(mark) != 1 or mark in "\r\n"):
                raise InputError(f"{name} must be one character, not {mark!r}.")
        if self.separator is not None and self.separator == self.quote:
            raise InputError("separator and quote must differ.")
        for name in ("header", "transpose", "dayfirst"):
            # pandas users write header=0 for "the first row", which would pass for False.
            if not isinstance(getattr(self, name), bool | None):
                raise InputError(f"{name} must be True or False, not {getattr(self, name)!r}.")
        if self.skip_rows is not None:
            whole_number("skip_rows", self.skip_rows, minimum=0)
        if self.first_index not in (None, 0, 1):
            raise InputError(f"first_index must be 0 or 1, not {self.first_index!r}.")
        if self.decimal is not None:
            one_of("decimal mark", self.decimal, (".", ","))
        if not isinstance(self.ids, str | int | None):
            raise InputError("ids names a column: to give the ids themselves, index the data.")

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> "Layout":
        """From those of `read_corpus`'s arguments that belong here."""
        return cls(**{field.name: arguments.get(field.name) for field in dataclasses.fields(cls)})

    @property
    def text_columns(self) -> list[Column]:
        return as_columns(self.text)

    def given(self) -> set[str]:
        return {name for name, value in vars(self).items() if value is not None}


def as_columns(columns: Column | Sequence[Column] | None) -> list[Column]:
    if columns is None:
        return []
    return [columns] if isinstance(columns, str | int) else list(columns)


def option(name: str, value: object = ...) -> str:
    """An option as both Python and the command line spell it, for a message."""
    flag = "vocab" if name == "vocabulary" else name.replace("_", "-")
    if value is ...:
        return f"{name}= (--{flag})"
    if isinstance(value, bool):
        return f"{name}={value} (--{'' if value else 'no-'}{flag})"
    return f"{name}={value!r} (--{flag} {value})"
