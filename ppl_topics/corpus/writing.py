"""Write counts in the formats that other topic-modelling tools read."""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import pandas as pd
import scipy.io
from scipy import sparse

from ppl_topics.corpus.corpus import Corpus
from ppl_topics.corpus.formats.registry import format_by_name
from ppl_topics.corpus.formats.source import PACKED_SUFFIXES
from ppl_topics.corpus.formats.vocabulary import vocabulary_name
from ppl_topics.errors import InputError, one_of
from ppl_topics.files import PathLike, atomic_write


def write_corpus(
    corpus: Corpus, path: PathLike, *, format: str | None = None, overwrite: bool = False
) -> Path:
    """Write the counts, and the words beside them.

    Args:
        corpus: Its ids and metadata are not written, as these formats have no place for them.
        path: The words go in `path` + ".vocab", or for docword.NAME.txt in vocab.NAME.txt.
        format: matrix-market, uci, lda-c or npz. By default the name decides: .mtx or .mm, .uci
            or docword.*, .ldac or .lda-c, .npz.
        overwrite: Whether to replace existing files.

    Returns:
        The path of the words.

    Example:
        >>> pt.write_corpus(corpus, "speeches.mtx")
    """
    path = Path(path)
    write = _WRITERS[output_format(path, format)]
    for word in corpus.vocabulary:
        if not word or word != word.strip().strip("\ufeff") or set(word) & set("\t\r\n"):
            raise InputError(f"The word {word!r} would not survive on a line: rename it.")
    words_path = path.with_name(vocabulary_name(path.name))
    with (
        atomic_write(path, overwrite=overwrite) as counts_file,
        atomic_write(words_path, overwrite=overwrite) as words_file,
    ):
        with counts_file.open("wb") as stream:
            write(stream, corpus.counts)
        words_file.write_bytes("".join(f"{word}\n" for word in corpus.vocabulary).encode())
    return words_path


def output_format(path: Path, stated: str | None) -> str:
    if path.suffix.lower() in PACKED_SUFFIXES:
        raise InputError(f"Counts are written unpacked: leave {path.suffix} off the name.")
    by_name = format_by_name(path.name)
    if stated is None and by_name not in _WRITERS:
        raise InputError(
            f"The name {path.name} does not say how to write counts: end it in .mtx, .uci, .ldac "
            "or .npz. A store, from store_corpus or the command line, ends in .h5ad."
        )
    return one_of("format", stated or by_name, _WRITERS)


def _write_matrix_market(stream: BinaryIO, counts: sparse.csr_array) -> None:
    # gensim reads no other first line than "coordinate real general".
    scipy.io.mmwrite(stream, counts.astype(float), field="real", symmetry="general")


def _write_uci(stream: BinaryIO, counts: sparse.csr_array) -> None:
    stream.write(f"{counts.shape[0]}\n{counts.shape[1]}\n{counts.nnz}\n".encode())
    entries = counts.tocoo()
    table = pd.DataFrame({"row": entries.row + 1, "column": entries.col + 1, "n": entries.data})
    table.to_csv(stream, sep=" ", header=False, index=False, lineterminator="\n")


def _write_ldac(stream: BinaryIO, counts: sparse.csr_array) -> None:
    for start, stop in itertools.pairwise(counts.indptr.tolist()):
        words, numbers = counts.indices[start:stop].tolist(), counts.data[start:stop].tolist()
        pairs = "".join(map(" {}:{}".format, words, numbers))
        stream.write(f"{stop - start}{pairs}\n".encode())


_WRITERS: dict[str, Callable[[BinaryIO, sparse.csr_array], None]] = {
    "matrix-market": _write_matrix_market,
    "uci": _write_uci,
    "lda-c": _write_ldac,
    "npz": sparse.save_npz,
}
