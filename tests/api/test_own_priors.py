"""Models with a user's own NumPyro code, and levels for authors, from fitting to a saved file."""

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpyro import handlers

import ppl_topics as pt
from ppl_topics.evaluation.diagnosis.mixing import measures
from ppl_topics.models.options.levels import split_formula
from ppl_topics.models.recognition import recognise

SHOPS, WORDS = 12, [f"{letter}{i}" for letter in "abc" for i in range(12)]
PULL = np.random.default_rng(5).normal(0, 0.9, (SHOPS, 3))
EMBEDDING = np.kron(np.eye(3), np.ones(12)).T  # a word's subject
RUN = {"num_chains": 2, "num_warmup": 300, "num_samples": 100, "progress_bar": False}
BRIEF = {"num_chains": 1, "num_warmup": 60, "num_samples": 20, "progress_bar": False}


def simulated(documents, seed):
    rng = np.random.default_rng(seed)
    shop, topics = rng.integers(SHOPS, size=documents), EMBEDDING.T / 12 + 1e-4
    means = np.array([rng.dirichlet(0.6 * np.exp(row)) @ topics for row in PULL[shop]])
    metadata = {"shop": shop, "author": [f"writer {x:02}" for x in shop], "side": shop % 2}
    return pt.Corpus(rng.multinomial(25, means / means.sum(1, keepdims=True)), WORDS, metadata)


CORPUS, NEW = simulated(600, seed=0), simulated(100, seed=1)


def by_shop(corpus):
    spread = numpyro.sample("spread", dist.HalfNormal(1.0))
    pull = numpyro.sample("pull", dist.Normal().expand([SHOPS, 3]).to_event(2))
    return jnp.exp(spread * pull)[corpus.metadata["shop"].to_numpy()]


def by_embedding(corpus):
    liking = numpyro.sample("liking", dist.Normal(0, 2).expand([3, 3]).to_event(2))
    return jnp.exp(liking @ EMBEDDING.T - 2)


MODEL = pt.models.lda(3, alpha=by_shop, smoothing=by_embedding)


@pytest.fixture(scope="module")
def fit():
    return pt.fit(MODEL, CORPUS, half_samples=2, **RUN)


@pytest.fixture(scope="module")
def saved(fit, tmp_path_factory):
    fit.save(path := tmp_path_factory.mktemp("own") / "fit.nc")
    return path


def subjects(fit):
    """The fit's id for each planted topic."""
    return (fit.word_probabilities().to_numpy() @ EMBEDDING).argmax(0)


def agreement_with_the_pull(found):
    centred = (x - x.mean(1, keepdims=True) for x in (found, PULL))
    return np.corrcoef(*map(np.ravel, centred))[0, 1]


def test_a_users_sites_are_recovered_and_numbered_as_the_topics_are(fit):
    order = subjects(fit)
    assert "support" in fit.idata.children  # of the consensus start
    assert fit.idata["posterior/pull"].dims[-1] == fit.idata["posterior/liking"].dims[2] == "topic"
    for pull in fit.idata["posterior/pull"].mean("draw").values:
        assert agreement_with_the_pull(pull[:, order]) > 0.9
    for pull in fit.idata["half_samples/pull"].values.reshape(-1, SHOPS, 3):
        assert agreement_with_the_pull(pull[:, order]) > 0.85
    liking = fit.idata["posterior/liking"].mean(["chain", "draw"]).values
    assert liking[order].argmax(1).tolist() == [0, 1, 2]


def test_chains_that_start_apart_have_their_own_sites_renumbered():
    fit = pt.fit(MODEL, CORPUS, start="independent", **RUN | {"num_chains": 4, "num_warmup": 120})
    assert len(np.unique(fit.idata["alignment/source_topic"], axis=0)) > 1
    for pull in fit.idata["posterior/pull"].mean("draw").values:
        assert agreement_with_the_pull(pull[:, subjects(fit)]) > 0.9


def test_new_documents_get_the_prior_of_their_metadata_or_else_the_average(fit):
    empty = pt.Corpus(np.zeros((SHOPS, len(WORDS)), int), WORDS, {"shop": np.arange(SHOPS)})
    with pytest.warns(pt.TopicsWarning, match="are empty"):
        expected = fit.transform(empty, sweeps=20).to_numpy()
    assert agreement_with_the_pull(np.log(expected[:, subjects(fit)])) > 0.9
    known = fit.score(*NEW.split_tokens(0.9), sweeps=40).perplexity
    with pytest.warns(pt.TopicsWarning, match="without 'shop' are averaged"):
        averaged = fit.score(*pt.Corpus(NEW.counts, WORDS).split_tokens(0.9), sweeps=40).perplexity
    assert known < averaged


def test_a_value_that_the_function_cannot_index_is_refused(fit):
    with pytest.raises(pt.InputError, match="fails on these documents"):
        fit.transform(pt.Corpus(NEW.counts[:1], WORDS, {"shop": [SHOPS]}))


