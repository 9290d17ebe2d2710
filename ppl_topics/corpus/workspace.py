"""Where a reader keeps what it has parsed: whole in memory, or in pieces on disk."""

import os
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from ppl_topics.errors import InputError, warn

PIECE_BYTES = 4_000_000
CELL_BYTES = 50  # what Python spends on a string, besides its characters


class Spool[Piece]:
    """Pieces in a file with no name, so nobody else can write to it and it is not left behind."""

    def __init__(self, folder: Path) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._folder = folder
        self._starts: list[int] = []

    def close(self) -> None:
        with suppress(OSError):  # What could not be flushed is of no more use.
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

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, number: int) -> Piece:
        self._file.seek(self._starts[number])
        return pickle.load(self._file)

    def __iter__(self) -> Iterator[Piece]:
        return (self[number] for number in range(len(self)))


class Workspace(ExitStack):
    """With a folder, work goes in pieces that are kept there. Without, there is one piece."""

    def __init__(self, folder: Path | None = None) -> None:
        super().__init__()
        self.folder, self.in_pieces = folder, folder is not None

    def batched[Item](
        self, items: Iterable[Item], size: Callable[[Item], int]
    ) -> Iterator[list[Item]]:
        """At least one batch. `size` gives an item's bytes."""
        batch: list[Item] = []
        filled = 0
        for item in items:
            if filled >= PIECE_BYTES:
                yield batch
                batch, filled = [], 0
            batch.append(item)
            filled += size(item) + CELL_BYTES if self.in_pieces else 0
        yield batch

    def kept[Piece](self, pieces: Iterable[Piece] = ()) -> list[Piece] | Spool[Piece]:
        """The pieces, to be gone through as often as needed."""
        if self.folder is None:
            return list(pieces)
        spool = Spool[Piece](self.folder)
        self.callback(spool.close)
        for piece in pieces:
            spool.append(piece)
        return spool

    def warn_whole(self, kind: str) -> None:
        """Now and not with the other doubts, since what follows may run out of memory."""
        if self.in_pieces:
            warn(
                f"The file is read whole, because {kind} cannot be read in pieces: if memory runs "
                "out, save text as CSV or JSON Lines, and counts as a sparse Matrix Market file."
            )
