"""Which size a search recommends, from given scores and shares of reproducible topics."""

import numpy as np
import pytest

import ppl_topics as pt
from ppl_topics.api import selecting
from tests.known import lda_corpus

CORPUS = lda_corpus(500)[0]
LOSS = {2: 9.0, 4: 3.01, 8: 3.0, 16: 0.0}  # for each document, on average; noise hides 0.01


def search(monkeypatch, shares, **options):
    def trial(model, arguments, train, test, how, folder):
        noise = np.random.default_rng(model.topics).normal(size=len(test[0]))
        scores, nothing = noise - noise.mean() - 30 - LOSS[model.topics], np.zeros(len(noise))
        share = dict(zip(LOSS, shares, strict=True))[model.topics]
        found = selecting.Scores(scores, scores[:, None], nothing > 0, nothing)
        return found._asdict() | {"reproducible": share, "support": share}

    monkeypatch.setattr(selecting, "_trial", trial)
    return pt.search_sizes(pt.models.lda, LOSS, CORPUS, **options)


def test_it_is_the_smallest_good_size_of_those_that_recur_and_the_cost_is_told(monkeypatch):
    table = search(monkeypatch, [1, 1, 0.875, 0.5])
    assert (table.index[0], table.recommended) == ("16", "4")
    assert table["recurs"].to_dict() == {"2": True, "4": True, "8": True, "16": False}
    loss = np.expm1(3.01 / table.tokens.mean())
    assert "50% of the topics of 16 are reproducible, against 100% at 4" in table.conclusion
    assert f"gives up {loss:.1%} in perplexity" in table.conclusion


@pytest.mark.parametrize(
    ("shares", "options", "size", "note"),
    [
        ([1, 1, 0.875, 0.5], {"min_reproducible": 0}, "16", "a larger one may be better"),
        ([0.5, 0.5, 0.625, 0.25], {}, "8", "At no size are 80%"),
        ([np.nan] * 4, {}, "16", "the score alone decides"),
    ],
)
def test_other_cases_are_explained(monkeypatch, shares, options, size, note):
    table = search(monkeypatch, shares, **options)
    assert table.recommended == size
    assert note in " ".join(table.notes)


def test_a_share_over_one_is_refused(monkeypatch):
    with pytest.raises(pt.InputError, match="share from 0 to 1"):
        search(monkeypatch, [], min_reproducible=80)
