"""Checksums of every byte of a file, which are checked before its parser is given that byte.

HDF5's own filter covers only arrays of numbers, and damage elsewhere can crash or hang it. So these
follow the file's content, where HDF5 does not look: a CRC-32 of each block, then the content's
size and a mark, all little-endian. Blocks let a reader check only the part that it needs.
"""

import io
import os
import struct
import zlib
from pathlib import Path
from typing import IO, Any

_BLOCK = 1 << 14
_MARK = b"ppl-topics crc32"
_ENDING, _SUM = struct.Struct(f"<Q{len(_MARK)}s"), struct.Struct("<I")


class DamageError(ValueError):
    """The file is not as it was written."""


def append_checksums(path: Path) -> None:
    with path.open("rb+") as file:
        sums = [_SUM.pack(zlib.crc32(block)) for block in iter(lambda: file.read(_BLOCK), b"")]
        file.write(b"".join(sums) + _ENDING.pack(file.tell(), _MARK))


class Checksums:
    """Those of one file, and which of its blocks have passed. An older file has none."""

    def __init__(self, file: IO[bytes]) -> None:
        self._size, self._sums, self._passed = 0, b"", bytearray()
        end = file.seek(max(file.seek(0, os.SEEK_END) - _ENDING.size, 0))
        if (ending := file.read()).endswith(_MARK) and end:
            self._size = _ENDING.unpack(ending)[0]
            blocks = -(-self._size // _BLOCK)
            if self._size + blocks * _SUM.size != end:
                raise DamageError("it is not of the size that it records")
            file.seek(self._size)
            self._sums, self._passed = file.read(blocks * _SUM.size), bytearray(blocks)
        file.seek(0)

    def require(self) -> None:
        if not self._sums:
            raise DamageError("its checksums are missing, as when another program saves it again")

    def verify(self, file: IO[bytes], start: int = 0, stop: int | None = None) -> None:
        """Check the blocks that hold these bytes, unless they have passed already."""
        first, last = start // _BLOCK, -(-(self._size if stop is None else stop) // _BLOCK)
        while (first := self._passed.find(0, first, last)) >= 0:
            position = file.tell()
            content = file.read(min(_BLOCK, self._size - file.seek(first * _BLOCK)))
            file.seek(position)
            if (zlib.crc32(content),) != _SUM.unpack_from(self._sums, first * _SUM.size):
                raise DamageError(f"a checksum fails after byte {first * _BLOCK:,}")
            self._passed[first] = True


def is_sound(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            (checksums := Checksums(file)).require()
            checksums.verify(file)
    except (DamageError, OSError):
        return False
    return True


class CheckedFile(io.FileIO):
    """A file to read, whose `readinto`, which is what h5py calls, gives only sound bytes."""

    checksums: Checksums

    def readinto(self, buffer: Any) -> int:
        start = self.tell()
        self.checksums.verify(self, start, start + len(buffer))
        return super().readinto(buffer) or 0
