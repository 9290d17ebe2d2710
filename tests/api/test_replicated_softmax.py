"""The Replicated Softmax and its extensions, through `fit`."""

import jax
import numpy as np
import pandas as pd
import pytest
from numpyro.diagnostics import effective_sample_size
from numpyro.infer import MCMC, NUTS
from scipy import sparse
from scipy.special import expit, logsumexp, softmax

import ppl_topics as pt
from ppl_topics.evaluation import per_document_perplexity, per_token_perplexity, precision_recall
from tests import softmax_oracle as oracle

UNITS, ERAS = 6, ["early", "late", "middle"]
SHORT = {"num_warmup": 300, "num_samples": 300, "learning_rate": 0.02, "progress_bar": False}
LIGHT = SHORT | {"num_warmup": 150, "num_samples": 150, "rungs": 12, "scouts": 0}

pytestmark = pytest.mark.filterwarnings("ignore:.*(are stuck|are empty)")


@pytest.fixture(scope="module")
def corpus(truth):
    return truth.corpus.take(truth.corpus.lengths > 0)


@pytest.fixture(scope="module")
def train(corpus):
    return corpus.take(slice(60, None))


@pytest.fixture(scope="module")
def new(corpus):
    return corpus.take(slice(60))


@pytest.fixture(scope="module")
def fit(train):
    return pt.fit(pt.models.rsm(UNITS), train, **SHORT)


@pytest.fixture(scope="module")
def speeches():
    """(train, test): the bundled corpus, cut to its commonest words and labelled by era."""
    whole = pt.datasets.state_of_the_union()
    kept = np.argsort(-whole.counts.sum(axis=0), kind="stable")[:250]
    era = pd.cut(
        whole.metadata["year"], [0, 1960, 1990, 3000], labels=["early", "middle", "late"]
    ).astype(object)
    words = [whole.vocabulary[word] for word in kept]
    cut = pt.Corpus(whole.counts[:, kept], words, whole.metadata.assign(era=era))
    return cut.take(cut.lengths > 0).split(0.03, seed=0)


def parameters(fit):
    return {name: x.values[0, -1].astype(float) for name, x in fit.idata["posterior"].items()}


def unigram_perplexity(train, new):
    frequencies = train.counts.sum(axis=0) / train.lengths.sum()
    return np.exp(-(new.counts @ np.log(frequencies)).sum() / new.lengths.sum())


def test_a_point_estimate_is_marked_and_has_one_draw(fit):
    assert fit.point_estimate
    assert "point estimate" in repr(fit)
    assert fit.settings["method"] == "tempered"
    assert fit.idata["posterior/weights"].sizes == {
        "chain": 1,
        "draw": 1,
        "topic": UNITS,
        "word": 24,
    }


def test_the_units_find_the_planted_topics(fit, train, new):
    """A unit may stand for two correlated topics, but it treats each topic's six words alike."""
    table, weights = fit.topics(), parameters(fit)["weights"].reshape(UNITS, 4, 6)
    assert weights.mean(2).var(1).sum() > 0.9 * weights.var((1, 2)).sum()  # by chance, 0.13
    np.testing.assert_allclose(table["prevalence"], fit.transform(train).mean(), atol=0.05)
    assert per_token_perplexity(fit.log_likelihood(new)) < 0.8 * unigram_perplexity(train, new)
    np.testing.assert_allclose(fit.word_probabilities().sum(axis=1), 1)


def test_features_and_next_words_follow_the_formulas(fit, new):
    params, states = parameters(fit), oracle.binary_states(UNITS)
    posterior = softmax(oracle.log_joint(params, new.counts.toarray()), axis=1)
    np.testing.assert_allclose(fit.transform(new), posterior @ states, atol=1e-5)
    words = softmax(params["word_bias"] + states @ params["weights"], axis=1)
    spread = np.sqrt(np.maximum(posterior @ words**2 - (posterior @ words) ** 2, 0) / 400)
    assert (np.abs(fit.predict_words(new) - posterior @ words) < 5 * spread + 1e-3).all()


def test_annealing_matches_enumeration_on_a_trained_model(fit):
    lengths = [1, 10, 100, 3000]
    exact, annealed = (
        fit.log_normaliser(lengths),
        fit.log_normaliser(lengths, annealing="length", runs=256, effort=0.5),
    )
    assert exact["log_z"][1] == pytest.approx(oracle.log_z(parameters(fit), 1))
    assert not exact["std_error"].any()
    np.testing.assert_allclose(annealed["annealed"], exact["log_z"], atol=0.4)
    np.testing.assert_allclose(annealed["log_z"], exact["log_z"], atol=1e-6)