def test_divergences_reach_the_verdict(fit):
    assert fit.diagnose().checks.at["divergences", "status"] == "passed"
    assert fit.idata["sample_stats/diverging"].dtype == bool


@pytest.mark.slow
def test_a_wall_in_the_density_makes_nuts_diverge_and_the_fit_is_not_trusted():
    def program(corpus):
        x = numpyro.sample("x", dist.Normal())
        numpyro.factor("wall", jnp.where(jnp.abs(x) < 0.6, 0, -1e5))
        pt.models.lda(3)(corpus)

    diagnosis = pt.fit(program, CORPUS, half_samples=0, **RUN).diagnose()
    assert diagnosis.verdict == "not converged"
    assert "trajectories diverged" in diagnosis.advice


def test_a_file_gives_the_topics_without_the_code_and_the_rest_with_it(fit, saved):
    bare = pt.load(saved)
    pd.testing.assert_frame_equal(bare.topics(), fit.topics())
    for needs_code in (lambda: bare.transform(NEW), bare.extend, lambda: pt.refit(bare)):
        with pytest.raises(pt.InputError, match=r"pt\.load\(path, model=model\)"):
            needs_code()
    whole = pt.load(saved, model=MODEL)
    pd.testing.assert_frame_equal(whole.transform(NEW, sweeps=20), fit.transform(NEW, sweeps=20))


def test_another_model_is_not_taken_for_the_saved_one(saved):
    other = pt.models.lda(3, alpha=lambda corpus: 2 * by_shop(corpus), smoothing=by_embedding)
    with pytest.raises(pt.InputError, match="differ in shapes"):
        pt.load(saved, model=other)


def test_it_can_be_extended_and_resumed(fit, tmp_path):
    longer = fit.extend(20, checkpoint=tmp_path / "run.npz", progress_bar=False)
    assert (
        agreement_with_the_pull(longer.idata["posterior/pull"][0, -1].values[:, subjects(fit)])
        > 0.8
    )
    resumed = fit.extend(40, checkpoint=tmp_path / "run.npz", progress_bar=False)
    unbroken = fit.extend(40, progress_bar=False)
    np.testing.assert_array_equal(resumed.idata["posterior/pull"], unbroken.idata["posterior/pull"])


@pytest.mark.slow
def test_it_is_checked_compared_and_reported(fit, saved, tmp_path):
    assert not fit.check(replicates=20).summary["flagged"].any()
    assert pt.prior_check(MODEL, CORPUS, replicates=10).kind == "prior"
    assert np.isfinite(fit.log_likelihood(NEW.take(slice(5)))["log_prob"]).all()
    assert "lean towards" in " ".join(fit.groups("side").notes)
    assert (fit.idata["prior/spread"] > 0).all()
    fit.name_topics(dict(zip(subjects(fit).tolist(), "abc", strict=True)))
    plain = pt.refit(fit, model=pt.models.lda(3, alpha=1.0), half_samples=0, progress_bar=False)
    assert plain.topic_names[subjects(plain)].tolist() == ["a", "b", "c"]
    ranked = pt.compare({"plain": plain, "own": fit}, *NEW.split_tokens(0.9))
    assert ranked.index[0] == "own"
    for number, each in enumerate([fit, pt.load(saved)]):
        each.report(page := tmp_path / f"{number}.html")
        assert "within Gibbs: spread, pull, liking" in page.read_text()


@pytest.mark.slow
def test_a_stock_prior_written_as_a_function_gives_the_stock_posterior():
    def alpha(corpus):
        return numpyro.sample("own_alpha", dist.Gamma(1.0, 1.0).expand([3]).to_event(1))

    def smoothing(corpus):
        return numpyro.sample("own_smoothing", dist.Gamma(1.0, 1.0))

    run = RUN | {"num_samples": 1000, "thinning": 2, "half_samples": 0}
    stock = pt.fit(pt.models.lda(3), CORPUS, **run)
    own = pt.fit(pt.models.lda(3, alpha=alpha, smoothing=smoothing), CORPUS, **run)

    def draws(fit, shape, smoothing):
        shapes = np.moveaxis(fit.idata["posterior"][shape].values[..., subjects(fit)], -1, 0)
        return np.log([*shapes, fit.idata["posterior"][smoothing].values])

    both = draws(stock, "topic_shape", "smoothing"), draws(own, "own_alpha", "own_smoothing")
    for ours, theirs in zip(*both, strict=True):
        effective = np.array([measures(x)[1] for x in (ours, theirs)])
        error = np.sqrt((1 / effective).sum())
        assert error < 0.2
        assert abs(ours.mean() - theirs.mean()) < 4 * error * ours.std()
        assert abs(np.log(ours.std() / theirs.std())) < 4 * error / np.sqrt(2)


def test_a_conditioned_site_keeps_its_value_and_a_deterministic_one_follows_the_draws():
    def program(corpus):
        with handlers.trace() as sites:
            handlers.condition(pt.models.lda(3), {"smoothing": 0.25})(corpus)
        numpyro.deterministic("total", sites["topic_shape"]["value"].sum())

    posterior = pt.fit(program, CORPUS, **BRIEF).idata["posterior"]
    assert (posterior["smoothing"] == 0.25).all()
    assert posterior["total"].std() > 0
    np.testing.assert_allclose(posterior["total"], posterior["topic_shape"].sum("topic"), 1e-5)


