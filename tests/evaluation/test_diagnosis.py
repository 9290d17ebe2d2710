import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ppl_topics as pt
from ppl_topics.evaluation.diagnosis import mixing
from tests.by_hand import copied, only, planted_rsm


@pytest.fixture(autouse=True)
def few_documents(monkeypatch):
    """ArviZ's time goes by the number of documents that are probed."""
    monkeypatch.setattr(mixing, "DOCUMENT_BLOCK", 24)


MODEL = pt.models.lda(4, alpha=0.25, smoothing=0.5)


@pytest.fixture(scope="module")
def corpus(truth):
    """Each document has one topic, which leaves the sampler an easy posterior with one mode."""
    topics = np.tile(truth.topic_word, (20, 1))
    return pt.Corpus(np.random.default_rng(0).multinomial(20, topics), truth.corpus.vocabulary)


@pytest.fixture(scope="module")
def mixed(corpus):
    lengths = {"num_chains": 3, "num_warmup": 100, "num_samples": 540, "thinning": 6}
    return pt.fit(MODEL, corpus, **lengths, progress_bar=False)


def other_chain(fit):
    return (fit.idata["alignment"].attrs["reference_chain"] + 1) % 3


def failed(diagnosis):
    return set(diagnosis.checks.query("status == 'failed'").index)


def test_a_well_mixed_fit_passes_however_its_chains_number_the_topics(mixed):
    found = mixed.diagnose()
    assert (found.verdict, failed(found)) == ("converged", set())
    assert found.summary["passed"].all()
    assert "open_gates" not in found.summary.index, "a constant proves nothing"
    assert found.topics["status"].tolist() == ["mixed"] * 4
    assert found.unmatched.empty

    permuted = copied(mixed)
    for name in ("topic_word", "prevalence"):
        draws = permuted.idata["posterior"][name].values[other_chain(mixed)]
        draws[:] = draws[:, [2, 0, 3, 1]]
    again = permuted.diagnose()
    assert again.verdict == "converged"
    by_id = ["chain_error", "drift"]  # like the intervals, these take the fit's own numbering
    pd.testing.assert_frame_equal(
        again.topics.drop(columns=by_id), found.topics.drop(columns=by_id)
    )


def test_a_run_without_warm_up_fails(corpus):
    lengths = {"num_chains": 2, "num_warmup": 0, "num_samples": 100, "thinning": 5}
    found = pt.fit(MODEL, corpus, **lengths, half_samples=4, progress_bar=False).diagnose()
    assert found.verdict == "not converged"
    assert "settled" in failed(found)
    assert "length" not in failed(found)
    assert "num_warmup" in found.advice


@pytest.mark.parametrize("draws", [1, 12])
def test_too_few_draws_fail(mixed, draws):
    found = only(mixed, draw=slice(draws)).diagnose()
    assert found.verdict == "not converged"
    assert "num_samples" in found.advice


def test_documents_that_still_shed_topics_have_not_settled(mixed):
    fit = only(mixed, draw=slice(20))
    used = fit.idata["step_stats"]["used_topics"].values
    used *= np.linspace(1.3, 1, used.shape[1], dtype=used.dtype)
    found = fit.diagnose()
    assert found.verdict == "not converged"
    assert "used_topics fell" in found.advice


def test_a_chain_stuck_in_a_poorer_mode_is_named(mixed):
    fit, chain = only(mixed, draw=slice(30)), 2
    topics = fit.idata["posterior"]["topic_word"].values[chain]
    topics[:, :2] = topics[:, :2].mean(1, keepdims=True)
    fit.idata["step_stats"]["token_log_prob"].values[chain] -= 0.08
    found = fit.diagnose()
    assert found.verdict == "not converged"
    assert "(chain 2)" in found.advice
    assert set(found.topics.query("status == 'some chains'").index) in ({0}, {1}, {0, 1})


def test_chains_that_fit_equally_well_but_predict_other_words_fail(mixed):
    fit = only(mixed, chain=[0, 1], draw=slice(30))
    topics = fit.idata["posterior"]["topic_word"].values[1]
    topics[:] = topics[..., np.arange(24).reshape(4, 6).T.ravel()]
    found = fit.diagnose()
    assert found.verdict == "not converged"
    assert found.topics["chains"].tolist() == [1] * 4
    assert found.unmatched["chain"].tolist() == [1] * 4


def test_modes_that_differ_in_one_topic_still_predict_alike(mixed):
    fit = pt.Fit(copied(mixed).idata.drop_nodes("half_samples"))
    topics = fit.idata["posterior"]["topic_word"].values[other_chain(fit)]
    topics[:, 3] = 0.15 * topics[:, 3] + 0.85 * topics[:, :3].mean(1)
    found = fit.diagnose()
    assert found.verdict == "predictions agree"
    assert found.topics["status"].eq("some chains").tolist() == [False, False, False, True]
    assert len(found.unmatched) == 1
    assert "topic 3" in found.advice


