"""A file made ready to read: unpacked, and opened as text."""

import bz2
import codecs
import dataclasses
import functools
import gzip
import itertools
import json
import lzma
import math
import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import IO, Any

from ppl_topics.corpus import limits
from ppl_topics.corpus.documents import Reading
from ppl_topics.corpus.options import Layout, option
from ppl_topics.corpus.workspace import Workspace
from ppl_topics.errors import InputError
from ppl_topics.files import PathLike

PACKED_SUFFIXES = (".gz", ".bz2", ".xz", ".zip")
ZIP_MAGIC = b"PK\x03\x04"
_STREAMS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
_UNPACKING_ERRORS = (EOFError, OSError, RuntimeError, ValueError, zlib.error, lzma.LZMAError)
_SAMPLE_CHARACTERS = 2**20
_MOST_WRAPPINGS = 3


@dataclasses.dataclass
class Source:
    """`path` is where the user keeps the file; `content` holds its unpacked bytes."""

    path: Path
    content: Path
    name: str
    layout: Layout
    reading: Reading
    workspace: Workspace = dataclasses.field(default_factory=Workspace)

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix.lower()

    @functools.cached_property
    def encoding(self) -> str:
        """The one given. Else UTF-8, or UTF-16 or -32 if the first four bytes say so."""
        encoding = self.layout.encoding or json.detect_encoding(magic(self.content))
        try:
            "".encode(encoding)
        except LookupError as error:
            raise InputError(f"Unknown encoding {encoding!r}: try utf-8 or cp1252.") from error
        self.reading.choices["encoding"] = encoding
        return "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding

    @contextmanager
    def text(self) -> Iterator[IO[str]]:
        """The content as text, with every kind of line end as a newline."""
        try:
            with self.content.open(encoding=self.encoding) as stream:
                yield stream
        except UnicodeError as error:
            raise self.decoding_error() from error

    def decoding_error(self) -> InputError:
        return InputError(
            f"It is not text in {self.encoding.removesuffix('-sig')}{self._first_bad_place()}. "
            "If that is a stray byte, mend it. If it is text whose accents are all like that, save "
            f"it as UTF-8 or give its {option('encoding')}, such as cp1252 for Western Windows."
        )

    def _first_bad_place(self) -> str:
        with (
            suppress(UnicodeError),
            self.content.open(encoding=self.encoding, errors="replace") as marked,
            self.content.open(encoding=self.encoding, errors="ignore") as unmarked,
        ):
            pairs = enumerate(itertools.zip_longest(marked, unmarked, fillvalue=""), start=1)
            for number, (line, without) in pairs:
                if line != without:
                    column = next(i for i, mark in enumerate(line) if mark != without[i : i + 1])
                    near = line[max(0, column - 20) : column + 20].strip()
                    return f" at line {number:,}, column {column + 1:,}: {near!r}"
        return ""

    @functools.cached_property
    def sample(self) -> list[str]:
        """The first megabyte or so, in whole lines."""
        with self.text() as stream:
            return stream.readlines(_SAMPLE_CHARACTERS)

    @property
    def is_all_sampled(self) -> bool:
        return sum(map(len, self.sample)) < _SAMPLE_CHARACTERS


@contextmanager
def opened(path: PathLike, layout: Layout, reading: Reading) -> Iterator[Source]:
    """Open `path`. Errors raised inside the block gain its name."""
    path = Path(path).expanduser()
    try:
        with ExitStack() as scratch:
            content, name = _unpacked(path, scratch)
            yield Source(path, content, name, layout, reading)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error


def magic(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(512)


def without_packing(name: str) -> str:
    return name.rpartition(".")[0] if name.lower().endswith(PACKED_SUFFIXES) else name


def _unpacked(path: Path, scratch: ExitStack) -> tuple[Path, str]:
    content, name = path, path.name
    if path.is_fifo():  # Readers pass over a file more than once.
        with path.open("rb") as pipe:
            content = _copied(pipe, limits.UNPACKED_BYTES, scratch)
    elif path.exists() and not path.is_file():
        raise InputError("It is not a regular file.")
    packed_size = content.stat().st_size
    for _ in range(_MOST_WRAPPINGS + 1):
        with _unpacking_errors(), ExitStack() as archive:
            stream, name = _inner_stream(content, name, packed_size, archive)
            if stream is None:
                return content, name
            content = _copied(stream, packed_size, scratch)
    raise InputError(f"It is packed more than {_MOST_WRAPPINGS} times over: unpack it first.")


@contextmanager
def _unpacking_errors() -> Iterator[None]:
    try:
        yield
    except (InputError, PermissionError):
        raise
    except (*_UNPACKING_ERRORS, zipfile.BadZipFile) as error:
        raise InputError(f"It cannot be unpacked, and may be cut short ({error}).") from error


def _inner_stream(
    content: Path, name: str, packed_size: int, stack: ExitStack
) -> tuple[IO[bytes] | None, str]:
    start = magic(content)
    for signature, open_stream in _STREAMS.items():
        if re.match(signature, start):
            return stack.enter_context(open_stream(content)), without_packing(name)
    if not start.startswith(ZIP_MAGIC):
        return None, without_packing(name)
    archive = stack.enter_context(zipfile.ZipFile(content))
    limits.check_unpacked(sum(member.file_size for member in archive.infolist()), packed_size)
    if zip_format(archive.namelist()):
        return None, name
    members = [member for member in archive.namelist() if _is_users_file(member)]
    if len(members) != 1:
        raise InputError(
            f"This zip archive holds {len(members)} files, not one: unpack it and give the folder "
            "or one file."
        )
    return stack.enter_context(archive.open(members[0])), PurePosixPath(members[0]).name


def zip_format(members: list[str]) -> str | None:
    """The format, if this zip archive is one in its own right."""
    if {"xl/workbook.xml", "xl/workbook.bin", "content.xml"} & set(members):
        return "xlsx"
    if "word/document.xml" in members:
        return "docx"
    return "npz" if members and all(member.endswith(".npy") for member in members) else None


def _is_users_file(member: str) -> bool:
    hidden = member.startswith("__MACOSX/") or PurePosixPath(member).name.startswith(".")
    return not (hidden or member.endswith("/"))


def _copied(stream: IO[bytes], packed_size: int, scratch: ExitStack) -> Path:
    folder = scratch.enter_context(tempfile.TemporaryDirectory(prefix="ppl-topics-"))
    copy = Path(folder, "content")
    with copy.open("wb") as target:
        while block := stream.read(2**22):
            limits.check_unpacked(target.tell() + len(block), packed_size)
            target.write(block)
    return copy


@contextmanager
def library_errors(kind: str) -> Iterator[None]:
    """Report another library's failure on a damaged file, whichever exception it chose."""
    try:
        yield
    except InputError:
        raise
    except RecursionError:
        limits.check_nesting(math.inf)
    except MemoryError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise InputError(f"It is damaged, cut short or not {kind} ({cause}).") from error