def test_an_array_is_the_prior_of_the_training_documents_and_others_get_its_average():
    alpha = 0.6 * np.exp(PULL)[CORPUS.metadata["shop"]]
    fit = pt.fit(pt.models.lda(3, alpha=alpha), CORPUS, **BRIEF)
    assert subjects(fit).tolist() == [0, 1, 2]
    with pytest.warns(pt.TopicsWarning, match="for the training documents alone"):
        assert np.allclose(fit.transform(NEW, sweeps=20).sum(axis=1), 1)


@pytest.mark.slow
def test_cross_validation_takes_a_program_and_does_not_reuse_the_scores_of_other_code(tmp_path):
    def elpd(size):
        def program(corpus):
            pt.models.lda(3, alpha=lambda corpus: size)(corpus)

        options = BRIEF | {"folds": 1, "sweeps": 10, "checkpoint": tmp_path}
        return pt.cross_validate({"own": program}, CORPUS, **options).at["own", "elpd"]

    assert elpd(0.5) > elpd(100.0)


def test_topics_that_a_prior_sets_apart_keep_their_places():
    model = recognise(pt.models.lda(3, alpha=np.array([5.0, 0.1, 0.1])), CORPUS)
    assert model.pinned_topics == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"alpha": dist.Normal()}, "alpha must be positive"),
        ({"alpha": lambda corpus: jnp.ones(7)}, r"must broadcast to \(documents, topics\)"),
        ({"smoothing": lambda corpus: dist.LogNormal()}, "must return an array"),
        ({"alpha": lambda c: jnp.ones((2, 3))[c.metadata["shop"].to_numpy()]}, "past the end"),
    ],
)
def test_a_mistake_in_a_prior_is_explained(settings, message):
    with pytest.raises(pt.InputError, match=message):
        pt.fit(pt.models.lda(3, **settings), CORPUS)


@pytest.mark.parametrize("model", [MODEL, pt.models.lda(3, prevalence="(1 | author)")])
def test_only_gibbs_takes_them(model):
    with pytest.raises(pt.InputError, match='Use method="gibbs"'):
        pt.fit(model, CORPUS, "sgnht")


@pytest.fixture(scope="module")
def by_author():
    model = pt.models.lda(3, prevalence="side + (1 | author)")
    return pt.fit(model, CORPUS, **RUN | {"num_chains": 1})


def test_each_author_gets_a_level_and_a_new_one_the_average(by_author):
    authors, order = [f"writer {x:02}" for x in range(SHOPS)], subjects(by_author)
    assert by_author.idata["posterior/author_level"].values.tolist() == authors
    metadata = {"author": [*authors, "nobody", None], "side": [*np.arange(SHOPS) % 2, 0, 0]}
    empty = pt.Corpus(np.zeros((SHOPS + 2, len(WORDS)), int), WORDS, metadata)
    with pytest.warns(pt.TopicsWarning, match="are empty|'author' is new or missing"):
        expected = by_author.transform(empty, sweeps=100).to_numpy()
    assert agreement_with_the_pull(np.log(expected[:SHOPS, order])) > 0.9
    posterior = by_author.idata["posterior"].to_dataset().squeeze("chain")
    shift = -by_author.model.prevalence.terms.centre[0] * posterior["prevalence_weights"][:, 0]
    shapes = posterior["topic_shape"] * np.exp(shift)
    np.testing.assert_allclose(
        expected[-2:], [(shapes / shapes.sum("topic")).mean("draw")] * 2, 0.05
    )
    assert by_author.effects().table.index.unique("term").tolist()[-1] == "side"


def test_a_shared_model_names_no_author(by_author, tmp_path):
    by_author.save(path := tmp_path / "fit.nc")
    assert pt.load(path).model == by_author.model
    (tmp_path / "fit.documents.nc").unlink()
    assert b"writer" not in path.read_bytes()
    shared = pt.load(path)
    assert "author_multipliers" not in shared.idata["posterior"]
    with pytest.warns(pt.TopicsWarning, match="'author' is new or missing"):
        assert np.allclose(shared.transform(NEW, sweeps=20).sum(axis=1), 1)


@given(st.permutations(["a", "log(b)", "(1 | c)", "( 1|`d e` )"]))
def test_levels_may_stand_anywhere_in_a_formula(terms):
    rest, columns = split_formula(" + ".join(terms))
    assert [x.strip() for x in rest.split("+")] == [x for x in terms if "|" not in x]
    assert sorted(columns) == ["c", "d e"]


@pytest.mark.parametrize("formula", ["(year | author)", "a + (1 | b/c)", "a * (1 | b)"])
def test_other_random_effects_are_refused(formula):
    with pytest.raises(pt.InputError, match=r"\(1 \| author\)"):
        pt.models.lda(3, prevalence=formula)
