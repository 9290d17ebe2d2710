"""A fit in the form that pyLDAvis draws."""

from typing import Any

import numpy as np
from scipy.spatial import distance

from ppl_topics.api import Fit
from ppl_topics.corpus import match_vocabulary
from ppl_topics.errors import InputError
from ppl_topics.results.record import training_corpus
from ppl_topics.runtime.family import normalised


def pyldavis_arguments(fit: Fit, documents: Any = None) -> dict[str, Any]:
    """The keywords for `pyLDAvis.prepare`, which will then number the topics as the fit does.

    Args:
        fit: It needs at least two topics.
        documents: They set the size of each topic's circle. By default, the training documents.

    Returns:
        A dictionary of arguments.

    Example:
        >>> import pyLDAvis
        >>> page = pyLDAvis.prepare(**pt.interop.pyldavis_arguments(fit))
    """
    if fit.model.topics < 2:
        raise InputError("pyLDAvis maps the distances between topics: fit at least two.")
    source = training_corpus(fit) if documents is None else documents
    corpus = match_vocabulary(source, fit.vocabulary, fit.text_settings)
    if not corpus.lengths.any():
        raise InputError("The documents hold no word that the fit knows: nothing to draw.")
    corpus = corpus.take(corpus.lengths > 0)
    return {
        "topic_term_dists": fit.word_probabilities().to_numpy(),
        "doc_topic_dists": normalised(fit.transform(corpus).to_numpy() + 1e-30),
        "doc_lengths": corpus.lengths,
        "vocab": list(fit.vocabulary),
        "term_frequency": corpus.counts.sum(axis=0),
        "sort_topics": False,
        "start_index": 0,
        "mds": _principal_coordinates,
    }


def _principal_coordinates(topics: Any) -> np.ndarray:
    """pyLDAvis's default map. Its own can come out as complex numbers, which it cannot save."""
    divergence = np.nan_to_num(distance.pdist(np.asarray(topics), "jensenshannon")) ** 2
    centring = np.eye(len(topics)) - 1 / len(topics)
    values, vectors = np.linalg.eigh(
        -centring @ distance.squareform(divergence) ** 2 @ centring / 2
    )
    return (vectors * np.sqrt(values.clip(min=0)))[:, [-1, -2]]
