"""Fits that are made or altered from arrays, so that a test needs no sampling."""

import json

import numpy as np
import xarray as xr

import ppl_topics as pt


def copied(fit):
    return pt.Fit(fit.idata.copy(deep=True))


def only(fit, **selection):
    """The fit at some chains or draws, which must be given as lists or slices."""
    idata = fit.idata.isel(selection, missing_dims="ignore").copy(deep=True)
    idata["alignment"].attrs["reference_chain"] = 0
    idata["alignment"]["close"].values[0] = True
    return pt.Fit(idata)


def with_model(fit, model, sites=None, **attrs):
    """`sites` replaces the posterior: {name: (dims, values)}, the same in every chain and draw."""
    idata = fit.idata.copy(deep=True)
    idata.attrs = idata.attrs | {"model": json.dumps(model.settings())} | attrs
    if sites:
        old = idata["posterior"].to_dataset()
        new = xr.Dataset({name: (dims, np.float32(x)) for name, (dims, x) in sites.items()})
        new = new.expand_dims(chain=old["chain"], draw=old["draw"]).copy(deep=True)
        idata["posterior"] = new.assign_coords(topic=old["topic"], word=old["word"])
        idata = idata.drop_nodes(["documents", "half_samples"], errors="ignore")
    return pt.Fit(idata)


def planted_rsm(fit, truth):
    """A point estimate with a unit for each planted topic, and two units above them."""
    pairs = np.repeat(np.eye(2), 2, axis=0)
    sites = {
        "weights": (("topic", "word"), np.kron(np.eye(4), np.ones(6))),
        "word_bias": ("word", np.zeros(24)),
        "hidden_bias": ("topic", np.full(4, -0.15)),
        "prevalence": ("topic", truth.gates.mean(0)),
        "weights_2": (("topic", "unit_2"), 6 * pairs),
        "visible_bias_2": ("topic", np.zeros(4)),
        "hidden_bias_2": ("unit_2", np.full(2, -6)),
    }
    single = only(fit, chain=[0], draw=[0])
    lengths = {"num_chains": 1, "num_warmup": 0, "num_samples": 1, "thinning": 1, "seed": 0}
    inference = json.dumps({"method": "tempered", **lengths})
    return with_model(single, pt.models.rsm((4, 2)), sites, point_estimate=1, inference=inference)