def test_lengths_from_zero_to_a_hundred_thousand(fit):
    counts = np.zeros((4, 24), int)
    counts[1, 0], counts[2, :5], counts[3, 7] = 1, 20_000, 100_000
    extreme = pt.Corpus(counts, fit.vocabulary)
    refit = pt.fit(fit.model, extreme, **LIGHT | {"num_warmup": 20, "num_samples": 20})
    for result in (fit, refit):
        table = result.log_likelihood(extreme)
        assert table["log_prob"][0] == 0
        assert (table["log_prob"][1:] < 1e-6).all()
        assert np.isfinite([per_document_perplexity(table), per_token_perplexity(table)]).all()
        assert np.isfinite(result.transform(extreme)).all(axis=None)
        np.testing.assert_allclose(result.predict_words(extreme).sum(1), 1)


def test_a_document_does_not_depend_on_its_company(fit, corpus):
    rows = [200, 3]
    for call in (fit.transform, fit.predict_words, fit.log_likelihood):
        np.testing.assert_array_equal(call(corpus.take(rows)), np.asarray(call(corpus))[rows])


def test_a_stopped_run_resumes_to_the_same_estimate(fit, train, new, tmp_path, monkeypatch):
    arguments = SHORT | {"checkpoint": tmp_path / "run.npz", "held_out": new, "score_every": 200}

    def stop_at_400(self, steps, documents):
        if steps == 400:
            raise KeyboardInterrupt
        return steps

    with monkeypatch.context() as patch:
        patch.setattr("ppl_topics.runtime.method.Method.documents_seen", stop_at_400)
        with pytest.warns(pt.TopicsWarning, match="Interrupted"):
            early = pt.fit(fit.model, train, **arguments)
    assert early.idata.attrs["steps_taken"] == 400
    assert per_token_perplexity(early.log_likelihood(new)) < unigram_perplexity(train, new)
    resumed = pt.fit(fit.model, train, **arguments)
    assert resumed.idata["posterior"].equals(fit.idata["posterior"])
    assert resumed.idata["held_out/step"][-1] == 600


def test_stuck_units_are_reported(train):
    with pytest.warns(pt.TopicsWarning, match="hidden units are stuck"):
        wrecked = pt.fit(pt.models.rsm(UNITS), train, **SHORT | {"learning_rate": 3.0})
    activity, stuck = wrecked.transform(train).mean(), wrecked.topics()["stuck"]
    assert stuck.any()
    assert (np.minimum(activity, 1 - activity)[stuck] < 0.02).all()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The (kinetic|thermostats)")
def test_sgnht_agrees_with_nuts():
    rng = np.random.default_rng(0)
    topics = np.array([[0.6, 0.25, 0.1, 0.05], [0.1, 0.15, 0.35, 0.4]])
    small = pt.Corpus(rng.multinomial(rng.integers(4, 12, 60), topics[np.arange(60) % 2]))
    model, probes = (
        pt.models.rsm(1, weight_scale=1.0),
        np.array([[3, 1, 0, 0], [0, 0, 2, 2], [1, 1, 1, 1]]),
    )

    def summaries(draws):
        sites = zip(
            *(np.asarray(draws[name]) for name in ("weights", "word_bias", "hidden_bias")),
            strict=True,
        )
        params = [{"weights": w, "word_bias": b, "hidden_bias": a} for w, b, a in sites]
        return np.array([oracle.log_sequence_probability(one, probes) for one in params])

    mcmc = MCMC(NUTS(model, dense_mass=True), num_warmup=150, num_samples=300, progress_bar=False)
    mcmc.run(jax.random.key(0), small)
    lengths = {"num_chains": 1, "num_warmup": 600, "num_samples": 4000, "thinning": 20, "rungs": 32}
    result = pt.fit(model, small, "sgnht", **LIGHT | lengths, step_size=0.25)
    assert "approximate" in repr(result)
    assert not result.point_estimate
    exact, found = summaries(mcmc.get_samples()), summaries(result.idata["posterior"].isel(chain=0))
    # In standard deviations. A standard deviation's own relative error is smaller by √2.
    error = np.sqrt(sum(1 / effective_sample_size(x[None]) for x in (exact, found)))
    assert error.max() < 0.25
    np.testing.assert_array_less(np.abs(found.mean(0) - exact.mean(0)) / exact.std(0), 3.5 * error)
    np.testing.assert_array_less(np.abs(np.log(found.std(0) / exact.std(0))), 2.5 * error)
    averaged = result.log_likelihood(pt.Corpus(probes), draws=16)
    errors = averaged["log_prob"] - logsumexp(found, axis=0) + np.log(len(found))
    assert (errors.abs() < 4 * averaged["std_error"]).all()


