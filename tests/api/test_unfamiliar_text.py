"""A fit says when it knows far fewer of the new words than of its own documents'."""

import json
import warnings

import numpy as np
import pytest

import ppl_topics as pt
from ppl_topics.api import matching
from tests.known import TOPICS, lda_fit


def texts(documents, seed, stem="w"):
    """Zipf's law, so that any new document has some new words."""
    ranks = np.random.default_rng(seed).zipf(1.3, (documents, 30))
    return [" ".join(f"{stem}{rank}" for rank in row) for row in ranks]


def model_alone(train):
    """As from a file, without its documents."""
    words = len(train.vocabulary)
    tree = lda_fit(train, np.full((TOPICS, words), 1 / words)).idata.drop_nodes("training_data")
    tree.attrs["text_settings"] = json.dumps(train.text_settings.to_dict())
    return pt.Fit(tree)


@pytest.mark.parametrize("options", [{}, {"min_df": 3}, {"max_words": 10}])
def test_the_expected_share_is_that_of_new_text_which_passes_in_silence(options):
    train = pt.read_corpus(texts(150, 0), **options)
    with warnings.catch_warnings(action="error"):
        new = matching.observed(model_alone(train), texts(300, 1))
    share = new.unknown_tokens.sum() / (300 * 30)
    assert share == pytest.approx(train.text_settings.unknown_share, abs=0.03)


def test_unfamiliar_text_is_named_alone_or_among_others():
    fit = model_alone(pt.read_corpus(texts(150, 0)))
    odd = "w1 " + " ".join(f"other{i}" for i in range(7))
    with pytest.warns(pt.TopicsWarning, match=r"88% of the tokens are unknown.*against \d+%"):
        matching.observed(fit, [odd])
    with pytest.warns(pt.TopicsWarning, match=r"1 of 41 documents are mostly.*\(ids 40\)"):
        matching.observed(fit, [*texts(40, 1), f"{odd} {odd}"])
    with pytest.warns(pt.TopicsWarning, match="88% of the tokens are unknown to the fit. The"):
        lda_fit().transform([odd])  # It has no figure of its own.
