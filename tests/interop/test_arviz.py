"""Each ArviZ function that suits a fit or a check works on it, or says what is lacking."""

import arviz
import jax
import numpy as np
import pytest
from numpyro.infer import MCMC

import ppl_topics as pt

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")

STATISTICS = "diagnose ess eti extract hdi histogram kde mcse mean median psense rhat summary"
PLOTS = """autocorr convergence_dist dist ess ess_evolution forest mcse pair parallel
    prior_posterior rank rank_dist ridge trace trace_dist"""
PREDICTIVE_PLOTS = "dist dist_pit interval pit rootogram tstat"
NAMES = {"var_names": ["smoothing", "prevalence"]}


@pytest.fixture(scope="module")
def check(planted_fit):
    return planted_fit.check(replicates=60, sample=50)


@pytest.mark.parametrize("name", STATISTICS.split())
def test_a_statistic_of_the_draws(planted_fit, name):
    assert getattr(arviz, name)(planted_fit.idata, **NAMES) is not None


@pytest.mark.parametrize("name", PLOTS.split())
def test_a_plot_of_the_draws(planted_fit, name):
    assert "plot" in getattr(arviz, f"plot_{name}")(planted_fit.idata, **NAMES, backend="none").viz


@pytest.mark.parametrize("name", PREDICTIVE_PLOTS.split())
def test_a_plot_of_a_check_by_document(check, name):
    plot = getattr(arviz, f"plot_ppc_{name}")
    assert plot(check.idata, var_names="document_distinct_words", backend="none").viz.children


def test_a_check_can_be_plotted_whole(check):
    observed, simulated = check.idata["observed_data"], check.idata["posterior_predictive"]
    assert list(observed.data_vars) == list(simulated.data_vars)
    assert observed["document_distinct_words"].mean() == observed["distinct_words"].item()
    assert arviz.plot_ppc_dist(check.idata, num_samples=3, backend="none").viz.children
    assert arviz.plot_ppc_tstat(check.idata, backend="none").viz.children


@pytest.mark.parametrize("name", ["loo", "psense_summary"])
def test_what_needs_a_likelihood_for_each_document_says_so(planted_fit, name):
    with pytest.raises(TypeError, match="log likelihood not found"):
        getattr(arviz, name)(planted_fit.idata)


@pytest.mark.slow
def test_an_mcmc_of_the_gibbs_kernel_is_converted(truth):
    mcmc = MCMC(pt.inference.Gibbs(truth.model), num_warmup=2, num_samples=5, progress_bar=False)
    mcmc.run(jax.random.key(0), truth.corpus)
    idata = arviz.from_numpyro(mcmc)
    assert idata["posterior/topic_word"].dims[:3] == ("chain", "draw", "topic")
    np.testing.assert_array_equal(idata["observed_data/counts"], truth.corpus.counts.toarray())
    with pytest.raises(pt.InputError, match=r"\.log_likelihood\(documents\)"):
        arviz.from_numpyro(mcmc, log_likelihood=True)
