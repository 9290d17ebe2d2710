"""Options that several commands share, above all those of `read_corpus`."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from ppl_topics.errors import InputError

File = Annotated[Path, typer.Argument(metavar="FILE", help="Documents: a file, folder or store.")]
FitFile = Annotated[Path, typer.Argument(metavar="FIT.nc", help="A saved fit.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an existing output file.")]
LogCounts = Annotated[bool, typer.Option("--log-counts", help="Use round(log(1 + count)).")]

type Command = Callable[..., None]
type Flag = tuple[str, Any, str]

# By their keyword in read_corpus: the flag, its type and its help.
LAYOUT: dict[str, Flag] = {
    "text": ("--text", list[str], "The text column, by name or number from 1. Repeat to join."),
    "ids": ("--ids", str, "The column of document ids."),
    "vocabulary": ("--vocab", Path, "A file with the words of a count matrix."),
    "metadata": ("--metadata", Path, "A second table, joined by id or else row by row."),
    "format": (
        "--format",
        str,
        "csv, xlsx, parquet, json, stata, spss, sas, r, ris, pubmed, wos, endnote, lines, mallet, "
        "folder, matrix-market, uci, lda-c, svmlight, npz, mat, h5ad, wide or long.",
    ),
    "encoding": ("--encoding", str, "The text encoding if not UTF-8, such as cp1252."),
    "separator": ("--separator", str, "The character between cells, or tab, or space."),
    "quote": ("--quote", str, "The character around cells, or none."),
    "header": ("--header/--no-header", bool, "Whether the table starts with column names."),
    "skip_rows": ("--skip-rows", int, "The number of lines above the table."),
    "sheet": ("--sheet", str, "The sheet of a workbook."),
    "variable": ("--variable", str, "The matrix, R data frame or JSON list in the file."),
    "not_words": ("--not-words", list[str], "A numeric column that is metadata. Repeatable."),
    "transpose": ("--transpose/--no-transpose", bool, "Whether rows are words."),
    "first_index": ("--first-index", int, "The first word's number, 0 or 1."),
    "decimal": ("--decimal", str, "The decimal mark: a point or a comma."),
    "dayfirst": ("--dayfirst/--no-dayfirst", bool, "Whether 01/02/2024 starts with the day."),
}
COUNTING: dict[str, Flag] = {
    "stop_words": ("--stop-words", str, "A language, a file or none; join several with +."),
    "extra_stop_words": (
        "--extra-stop-words",
        list[str],
        "More words to remove: a file, or words with commas between. Repeatable.",
    ),
    "stem": ("--stem", str, "A language: count words with the same stem together."),
    "phrases": ("--phrases", bool, "Find phrases such as health care, and count each as one word."),
    "min_df": ("--min-df", str, "Drop words in fewer documents: a number, or a share like 0.01."),
    "max_df": ("--max-df", str, "Drop words in more documents: a number, or a share like 0.5."),
    "max_words": ("--max-words", int, "Keep only this many of the most frequent words."),
    "ngrams": ("--ngrams", int, "Also count runs of up to this many words."),
    "lowercase": ("--lowercase/--no-lowercase", bool, "Whether to lower-case text."),
    "token_pattern": ("--token-pattern", str, "A regular expression for a word."),
}
_OWN_PHRASE: Flag = ("--phrase", list[str], "A phrase of your own, or a file of them. Repeatable.")


def with_reader_options(*, counts_words: bool) -> Callable[[Command], Command]:
    """Add the flags above to a command, which gets those given as its `reader` dictionary.

    A command that leaves the counting to a fit still accepts the counting flags, without listing
    them, so that one set of flags can be passed to every command.
    """
    added = [
        _parameter(name, flag, hidden=name not in LAYOUT and not counts_words)
        for name, flag in (LAYOUT | COUNTING | {"phrase": _OWN_PHRASE}).items()
    ]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**arguments: Any) -> None:
            flags = {parameter.name: arguments.pop(parameter.name) for parameter in added}
            given = {name: value for name, value in flags.items() if value not in (None, [])}
            for name in given.keys() & {"min_df", "max_df"}:
                given[name] = _number_or_share(name, given[name])
            command(**arguments, reader=_with_lists(given))

        own = [p for p in inspect.signature(command).parameters.values() if p.name != "reader"]
        run.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        run.__annotations__ = {p.name: p.annotation for p in [*own, *added]}
        return run

    return decorate


def _parameter(name: str, flag: Flag, *, hidden: bool) -> inspect.Parameter:
    spelling, kind, description = flag
    option = typer.Option(spelling, help=description, hidden=hidden)
    annotation: Any = Annotated[kind | None, option]
    keyword = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, keyword, default=None, annotation=annotation)


def _with_lists(given: dict[str, Any]) -> dict[str, Any]:
    """Each value of these flags may be a file or several entries."""
    if not given.keys() & {"extra_stop_words", "phrase"}:
        return given
    from ppl_topics.corpus.word_lists import own_list

    if "phrases" in given and "phrase" in given:
        raise InputError("--phrases finds phrases and --phrase gives your own: choose one.")
    for flag, name in (("extra_stop_words", "extra_stop_words"), ("phrase", "phrases")):
        if values := given.pop(flag, None):
            lists = (own_list(value, name, spaces_separate=flag != "phrase") for value in values)
            given[name] = [entry for entries in lists for entry in entries]
    return given


def _number_or_share(name: str, text: str) -> float:
    try:
        return int(text) if text.isdecimal() else float(text)
    except ValueError as error:
        flag = COUNTING[name][0]
        raise InputError(f"{flag} must be a number such as 5 or 0.01, not {text!r}.") from error
