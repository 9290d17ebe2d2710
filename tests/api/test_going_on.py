"""The consensus start, and every way of taking a fit further."""

import shlex
import signal
from functools import partial

import numpy as np
import pytest

import ppl_topics as pt
from ppl_topics.api import selecting
from ppl_topics.cli import main
from ppl_topics.evaluation.diagnosis.mixing import steps_after_warmup
from ppl_topics.families.factor.exploring import ShortRuns, explorer_for
from ppl_topics.families.factor.methods.gibbs import GibbsMethod
from ppl_topics.fitting import stopping
from ppl_topics.runtime.method import Lengths
from tests.api.test_long_runs import assert_same_draws, events, press_ctrl_c
from tests.by_hand import copied, only
from tests.planted import found_order

RUN = {"num_chains": 2, "num_warmup": 200, "num_samples": 20, "progress_bar": False}

pytestmark = pytest.mark.filterwarnings("ignore:The (kinetic|thermostats|friction)")


@pytest.fixture(scope="module")
def fit(truth):
    return pt.fit(truth.model, truth.corpus, **RUN)


def test_the_default_start_finds_the_planted_topics_in_every_chain(fit, truth):
    assert fit.settings["start"] == "consensus"
    assert sorted(found_order(fit, truth)) == [0, 1, 2, 3]
    order = fit.idata["alignment"]["source_topic"].values
    np.testing.assert_array_equal(order[0], order[1])
    assert fit.topics()["reproducible"].all()
    assert "conditional on these topics" in fit.topics(scope="documents").attrs["note"]


def test_sgnht_can_start_from_the_consensus_and_bcdf_says_that_it_cannot(truth):
    options = {"batch_size": 100, "local_warmup": 6, "local_samples": 2, "num_warmup": 600}
    fit = pt.fit(truth.model, truth.corpus, "sgnht", start="consensus", **RUN | options)
    assert fit.idata["support"].attrs["runs"] >= 4
    assert sorted(found_order(fit, truth)) == [0, 1, 2, 3]
    with pytest.raises(pt.InputError, match="Gibbs or SGNHT"):
        pt.fit(truth.model, truth.corpus, "bcdf", start="consensus")


def test_a_short_run_does_not_explore_and_a_large_corpus_is_sampled(truth):
    tokens = truth.corpus.num_tokens
    assert explorer_for(truth.model, truth.corpus, 100 * tokens, 0) is None
    assert explorer_for(pt.models.lda(1024), truth.corpus, 1200 * tokens, 0).runs == 8
    assert explorer_for(pt.models.lda(1025), truth.corpus, 1200 * tokens, 0) is None
    large = pt.Corpus(truth.corpus.counts[np.arange(100_000) % 400])
    explorer = explorer_for(truth.model, large, 40 * large.num_tokens, 0)
    assert explorer.runs >= 39
    assert explorer._documents < len(large) / 10


def test_exploring_stops_on_ctrl_c_and_resumes_to_the_same_draws(fit, truth, tmp_path, monkeypatch):
    path, made_from, firsts = tmp_path / "run.npz", ShortRuns.made_from, []

    def interrupted(self, first):
        firsts.append(first)
        for number, run in enumerate(made_from(self, first), first):
            if number == 2 and first == 0:
                signal.raise_signal(signal.SIGINT)
            yield run

    monkeypatch.setattr(ShortRuns, "made_from", interrupted)
    with pytest.raises(KeyboardInterrupt):
        pt.fit(truth.model, truth.corpus, **RUN, checkpoint=path)
    press_ctrl_c(monkeypatch, lambda run: run.position.steps == 7)  # while the topics are held
    with pytest.raises(KeyboardInterrupt):
        pt.fit(truth.model, truth.corpus, **RUN, checkpoint=path)
    resumed = pt.fit(truth.model, truth.corpus, **RUN, checkpoint=path)
    assert firsts == [0, 2]
    assert_same_draws(resumed, fit)
    assert resumed.idata["support"].equals(fit.idata["support"])


def test_raising_num_samples_on_a_checkpoint_needs_no_thinning(truth, tmp_path):
    def run(**options):
        return pt.fit(truth.model, truth.corpus, **RUN | {"num_warmup": 10} | options)

    path = tmp_path / "run.npz"
    run(num_samples=120, checkpoint=path)
    with pytest.raises(pt.InputError, match="multiple of 2"):
        run(num_samples=400, thinning=5, checkpoint=path)
    longer = run(num_samples=400, checkpoint=path)
    assert longer.settings["thinning"] == 4
    assert longer.idata["posterior"].equals(run(num_samples=400).idata["posterior"])


def test_only_a_default_run_that_drifts_gets_more_warmup_and_only_once(
    truth, tmp_path, monkeypatch
):
    monkeypatch.setattr(GibbsMethod, "lengths", Lengths(chains=2, warmup=200, samples=20))
    run = partial(pt.fit, truth.model, truth.corpus, progress_bar=False)
    monkeypatch.setattr(stopping, "drifting", lambda _: False)
    assert run().settings["num_warmup"] == 200
    monkeypatch.setattr(stopping, "drifting", lambda _: True)
    for kept in [{"num_samples": 20}, {"start": "independent"}, {"max_seconds": 600}]:
        assert run(**kept).settings["num_warmup"] == 200
    longer = run(checkpoint=tmp_path / "run.npz")
    assert (longer.settings["num_warmup"], longer.settings["num_samples"]) == (220, 20)
    assert longer.idata["step_stats"]["warmup"].sum() == 220
    assert_same_draws(run(checkpoint=tmp_path / "run.npz"), longer)


