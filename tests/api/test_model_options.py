"""Covariates, keywords and repeated words together, from the constructor to a saved fit."""

import json

import numpy as np
import pandas as pd
import pytest
from numpyro import handlers

import ppl_topics as pt
from ppl_topics.evaluation.checks.keywords import keyword_support
from ppl_topics.families.registry import from_settings
from ppl_topics.models.recognition import recognise

WORDS = [f"{letter}{i}" for letter in "abc" for i in range(12)]
KEYWORDS = {"cats": ["c0", "c1", "b5"], "ants": ["A0", "a1"]}  # b5 is a mistake
MODEL = pt.models.lda(
    3, prevalence="side + year", keywords=KEYWORDS, exclusive_keywords=False, bursty=True
)
SIDE_EFFECT, YEAR_EFFECT, CONCENTRATION = 1.2, -0.03, 30
RUN = {"num_chains": 1, "num_warmup": 200, "num_samples": 100, "progress_bar": False}


def simulated(documents, seed):
    """One side talks more of topic c, and topic a fades with the years."""
    rng = np.random.default_rng(seed)
    right, year = rng.random(documents) < 0.5, rng.integers(1980, 2020, documents)
    shift = np.stack([YEAR_EFFECT * (year - 2000), 0 * year, SIDE_EFFECT * (right - 0.5)], axis=1)
    topics = np.kron(np.eye(3), np.ones(12) / 12) + 1e-4
    urns = [CONCENTRATION * rng.dirichlet(0.4 * np.exp(row)) @ topics for row in shift]
    counts = [rng.multinomial(50, rng.dirichlet(urn)) for urn in urns]
    metadata = {"side": np.where(right, "right", "left"), "year": year}
    return pt.Corpus(np.array(counts), WORDS, metadata)


CORPUS, NEW = simulated(600, seed=0), simulated(100, seed=1)


@pytest.fixture(scope="module")
def fit():
    return pt.fit(MODEL, CORPUS, **RUN)


def assert_recovered(fit):
    posterior = fit.idata["posterior"].to_dataset().mean(["chain", "draw"])
    assert [word[0] for word in fit.word_probabilities().idxmax(axis=1)] == ["c", "a", "b"]
    weights = posterior["prevalence_weights"].to_pandas()
    np.testing.assert_allclose(weights.loc["side[T.right]"], [SIDE_EFFECT, 0, 0], atol=0.35)
    np.testing.assert_allclose(weights.loc["year"], [0, YEAR_EFFECT, 0], atol=0.016)
    assert abs(posterior["burstiness_mean"] + np.log(CONCENTRATION)) < 0.25


def test_gibbs_finds_the_effects_in_their_own_units_the_named_topics_and_the_burstiness(fit):
    assert_recovered(fit)
    assert fit.topic_names.tolist() == ["cats", "ants", ""]


def test_right_keywords_leave_the_effects_whole_when_other_topics_may_not_use_them():
    keywords = KEYWORDS | {"cats": ["c0", "c1"]}
    model = pt.models.lda(3, prevalence="side + year", keywords=keywords, bursty=True)
    assert_recovered(pt.fit(model, CORPUS, **RUN))


@pytest.mark.filterwarnings("ignore:The (kinetic|thermostats|friction)")
def test_sgnht_finds_them_too_from_a_store(tmp_path):
    store = pt.store_corpus(CORPUS, tmp_path / "corpus.h5ad")
    assert_recovered(pt.fit(MODEL, store, "sgnht", batch_size=160, **RUN | {"num_samples": 200}))


