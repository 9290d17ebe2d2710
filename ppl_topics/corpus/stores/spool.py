"""Pieces set aside on disk, for what cannot be settled until all of them have been seen."""

import contextlib
import os
import pickle
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from ppl_topics.errors import InputError


class Spool[Piece]:
    """Its file has no name, so nobody else can write to it and it cannot be left behind."""

    def __init__(self, folder: Path) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 (closed by __exit__)
        self._folder = folder
        self._starts: list[int] = []

    def __enter__(self) -> "Spool[Piece]":
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(OSError):  # What could not be flushed is of no more use.
            self._file.close()

    def append(self, piece: Piece) -> None:
        try:
            self._starts.append(self._file.seek(0, os.SEEK_END))
            pickle.dump(piece, self._file, pickle.HIGHEST_PROTOCOL)
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"Cannot write in {self._folder} ({error.strerror}): make room there, or put the "
                "store elsewhere."
            ) from error

    def fill(self, pieces: Iterable[Piece]) -> None:
        """Replace whatever it held."""
        self._file.truncate(0)
        self._starts.clear()
        for piece in pieces:
            self.append(piece)

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, number: int) -> Piece:
        self._file.seek(self._starts[number])
        return pickle.load(self._file)

    def __iter__(self) -> Iterator[Piece]:
        return (self[number] for number in range(len(self)))
