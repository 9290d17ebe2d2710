from pathlib import Path

import arviz
import numpy as np
import pytest
import xarray as xr
from matplotlib import pyplot
from scipy import stats

import ppl_topics as pt
from ppl_topics.results import priors

FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_the_log_prior_is_each_sites_density_given_the_same_draws_parents(planted_fit):
    draws, found = planted_fit.idata["posterior"], planted_fit.idata["log_prior"]
    concentration, rate = planted_fit.model.smoothing
    expected = stats.gamma(concentration, scale=1 / rate).logpdf(draws["smoothing"])
    np.testing.assert_allclose(found["smoothing"], expected, atol=1e-4)
    shapes = stats.gamma(draws["shape_concentration"].values[..., None])
    np.testing.assert_allclose(
        found["topic_shape"], shapes.logpdf(draws["topic_shape"]).sum(-1), atol=1e-3
    )


def test_the_prior_has_the_models_distribution():
    model = pt.models.lda(3, alpha=0.5, smoothing=(3.0, 20.0))
    drawn = priors._prior_draws(model, 5, 0, 1000)
    assert stats.kstest(drawn["smoothing"], stats.gamma(3, scale=1 / 20).cdf).pvalue > 0.01
    spread = np.sqrt(stats.beta(0.5, 1).var() / priors._DOCUMENTS)
    assert stats.kstest(drawn["prevalence"][:, 0], stats.norm(1 / 3, spread).cdf).pvalue > 0.01


def test_arviz_compares_the_prior_with_the_posterior(planted_fit):
    names = ["smoothing", "prevalence"]
    arviz.plot_prior_posterior(planted_fit.idata, var_names=names)
    pyplot.close("all")
    found = arviz.psense(planted_fit.idata, var_names=names, group_var_names="smoothing")
    assert 0 < found["smoothing"] < 0.05


def test_the_groups_cost_nothing_until_they_are_read_and_a_users_own_is_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(priors._Source, "values", lambda *_: pytest.fail("it was worked out"))
    fit = pt.load(FIXTURES / "fit-v1-options.nc")
    fit.idata["prior"] = own = xr.Dataset({"smoothing": (("chain", "draw"), [[1.0]])})
    fit.save(tmp_path / "fit.nc")
    assert not {"prior", "log_prior"} & set(arviz.from_netcdf(tmp_path / "fit.nc").children)
    loaded = pt.load(tmp_path / "fit.nc").idata
    assert loaded["prior"].to_dataset().equals(own)
    assert "prevalence_weights" in loaded["log_prior"]