def test_a_shared_topic_whose_size_differs_between_chains_is_slow(mixed):
    fit = copied(mixed)
    fit.idata["posterior"]["prevalence"].values[0, :, 1] += 0.01
    found = fit.diagnose()
    assert (found.verdict, failed(found)) == ("stable", {"topics mixed"})
    assert found.topics["status"].tolist() == ["mixed", "slow", "mixed", "mixed"]
    assert f"R-hat of a topic is {found.topics['r_hat'][1]:.2f} (topic 1)" in repr(found)
    assert found.next_step == "", "a longer run is no cure"


@pytest.mark.parametrize(("check", "axis"), [("chain error", 0), ("topic drift", 1)])
def test_chains_that_differ_or_drift_as_much_as_samples_do_are_not_stable(mixed, check, axis):
    fit = copied(mixed)
    sizes = fit.idata["posterior"]["prevalence"].values
    shift = np.expand_dims(np.linspace(-0.08, 0.08, sizes.shape[axis]), 1 - axis)
    sizes += shift[..., None] * [1, -1, 1, -1]
    found = fit.diagnose()
    assert (found.verdict, failed(found)) == ("predictions agree", {check, "topics mixed"})
    assert ("num_chains", "num_warmup")[axis] in found.next_step
    assert fit.diagnose(max_error=100).verdict == "stable"


def test_a_fit_without_half_samples_says_so_and_its_advice_adds_them(mixed):
    fit = pt.Fit(mixed.idata.drop_nodes("half_samples"))
    assert "no half-samples" in fit.topics().attrs["note"]
    names = {"fit": fit}
    exec(fit.diagnose().next_step, names)
    assert "new sample of documents" in names["fit"].topics().attrs["note"]


def test_one_chain_or_no_documents_cannot_be_assessed(mixed):
    alone = only(mixed, chain=[0]).diagnose()
    assert alone.verdict == "not assessed"
    assert alone.next_step == "fit = pt.refit(fit, num_chains=4)"
    assert alone.summary["r_hat"].notna().all()
    assert pt.Fit(mixed.idata.drop_nodes("training_data")).diagnose().verdict == "not assessed"


@pytest.mark.parametrize(("temperature", "status"), [(1.0, "passed"), (0.4, "failed")])
def test_thermostats_are_read_from_the_saved_traces(mixed, temperature, status):
    fit = only(mixed, draw=slice(20))
    lengths = {
        name: x for name, x in fit.settings.items() if name not in ("hold_gates", "revisits")
    }
    fit.idata.attrs["inference"] = json.dumps(lengths | {"method": "sgnht", "step_size": 0.2})
    steps = fit.idata["step_stats"]
    readings = {"temperature": temperature, "thermostat": 2.0, "drift": 0.0, "friction": 0.1}
    for name, value in readings.items():
        steps[f"{name}_topic_word"] = 0 * steps["used_topics"] + value
    found = fit.diagnose()
    assert found.checks.loc["thermostats", "status"] == status
    assert (found.verdict == "not converged") == (status == "failed")
    assert ("step_size=0.1" in found.next_step) == (status == "failed")


def test_a_point_estimate_gets_no_r_hat_but_its_own_checks(mixed, truth):
    fit = planted_rsm(mixed, truth)
    fit.idata["posterior"]["prevalence"].values[..., 2] = 1
    found = fit.diagnose()
    assert (found.verdict, failed(found)) == ("not assessed", {"stuck units"})
    assert found.summary["r_hat"].isna().all()
    assert "point estimate" in found.summary.attrs["note"]
    assert found.checks.loc["annealing", "status"] == "passed"


def test_a_failed_annealing_check_is_told(mixed, truth, monkeypatch):
    trials = pd.DataFrame({"std_error": [0.1, 3.0], "flagged": [False, True]})
    monkeypatch.setattr(
        "ppl_topics.families.rsm.likelihood.Normaliser.documents", lambda *_: trials
    )
    fit = planted_rsm(mixed, truth)
    assert "1 of 2 trial values" in fit.diagnose().advice
    assert "trial values" not in fit.diagnose(ais=False).advice


def test_bcdf_gets_no_r_hat():
    found = pt.load(Path(__file__).parents[1] / "fixtures" / "fit-v1.nc").diagnose()
    assert found.verdict != "converged"
    assert found.checks.loc["label-free mixing", "status"] == "not applicable"
    assert "BCDF is approximate" in found.advice


def test_shared_variation_is_the_share_that_was_planted():
    rng = np.random.default_rng(0)
    common, own = rng.normal(size=(200, 50)), rng.normal(size=(3, 200, 50))
    values = 10 * rng.random(50) + 2 * common + own
    assert mixing.shared_variation(values) == pytest.approx(0.8, abs=0.02)
    assert mixing.shared_variation(own) < 0.02
