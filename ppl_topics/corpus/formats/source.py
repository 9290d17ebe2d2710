"""A file made ready to read: unpacked, with its text encoding known."""

import bz2
import codecs
import dataclasses
import functools
import gzip
import itertools
import lzma
import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

import chardet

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
_BLOCK_BYTES, _BLOCKS_JUDGED = 2**20, 16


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
        encoding = self.layout.encoding or self._detected_encoding()
        try:
            "".encode(encoding)
        except LookupError as error:
            raise InputError(f"Unknown encoding {encoding!r}: try utf-8 or cp1252.") from error
        self.reading.choices["encoding"] = encoding
        return "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding

    def _detected_encoding(self) -> str:
        with self.content.open("rb") as stream:
            # The file may not fit in memory, and its blocks of plain ASCII tell nothing.
            start, rest = stream.read(_BLOCK_BYTES), iter(lambda: stream.read(_BLOCK_BYTES), b"")
            telling = itertools.islice(itertools.filterfalse(bytes.isascii, rest), _BLOCKS_JUDGED)
            content = b"".join([start, *telling])
        detected = chardet.detect(
            content,
            max_bytes=_BLOCK_BYTES * _BLOCKS_JUDGED,
            prefer_superset=not content.isascii(),
            compat_names=False,
            exclude_encodings=["hz", "utf-7"],  # Plain English can pass for these.
        )
        # It calls text with a few control characters binary. What is binary will fail to decode.
        found = detected["encoding"] or "utf-8"
        if not found.startswith(("ascii", "utf")):
            self.reading.doubts.append(
                f"Text that is not UTF-8 was read as {found}: if its letters look wrong, give the "
                f"{option('encoding')}."
            )
        return found

    @contextmanager
    def text(self) -> Iterator[IO[str]]:
        """The content as text, with every kind of line end as a newline."""
        try:
            with self.content.open(encoding=self.encoding) as stream:
                yield stream
        except UnicodeError as error:
            raise InputError(
                f"It is neither text in {self.reading.choices['encoding']} nor a known format: it "
                f"is cut short, or needs another {option('encoding')}."
            ) from error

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
            "or one file. Save a Word file as text."
        )
    return stack.enter_context(archive.open(members[0])), PurePosixPath(members[0]).name


def zip_format(members: list[str]) -> str | None:
    """The format, if this zip archive is one in its own right."""
    if {"xl/workbook.xml", "xl/workbook.bin", "content.xml"} & set(members):
        return "xlsx"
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
    except Exception as error:
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise InputError(f"It is damaged, cut short or not {kind} ({cause}).") from error
