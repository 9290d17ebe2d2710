"""Turn a caller's counts, words, ids and metadata into the forms that a Corpus holds."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from collections.abc import Set as AbstractSet
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ppl_topics.corpus import limits
from ppl_topics.corpus.dtypes import from_objects, plain_frame
from ppl_topics.corpus.frames import as_pandas, flat
from ppl_topics.errors import InputError

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def storable(text: str) -> str:
    """Replace what a netCDF string cannot hold: NUL and lone surrogates."""
    return _UNSTORABLE.sub("\ufffd", text)


def checked_counts(counts: object) -> sparse.csr_array:
    """A canonical int32 copy of `counts`, which must be whole and not negative."""
    matrix = as_matrix(counts)
    limits.check_shape(*matrix.shape)
    if matrix.shape[0] == 0:
        raise InputError("The corpus is empty: it needs at least one document.")
    if matrix.shape[1] == 0:
        raise InputError("The corpus is empty: it has no words.")
    if sparse.issparse(matrix) and matrix.format == "coo":
        # Conversion adds repeated entries, which could hide a negative one or overflow.
        matrix = sparse.coo_array((_widened(matrix), matrix.coords), shape=matrix.shape)
    matrix = sparse.csr_array(matrix)
    _check_values(matrix)
    _check_total(matrix.data)
    parts = (matrix.data, matrix.indices, matrix.indptr)
    matrix = sparse.csr_array(tuple(part.astype(np.int32) for part in parts), shape=matrix.shape)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    longest = matrix.sum(axis=1, dtype=np.int32).max()
    limits.check("The longest document's length", longest, limits.DOCUMENT_TOKENS, "divide it")
    return matrix


def as_matrix(counts: Any) -> Any:
    """`counts` as a numeric array of two dimensions, sparse or dense, perhaps not a copy."""
    if isinstance(counts, pd.DataFrame):
        counts = _frame_values(counts)
    if not sparse.issparse(counts):
        counts = _dense_values(counts)
    if counts.ndim != 2:
        raise InputError(
            f"Counts must be a matrix of documents x words, not of shape {counts.shape}"
            + (": the corpus is empty." if counts.size == 0 else ".")
        )
    if counts.dtype.kind not in "biuf":
        raise InputError(f"Counts must be real numbers, not {counts.dtype}.")
    if sparse.issparse(counts) and counts.format in ("csr", "csc"):
        _check_structure(counts)
    return counts


def _dense_values(counts: Any) -> np.ndarray:
    try:
        if np.ma.is_masked(counts):
            raise ValueError("some are masked")
        values = np.asarray(counts)
        if values.dtype.kind in "US":
            raise ValueError("they are text")
        return values.astype(float) if values.dtype in (object, np.float16) else values
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"Counts must be a matrix of numbers, documents x words ({error}): "
            "for text or lists of tokens use read_corpus."
        ) from error


def _frame_values(frame: pd.DataFrame) -> Any:
    for name, dtype in frame.dtypes.items():
        if not pd.api.types.is_numeric_dtype(dtype):
            raise InputError(
                f"Column {name!r} does not hold counts: move it to metadata, or use read_corpus."
            )
    if frame.size and all(_is_sparse_around_zero(dtype) for dtype in frame.dtypes):
        return frame.sparse.to_coo()
    return frame.to_numpy(dtype=float, na_value=np.nan)


def _is_sparse_around_zero(dtype: object) -> bool:
    # `DataFrame.sparse.from_spmatrix` marks the absent entries of a float matrix as NaN.
    return isinstance(dtype, pd.SparseDtype) and (
        pd.isna(dtype.fill_value) or dtype.fill_value == 0
    )


def _check_structure(matrix: sparse.sparray) -> None:
    # SciPy's compiled loops trust these arrays, and crash on bad ones.
    width = matrix.shape[1 if matrix.format == "csr" else 0]
    indices = matrix.indices
    outside = indices.size and (indices.min() < 0 or indices.max() >= width)
    if outside or (np.diff(matrix.indptr) < 0).any():
        raise InputError("The sparse matrix is damaged: its indices do not fit its shape.")


def _widened(matrix: sparse.coo_array) -> np.ndarray:
    _check_values(matrix)
    _check_total(matrix.data)
    return matrix.data.astype(np.int32, copy=False)


def _check_values(matrix: sparse.sparray) -> None:
    values = matrix.data
    if values.dtype.kind == "f":
        _refuse(matrix, np.isnan(values), "NaN (missing)", "write 0 for an absent word")
        _refuse(matrix, np.isinf(values), "infinite", "give raw word counts")
    _refuse(matrix, values < 0, "negative", "give raw word counts")
    if values.dtype.kind == "f":
        fix = "give raw whole-number counts, not tf-idf weights or frequencies"
        _refuse(matrix, values != np.rint(values), "fractional", fix)
    largest = values.max(initial=0)
    limits.check("The largest count", largest, limits.DOCUMENT_TOKENS, "divide that document")


def _check_total(values: np.ndarray) -> None:
    total = values.sum(dtype=np.float64)
    limits.check("The number of tokens", total, limits.TOKENS, "use fewer documents")


def _refuse(matrix: sparse.sparray, faulty: np.ndarray, fault: str, fix: str) -> None:
    if faulty.any():
        first = int(faulty.argmax())
        row, column = (int(axis[first]) for axis in matrix.tocoo().coords)
        raise InputError(
            f"Counts cannot be {fault}, but document {row}, word {column} (counting from 0) "
            f"has {matrix.data[first]}: {fix}."
        )


def checked_vocabulary(vocabulary: object, size: int) -> tuple[str, ...]:
    if vocabulary is None:
        return tuple(map(str, range(size)))
    words = word_list(vocabulary)
    if len(words) != size:
        raise InputError(
            f"The vocabulary has {len(words):,} words but the counts have {size:,} columns: "
            "give one word for each column of a documents x words matrix."
        )
    if len(set(words)) != size:
        word, times = Counter(words).most_common(1)[0]
        raise InputError(
            f"The vocabulary has duplicate words ({word!r} appears {times} times): "
            "merge or rename them."
        )
    return words


def word_list(vocabulary: Any) -> tuple[str, ...]:
    """Words in column order, from a sequence, a vectorizer or a mapping to or from columns."""
    if hasattr(vocabulary, "get_feature_names_out"):
        try:
            vocabulary = vocabulary.get_feature_names_out()
        except AttributeError as error:  # scikit-learn's NotFittedError is one.
            raise InputError("The vectorizer has no vocabulary yet: fit it first.") from error
    vocabulary = flat(vocabulary)
    if isinstance(vocabulary, Mapping):
        vocabulary = _words_by_column(vocabulary)
    if type(vocabulary) is tuple and _is_clean(vocabulary):  # a fit's, at every call
        return vocabulary
    if isinstance(vocabulary, str | bytes | AbstractSet | pd.DataFrame) or not isinstance(
        vocabulary, Iterable
    ):
        raise InputError(
            "The vocabulary must be a list of words in column order, "
            f"not a {type(vocabulary).__name__}."
        )
    return tuple(map(_word, vocabulary))


def _is_clean(words: tuple[Any, ...]) -> bool:
    return set(map(type, words)) == {str} and storable(text := "".join(words)) == text


def _word(word: object) -> str:
    if isinstance(word, bytes):
        word = word.decode(errors="replace")
    if not isinstance(word, str | int | np.integer):
        raise InputError(
            f"The vocabulary holds {word!r}, which is not a word. If pandas read it, pass "
            'keep_default_na=False so that "null" and "nan" stay words.'
        )
    return storable(str(word))


def _words_by_column(mapping: Mapping[Any, Any]) -> list[Any]:
    if all(isinstance(key, str) for key in mapping):
        by_column = {column: word for word, column in mapping.items()}
    else:
        by_column = dict(mapping.items())
    if set(by_column) != set(range(len(mapping))):
        raise InputError("A vocabulary mapping must number its words 0, 1, 2, ... without gaps.")
    return [by_column[column] for column in range(len(mapping))]


def checked_ids(ids: Any, size: int) -> pd.Index:
    """Ids as whole numbers, dates or strings. They may repeat: rows go by position."""
    if ids is None:
        return pd.RangeIndex(size)
    ids = flat(ids)
    if not pd.api.types.is_list_like(ids):
        raise InputError(f"ids must be a list with one id for each document, not {ids!r}.")
    if not isinstance(getattr(ids, "dtype", None), np.dtype) or ids.dtype.kind in "OU":
        labels = [storable(label) if isinstance(label, str) else label for label in ids]
        ids = pd.Index(labels, name=getattr(ids, "name", None), tupleize_cols=False)
    index = pd.Index(ids, copy=True)
    if len(index) != size:
        raise InputError(f"There are {len(index):,} ids for {size:,} documents: give one each.")
    name = None if index.name is None else storable(str(index.name))
    if isinstance(index.dtype, np.dtype) and index.dtype.kind in "iuM":
        return index.rename(name)
    return pd.Index(list(map(str, index.tolist())), name=name)


def checked_metadata(metadata: object, ids: pd.Index) -> pd.DataFrame:
    """A copy indexed by `ids`: by label if it is indexed by the same ids, else by position."""
    if metadata is None:
        return pd.DataFrame(index=ids)
    frame = as_frame(metadata)
    if len(frame) != len(ids):
        raise InputError(
            f"The metadata has {len(frame):,} rows for {len(ids):,} documents: give one each."
        )
    labels = checked_ids(frame.index, len(ids))
    if is_labelled(frame) and labels.is_unique and ids.is_unique and ids.isin(labels).all():
        frame = frame.iloc[labels.get_indexer(ids)]
    return plain_frame(frame).copy().set_axis(ids)


def as_frame(metadata: object) -> pd.DataFrame:
    try:
        if isinstance(metadata, Mapping):
            metadata = {name: flat(column) for name, column in metadata.items()}
        return from_objects(as_pandas(metadata))
    except (TypeError, ValueError) as error:
        raise InputError(f"metadata must be a table with a row per document ({error}).") from error


def is_labelled(frame: pd.DataFrame | pd.Series) -> bool:
    return not frame.index.equals(pd.RangeIndex(len(frame)))
