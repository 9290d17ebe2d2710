"""What guards a user's prior. The notebook reports/own-prior.ipynb samples one."""

import json
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro import handlers

import ppl_topics as pt
from ppl_topics.families.registry import from_settings
from ppl_topics.models import CustomPrior, gated
from ppl_topics.models.recognition import recognise

CORPUS = pt.Corpus(np.random.default_rng(0).poisson(2.0, (5, 4)))


@dataclass(frozen=True)
class Biased(CustomPrior):
    layers: tuple[int]
    spread: float = 1.0
    fault: str = ""

    def sample_parameters(self):
        dims = () if self.fault == "unnamed axis" else ("topic",)
        bias = dist.Normal(0, self.spread).expand(self.layers).to_event(1)
        return {"bias": numpyro.sample("bias", bias, infer={"dims": dims})}

    def sample_gates(self, params):
        if self.fault == "extra local":
            numpyro.sample("mood", dist.Normal())
        name = "doors" if self.fault == "misnamed" else "gates"
        return numpyro.sample(name, dist.Bernoulli(logits=params["bias"]).to_event(1))

    def initial_parameters(self, key):
        return {"bias": jnp.zeros(7 if self.fault == "start" else self.layers)}

    def logits(self, params, units):
        return params["bias"] + (self.fault == "logits")

    def draw_parameters(self, key, params, moments):
        return {} if self.fault == "never drawn" else params


def test_the_model_keeps_its_fields_through_a_fit_and_its_file():
    model = gated(Biased((3,), spread=2.5), smoothing=0.1)
    assert recognise(model, CORPUS) == model
    assert from_settings(json.loads(json.dumps(model.settings()))) == model


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("unnamed axis", "'bias' must give each axis its own name"),
        ("extra local", "'mood' is neither"),
        ("misnamed", "must draw a site 'gates'"),
        ("start", "initial_parameters must return"),
        ("never drawn", "draw_parameters must return"),
        ("logits", "logits must return the log odds"),
    ],
)
def test_a_sampler_that_contradicts_its_program_is_refused(fault, cause):
    with pytest.raises(pt.InputError, match=cause):
        pt.fit(gated(Biased((3,), fault=fault)), CORPUS)


def test_a_change_to_its_own_sites_and_other_methods_are_refused():
    model = gated(Biased((3,)))
    (site,) = model.gate_sites()

    def penalised(corpus):
        with handlers.trace() as sites:
            model(corpus)
        numpyro.factor("penalty", -sites[site]["value"].sum())

    with pytest.raises(pt.InputError, match=f"site '{site}' is changed"):
        pt.fit(penalised, CORPUS)
    with pytest.raises(pt.InputError, match='Use method="gibbs"'):
        pt.fit(model, CORPUS, "sgnht")


@pytest.mark.parametrize("prior", [Biased([3]), Biased((3,), spread=np.ones(3)), Biased(3), Biased])
def test_a_prior_that_could_not_be_stored_is_refused_at_once(prior):
    with pytest.raises(pt.InputError, match=r"frozen=True|field layers|an instance"):
        gated(prior)


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        ({"class": "pathlib.Path"}, "define or import"),
        ({"class": "Biased", "size": 3}, "as it was"),
    ],
)
def test_a_file_can_name_only_a_prior_that_is_already_defined(saved, cause):
    with pytest.raises(pt.InputError, match=cause):
        from_settings({"name": "gated", "prior": saved})