@pytest.mark.parametrize(("fall", "expected"), [(0.0, "passed"), (0.2, "failed")])
def test_a_run_judges_drift_as_the_diagnosis_does(planted_fit, fall, expected):
    fit = copied(planted_fit)
    steps = fit.idata["step_stats"]
    steps["open_gates"] = steps["open_gates"] * np.linspace(1, 1 - fall, steps.sizes["step"]) ** 3
    assert fit.diagnose().checks.at["settled", "status"] == expected
    assert stopping.drifting(steps_after_warmup(fit)) == (expected == "failed")


def test_a_loaded_fit_extends_with_its_ids_and_names_and_little_growth(planted_fit, tmp_path):
    short = copied(planted_fit)
    short.name_topics({2: "Third"})
    short.save(tmp_path / "short.nc")
    longer = pt.load(tmp_path / "short.nc").extend(800, progress_bar=False)
    assert (longer.settings["num_samples"], longer.settings["thinning"]) == (1000, 10)
    np.testing.assert_array_equal(
        longer.idata["posterior/topic_word"][:, :20], short.idata["posterior/topic_word"][:, 1::2]
    )
    assert pt.match_topics(longer, short)["match"].tolist() == [0, 1, 2, 3]
    assert longer.topic_names.tolist() == ["", "", "Third", ""]
    assert longer.idata["support"].equals(short.idata["support"])
    # Documents that had not settled again would show as a jump where the two runs join.
    used, join = longer.idata["step_stats/used_topics"].values, short.idata.attrs["steps_taken"]
    assert used[:, join : join + 5].mean() == pytest.approx(used[:, join - 5 : join].mean(), 0.04)


def test_a_refit_with_another_model_takes_the_names_of_matching_topics(fit, truth):
    named = copied(fit)
    named.name_topics(["A", "B", "C", "D"])
    other = pt.refit(named, model=pt.models.lda(4), progress_bar=False)
    assert (other.model.settings()["name"], other.settings) == ("lda", fit.settings)
    names = [x.topic_names.to_numpy()[found_order(x, truth)].tolist() for x in (named, other)]
    assert names[0] == names[1]


def test_what_cannot_be_extended_says_what_to_do(fit, truth):
    with pytest.raises(pt.InputError, match="does not hold"):
        pt.Fit(fit.idata.drop_nodes("training_data")).extend()
    with pytest.raises(pt.InputError, match="num_chains=2"):
        pt.fit(truth.model, truth.corpus, num_chains=1, until="converged")
    with pytest.raises(pt.InputError, match="did you mean 'converged'"):
        fit.extend(until="converge")
    with pytest.raises(pt.InputError, match="set number of steps"):
        pt.fit(pt.models.nhdp((2, 2)), truth.corpus, max_seconds=5)


def test_until_stable_goes_on_stops_when_the_checks_pass_and_resumes(truth, tmp_path):
    options = RUN | {"until": "stable", "checkpoint": tmp_path / "run.npz", "num_chains": 3}
    fit = pt.fit(truth.model, truth.corpus, **options)
    assert fit.idata.attrs["stopped_by"] == fit.diagnose().verdict in ("stable", "converged")
    assert {"lengthened", "restarted"} & set(events(fit))
    assert fit.idata["posterior"].sizes["draw"] <= 100
    assert_same_draws(pt.fit(truth.model, truth.corpus, **options), fit)


@pytest.mark.parametrize("until", [None, "converged"])
def test_a_fit_whose_time_runs_out_is_returned_and_says_so(truth, until):
    with pytest.warns(pt.TopicsWarning, match="time ran out"):
        fit = pt.fit(truth.model, truth.corpus, **RUN, until=until, max_seconds=1e-3)
    assert fit.idata.attrs["stopped_by"] == "max_seconds"
    assert fit.idata.attrs["steps_taken"] < 200
    assert len(fit.topics()) == 4


def follow(fit):
    names = {"pt": pt, "fit": fit}
    exec(fit.diagnose().next_step, names)
    return names["fit"]


def test_the_advice_on_a_short_run_works_as_printed_in_python_and_a_shell(
    fit, tmp_path, monkeypatch
):
    found = fit.diagnose()
    assert found.verdict == "not converged"
    assert found.advice.endswith(found.next_step)
    longer = follow(fit)
    assert longer.diagnose().checks.at["length", "status"] == "passed"
    monkeypatch.chdir(tmp_path)
    fit.save("fit.nc")
    assert main(shlex.split(found.next_command)[1:]) == 0
    assert_same_draws(pt.load("longer.nc"), longer)


def test_the_advice_on_one_chain_works_as_printed(planted_fit):
    alone = only(planted_fit, chain=[0])
    alone.name_topics({0: "First"})
    again = follow(alone)
    assert again.settings["num_chains"] == 4
    assert "First" in again.topic_names.tolist()


def test_a_search_keeps_the_sizes_that_it_has_finished(truth, tmp_path, monkeypatch):
    fitted, real = [], selecting.fit

    def dying_once(model, *arguments, **options):
        fitted.append(model.smoothing)
        if len(fitted) == 2:
            raise KeyboardInterrupt
        return real(truth.model, truth.corpus, **options)

    monkeypatch.setattr(selecting, "fit", dying_once)
    options = RUN | {"checkpoint": tmp_path / "search", "sweeps": 4}

    def search():
        return pt.search_sizes(
            lambda x: pt.models.lda(4, smoothing=x), [1, 2], truth.corpus, **options
        )

    with pytest.raises(KeyboardInterrupt):
        search()
    with pytest.warns(pt.TopicsWarning, match="in the training set"):
        table = search()
    assert fitted == [1, 2, 2]
    assert table["reproducible"].tolist() == [1, 1]
    assert table["support"].between(0.5, 1).all()
