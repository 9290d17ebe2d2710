"""From a corpus to the batches that the sweep reads."""

import hashlib
import itertools

import numpy as np
from scipy import sparse

from ppl_topics.ops import Batch


def _batch(counts: sparse.csr_array, streams: np.ndarray) -> Batch:
    lengths = np.asarray(counts.sum(axis=1), np.int32)
    # The spare token keeps the array non-empty.
    words = np.append(np.repeat(counts.indices.astype(np.int32), counts.data), np.int32(0))
    return Batch(words, np.cumsum(lengths, dtype=np.int32) - lengths, lengths, streams)


def training_batch(counts: sparse.csr_array, covariates: np.ndarray | None = None) -> Batch:
    """Streams follow position, so that duplicate documents get independent draws."""
    streams = np.zeros((counts.shape[0], 2), np.uint32)
    streams[:, 0] = np.arange(len(streams))
    return _batch(counts, streams)._replace(covariates=covariates)


def content_batch(counts: sparse.csr_array) -> Batch:
    """Streams follow content, so that a document's draws do not depend on where it stands."""
    entries = np.stack([counts.indices, counts.data], axis=1).astype("<i4")
    digests = b"".join(
        hashlib.blake2b(entries[start:stop].tobytes(), digest_size=8).digest()
        for start, stop in itertools.pairwise(counts.indptr)
    )
    return _batch(counts, np.frombuffer(digests, "<u4").reshape(-1, 2).astype(np.uint32))
