"""Work out a text file's encoding, or refuse to."""

import codecs
import re
from pathlib import Path

from ppl_topics.corpus.documents import Reading
from ppl_topics.corpus.options import option
from ppl_topics.errors import InputError

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",  # Before UTF-16's, with which it begins.
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_BLOCK = 2**20
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x19\x1c-\x1f]")
_HIGH_RUN = re.compile(rb"[\x80-\xff]+")


def detect_encoding(path: Path, reading: Reading) -> str:
    with path.open("rb") as stream:
        start = stream.read(2**16)
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    if unmarked := _unmarked_utf16(start):
        return unmarked
    if len(_CONTROL.findall(start)) > max(4, len(start) // 20):
        raise InputError(
            f"It is neither text nor a known format: if it is text, give its {option('encoding')}."
        )
    fault = _first_block_not_utf8(path)
    if fault is None:
        return "utf-8"
    _require_western(*fault)
    reading.doubts.append(
        f"Text that is not UTF-8 was read as Windows-1252: if accents look wrong, give the "
        f"{option('encoding')}."
    )
    return "cp1252"


def _unmarked_utf16(start: bytes) -> str | None:
    # Spaces, digits and line ends have a zero high byte in any script.
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if max(even, odd) < max(3, len(start) // 25) or min(even, odd) > max(even, odd) // 8:
        return None
    return "utf-16-be" if even > odd else "utf-16-le"


def _first_block_not_utf8(path: Path) -> tuple[bytes, int, bool] | None:
    """The block, the line of its first fault, and whether UTF-8 letters came before it."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    line, has_utf8 = 1, False
    with path.open("rb") as stream:
        while True:
            block = stream.read(_BLOCK)
            try:
                has_utf8 |= not decoder.decode(block, final=not block).isascii()
            except UnicodeDecodeError as error:
                return error.object, line + error.object.count(b"\n", 0, error.start), has_utf8
            if not block:
                return None
            line += block.count(b"\n")


def _require_western(block: bytes, line: int, has_utf8: bool) -> None:
    runs = _HIGH_RUN.findall(block)
    # Western accents come one or two at a time. Other alphabets fill whole words.
    is_other_alphabet = sum(len(run) > 3 for run in runs) > len(runs) / 4
    # Windows-1252 forms a UTF-8 sequence by accident now and then, as in "ß“".
    is_mixed = has_utf8 or sum(map(_is_utf8, runs)) > len(runs) / 10
    if is_mixed or is_other_alphabet:
        raise InputError(
            f"Line {line:,} is not UTF-8, and the file does not look like Windows-1252: save it "
            f"all as UTF-8, or give its {option('encoding')}, such as cp1251 or shift_jis."
        )


def _is_utf8(run: bytes) -> bool:
    return run.decode(errors="ignore").encode() == run