def reloaded(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    return pt.load(tmp_path / "fit.nc")


def test_the_joint_model_predicts_labels(speeches, tmp_path):
    train, test = speeches
    gaps = train.metadata["era"].where(np.arange(len(train)) % 5 > 0)
    partly, model = (
        pt.Corpus(train.counts, train.vocabulary, gaps.to_frame()),
        pt.models.rsm(UNITS, label="era"),
    )
    joint = reloaded(pt.fit(model, partly, **LIGHT, label_weight=5), tmp_path)
    unlabelled, eras = pt.Corpus(test.counts, test.vocabulary, ids=test.ids), test.metadata["era"]
    predicted = joint.predict_labels(unlabelled)
    assert predicted.columns.tolist() == ERAS
    assert (predicted.idxmax(axis=1) == eras).mean() > eras.value_counts(normalize=True).max() + 0.1
    assert joint.transform(test).equals(joint.transform(unlabelled))

    counts = np.eye(250, dtype=int)[::50]
    exact, short = (
        oracle.log_label_and_words(parameters(joint), counts),
        pt.Corpus(counts, test.vocabulary),
    )
    np.testing.assert_allclose(joint.predict_labels(short), softmax(exact, axis=1), atol=1e-5)
    np.testing.assert_allclose(joint.log_likelihood(short)["log_prob"], logsumexp(exact, 1))


def test_covariates_help_to_predict_words(speeches, tmp_path):
    (train, test), model = speeches, pt.models.rsm(UNITS, covariates=["party", "year"])
    conditional = reloaded(pt.fit(model, train, **LIGHT), tmp_path)
    names = conditional.idata["posterior/covariate"].values.tolist()
    assert names == ["party=Democratic", "party=Republican", "year"]
    mismatched = pt.Corpus(test.counts, test.vocabulary, test.metadata[::-1].reset_index(drop=True))
    right, wrong = (per_token_perplexity(conditional.log_likelihood(x)) for x in (test, mismatched))
    assert right < 0.98 * min(wrong, unigram_perplexity(train, test))

    years = {"party": ["Democratic"] * 2, "year": [1944, 2010]}
    blank = pt.Corpus(sparse.csr_array((2, 250)), test.vocabulary, years)
    of_war = conditional.predict_words(blank)[:, test.vocabulary.index("war")]
    assert of_war[0] > 1.3 * of_war[1]
    with pytest.raises(pt.InputError, match="needs the metadata column 'party'"):
        conditional.transform(pt.Corpus(test.counts, test.vocabulary))
    with pytest.raises(pt.InputError, match="value 'Whig'"):
        conditional.transform(
            pt.Corpus(test.counts, test.vocabulary, test.metadata.assign(party="Whig"))
        )


def test_the_deep_networks_top_layer_retrieves(speeches, tmp_path):
    train, test = speeches[0].take(slice(None, None, 4)), speeches[1]
    deep = reloaded(pt.fit(pt.models.rsm((16, 24, 16)), train, **LIGHT), tmp_path)
    params, expected = parameters(deep), deep.transform(test).to_numpy()
    for level in (2, 3):
        expected = expit(expected @ params[f"weights_{level}"] + params[f"hidden_bias_{level}"])
    tops = [deep.transform(part, layer=3) for part in (test, train)]
    np.testing.assert_allclose(tops[0], expected, atol=1e-5)
    precision = precision_recall(*tops, test.metadata["era"], train.metadata["era"])["precision"]
    assert precision.iloc[15] > 1.1 * precision.iloc[-1]
    pd.testing.assert_frame_equal(deep.nearest(test, train, 3), pt.evaluation.nearest(*tops, 3))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit, new: pt.fit(fit.model, new, "gibbs"), "tempered, cd, sgnht"),
        (lambda fit, new: pt.fit(pt.models.lda(2), new, "cd"), "gibbs"),
        (lambda fit, new: pt.fit(pt.models.rsm((3, 2)), new, "sgnht"), "greedily"),
        (lambda fit, new: pt.fit(lambda corpus: fit.model(corpus), new), "site 'counts'"),
        (lambda fit, new: pt.fit(fit.model, new, learning_rate=0), "learning_rate"),
        (lambda fit, new: pt.fit(fit.model, new, label_weight=1), "no label"),
        (lambda fit, new: pt.fit(pt.models.rsm(10**9), new), "memory"),
        (lambda fit, new: fit.predict_labels(new), "label="),
        (lambda fit, new: fit.transform(new, layer=2), "layer"),
        (lambda fit, new: fit.log_likelihood(new, annealing="slow"), "per-length"),
        (lambda fit, new: fit.log_likelihood(new, runs=1), "runs"),
        (lambda fit, new: fit.log_normaliser([2.5]), "length"),
    ],
)
def test_mistakes_are_named(fit, new, call, message):
    with pytest.raises(pt.InputError, match=message):
        call(fit, new)
