"""SciPy's and NumPy's .npz, MATLAB's .mat, and a store."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.io
from scipy import sparse

from ppl_topics.corpus import checks, limits
from ppl_topics.corpus.documents import Documents
from ppl_topics.corpus.formats.source import Source, library_errors
from ppl_topics.corpus.formats.vocabulary import Words, find_vocabulary, oriented
from ppl_topics.corpus.objects import as_counted
from ppl_topics.corpus.options import option
from ppl_topics.corpus.stores.store import CorpusStore
from ppl_topics.corpus.tables import names
from ppl_topics.errors import InputError, one_of

_NOT_NUMBERS = ("cell", "char", "struct", "object", "function", "opaque")
_VOCABULARY_NAMES = {"vocab", "vocabulary", "words", "terms", "dictionary", "wo"}


def read_npz(source: Source) -> Documents:
    with library_errors("a SciPy or NumPy matrix"), source.content.open("rb") as stream:
        saved = np.load(stream, allow_pickle=False)
        if isinstance(saved, np.ndarray):
            matrix = saved
        elif "format" in saved and "shape" in saved:
            limits.check_shape(max(saved["shape"]), min(saved["shape"]))
            matrix = sparse.load_npz(source.content)
            if matrix.format == "bsr":
                matrix.check_format(full_check=True)
        else:
            matrix = saved[_chosen(saved.files, saved.files, source)]
    return oriented(matrix, find_vocabulary(source), source.layout, source.reading)


def read_store(source: Source) -> Documents:
    return as_counted(CorpusStore(source.content).load())


def read_mat(source: Source) -> Documents:
    with (
        library_errors("a MATLAB file"),
        source.content.open("rb") as stream,
        warnings.catch_warnings(action="ignore", category=DeprecationWarning),  # Matrix or array.
    ):
        if scipy.io.matlab.matfile_version(stream)[0] == 2:
            raise InputError("MATLAB's version 7.3 is not read: save it again with '-v7'.")
        listing = {name: (shape, kind) for name, shape, kind in scipy.io.whosmat(stream)}
        numeric = [name for name, (_, kind) in listing.items() if kind not in _NOT_NUMBERS]
        name = _chosen([n for n in numeric if min(listing[n][0]) > 1] or numeric, numeric, source)
        shape, kind = listing[name]
        limits.check_shape(max(shape), min(shape))
        if kind != "sparse":
            limits.check_cells(math.prod(shape))
        inside = None if source.layout.vocabulary is not None else _word_variable(listing, shape)
        saved = scipy.io.loadmat(stream, variable_names=[name, inside or name])
        matrix = saved[name]
        words = _cell_words(saved[inside]) if inside else None
    if inside:
        source.reading.choices["vocabulary"] = f"variable {inside}"
    return oriented(matrix, words or find_vocabulary(source), source.layout, source.reading)


def _chosen(likely: Sequence[str], possible: Sequence[str], source: Source) -> str:
    if not possible:
        raise InputError("It holds no matrix of numbers.")
    if source.layout.variable is None and len(likely) > 1:
        raise InputError(
            f"It holds several matrices: choose one of {names.listed(likely)} with "
            f"{option('variable')}."
        )
    name = one_of("variable", source.layout.variable or likely[0], possible)
    source.reading.choices["variable"] = name
    return name


def _word_variable(listing: dict[str, Any], shape: tuple[int, ...]) -> str | None:
    # By name only: strings as many as the documents may be their titles, and would transpose it.
    for name, (size, kind) in listing.items():
        is_named = names.key(name) in _VOCABULARY_NAMES or "vocab" in names.key(name)
        if is_named and kind in ("cell", "char") and math.prod(size) in shape:
            return name
    return None


def _cell_words(cell_array: np.ndarray) -> Words:
    return checks.word_list("".join(np.ravel(cell)).strip() for cell in cell_array.ravel())
