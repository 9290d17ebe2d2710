import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import special

import ppl_topics as pt
from ppl_topics.results.record import training_corpus
from ppl_topics.runtime import memory
from tests.planted import found_order

QUICK = {"num_chains": 2, "num_warmup": 5, "num_samples": 5, "progress_bar": False}


def test_planted_topics_are_recovered_by_every_chain(planted_fit, truth):
    order = found_order(planted_fit, truth)
    assert sorted(order) == [0, 1, 2, 3]
    means = planted_fit.idata["posterior"]["topic_word"].mean("draw").values
    assert np.abs(means[:, order] - truth.topic_word).sum(-1).max() < 0.12
    table = planted_fit.topics(words=6)
    assert ["".join({word[0] for word in words}) for words in table["top_words"][order]] == list(
        "abcd"
    )
    assert table["chains"].tolist() == [3] * 4
    assert table["prevalence"].is_monotonic_decreasing
    assert table["prevalence"].sum() == pytest.approx(1)


def test_planted_correlations_are_recovered(planted_fit, truth):
    """The correlation of gates under the fitted prior, with the upper layer summed out."""
    posterior, order = planted_fit.idata["posterior"], found_order(planted_fit, truth)
    states = (np.arange(8)[:, None] >> np.arange(3)) & 1
    top = special.softmax(posterior["bias_2"].values @ states.T, axis=-1)
    logits = posterior["weights_1"].values @ states.T + posterior["bias_1"].values[..., None]
    on = special.expit(logits)[:, :, order]
    mean = np.einsum("cdks,cds->cdk", on, top)
    centred = (on - mean[..., None]) / np.sqrt(mean * (1 - mean))[..., None]
    by_chain = np.einsum("cdjs,cdks,cds->cjk", centred, centred, top) / top.shape[1]
    pairs = np.triu_indices(4, 1)
    for correlation in by_chain:
        np.testing.assert_allclose(correlation[pairs], np.corrcoef(truth.gates.T)[pairs], atol=0.17)


def test_training_documents_keep_their_proportions(planted_fit, truth):
    found = planted_fit.idata["documents"]["proportions"]
    assert found["document"].values.tolist() == truth.corpus.ids.tolist()
    long = truth.corpus.lengths > 20
    error = found.values[..., found_order(planted_fit, truth)] - truth.proportions
    assert np.abs(error[:, long]).mean(axis=(1, 2)).max() < 0.05
    assert (training_corpus(planted_fit).counts != truth.corpus.counts).nnz == 0


def test_arviz_works_on_the_result(planted_fit):
    idata = planted_fit.idata
    sizes = {"chain": 3, "draw": 40, "topic": 4, "word": 24, "unit_2": 3}
    assert dict(idata["posterior"].sizes) == sizes
    summary = az.summary(idata, round_to="none")
    assert summary.loc[summary.index.str.startswith("topic_word"), "r_hat"].median() < 1.05
    assert "topic_word[0, a0]" in summary.index
    plt.switch_backend("agg")
    az.plot_trace(idata, var_names=["smoothing", "topic_shape"])
    az.plot_trace_dist(idata, var_names=["prevalence"])
    assert len(plt.get_fignums()) == 2
    plt.close("all")

    steps = idata["step_stats"]
    assert steps["warmup"].sum() == 500
    np.testing.assert_array_equal(steps["smoothing"][:, 504::5], idata["posterior"]["smoothing"])


def test_the_seed_decides_the_draws_and_the_bar_goes_to_standard_error(truth, capsys):
    def draws(seed, **options):
        fit = pt.fit(truth.model, truth.corpus, seed=seed, **QUICK | options)
        return fit.idata["posterior"]["topic_word"].values

    np.testing.assert_array_equal(draws(1), draws(1, progress_bar=True))
    assert not np.array_equal(draws(1), draws(2))
    printed = capsys.readouterr()
    assert printed.out == ""
    assert "10/10" in printed.err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"num_chains": 0}, "num_chains must be"),
        ({"num_warmup": -1}, "num_warmup must be"),
        ({"num_samples": 2.5}, "num_samples must be"),
        ({"num_samples": 3, "thinning": 5}, "would keep none"),
        ({"seed": 2**32}, "seed must be"),
        ({"method": "nuts"}, "choose from gibbs, sgnht, bcdf"),
        ({"num_chain": 2}, "did you mean 'num_chains'"),
        ({"batch_size": 10}, "Unknown gibbs option 'batch_size'"),
        ({"method": "sgnht", "step_size": 0}, "step_size must be"),
        ({"method": "bcdf", "batch_size": 0}, "batch_size must be"),
        ({"checkpoint": "no/such/folder/run.npz"}, "does not exist"),
    ],
)
def test_a_bad_argument_is_named(truth, arguments, cause):
    with pytest.raises(pt.InputError, match=cause):
        pt.fit(truth.model, truth.corpus, **arguments)