def test_a_saved_fit_gives_the_same_answers(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    again = pt.load(tmp_path / "fit.nc")
    assert again.model == fit.model
    pd.testing.assert_frame_equal(again.transform(NEW, sweeps=20), fit.transform(NEW, sweeps=20))


def test_an_extended_fit_keeps_its_names_terms_and_findings(fit):
    longer = fit.extend(50, progress_bar=False)
    assert_recovered(longer)
    assert longer.topic_names.tolist() == ["cats", "ants", ""]


def test_a_formula_in_a_file_never_runs(fit, tmp_path):
    trap = f"I(open({str(tmp_path / 'ran')!r}, 'w'))"
    (tmp_path / "spec.toml").write_text(f'[model]\nname = "lda"\nprevalence = {json.dumps(trap)}')
    with pytest.raises(pt.InputError, match="cannot use open"):
        pt.fit_spec(tmp_path / "spec.toml", NEW)
    outer, inner = (json.loads(fit.idata.attrs["model"]) for _ in range(2))
    outer["prevalence"] = inner["coding"]["prevalence"]["design"]["formula"] = trap
    for settings in (outer, inner):
        forged = fit.without("text")
        forged.idata.attrs = forged.idata.attrs | {"model": json.dumps(settings)}
        forged.save(tmp_path / "fit.nc", overwrite=True)
        with pytest.raises(pt.InputError, match="cannot use open"):
            pt.load(tmp_path / "fit.nc")
    assert not (tmp_path / "ran").exists()


def test_scores_and_checks_say_when_covariates_are_lacking(fit):
    bare = pt.Corpus(NEW.counts, WORDS)
    with pytest.warns(pt.TopicsWarning, match="without 'side' or 'year' are averaged"):
        averaged = fit.score(*bare.split_tokens(0.2), sweeps=20).perplexity
    known = fit.score(*NEW.split_tokens(0.2), sweeps=20).perplexity
    assert averaged == pytest.approx(known, rel=0.02)  # 40 words say more than the covariates
    with pytest.warns(pt.TopicsWarning, match="are averaged"):
        assert "are averaged" in " ".join(fit.check(bare, replicates=10).notes)


def test_new_documents_use_their_covariates_or_the_training_ones(fit):
    metadata = {"side": ["left", "right", None], "year": 2000}
    short = pt.Corpus(np.eye(36, dtype=int)[[15] * 3], WORDS, metadata)
    with pytest.warns(pt.TopicsWarning, match="without 'side' are averaged"):
        table = fit.transform(short)
    left, right, unknown = table[0]
    assert 1.2 * left < unknown < right / 1.2
    assert "averaged" in table.attrs["note"]
    assert fit.transform(short.take([1])).iloc[0, 0] == right
    with pytest.raises(pt.InputError, match="'green', which the model does not know"):
        fit.transform(pt.Corpus(short.counts, WORDS, metadata | {"side": ["green"] * 3}))


def test_the_check_passes_and_one_without_repeats_advises_them(fit):
    assert not fit.check(NEW, replicates=30).summary.at["burstiness", "flagged"]
    settings = json.loads(fit.idata.attrs["model"]) | {"bursty": False}
    plain = fit.without("text")
    plain.model = from_settings(settings)
    assert "bursty=True" in plain.check(NEW, replicates=30).advice


def test_the_mistaken_keyword_is_the_unsupported_one(fit):
    table = keyword_support(fit)
    assert table["supported"].to_dict() == {
        (0, "c0"): True,
        (0, "c1"): True,
        (0, "b5"): False,
        (1, "a0"): True,
        (1, "a1"): True,
    }
    assert table.at[(0, "b5"), "closest_topic"] == 2


@pytest.mark.filterwarnings("ignore:The (kinetic|thermostats|friction)")
@pytest.mark.parametrize(
    "how",
    [
        {"method": "gibbs"},
        {"method": "sgnht"},
        pytest.param({"method": "sgnht", "topic_dynamics": "thermostat"}, marks=pytest.mark.slow),
    ],
)
def test_by_default_a_keyword_is_in_no_other_topic(how):
    fit = pt.fit(pt.models.lda(3, keywords=KEYWORDS), NEW, **how, **RUN)
    used = fit.word_probabilities()[["c0", "a1", "b5"]] > 1e-20
    np.testing.assert_array_equal(used, [[1, 0, 1], [0, 1, 0], [0, 0, 0]])


def test_a_spec_makes_the_same_model(tmp_path):
    (tmp_path / "spec.toml").write_text(
        '[model]\nname = "lda"\ntopics = 3\nprevalence = "side + year"\nbursty = true\n'
        "exclusive_keywords = false\n"
        '[model.keywords]\ncats = ["c0", "c1", "b5"]\nants = ["A0", "a1"]\n'
    )
    assert from_settings(pt.api.specs.read_spec(tmp_path / "spec.toml")[0]) == MODEL


def test_a_wrapped_program_is_recognised_and_so_is_a_change_to_it():
    assert recognise(lambda corpus: MODEL(corpus), NEW) == MODEL.for_corpus(NEW)
    fixed = handlers.condition(MODEL, {"prevalence_weights": np.zeros((2, 3))})
    assert not recognise(fixed, NEW).draws("prevalence_weights")


def test_keywords_follow_their_words_into_another_vocabulary():
    backwards = pt.Corpus(NEW.counts[:, ::-1], WORDS[::-1], NEW.metadata)
    first, second = MODEL.for_corpus(NEW), MODEL.for_corpus(NEW).for_corpus(backwards)
    np.testing.assert_array_equal(second.keyword_prior(36), first.keyword_prior(36)[:, ::-1])


def test_an_absent_keyword_gets_near_spellings():
    corpus = pt.read_corpus(["health care costs", "school teachers", "tax cuts"] * 9)
    with pytest.warns(pt.TopicsWarning, match="'helth' .did you mean 'health'"):
        pt.models.lda(2, keywords={"h": ["Care", "helth"]}).for_corpus(corpus)
    with pytest.raises(pt.InputError, match=r"none of the keywords of 's'.*'school'"):
        pt.fit(pt.models.lda(2, keywords={"s": ["schol"]}), corpus)
    with pytest.raises(pt.InputError, match="Every word of the corpus is a keyword"):
        pt.models.lda(2, keywords={"all": corpus.vocabulary}).for_corpus(corpus)


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda: pt.fit(MODEL, NEW, "bcdf"), 'does not support prevalence=.*method="gibbs"'),
        (lambda: pt.models.rsm(3, bursty=True), "rsm does not support bursty="),
        (lambda: pt.models.nhdp(keywords=KEYWORDS), "nhdp does not support keywords="),
        (lambda: pt.models.lda(1, keywords=KEYWORDS), "names 2 topics"),
        (lambda: pt.models.lda(keywords={"cats": "c0 c1"}), "a list of words"),
        (lambda: pt.models.lda(keywords=["c0"]), "each topic's name"),
        (lambda: pt.models.lda(bursty="no"), "True or False"),
        (lambda: pt.models.lda(prevalence="open('x')"), "cannot use open"),
        (lambda: pt.models.lda(prevalence="x", coding={"prevalence": 1}), "not as a fit saved"),
        (lambda: pt.fit(pt.models.lda(prevalence="0 + side"), NEW), "keep its intercept"),
        (lambda: pt.fit(pt.models.pfa(prevalence="sides"), NEW), "did you mean 'side'"),
        (lambda: pt.fit(MODEL, pt.Corpus(NEW.counts, WORDS)), "have no metadata"),
    ],
)
def test_a_mistake_is_refused_before_sampling(mistake, cause):
    with pytest.raises(pt.InputError, match=cause):
        mistake()
