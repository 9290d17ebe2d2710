"""Half-sample chains, as a stage of a fit."""

import signal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ppl_topics as pt
from ppl_topics.families.factor.methods.gibbs import GibbsMethod
from ppl_topics.fitting import half_samples
from ppl_topics.fitting.half_samples import Splitter
from ppl_topics.results.halves import read_halves
from ppl_topics.runtime.run import Plan
from tests.api.test_long_runs import assert_same_draws

RUN = {"num_chains": 2, "num_warmup": 200, "num_samples": 20, "progress_bar": False}


@pytest.fixture(scope="module")
def corpus(truth):
    """Each author has 50 documents, and the authors differ in their use of the first topic."""
    ranks = truth.corpus.counts[:, :6].sum(1).argsort().argsort()
    return pt.Corpus(truth.corpus.counts, truth.corpus.vocabulary, {"author": ranks // 50})


@pytest.fixture(scope="module")
def fit(truth, corpus):
    return pt.fit(truth.model, corpus, **RUN, half_samples=4)


def plan(**arguments):
    return Plan.checked(None, GibbsMethod(), (1, 1), **arguments)


def test_a_default_run_has_eight_splits_and_a_short_one_none():
    assert [plan(num_chains=chains).splits for chains in (1, 2, 4, 16)] == [4, 4, 8, 8]
    assert plan(num_warmup=100, num_samples=100).splits == 0


def test_each_half_estimates_its_own_documents_under_the_fits_ids(fit, corpus, truth):
    halves, topics = read_halves(fit), fit.word_probabilities().to_numpy()
    assert {*halves.sites, "prevalence"} == set(fit.idata["posterior"].data_vars)
    similarity = np.sqrt(halves.means["topic_word"] * topics).sum(-1)
    assert similarity.shape == (4, 2, 4)
    assert similarity.min() > 0.95
    # A half's topics and their shares give back its own word frequencies, not the other half's.
    implied = np.einsum("shk,shkv->shv", halves.means["prevalence"], halves.means["topic_word"])
    members = map(Splitter(plan(), corpus).members, range(4))
    own = np.array([[corpus.counts[m == h].sum(0) for h in (0, 1)] for m in members])
    own = own / own.sum(-1, keepdims=True)
    assert np.abs(implied - own).mean() < np.abs(implied - own[:, ::-1]).mean() / 4
    without = pt.fit(truth.model, corpus, **RUN)
    assert read_halves(without) is None
    assert_same_draws(fit, without)


def test_clusters_stay_together_widen_the_error_and_are_repeated(fit, corpus):
    clustered = pt.refit(fit, cluster="author", progress_bar=False)
    longer = clustered.extend(progress_bar=False)
    plain, halves, again = map(read_halves, (fit, clustered, longer))
    assert (longer.settings["cluster"], again.cluster, again.fraction) == ("author", "author", 0.5)
    errors = [x.standard_error(x.means["prevalence"]).max() for x in (plain, halves)]
    assert errors[1] > 2 * errors[0]
    assert not np.array_equal(again.means["prevalence"], halves.means["prevalence"])
    np.testing.assert_allclose(again.means["prevalence"], halves.means["prevalence"], atol=0.04)


def test_ctrl_c_among_the_halves_returns_the_fit_and_resumes_exactly(
    fit, truth, corpus, tmp_path, monkeypatch
):
    real, calls = half_samples._padded_batch, []

    def pressing(*arguments):
        calls.append(1)
        if len(calls) == 4:
            signal.raise_signal(signal.SIGINT)
        return real(*arguments)

    monkeypatch.setattr(half_samples, "_padded_batch", pressing)
    options = RUN | {"half_samples": 4, "checkpoint": tmp_path / "run.npz"}
    with pytest.warns(pt.TopicsWarning, match="Interrupted.*no half-samples"):
        assert_same_draws(pt.fit(truth.model, corpus, **options), fit)
    resumed = pt.fit(truth.model, corpus, **options)
    assert len(calls) == 4 + 6
    assert resumed.idata["half_samples"].equals(fit.idata["half_samples"])


def test_an_extension_without_time_for_new_halves_keeps_the_earlier_ones(fit):
    with pytest.warns(pt.TopicsWarning, match="time ran out"):
        longer = fit.extend(10**6, max_seconds=1e-3, progress_bar=False)
    assert longer.idata["half_samples"].equals(fit.idata["half_samples"])


@given(st.integers(4, 60), st.integers(1, 3), st.sampled_from([1, 10**5, 10**6]))
def test_halves_are_disjoint_even_and_within_the_limit_on_tokens(units, size, length):
    unit = np.arange(units * size) // size
    corpus = pt.Corpus(np.full((len(unit), 1), length), metadata={"unit": unit})
    splitter = Splitter(plan(cluster="unit" if size > 1 else None), corpus)
    member = splitter.members(0).reshape(units, size)
    first, second = (int((member[:, 0] == half).sum()) for half in (0, 1))
    assert (member == member[:, :1]).all()
    assert abs(first - second) <= 1
    assert splitter.fraction == (first + second) / 2 / units
    assert min(first, second) * size * length <= max(half_samples.MOST_TOKENS, 2 * size * length)
    assert splitter.fraction == 0.5 or corpus.num_tokens > 2 * half_samples.MOST_TOKENS


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cluster": "autor"}, "did you mean 'author'"),
        ({"cluster": "side"}, "at least 4 values of 'side', and there are 2"),
        ({"cluster": "gaps"}, "missing for 200 documents"),
        ({"half_samples": 1}, "at least 2"),
        ({"half_samples": 4, "method": "sgnht"}, "use Gibbs"),
        ({"half_samples": 0, "until": "stable"}, "needs half-samples"),
    ],
)
def test_what_cannot_be_halved_is_refused_before_any_work(truth, corpus, options, message):
    metadata = corpus.metadata.assign(side=["a", "b"] * 200, gaps=["a", None] * 200)
    with pytest.raises(pt.InputError, match=message):
        pt.fit(truth.model, pt.Corpus(corpus.counts, corpus.vocabulary, metadata), **options)