def test_a_corpus_without_words_is_refused(truth):
    with pytest.raises(pt.InputError, match="corpus is empty"):
        pt.fit(truth.model, pt.Corpus(np.zeros((3, 2))))


def test_a_fit_too_large_for_memory_says_which_option_to_change(truth, monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 10**9)
    with pytest.raises(pt.InputError, match=r"GB.*raise thinning"):
        pt.fit(truth.model, truth.corpus, num_samples=10**7, thinning=1)
    with pytest.raises(pt.InputError, match=r"GB.*fewer topics"):
        pt.fit(pt.models.dpfa((10**6, 10**4)), truth.corpus, num_samples=1)


def among_short_ones(count):
    counts = np.random.default_rng(0).poisson(1.0, (6, 4))
    counts[2] = [count, 0, 3, 0]
    counts[4] = 0
    return counts


@pytest.mark.filterwarnings("ignore::ppl_topics.TopicsWarning")
@pytest.mark.parametrize(
    ("counts", "model", "method"),
    [
        ([[3]], pt.models.dpfa((3, 2)), "gibbs"),
        ([[3]], pt.models.lda(1), "sgnht"),
        (among_short_ones(10**6), pt.models.dpfa((8, 2)), "gibbs"),
        (among_short_ones(10**6), pt.models.pfa(8), "sgnht"),
        (among_short_ones(10**4), pt.models.lda(8), "bcdf"),
    ],
    ids=["one word", "one topic", "huge, gibbs", "huge, sgnht", "large, bcdf"],
)
def test_degenerate_corpora_give_finite_results(counts, model, method):
    corpus = pt.Corpus(np.array(counts))
    fit = pt.fit(model, corpus, method, **QUICK | {"num_chains": 1})
    assert all(np.isfinite(values).all() for values in fit.idata["posterior"].values())
    assert fit.topics()["prevalence"].sum() == pytest.approx(1)
    if method == "gibbs":
        np.testing.assert_allclose(fit.transform(corpus, sweeps=1).sum(axis=1), 1)


def test_a_spec_is_fitted_and_keywords_override_it(truth, tmp_path):
    spec = tmp_path / "spec.toml"
    spec.write_text('[model]\nname = "dpfa"\nlayers = [9, 9]\n[fit]\nnum_warmup = 3\nseed = 4\n')
    overrides = {"layers": (4, 3), "seed": 1, "num_samples": 2, "progress_bar": False}
    fit = pt.fit_spec(spec, truth.corpus, **overrides)
    assert fit.model == truth.model
    assert (fit.settings["num_warmup"], fit.settings["seed"]) == (3, 1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("[modle]", "did you mean 'model'"),
        ('[model]\nname = "lda"\ntopcs = 3', "did you mean 'topics'"),
        ('[model]\nname = "lda"\n[fit]\nnum_warmpu = 3', "did you mean 'num_warmup'"),
        ('[model]\nname = "lda"\n[fit]\ncheckpoint = "x"', "cannot be in a spec"),
        ("model = 3", r"needs a \[model\] table"),
        ("[model", "not valid TOML"),
        ("x = " + "[" * 5000, "not valid TOML"),
    ],
    ids=range(7),
)
def test_a_mistake_in_a_spec_is_named(truth, tmp_path, content, cause):
    (tmp_path / "spec.toml").write_text(content)
    with pytest.raises(pt.InputError, match=cause):
        pt.fit_spec(tmp_path / "spec.toml", truth.corpus)
